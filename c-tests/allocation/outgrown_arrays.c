/* What `ClrGrowArray` leaves behind. A stale word or a dirty card may still have the collector scan it. */
#include "fixtures.h"

typedef struct Value {
    uintptr_t bits;
    uint8_t isNumber;
} Value;

TEST(a_number_does_not_lose_its_tag_with_the_pages_that_go_back) {
    enum { LENGTH = 200000 };
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    ClrSlots slots = {.count = 1, .tagOffset = offsetof(Value, isNumber), .tagMask = 1, .tagBits = 0};
    const ClrType *type = ClrDefineType(&(ClrTypeDescriptor){.size = sizeof(ClrTypeDescriptor),
                                                             .name = "Values",
                                                             .instanceSize = sizeof(ClrArrayHead),
                                                             .elementSize = sizeof(Value),
                                                             .elementSlots = &slots,
                                                             .elementSlotCount = 1});
    ClrObject *outgrown = ClrNewArray(thread, type, LENGTH);
    ClrPushRoot(thread, &outgrown);
    ClrObject *neighbour = new_bytes(thread, 4 << 20, 1, false);
    ClrPushRoot(thread, &neighbour);
    Value *values = ClrElements(outgrown);
    for (int i = 0; i < LENGTH; i++) values[i] = (Value){(uintptr_t)neighbour + 64, 1};

    ClrObject *grown = ClrGrowArray(thread, outgrown, LENGTH + 1);
    CHECK(grown && grown != outgrown);
    ClrPushRoot(thread, &grown);
    collect(thread, 2);
    values = ClrElements(grown);
    for (int i = 0; i < LENGTH; i++) CHECK_EQ(values[i].bits, (uintptr_t)neighbour + 64);
}
