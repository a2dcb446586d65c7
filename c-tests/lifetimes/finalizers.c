/* Finalization and release callbacks. The counts and the handles' states are those of .NET 10. */
#include <pthread.h>
#include <semaphore.h>

#include "cycles.h"

static int releases;

static void count_release(ClrObject *object) {
    CHECK_GT(((Node *)object)->id, 0);
    releases++;
}

static const ClrType *define_port(uint32_t flags, ClrReleaseFunc release) {
    return define_type((ClrTypeDescriptor){.name = "Port",
                                           .instanceSize = sizeof(Node),
                                           .fields = &(ClrSlots){.offset = offsetof(Node, next), .count = 2},
                                           .fieldCount = 1,
                                           .flags = flags,
                                           .release = release});
}

static ClrObject *new_port(ClrThread *thread, uint32_t flags, int64_t id) {
    Node *port = CLR_NEW(thread, define_port(flags, count_release), Node);
    port->id = id;
    return (ClrObject *)port;
}

static int drain(ClrThread *thread) {
    int count = 0;
    while (ClrNextFinalizable(thread, NULL)) count++;
    return count;
}

static int64_t next_id(ClrThread *thread, void **data) {
    Node *node = (Node *)ClrNextFinalizable(thread, data);
    return node ? node->id : 0;
}

static void check_call_table(const Scene *scene) {
    static const struct {
        const char *calls;
        int runs;
    } rows[] = {{"", 1}, {"S", 0}, {"SR", 1}, {"SSR", 1}, {"R", 2}, {"RR", 3}, {"RS", 1}, {"RRSS", 2}};
    ClrThread *thread = scene->thread;
    for (int i = 0; i < COUNT_OF(rows); i++) {
        set_context("calls \"%s\", collection %d", rows[i].calls, scene->collection);
        ClrObject *port = new_port(thread, CLR_TYPE_FINALIZABLE, 1);
        for (const char *call = rows[i].calls; *call; call++)
            CHECK_OK(*call == 'S' ? ClrSuppressFinalize(thread, port)
                                  : ClrRegisterForFinalize(thread, port, NULL));
        collect_scene(scene);
        CHECK_EQ(drain(thread), rows[i].runs);
        collect(thread, 2);
        CHECK_EQ(drain(thread), 0);
    }
}

TEST(suppression_is_one_bit_and_registrations_add_up) {
    under_every_collection(PLAIN_VALUES, check_call_table);
}

TEST(registering_again_in_the_finalizer_runs_it_after_the_next_collection) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    new_port(thread, CLR_TYPE_FINALIZABLE, 1);
    collect(thread, 0);
    CHECK_OK(ClrRegisterForFinalize(thread, ClrNextFinalizable(thread, NULL), NULL));
    CHECK_EQ(drain(thread), 0);
    collect(thread, 2);
    CHECK_EQ(drain(thread), 1);
    collect(thread, 2);
    CHECK_EQ(drain(thread), 0);
}

TEST(suppressing_a_queued_object_stops_its_finalizer) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    ClrHandle *handle = new_handle(thread, new_port(thread, CLR_TYPE_FINALIZABLE, 1), CLR_HANDLE_WEAK_LONG);
    collect(thread, 0);
    CHECK_OK(ClrSuppressFinalize(thread, ClrGetHandleTarget(thread, handle)));
    CHECK_EQ(drain(thread), 0);
}

typedef struct Watchers {
    ClrHandle *weak, *long_weak, *dependent;
} Watchers;

static Watchers watch(ClrThread *thread, void *object) {
    ClrPushRoot(thread, &object);
    Node *value = new_node(thread, 9);
    ClrPopRoots(thread, 1);
    Watchers watchers = {new_handle(thread, object, CLR_HANDLE_WEAK),
                         new_handle(thread, object, CLR_HANDLE_WEAK_LONG),
                         new_handle(thread, object, CLR_HANDLE_DEPENDENT)};
    CHECK_OK(ClrSetHandleDependent(thread, watchers.dependent, (ClrObject *)value));
    return watchers;
}

/* A letter for each handle that is set. */
static const char *state_of(ClrThread *thread, Watchers watchers) {
    static char state[4];
    Node *value = (Node *)ClrGetHandleDependent(thread, watchers.dependent);
    if (value) CHECK_NODE(value, 9);
    state[0] = target_of(thread, watchers.weak) ? 'S' : '-';
    state[1] = target_of(thread, watchers.long_weak) ? 'L' : '-';
    state[2] = value ? 'D' : '-';
    return state;
}

