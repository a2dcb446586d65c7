/* One life of a heap is run over and over, with each call that it makes of the OS failing in turn: alone, and
 * then with all those after it. A call of the library may report that, and must work once the OS does. */
#include <inttypes.h>
#include <stdio.h>

#include "cycles.h"
#include "refusals.h"

enum { HANDLES = 300, ROOTS = 200 };

typedef struct Trial {
    Service service;
    int64_t granted, count, nodes;
    uint32_t flags;
} Trial;

/* It comes back from the process of each trial. */
static struct Tally { int64_t refusals, in_collections, errors; } tally;

static void recover(const char *call) {
    /* glibc needs memory to say where a thread's stack is. */
    bool is_expected =
        ClrLastError() == CLR_OUT_OF_MEMORY || strstr(ClrLastErrorMessage(), "thread's stack is");
    stop_refusing();
    if (!is_expected || refusal_count() == 0) FAIL("%s: %s", call, ClrLastErrorMessage());
    tally.errors++;
}

#define ATTEMPT(succeeds)                                                                                    \
    do {                                                                                                     \
        if (succeeds) break;                                                                                 \
        recover(#succeeds);                                                                                  \
        if (!(succeeds)) FAIL("%s failed again: %s", #succeeds, ClrLastErrorMessage());                      \
    } while (0)

static Node *list, *holders[ROOTS];
static ClrHandle *handles[HANDLES];
static int64_t node_count;

static void collect_and_check(ClrThread *thread, int32_t generation, uint32_t mode) {
    int64_t before = refusal_count();
    CHECK_OK(ClrCollect(thread, generation, mode));
    tally.in_collections += refusal_count() - before;
    CHECK_LIST(list, node_count);
    for (int i = 0; i < HANDLES && handles[i]; i++) CHECK_NODE(target_of(thread, handles[i]), i);
    for (int i = 0; i < ROOTS && holders[i]; i++) CHECK_NODE(holders[i], i);
}

static Node *attempt_node(ClrThread *thread, int64_t id) {
    Node *node;
    ATTEMPT((node = CLR_NEW(thread, node_type, Node)) != NULL);
    CHECK(!node->next && !node->other && !node->id);
    node->id = id;
    return node;
}

static void rebuild_list(ClrThread *thread, int64_t count) {
    list = NULL;
    for (int64_t id = count - 1; id >= 0; id--) {
        Node *node = attempt_node(thread, id);
        node->next = list;
        list = node;
    }
    node_count = count;
}

static void grow_tables(ClrThread *thread) {
    for (int i = 0; i < HANDLES; i++) {
        ClrObject *node = (ClrObject *)attempt_node(thread, i);
        ATTEMPT((handles[i] = ClrCreateHandle(thread, node, CLR_HANDLE_STRONG)) != NULL);
        ATTEMPT(ClrRegisterForFinalize(thread, node, NULL) == CLR_OK);
    }
    for (int i = 0; i < ROOTS; i++) {
        ClrPushRoot(thread, &holders[i]);
        holders[i] = attempt_node(thread, i);
    }
    static char stack[64 * KIB];
    ATTEMPT(ClrCreateFiber(thread, stack, sizeof stack) != NULL);
    const ClrType *type;
    ATTEMPT((type = ClrDefineArrayType("Pair[]", 16, (uint32_t[]){0, 8}, 2)) != NULL);
    ATTEMPT(AllocateNewArray(type, 10, CLR_ALLOC_PINNED_OBJECT_HEAP) != NULL);
    ATTEMPT(ClrReleaseType(type) == CLR_OK);
}

/* Memory that the OS would not take back must still come out zeroed. */
static void use_a_big_array(ClrThread *thread) {
    int32_t length = (int32_t)(2 * node_count * NODE_BYTES);
    ClrObject *array;
    ATTEMPT((array = ClrNewArray(thread, bytes_type, length)) != NULL);
    for (int64_t at = 0; at < length; at += 64 * KIB) {
        uint8_t *byte = (uint8_t *)ClrElements(array) + at;
        CHECK_EQ(*byte, 0);
        *byte = 0xAB;
    }
}

static void live(const void *argument) {
    const Trial *trial = argument;
    refuse(trial->service, trial->granted, trial->count);
    const char *settings[] = {"GCHeapCount=2", "GCRegionRange=256m", "GCgen0size=6m", NULL};
    ClrHeapOptions options = {.size = sizeof options, .flags = trial->flags, .settings = settings};
    ClrHeap *heap;
    ClrThread *thread;
    ATTEMPT((heap = ClrCreateHeap(&options)) != NULL);
    ATTEMPT((thread = ClrAttachThread(heap)) != NULL);
    ATTEMPT(ClrAddRoots(thread, &list, 1) == CLR_OK);
    grow_tables(thread);
    rebuild_list(thread, trial->nodes);
    collect_and_check(thread, 0, CLR_COLLECT_BLOCKING);
    collect_and_check(thread, 1, CLR_COLLECT_BLOCKING);
    use_a_big_array(thread);
    collect_and_check(thread, 2, CLR_COLLECT_BACKGROUND);
    rebuild_list(thread, trial->nodes);
    collect_and_check(thread, 2, CLR_COLLECT_COMPACTING);
    collect_and_check(thread, 2, CLR_COLLECT_AGGRESSIVE);
    use_a_big_array(thread);
    CHECK_OK(ClrRefreshMemoryLimit(thread, NULL));
    collect_and_check(thread, 2, CLR_COLLECT_BLOCKING);
    CHECK_OK(ClrDestroyHeap(heap));
    stop_refusing();
    tally.refusals += refusal_count();
}

/* Without fork a trial takes ten times as long, and a heap commits each region by itself. So ever more calls
 * are passed over there, and under an emulator. */
static int64_t next_call(int64_t call) {
    return call + 1 + (HAS_FORK && !is_under(EMULATOR) ? 0 : call / 12);
}

static void refuse_each_call(Service service, int64_t nodes, uint32_t flags) {
    define_fixture_types();
    Trial trial = {.service = service, .nodes = nodes, .flags = flags};
    int64_t trials = 0;
    for (int64_t before = -1; tally.refusals != before; trial.granted = next_call(trial.granted), trials++) {
        before = tally.refusals;
        for (int for_good = 0; for_good <= 1; for_good++) {
            set_context("call %" PRId64 " fails%s", trial.granted, for_good ? ", and all after it" : "");
            trial.count = for_good ? FOR_GOOD : 1;
            CHECK_RETURNS(live, &trial, tally);
        }
    }
    printf("%" PRId64 " calls failed in turn, and gave %" PRId64 " errors\n", trials - 1, tally.errors);
    CHECK_GT(tally.in_collections, 0);
}

/* Enough to be shared among helpers, and for the copies to need memory that has not been opened yet. */
enum { MANY_NODES = 5 * MIB / NODE_BYTES };

TEST(each_reservation) {
    refuse_each_call(RESERVE, MANY_NODES, CLR_HEAP_EXACT_ROOTS);
    CHECK_GT(tally.errors, 0);
}

TEST(each_commit) {
    refuse_each_call(COMMIT, MANY_NODES, CLR_HEAP_EXACT_ROOTS);
    CHECK_GT(tally.errors, 0);
}

TEST(each_advice) {
    refuse_each_call(ADVISE, MANY_NODES / 10, CLR_HEAP_EXACT_ROOTS);
    CHECK_EQ(tally.errors, 0);
}

TEST(each_start_of_a_thread) {
    if (count_cpus(allowed_cpus()) < 2) SKIP("a heap starts no thread on one CPU");
    refuse_each_call(START_THREAD, MANY_NODES, CLR_HEAP_EXACT_ROOTS);
    CHECK_EQ(tally.errors, 0);
}

TEST(each_malloc) { refuse_each_call(ALLOCATE, 1000, 0); }
