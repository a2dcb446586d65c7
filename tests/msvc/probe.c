/* Uses each part of the inline header that MSVC has its own spelling of. It needs no header of a C library,
 * so that it can be linked with any. Returns the line of a check that fails. */
#include <clrheap_inline.h>

#define CHECK(condition)                                                                                     \
    do {                                                                                                     \
        if (!(condition)) return __LINE__;                                                                   \
    } while (0)

typedef struct Pair {
    ClrObjectHead head;
    ClrObject *first, *second;
} Pair;

int main(void) {
    ClrHeapOptions options = {.size = sizeof options, .flags = CLR_HEAP_EXACT_ROOTS};
    CHECK(ClrConfigureDefaultHeap(&options) == CLR_OK);
    ClrThread *thread = ClrCurrentThread();
    ClrSlots slots = {.offset = offsetof(Pair, first), .count = 2};
    ClrTypeDescriptor type = {
        .size = sizeof type, .name = "Pair", .instanceSize = sizeof(Pair), .fields = &slots, .fieldCount = 1};
    Pair *pair = CLR_NEW(thread, ClrDefineType(&type), Pair);
    ClrPushRoot(thread, &pair);
    for (int32_t round = 0; round < 10; round++) {
        CLR_STORE(thread, pair->first, ClrNewString(thread, round));
        CHECK(ClrCollect(thread, 1, CLR_COLLECT_BLOCKING) == CLR_OK);
        ClrObject *young = ClrNewString(thread, round + 1), *before = pair->second;
        CHECK(ClrCompareExchange(thread, &pair->second, young, young) == before && pair->second == before);
        CHECK(ClrCompareExchange(thread, &pair->second, young, before) == before);
        ClrPoll(thread);
        CHECK(ClrCollect(thread, 0, CLR_COLLECT_BLOCKING) == CLR_OK);
        CHECK(pair->second != young && ClrLength(pair->second) == round + 1);
        CHECK(ClrLength(pair->first) == round);
    }
    CHECK(ClrGetGeneration(thread, (ClrObject *)pair) == 2);
    return 0;
}