static void check_handle_table(const Scene *scene) {
    ClrThread *thread = scene->thread;
    for (int resurrects = 0; resurrects < 2; resurrects++) {
        NodeArray *object = new_holder(scene, nodes_type);
        ClrPushRoot(thread, &object);
        CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)object, NULL));
        CLR_STORE(thread, object->items[0], new_node(thread, 2));
        Watchers own = watch(thread, object), childs = watch(thread, object->items[0]);
        CHECK_TEXT(state_of(thread, own), "SLD");
        object = NULL;
        if (scene->placement == YOUNG) collect_scene(scene);
        for (int i = 0; i < 2; i++) {
            collect(thread, 2);
            CHECK_TEXT(state_of(thread, own), "-LD");
            CHECK_TEXT(state_of(thread, childs), "-LD");
        }
        NodeArray *finalized = (NodeArray *)ClrNextFinalizable(thread, NULL);
        CHECK_NODE(finalized->items[0], 2);
        CHECK_TEXT(state_of(thread, own), "-LD");
        if (resurrects) {
            object = finalized;
            compact(thread);
            CHECK_TEXT(state_of(thread, own), "-LD");
            CHECK_NODE(object->items[0], 2);
            object = NULL;
        }
        collect(thread, 2);
        CHECK_TEXT(state_of(thread, own), "---");
        CHECK_EQ(drain(thread), 0);
        ClrPopRoots(thread, 1);
    }
}

TEST(handles_clear_in_dotnets_order_around_a_finalizer) { in_every_scene(PLAIN_VALUES, check_handle_table); }

TEST(a_suppressed_object_loses_all_its_handles_at_once) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    ClrObject *port = new_port(thread, CLR_TYPE_FINALIZABLE, 1);
    CHECK_OK(ClrSuppressFinalize(thread, port));
    Watchers watchers = watch(thread, port);
    collect(thread, 0);
    CHECK_TEXT(state_of(thread, watchers), "---");
}

static void count_call(void *count) { ++*(int *)count; }

TEST(the_host_is_told_of_work_which_waits_in_generation_1) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    int calls = 0;
    set_hooks(thread, (ClrHooks){.context = &calls, .finalizersReady = count_call});
    collect(thread, 0);
    CHECK_EQ(calls, 0);
    for (int id = 1; id <= 3; id++) new_port(thread, CLR_TYPE_FINALIZABLE, id);
    collect(thread, 0);
    CHECK_EQ(calls, 1);
    CHECK_EQ(last_collection(thread).finalizationPendingCount, 3);
    CHECK_EQ(generation_of(thread, ClrNextFinalizable(thread, NULL)), 1);
    CHECK_EQ(drain(thread), 2);
}

TEST(the_order_is_by_death_then_by_registration_with_critical_ones_last) {
    enum { COUNT = 500 };
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *nodes[COUNT + 1] = {0};
    CHECK_OK(ClrAddRoots(thread, nodes, COUNT + 1));
    ClrHandle *handles[COUNT];
    for (int i = 0; i < COUNT; i++) handles[i] = new_handle(thread, NULL, CLR_HANDLE_STRONG);
    /* Leaves the table's free entries in no order. */
    for (int i = 0; i < COUNT; i++) CHECK_OK(ClrFreeHandle(thread, handles[i * 7 % COUNT]));
    new_port(thread, CLR_TYPE_CRITICAL_FINALIZABLE, 9999);
    for (int id = COUNT; id > 0; id--) nodes[id] = new_node(thread, id);
    for (intptr_t id = 1; id <= COUNT; id++)
        CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)nodes[id], (void *)id));
    for (int first = 2; first > 0; first--) {
        for (int id = first; id <= COUNT; id += 2) nodes[id] = NULL;
        compact(thread);
    }
    void *data;
    for (int first = 2; first > 0; first--) {
        for (int id = first; id <= COUNT; id += 2) {
            CHECK_EQ(next_id(thread, &data), id);
            CHECK_EQ(data, id);
        }
    }
    CHECK_EQ(next_id(thread, &data), 9999);
    CHECK_EQ(data, NULL);
    CHECK_EQ(drain(thread), 0);
}

