/* Many heaps in one process. */
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>

#include "filling.h"
#include "scenes.h"

TEST(each_heap_has_its_own_settings_limit_and_counts) {
    ClrThread *small = enter_new_heap(CLR_HEAP_EXACT_ROOTS, "GCHeapHardLimit=8M");
    CHECK_EQ(reported_setting("GCHeapHardLimit"), 8 * MIB);
    CHECK_BETWEEN(capacity_for(small, KIB, false), 4 * MIB, 8 * MIB);
    ClrThread *big = enter_new_heap(CLR_HEAP_EXACT_ROOTS, "GCHeapHardLimit=32M");
    CHECK_EQ(reported_setting("GCHeapHardLimit"), 32 * MIB);
    CHECK_EQ(ClrCollectionCount(big, 0), 0);
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), 0);
    CHECK_BETWEEN(capacity_for(big, KIB, false), 24 * MIB, 32 * MIB);
}

TEST(a_thread_works_in_several_heaps_in_turn) {
    ClrThread *threads[3];
    Node *lists[3] = {0};
    for (int i = 0; i < 3; i++) {
        threads[i] = enter_verified_heap(i ? CLR_HEAP_EXACT_ROOTS : 0, PLAIN_VALUES, true);
        ClrPushRoot(threads[i], &lists[i]);
    }
    for (int id = 49; id >= 0; id--) {
        for (int i = 0; i < 3; i++) {
            CHECK_EQ(ClrAttachThread(ClrHeapOf(threads[i])), threads[i]);
            CHECK_EQ(ClrCurrentThread(), threads[i]);
            CHECK_NULL(ClrNewObject(threads[(i + 1) % 3], node_type), CLR_INVALID_OPERATION, "another heap");
            Node *node = new_node(threads[i], id);
            node->next = lists[i];
            lists[i] = node;
        }
    }
    for (int i = 0; i < 3; i++) CHECK_LIST(lists[i], 50);
    CHECK_EQ(generation_of(threads[2], lists[0]), INT32_MAX);
}

static ClrHeap *shared_heap;
static ClrHandle *shared_list;

static void *extend_shared_list(void *id) {
    ClrThread *thread = ClrAttachThread(shared_heap);
    Node *node = new_node(thread, (intptr_t)id);
    node->next = target_of(thread, shared_list);
    CHECK_OK(ClrSetHandleTarget(thread, shared_list, (ClrObject *)node));
    churn(thread, MIB);
    if ((intptr_t)id % 2) CHECK_OK(ClrDetachThread(thread));
    return NULL;
}

TEST(a_heap_passes_from_thread_to_thread) {
    ClrThread *thread = enter_verified_heap(0, PLAIN_VALUES, false);
    shared_heap = ClrHeapOf(thread);
    shared_list = new_handle(thread, NULL, CLR_HANDLE_STRONG);
    CHECK_OK(ClrDetachThread(thread));
    for (intptr_t id = 9; id >= 0; id--) {
        pthread_t worker;
        CHECK_EQ(pthread_create(&worker, NULL, extend_shared_list, (void *)id), 0);
        CHECK_EQ(pthread_join(worker, NULL), 0);
    }
    CHECK_LIST(target_of(ClrAttachThread(shared_heap), shared_list), 10);
    CHECK_OK(ClrDestroyHeap(shared_heap));
}

TEST(a_thousand_small_heaps_take_under_a_megabyte_each_and_leave_nothing) {
    /* 32 bits have no addresses for more. */
    enum { COUNT = HAS_LONG_WORDS ? 1000 : 30 };
    require_memory(2 * GIB);
#if IS_GLIBC
    /* A heap may come to lie just above malloc's, which would then grow by mappings that it never gives back.
     * So malloc takes all its room at its next step. */
    mallopt(M_TOP_PAD, 128 << 20);
#endif
    /* Wine keeps a byte for each page that has ever been reserved, so those are few, and not new. */
    if (!IS_LINUX) unmap_pages(reserve_pages((size_t)(64 * GIB)), (size_t)(64 * GIB));
    const char *range = IS_LINUX ? NULL : "GCRegionRange=8m";
    destroy_heap_of(enter_new_heap(0, range));
    int64_t resident = resident_bytes(), mappings = count_mappings();
    ClrThread *threads[COUNT];
    ClrHandle *lists[COUNT];
    for (int i = 0; i < COUNT; i++) {
        threads[i] = enter_new_heap(0, range);
        lists[i] = new_handle(threads[i], new_list(threads[i], 1000), CLR_HANDLE_STRONG);
        churn(threads[i], MIB);
        CHECK_GT(ClrCollectionCount(threads[i], 0), 0);
    }
    CHECK_LT((resident_bytes() - resident) / COUNT, 1000000);
    for (int i = 0; i < COUNT; i++) {
        CHECK(ClrAttachThread(ClrHeapOf(threads[i])));
        CHECK_LIST(target_of(threads[i], lists[i]), 1000);
        destroy_heap_of(threads[i]);
    }
    trim_malloc();
    CHECK_LT(resident_bytes() - resident, 4 * MIB);
    CHECK_LT(count_mappings() - mappings, 10);
}

static void ignore(void *context) { (void)context; }

