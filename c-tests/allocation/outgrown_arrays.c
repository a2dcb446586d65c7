/* What `ClrGrowArray` leaves behind. A stale word or a dirty card may still have the collector scan it. */
#include "vectors.h"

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

    ClrObject *copy = ClrGrowArray(thread, outgrown, LENGTH + 1);
    CHECK(copy && copy != outgrown);
    ClrPushRoot(thread, &copy);
    collect(thread, 2);
    values = ClrElements(copy);
    for (int i = 0; i < LENGTH; i++) CHECK_EQ(values[i].bits, (uintptr_t)neighbour + 64);
}

/* Its flag is in the padding of the length, where there is any. */
typedef struct Owner {
    const ClrType *type;
    int32_t length;
    uint32_t has_traces;
    int *traces;
} Owner;

static void count_trace(ClrObject *object, ClrVisitor *visitor) {
    (void)visitor;
    Owner *owner = (Owner *)object;
    CHECK_EQ(owner->has_traces != 0, owner->traces != NULL);
    if (owner->traces) ++*owner->traces;
}

static const ClrTypeDescriptor traced_owner = {
    .name = "Owner", .instanceSize = sizeof(Owner), .elementSize = 8, .trace = count_trace};

typedef enum Age { STILL_YOUNG, MADE_OLD, MARKED_IN_A_CYCLE, AGES } Age;

static void check_outgrown_owner(int32_t length, Age age) {
    set_context("%d elements, age %d", length, age);
    ClrThread *thread = ENTER_STEPPED_HEAP();
    int before = 0, after = 0;
    CHECK_OK(ClrDeferCollections(thread));
    Owner *stale = (Owner *)ClrNewArray(thread, define_type(traced_owner), length);
    ClrPushRoot(thread, &stale);
    stale->traces = &before, stale->has_traces = 1;
    memset(stale + 1, 7, 8 * (size_t)length);
    /* It leaves no room to grow in place. */
    ClrObject *neighbour = new_bytes(thread, 8 * length, 9, false);
    ClrPushRoot(thread, &neighbour);
    CHECK_OK(ClrAllowCollections(thread));
    if (age != STILL_YOUNG) make_old(thread);
    if (age == MARKED_IN_A_CYCLE) start_cycle_and_mark(thread);

    Owner *owner = grown(thread, stale, 2 * length);
    ClrPushRoot(thread, &owner);
    CHECK_NE(owner, stale);
    owner->traces = &after, before = 0;
    use_idle_time(thread);
    collect(thread, 2);
    CHECK_EQ(before, 0);
    CHECK_GT(after, 0);
    CHECK_BYTES(owner + 1, 7, 8 * (size_t)length);
    CHECK_BYTES(stale + 1, 0, 8 * (size_t)length);
    CHECK_BYTES(ClrElements(neighbour), 9, 8 * (size_t)length);
    destroy_heap_of(thread);
}

TEST(an_outgrown_array_no_longer_leads_its_callback_to_side_memory) {
    const int32_t lengths[] = {1, LARGE, MIB / 2};
    for (int i = 0; i < COUNT_OF(lengths); i++)
        for (Age age = 0; age < AGES; age++) check_outgrown_owner(lengths[i], age);
}

TEST(an_array_that_is_traced_beside_the_program_cannot_be_outgrown) {
    ClrThread *thread = start_exact_heap("");
    ClrTypeDescriptor traced = traced_owner;
    traced.flags = CLR_TYPE_CONCURRENT_TRACE;
    CHECK_NULL(ClrGrowArray(thread, ClrNewArray(thread, define_type(traced), 1), 2), CLR_ARGUMENT,
               "ClrResizeArray");
}

TEST(a_big_array_that_is_outgrown_gives_its_pages_back_at_once) {
    skip_under(VALGRIND | EMULATOR, "it asks the kernel about pages");
    ClrThread *thread = start_exact_heap("");
    CHECK_OK(ClrDeferCollections(thread));
    ClrObject *array = new_bytes(thread, 4 * MIB, 7, false);
    new_bytes(thread, 90000, 9, false);
    CHECK_GE(count_resident_pages(array, 4 * MIB), 4 * MIB / page_bytes());
    check_bytes_then_zeros(grown(thread, array, 5 * MIB), 7, 4 * MIB);
    CHECK_LE(count_resident_pages(array, 4 * MIB), 1);
}