TEST(the_order_holds_however_many_handles_come_and_go_in_between) {
    enum { COUNT = 60000, ROUNDS = 60 };
    static ClrHandle *handles[COUNT];
    ClrThread *thread = start_exact_heap("");
    Node *nodes[2] = {0};
    CHECK_OK(ClrAddRoots(thread, nodes, 2));
    for (int id = 0; id < 2; id++) nodes[id] = new_node(thread, id);
    CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)nodes[0], NULL));
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < COUNT; i++) handles[i] = new_handle(thread, NULL, CLR_HANDLE_STRONG);
        for (int i = 0; i < COUNT; i++) CHECK_OK(ClrFreeHandle(thread, handles[i]));
        collect(thread, 2);
    }
    CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)nodes[1], NULL));
    nodes[0] = nodes[1] = NULL;
    collect(thread, 2);
    void *data;
    for (int id = 0; id < 2; id++) CHECK_EQ(next_id(thread, &data), id);
}

TEST(a_shutdown_queues_the_living_too_but_not_the_suppressed) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    int calls = 0;
    set_hooks(thread, (ClrHooks){.context = &calls, .finalizersReady = count_call});
    new_handle(thread, new_port(thread, CLR_TYPE_FINALIZABLE, 1), CLR_HANDLE_STRONG);
    make_old(thread);
    CHECK_OK(ClrSuppressFinalize(thread, new_port(thread, CLR_TYPE_FINALIZABLE, 2)));
    new_port(thread, CLR_TYPE_FINALIZABLE, 3);
    CHECK_OK(ClrQueueAllFinalizers(thread));
    CHECK_EQ(calls, 1);
    collect(thread, 0);
    CHECK_EQ(next_id(thread, NULL), 1);
    CHECK_EQ(next_id(thread, NULL), 3);
    CHECK_OK(ClrQueueAllFinalizers(thread));
    CHECK_EQ(drain(thread), 0);
}

TEST(suppressing_an_unregistered_object_does_nothing) {
    ClrThread *thread = start_exact_heap("");
    ClrObject *object = (ClrObject *)new_node(thread, 1);
    CHECK_OK(ClrSuppressFinalize(thread, object));
    CHECK_OK(ClrRegisterForFinalize(thread, object, NULL));
    CHECK_STATUS(ClrSuppressFinalize(thread, NULL), CLR_ARGUMENT_NULL, "object");
    CHECK_STATUS(ClrRegisterForFinalize(thread, NULL, NULL), CLR_ARGUMENT_NULL, "object");
    CHECK_STATUS(ClrRegisterForFinalize(thread, ClrEmptyString(), NULL), CLR_ARGUMENT, "not in this heap");
    collect(thread, 0);
    CHECK_EQ(drain(thread), 1);
}

static void check_release(const Scene *scene) {
    ClrThread *thread = scene->thread;
    releases = 0;
    ClrHandle *kept = new_handle(thread, new_port(thread, 0, 1), CLR_HANDLE_STRONG);
    ClrHandle *witness = new_handle(thread, new_port(thread, 0, 2), CLR_HANDLE_WEAK_LONG);
    collect_scene(scene);
    CHECK_EQ(releases, 1);
    CHECK_EQ(target_of(thread, witness), NULL);
    make_old(thread);
    compact(thread);
    CHECK_EQ(releases, 1);
    CHECK_OK(ClrFreeHandle(thread, kept));
    CHECK_EQ(live_bytes(thread).small, 0);
    CHECK_EQ(releases, 2);
}

TEST(a_release_callback_runs_once_and_resurrects_nothing) {
    under_every_collection(PLAIN_VALUES, check_release);
}

TEST(release_waits_for_finalization) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    new_port(thread, CLR_TYPE_FINALIZABLE, 1);
    make_old(thread);
    CHECK_EQ(drain(thread), 1);
    CHECK_EQ(releases, 0);
    collect(thread, 2);
    CHECK_EQ(releases, 1);
}

/* ---- Each of many owners is released exactly once, whatever becomes of it while it is young ---- */

enum { OWNERS = 4000 };

static const ClrType *owner_type;
static uint8_t release_counts[OWNERS];

static void count_own_release(ClrObject *object) { release_counts[((Node *)object)->id]++; }

static void start_counting(void) {
    owner_type = define_port(0, count_own_release);
    memset(release_counts, 0, sizeof release_counts);
}

/* Those with even ids are linked from `*kept`, which is a root. */
static void make_owners(ClrThread *thread, int first, int count, Node **kept) {
    for (int id = first; id < first + count; id++) {
        Node *owner = (Node *)ClrAllocateObject(thread, owner_type, id % 101 == 100);
        CHECK(owner);
        owner->id = id;
        if (id % 2 == 0) owner->next = *kept, *kept = owner;
    }
}

static void check_releases(int of_kept, int of_others) {
    for (int id = 0; id < OWNERS; id++)
        if (release_counts[id] != (id % 2 ? of_others : of_kept))
            FAIL("owner %d has been released %d times", id, release_counts[id]);
}