static int64_t malloced_after_heaps(int count) {
    for (int i = 0; i < count; i++) {
        ClrThread *thread = enter_new_heap(0, "HeapVerify=1");
        Node *list = new_list(thread, 10);
        CHECK_OK(ClrAddRoots(thread, &list, 1));
        CHECK(ClrCreateFiber(thread, &list, sizeof list));
        set_hooks(thread, (ClrHooks){.finalizersReady = ignore});
        collect(thread, 2);
        destroy_heap_of(thread);
    }
    return malloced_bytes();
}

TEST(a_destroyed_heap_gives_back_what_it_took_from_malloc) {
    /* The first heaps fill malloc's caches. */
    int64_t before = malloced_after_heaps(50);
    CHECK_LT(malloced_after_heaps(500) - before, 500 * 16);
}

static int releases;

static void count_release(ClrObject *object) { releases += ClrLength(object) > 0; }

static void leave_buffers(const Scene *scene) {
    const ClrType *type = define_type((ClrTypeDescriptor){
        .name = "Buffer", .instanceSize = sizeof(ClrArrayHead), .elementSize = 1, .release = count_release});
    new_handle(scene->thread, new_holder(scene, type), CLR_HANDLE_STRONG);
    CHECK_OK(ClrRegisterForFinalize(scene->thread, new_holder(scene, type), NULL));
    collect_scene(scene);
    new_holder(scene, type);
}

TEST(destroying_a_heap_releases_the_living_the_queued_and_the_dead) {
    in_every_scene(PLAIN_VALUES, leave_buffers);
    CHECK_EQ(releases, 3 * PLACEMENTS * COLLECTIONS);
}

static void destroy_shared_heap(ClrThread *thread, int index) {
    (void)thread, (void)index;
    CHECK_STATUS(ClrDestroyHeap(shared_heap), CLR_INVALID_OPERATION, "attached");
}

TEST(a_heap_that_is_in_use_or_gone_is_refused) {
    ClrThread *thread = enter_new_heap(0, NULL);
    shared_heap = ClrHeapOf(thread);
    run_threads(thread, 1, destroy_shared_heap);
    CHECK_LIST(new_list(thread, 10), 10);
    CHECK_OK(ClrDestroyHeap(shared_heap));
    CHECK(ClrCreateHeap(NULL));
    CHECK_STATUS(ClrDestroyHeap(shared_heap), CLR_ARGUMENT, "destroyed");
    CHECK_NULL(ClrAttachThread(shared_heap), CLR_ARGUMENT, "destroyed");
    CHECK_STATUS(ClrDestroyHeap(NULL), CLR_ARGUMENT_NULL, "heap");
    CHECK_STATUS(ClrDestroyHeap(ClrHeapOf(ClrCurrentThread())), CLR_INVALID_OPERATION, "default heap");
}

TEST(asking_for_a_record_starts_and_attaches_nothing) {
    ClrHeap *heap = ClrCreateHeap(NULL);
    CHECK(!ClrFindThread(heap) && !ClrFindThread(NULL) && !ClrRunningThread());
    CHECK_EQ(ClrLastError(), CLR_OK);
    ClrThread *first = start_exact_heap(""), *second = ClrAttachThread(heap);
    CHECK_EQ(ClrFindThread(NULL), first);
    CHECK_EQ(ClrFindThread(heap), second);
    CHECK_EQ(ClrRunningThread(), second);
    CHECK_OK(ClrEnterNative(second));
    CHECK_EQ(ClrFindThread(heap), second);
    CHECK_EQ(ClrRunningThread(), NULL);
    CHECK_OK(ClrDestroyHeap(heap));
    CHECK_EQ(ClrFindThread(heap), NULL);
}

enum { STRAY_HANDLES = 20000 };

static ClrHeap *owning_heap;
static ClrHandle *strays[STRAY_HANDLES];
static atomic_bool are_freed;

static void *free_strays(void *unused) {
    for (int i = 0; i < STRAY_HANDLES; i++) CHECK_OK(ClrFreeHandleIn(owning_heap, strays[i]));
    CHECK_STATUS(ClrFreeHandleIn(owning_heap, strays[0]), CLR_ARGUMENT, "freed");
    CHECK_EQ(ClrFindThread(owning_heap), NULL);
    are_freed = true;
    return unused;
}

TEST(a_thread_that_is_not_attached_frees_handles_beside_collections) {
    ClrThread *thread = enter_new_heap(CLR_HEAP_EXACT_ROOTS, "HeapVerify=1");
    owning_heap = ClrHeapOf(thread);
    for (int i = 0; i < STRAY_HANDLES; i++) strays[i] = new_handle(thread, new_node(thread, i), i % 4);
    CHECK_STATUS(ClrFreeHandleIn(NULL, strays[0]), CLR_ARGUMENT, "not started");
    pthread_t other;
    CHECK_EQ(pthread_create(&other, NULL, free_strays, NULL), 0);
    do compact(thread);
    while (!are_freed);
    CHECK_EQ(pthread_join(other, NULL), 0);
    CHECK_EQ(live_bytes(thread).small, 0);
    destroy_heap_of(thread);
    CHECK_STATUS(ClrFreeHandleIn(owning_heap, strays[0]), CLR_ARGUMENT, "destroyed");
}
