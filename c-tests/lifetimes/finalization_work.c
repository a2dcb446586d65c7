/* What many finalizable objects cost, by the collector's count of its work. */
#include "scenes.h"

static int64_t releases;

static void count_release(ClrObject *object) {
    (void)object;
    releases++;
}

static ClrThread *start(void) {
    ClrThread *thread = enter_new_heap(CLR_HEAP_EXACT_ROOTS, NULL);
    CHECK_OK(ClrDeferCollections(thread));
    return thread;
}

/* Gives its work. */
static int64_t collect_once(ClrThread *thread, int32_t generation) {
    CHECK_OK(ClrAllowCollections(thread));
    int64_t work = work_of_collection(thread, generation);
    CHECK_OK(ClrDeferCollections(thread));
    return work;
}

static const ClrType *define_port(uint32_t flags, ClrReleaseFunc release) {
    return define_type((ClrTypeDescriptor){
        .name = "Port", .instanceSize = sizeof(Node), .flags = flags, .release = release});
}

/* Returns the work for each of `count` objects that die together. Random replacement has mixed them in the
 * table. */
static int64_t work_of_dying(int count) {
    ClrThread *thread = start();
    const ClrType *types[] = {define_port(CLR_TYPE_FINALIZABLE, count_release),
                              define_port(CLR_TYPE_CRITICAL_FINALIZABLE, count_release)};
    NodeArray *table = new_nodes(thread, count, false);
    ClrPushRoot(thread, &table);
    uint64_t random = 1;
    for (int64_t id = releases = 0; id < 3 * count; id++) {
        Node *port = CLR_NEW(thread, types[id % 2], Node);
        port->id = id;
        ClrStoreWord(thread, &table->items[id < count ? id : random_below(&random, (uint32_t)count)],
                     (uintptr_t)port);
        if ((id + 1) % (count / 2) != 0) continue;
        collect_once(thread, 2);
        while (ClrNextFinalizable(thread, NULL)) {
        }
    }
    table = NULL;
    int64_t each = collect_once(thread, 2) / count, last = -1, queued = 0;
    for (Node *port; (port = (Node *)ClrNextFinalizable(thread, NULL)); queued++) {
        int64_t rank = port->id % 2 * 3 * count + port->id;
        CHECK_GT(rank, last);
        last = rank;
    }
    CHECK_EQ(queued, count);
    collect_once(thread, 2);
    CHECK_EQ(releases, 3 * count);
    ClrPopRoots(thread, 1);
    destroy_heap_of(thread);
    return each;
}

TEST(many_that_die_together_are_queued_in_order_with_linear_work) {
    int64_t among_few = work_of_dying(20000), among_many = work_of_dying(200000);
    CHECK_LT(among_many, among_few * 13 / 10);
    CHECK_LT(among_many, 500);
}

TEST(a_drained_queue_adds_no_pass_over_the_registrations) {
    enum { COUNT = 60000 };
    ClrThread *thread = start();
    const ClrType *type = define_port(CLR_TYPE_FINALIZABLE, NULL);
    NodeArray *table = new_nodes(thread, COUNT, false);
    ClrPushRoot(thread, &table);
    for (int i = 0; i < COUNT; i++) {
        Node *port = CLR_NEW(thread, type, Node);
        if (i % 20) ClrStoreWord(thread, &table->items[i], (uintptr_t)port);
    }
    collect_once(thread, 2);
    while (ClrNextFinalizable(thread, NULL)) {
    }
    collect_once(thread, 2);
    CHECK_EQ(last_collection(thread).handlesVisited, COUNT - COUNT / 20);
}