static void push_new_owners(ClrThread *thread, Node **kept) {
    start_counting();
    *kept = NULL;
    ClrPushRoot(thread, kept);
    make_owners(thread, 0, OWNERS, kept);
}

TEST(owners_are_released_once_at_whatever_age_they_die) {
    for (int age = 0; age < 5; age++) {
        set_context("age %d", age);
        ClrThread *thread = enter_verified_heap(CLR_HEAP_EXACT_ROOTS, PLAIN_VALUES, false);
        Node *kept;
        push_new_owners(thread, &kept);
        for (int i = 0; i < age; i++) i % 2 ? compact(thread) : collect(thread, 0);
        if (age == 1) CHECK(release_counts[1] == 1 && release_counts[0] == 0);
        if (age >= 2) check_releases(0, 1);
        ClrPopRoots(thread, 1);
        collect(thread, 2);
        check_releases(1, 1);
        destroy_heap_of(thread);
        check_releases(1, 1);
    }
}

TEST(destroying_a_heap_releases_owners_of_every_age_once) {
    for (int age = 0; age < 3; age++) {
        ClrThread *thread = enter_verified_heap(CLR_HEAP_EXACT_ROOTS, PLAIN_VALUES, false);
        Node *kept;
        push_new_owners(thread, &kept);
        for (int i = 0; i < age; i++) collect(thread, 1);
        ClrPopRoots(thread, 1);
        destroy_heap_of(thread);
        check_releases(1, 1);
    }
}

TEST(owners_that_a_skipped_collection_makes_old_are_released_once) {
    ClrThread *thread = ENTER_STEPPED_HEAP();
    CHECK_OK(ClrDeferCollections(thread));
    Node *kept;
    push_new_owners(thread, &kept);
    /* It is too much for a young collection to scan. */
    new_handle(thread, new_nodes(thread, 64 * MIB / WORD_BYTES, false), CLR_HANDLE_STRONG);
    CHECK_OK(ClrAllowCollections(thread));
    if (ClrCollectionCount(thread, 0) == 0) start_cycle(thread);
    check_releases(0, 0);
    CHECK_EQ(generation_of(thread, kept), 2);
    collect(thread, 2);
    check_releases(0, 1);
    kept = NULL;
    collect(thread, 2);
    check_releases(1, 1);
}

TEST(owners_that_are_born_during_a_cycle_are_released_once) {
    ClrThread *thread = ENTER_STEPPED_HEAP();
    new_handle(thread, new_list(thread, 20000), CLR_HANDLE_STRONG);
    make_old(thread);
    start_counting();
    Node *kept = NULL;
    ClrPushRoot(thread, &kept);
    for (int first = 0; first < OWNERS; first += OWNERS / 20) {
        if (!is_marking(thread)) start_cycle(thread);
        make_owners(thread, first, OWNERS / 20, &kept);
        churn(thread, 300 * KIB);
    }
    for (int drops = 0; drops < 2; drops++, kept = NULL) {
        use_idle_time(thread);
        for (int cycle = 0; cycle < 2; cycle++) run_cycle(thread);
        check_releases(drops, 1);
    }
}

static Node *kept_by_thread[8];

static void make_own_share(ClrThread *thread, int index) {
    enum { SHARE = OWNERS / COUNT_OF(kept_by_thread) };
    make_owners(thread, index * SHARE, SHARE / 2, &kept_by_thread[index]);
    if (index % 4 == 0) collect(thread, 0);
    make_owners(thread, index * SHARE + SHARE / 2, SHARE / 2, &kept_by_thread[index]);
}

TEST(owners_outlast_the_threads_that_made_them) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    start_counting();
    CHECK_OK(ClrAddRoots(thread, kept_by_thread, COUNT_OF(kept_by_thread)));
    run_threads(thread, COUNT_OF(kept_by_thread), make_own_share);
    collect(thread, 2);
    check_releases(0, 1);
    memset(kept_by_thread, 0, sizeof kept_by_thread);
    collect(thread, 2);
    check_releases(1, 1);
}

static void make_the_other_half(const void *kept) {
    ClrThread *thread = ClrCurrentThread();
    make_owners(thread, OWNERS / 2, OWNERS / 2, (Node **)kept);
    collect(thread, 2);
    check_releases(0, 1);
}

TEST(each_side_of_a_fork_releases_the_young_owners_once) {
    REQUIRE(FORK);
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    start_counting();
    Node *kept = NULL;
    ClrPushRoot(thread, &kept);
    make_owners(thread, 0, OWNERS / 2, &kept);
    CHECK_PASSES(make_the_other_half, &kept);
    make_the_other_half(&kept);
}

