/* Inline code puts an object of any size that fits in a small region, though the slow path would give it a
 * run. */
#include "cycles.h"

TEST(a_concurrent_cycle_marks_the_whole_of_a_big_inline_object) {
    /* Over half a region, which is then not worth evacuating. */
    enum { LENGTH = 40000 };
    ClrThread *thread = start_exact_heap("GCgen0size=4M");
    while (thread->allocPointer + LENGTH + 100 > thread->fastLimit) CHECK(ClrNewArray(thread, bytes_type, 8));
    ClrObject *big = ClrNewArray(thread, bytes_type, LENGTH);
    memset(ClrElements(big), 7, LENGTH);
    ClrPushRoot(thread, &big);
    make_old(thread);

    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
    use_idle_time(thread);
    CHECK_EQ(ClrGetTotalMemory(thread, false), ARRAY_BASE_BYTES + LENGTH);

    Node *list = new_list(thread, 2000);
    ClrPushRoot(thread, &list);
    collect(thread, 1);
    collect(thread, 1);
    CHECK_BYTES(ClrElements(big), 7, LENGTH);
}
