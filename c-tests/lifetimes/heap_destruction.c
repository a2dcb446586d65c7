/* What release callbacks may do while their heap is destroyed, and what is left of it afterwards. */
#include "scenes.h"

static ClrHeap *dying;
static int releases, releases_before_freeing = -1;

static void note_freeing(void *host_word) {
    (void)host_word;
    releases_before_freeing = releases;
}

static ClrThread *enter_heap_with_instances(ClrReleaseFunc release, int count) {
    ClrThread *thread = enter_new_heap(CLR_HEAP_EXACT_ROOTS, NULL);
    dying = ClrHeapOf(thread);
    const ClrType *type = define_type((ClrTypeDescriptor){
        .name = "Owner", .instanceSize = 16, .release = release, .typeFreed = note_freeing});
    for (int i = 0; i < count; i++) CHECK(ClrNewObject(thread, type));
    return thread;
}

static void release_type_once(ClrObject *object) {
    if (releases++ == 0) CHECK_OK(ClrReleaseType(ClrTypeOf(object)));
}

TEST(a_type_released_by_a_callback_outlasts_its_instances) {
    enter_heap_with_instances(release_type_once, 3);
    CHECK_OK(ClrDestroyHeap(dying));
    CHECK_EQ(releases_before_freeing, 3);
}

static void remove_pressure(ClrObject *object) {
    (void)object;
    ClrThread *thread = ClrCurrentThread();
    CHECK_EQ(ClrHeapOf(thread), dying);
    CHECK_OK(ClrAddMemoryPressure(thread, -KIB));
    CHECK_NULL(ClrNewObject(thread, node_type), CLR_INVALID_OPERATION, "callback");
    releases++;
}

TEST(callbacks_run_in_the_dying_heap_though_the_thread_was_not_attached) {
    ClrThread *thread = enter_heap_with_instances(remove_pressure, 1);
    CHECK_OK(ClrAddMemoryPressure(thread, KIB));
    CHECK_OK(ClrDetachThread(thread));
    ClrThread *other = enter_new_heap(0, NULL);
    CHECK_OK(ClrDestroyHeap(dying));
    CHECK_EQ(releases, 1);
    CHECK_LIST(new_list(other, 10), 10);
}

/* A new heap's table tends to lie where the last one did. */
TEST(a_handle_of_a_destroyed_heap_is_not_taken_for_one_of_the_next) {
    ClrHandle *stale = NULL;
    for (int round = 0; round < 8; round++) {
        ClrThread *thread = enter_new_heap(0, NULL);
        ClrHandle *handle = new_handle(thread, NULL, CLR_HANDLE_STRONG);
        if (stale) CHECK_STATUS(ClrFreeHandle(thread, stale), CLR_ARGUMENT, "handle");
        stale = handle;
        destroy_heap_of(thread);
    }
}