TEST(a_young_owner_takes_no_handle_and_an_old_one_no_young_work) {
    ClrThread *thread = start_exact_heap("GCgen0size=4M");
    start_counting();
    int64_t committed[2];
    for (int are_owners = 0; are_owners < 2; are_owners++) {
        for (int i = 0; i < OWNERS; i++) CLR_NEW(thread, are_owners ? owner_type : node_type, Node)->id = i;
        collect(thread, 0);
        committed[are_owners] = last_collection(thread).totalCommittedBytes;
    }
    check_releases(1, 1);
    CHECK_EQ(last_collection(thread).handlesVisited, OWNERS);
    /* A note is one word, and a handle is several. */
    CHECK_LE(committed[1] - committed[0], OWNERS * WORD_BYTES + 64 * KIB);
    Node *kept;
    push_new_owners(thread, &kept);
    make_old(thread);
    collect(thread, 0);
    CHECK_EQ(last_collection(thread).handlesVisited, 0);
}

static sem_t is_native, may_return, has_returned;

static void wait_for_the_other_thread(void *context) {
    (void)context;
    sem_post(&may_return);
    sem_wait(&has_returned);
}

static void queue_all_or_return(ClrThread *thread, int index) {
    CHECK_OK(ClrEnterNative(thread));
    if (index == 1) sem_post(&is_native);
    sem_wait(index == 0 ? &is_native : &may_return);
    CHECK_OK(ClrLeaveNative(thread));
    if (index == 0) CHECK_OK(ClrQueueAllFinalizers(thread));
    if (index == 1) sem_post(&has_returned);
}

/* As when the hook takes a lock that the finalizer thread holds while it leaves native mode. */
TEST(the_news_of_a_shutdown_may_wait_for_another_thread) {
    ClrThread *thread = start_exact_heap("");
    CHECK(!sem_init(&is_native, 0, 0) && !sem_init(&may_return, 0, 0) && !sem_init(&has_returned, 0, 0));
    set_hooks(thread, (ClrHooks){.finalizersReady = wait_for_the_other_thread});
    CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)new_node(thread, 7), NULL));
    run_threads(thread, 2, queue_all_or_return);
    CHECK_NODE(ClrNextFinalizable(thread, NULL), 7);
}

static Node *from_other_thread;

static void *make_young_node(void *unused) {
    from_other_thread = new_node(ClrCurrentThread(), 7);
    return unused;
}

TEST(an_object_that_grew_old_while_it_was_registered_still_needs_no_barrier) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=8M HeapVerify=1 GCgen0size=64M");
    const ClrType *type =
        define_type((ClrTypeDescriptor){.name = "Finalizable",
                                        .instanceSize = sizeof(Node),
                                        .flags = CLR_TYPE_FINALIZABLE,
                                        .fields = &(ClrSlots){.offset = offsetof(Node, next), .count = 1},
                                        .fieldCount = 1});
    CHECK_OK(ClrAddRoots(thread, &from_other_thread, 1));
    /* Garbage and handles take all the memory, but the thread has room for one more object. */
    new_bytes(thread, 3 * MIB, 1, true);
    new_node(thread, 0);
    while (ClrCreateHandle(thread, NULL, CLR_HANDLE_WEAK)) continue;
    Node *holder = CLR_NEW(thread, type, Node);
    ClrPushRoot(thread, &holder);
    CHECK_EQ(ClrGetGeneration(thread, (ClrObject *)holder), 2);

    pthread_t other;
    CHECK_EQ(pthread_create(&other, NULL, make_young_node, NULL), 0);
    CHECK_EQ(pthread_join(other, NULL), 0);
    holder->next = from_other_thread;
    from_other_thread = NULL;
    collect(thread, 0);
    CHECK_NODE(holder->next, 7);
}

TEST(an_old_object_in_a_small_heap_is_found_dead_in_time) {
    skip_under(VALGRIND | EMULATOR, "it allocates much");
    /* The wait is a number of budgets, and slow pauses would buy a bigger one. */
    ClrThread *thread = start_exact_heap(PACING_CLOCK);
    Node *node = new_node(thread, 1);
    CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)node, NULL));
    ClrPushRoot(thread, &node);
    make_old(thread);
    ClrPopRoots(thread, 1);
    for (int megabytes = 0; !ClrNextFinalizable(thread, NULL); megabytes++) {
        CHECK_LT(megabytes, 256);
        churn(thread, MIB);
    }
}
