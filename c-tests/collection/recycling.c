/* New objects in the holes of old regions, skipped collections, and the ageing of regions with pins. */
#include <stdlib.h>

#include "cycles.h"
#include "filling.h"

/* ---- Residents: old nodes with holes between them, in more regions than the heap leaves unused ---- */

enum { RESIDENTS = 6000, SPACING = 1600 / NODE_BYTES };

/* From malloc, since the verifier warns of a global that is no root. */
static Node **residents;
static ClrHandle *holders[RESIDENTS];

static ClrThread *with_residents(ClrThread *thread) {
    residents = calloc(RESIDENTS, sizeof *residents);
    for (int i = 0; i < RESIDENTS; i++) {
        residents[i] = new_node(thread, i);
        holders[i] = new_handle(thread, residents[i], CLR_HANDLE_PINNED);
        for (int dead = 1; dead < SPACING; dead++) new_node(thread, -1);
    }
    make_old(thread);
    return thread;
}

static ClrThread *enter_heap_with_residents(uint32_t flags) {
    return with_residents(
        ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS | flags, "GCgen0size=16M", "GCCountedTime=1", "HeapVerify=1"));
}

/* The index of the resident whose hole `object` lies in, or -1. */
static int resident_before(const void *object) {
    for (int i = 0; i + 1 < RESIDENTS; i++) {
        uintptr_t start = (uintptr_t)residents[i], size = (uintptr_t)residents[i + 1] - start;
        if (size == SPACING * NODE_BYTES && (uintptr_t)object - start < size) return i;
    }
    return -1;
}

static Node *new_node_in_a_hole(ClrThread *thread, int64_t id) {
    for (int tries = 0; tries < 2 * SPACING; tries++) {
        Node *node = new_node(thread, id);
        if (resident_before(node) >= 0) return node;
    }
    FAIL("new objects do not go between the residents");
}

/* Leaves it to the case to keep that resident alive. */
static Node *release_resident(ClrThread *thread, int index) {
    CHECK_OK(ClrFreeHandle(thread, holders[index]));
    holders[index] = NULL;
    return residents[index];
}

static void check_residents(void) {
    for (int i = 0; i < RESIDENTS; i++)
        if (holders[i]) CHECK_NODE(residents[i], i);
}

TEST(a_resident_is_old_and_its_new_neighbour_is_not) {
    ClrThread *thread = enter_heap_with_residents(0);
    Node *node = new_node_in_a_hole(thread, 7);
    CHECK_EQ(generation_of(thread, node), 0);
    CHECK_EQ(generation_of(thread, residents[resident_before(node)]), 2);
}

TEST(a_resident_keeps_what_is_stored_into_it) {
    ClrThread *thread = enter_heap_with_residents(0);
    for (int generation = 0; generation <= 2; generation++) {
        Node *node = new_node_in_a_hole(thread, 7), *resident = residents[resident_before(node)];
        CLR_STORE(thread, resident->next, node);
        collect(thread, generation);
        CHECK_MOVED(resident->next, node, 7);

        /* The resident has a card now, or this would not find the survivor. */
        node = resident->next;
        collect(thread, 1);
        CHECK_MOVED(resident->next, node, 7);
        check_residents();
    }
}

TEST(a_resident_keeps_a_target_from_before_its_region_was_reused) {
    ClrThread *thread = enter_heap_with_residents(0);
    for (int i = 0; i < RESIDENTS; i++) CLR_STORE(thread, residents[i]->next, new_node(thread, -i));
    collect(thread, 0);
    Node *resident = residents[resident_before(new_node_in_a_hole(thread, 7))], *before = resident->next;
    collect(thread, 1);
    CHECK_NE(resident->next, before);
    for (int i = 0; i < RESIDENTS; i++) CHECK_NODE(residents[i]->next, -i);
}

TEST(only_a_full_collection_finds_a_resident_dead) {
    ClrThread *thread = enter_heap_with_residents(0);
    Node *node = new_node_in_a_hole(thread, 7);
    int index = resident_before(node);
    ClrHandle *to_new = new_handle(thread, node, CLR_HANDLE_WEAK);
    ClrHandle *to_resident = new_handle(thread, release_resident(thread, index), CLR_HANDLE_WEAK);
    collect(thread, 1);
    CHECK_EQ(target_of(thread, to_new), NULL);
    CHECK_EQ(target_of(thread, to_resident), residents[index]);
    CHECK_NODE(residents[index], index);
    collect(thread, 2);
    CHECK_EQ(target_of(thread, to_resident), NULL);
}

TEST(a_full_collection_finds_a_resident_dead_among_new_objects) {
    ClrThread *thread = enter_heap_with_residents(0);
    const uint32_t modes[] = {CLR_COLLECT_BLOCKING, CLR_COLLECT_AGGRESSIVE};
    for (int i = 0; i < COUNT_OF(modes); i++) {
        Node *node;
        do node = new_node_in_a_hole(thread, 7);
        while (!holders[resident_before(node)]);
        Node *resident = release_resident(thread, resident_before(node));
        ClrHandle *to_resident = new_handle(thread, resident, CLR_HANDLE_WEAK);
        ClrHandle *to_new = new_handle(thread, node, CLR_HANDLE_STRONG);
        CHECK_OK(ClrCollect(thread, 2, modes[i]));
        CHECK_EQ(target_of(thread, to_resident), NULL);
        CHECK_NODE(target_of(thread, to_new), 7);
    }
}

TEST(a_full_collection_finds_old_and_new_finalizable_objects_dead_together) {
    ClrThread *thread = enter_heap_with_residents(0);
    Node *node = new_node_in_a_hole(thread, 7), *resident = release_resident(thread, resident_before(node));
    node->next = resident;
    ClrHandle *to_resident = new_handle(thread, resident, CLR_HANDLE_WEAK);
    CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)node, NULL));
    CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)resident, NULL));
    collect(thread, 2);
    CHECK_EQ(last_collection(thread).finalizationPendingCount, 2);
    CHECK_EQ(target_of(thread, to_resident), NULL);
}

TEST(weak_slots_tell_residents_from_new_objects) {
    ClrThread *thread = enter_heap_with_residents(0);
    Box *weak = new_box(thread, WEAK_BOX, 3, 1, false);
    ClrPushRoot(thread, &weak);
    Node *dying = new_node_in_a_hole(thread, 7), *kept = new_node_in_a_hole(thread, 8), *before = kept;
    ClrPushRoot(thread, &kept);
    Node *resident = release_resident(thread, resident_before(dying));
    put_box(thread, weak, 0, (Box *)dying);
    put_box(thread, weak, 1, (Box *)kept);
    put_box(thread, weak, 2, (Box *)resident);
    collect(thread, 0);
    CHECK_MOVED(kept, before, 8);
    CHECK_EQ(box_at(weak, 0), NULL);
    CHECK_EQ(box_at(weak, 1), kept);
    CHECK_EQ(box_at(weak, 2), resident);
    collect(thread, 2);
    CHECK_EQ(box_at(weak, 2), NULL);
}

TEST(a_resident_of_each_kind_keeps_its_new_neighbour) {
    ClrThread *thread = enter_heap_with_residents(0);
    for (BoxKind kind = 0; kind < BOX_KINDS; kind++) {
        set_context("kind %d", kind);
        Box *holder = new_box(thread, kind, 2, 1, false);
        new_handle(thread, holder, CLR_HANDLE_PINNED);
        collect(thread, 0);
        CHECK_EQ(generation_of(thread, holder), 2);

        Box *target = new_box(thread, PLAIN_BOX, 1, 2, false), *before = target;
        CHECK_LT(llabs((char *)target - (char *)holder), 64 * KIB);
        put_box(thread, holder, 0, target);
        collect(thread, 0);
        if (kind == WEAK_BOX) {
            CHECK_EQ(box_at(holder, 0), NULL);
        } else {
            CHECK_NE(box_at(holder, 0), before);
            check_box(box_at(holder, 0), 2);
        }
    }
}

TEST(an_explicit_collection_ages_an_object_among_residents_by_one_step) {
    ClrThread *thread = enter_heap_with_residents(0);
    for (int generation = 0; generation <= 2; generation++) {
        Node *node = new_node_in_a_hole(thread, 7);
        ClrHandle *handle = new_handle(thread, node, CLR_HANDLE_STRONG);
        int64_t count = ClrCollectionCount(thread, 0);
        collect(thread, generation);
        CHECK_EQ(ClrCollectionCount(thread, 0), count + 1);
        CHECK_EQ(generation_of(thread, target_of(thread, handle)), 1);
        new_node_in_a_hole(thread, 8);
        collect(thread, 2);
        CHECK_EQ(generation_of(thread, target_of(thread, handle)), 2);
    }
}

/* ---- Cycles ---- */

/* A heap that moves would set such sparse regions aside to be emptied. Big garbage leaves the holes free. */
static ClrThread *enter_marked_heap_with_residents(void) {
    ClrThread *thread = enter_heap_with_residents(CLR_HEAP_NEVER_MOVE);
    start_cycle(thread);
    for (int64_t count = ClrCollectionCount(thread, 0); ClrCollectionCount(thread, 0) == count;)
        new_bytes(thread, 100 * KIB, 0, false);
    CHECK(is_marking(thread));
    return thread;
}

TEST(objects_placed_among_residents_during_a_cycle_survive_it) {
    ClrThread *thread = enter_marked_heap_with_residents();
    Node *first = new_node_in_a_hole(thread, 7);
    Node *resident = residents[resident_before(first)];
    CLR_STORE(thread, resident->next, first);
    ClrHandle *to_dead = new_handle(thread, new_node_in_a_hole(thread, 8), CLR_HANDLE_WEAK);

    /* A big object is young even now, and only a first store, which has no barrier, refers to it. */
    NodeArray *young = new_nodes(thread, 40000 / WORD_BYTES, false);
    ClrHandle *to_young = new_handle(thread, young, CLR_HANDLE_WEAK);
    Node *second = new_node_in_a_hole(thread, 9);
    second->other = (Node *)young;
    CLR_STORE(thread, first->next, second);
    collect(thread, 0);
    finish_cycle(thread);
    churn(thread, MIB);

    CHECK_NODE(resident->next, 7);
    CHECK_NODE(resident->next->next, 9);
    CHECK_EQ(resident->next->next->other, target_of(thread, to_young));
    CHECK_EQ(target_of(thread, to_dead), NULL);
    check_residents();
}

static bool add_id(void *sum, ClrObject *object, int64_t bytes) {
    (void)bytes;
    if (ClrTypeOf(object) == node_type) *(int64_t *)sum += ((Node *)object)->id;
    return true;
}

static void check_walks_between_allocations(ClrThread *thread) {
    Node *list = NULL;
    ClrPushRoot(thread, &list);
    int64_t expected = RESIDENTS * (RESIDENTS - 1) / 2;
    for (int id = 9; id >= 0; id--) {
        Node *node = new_node_in_a_hole(thread, id);
        node->next = list;
        list = node;
        int64_t sum = 0;
        CHECK_OK(ClrWalkHeap(thread, add_id, &sum));
        CHECK_EQ(sum, expected += id);
    }
    if (is_marking(thread)) finish_cycle(thread);
    collect(thread, 0);
    churn(thread, MIB);
    CHECK_LIST(list, 10);
}

TEST(a_walk_finds_residents_and_new_objects) {
    check_walks_between_allocations(enter_heap_with_residents(0));
}
TEST(a_walk_finds_both_during_a_cycle) {
    check_walks_between_allocations(enter_marked_heap_with_residents());
}

/* ---- Skipped collections ---- */

TEST(a_skipped_collection_keeps_everything_until_the_next_full_one) {
    enum { QUEUED = 400000, MOST = 100 * QUEUED };
    ClrThread *thread = ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS, "GCCountedTime=1", "GCPauseGoal=1");
    NodeArray *queue = new_nodes(thread, QUEUED, false);
    ClrPushRoot(thread, &queue);

    /* Every node outlives the nursery, so young collections do not pay. */
    ClrHandle *witness = NULL;
    int64_t made = 0;
    while (!witness) {
        CHECK_LT(made, MOST);
        bool was_marking = is_marking(thread);
        witness = new_handle(thread, new_node(thread, -1), CLR_HANDLE_WEAK);
        for (int64_t count = ClrCollectionCount(thread, 0); ClrCollectionCount(thread, 0) == count;)
            for (int i = 0; i < 100; i++, made++)
                CLR_STORE(thread, queue->items[made % QUEUED], new_node(thread, made));
        if (was_marking || !target_of(thread, witness)) {
            CHECK_OK(ClrFreeHandle(thread, witness));
            witness = NULL;
        }
    }
    CHECK_LT(last_collection(thread).generation, 2);
    CHECK_EQ(last_collection(thread).cardsVisited, 0);
    CHECK_NODE(target_of(thread, witness), -1);
    CHECK_EQ(generation_of(thread, target_of(thread, witness)), 2);

    collect(thread, 2);
    CHECK_EQ(target_of(thread, witness), NULL);
    for (int64_t id = made > QUEUED ? made - QUEUED : 0; id < made; id++)
        CHECK_NODE(queue->items[id % QUEUED], id);
}

/* ---- Pins ---- */

TEST(a_pinned_object_grows_old_while_other_pins_come_and_go) {
    enum { INSTANCES = 10000 };
    ClrThread *thread = ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS, "HeapVerify=1", "GCgen0size=16M");
    Node *class = new_node(thread, 7), *passing = new_node(thread, 0);
    new_handle(thread, class, CLR_HANDLE_PINNED);
    Node *instances = new_list(thread, INSTANCES);
    ClrPushRoot(thread, &instances);
    for (Node *node = instances; node; node = node->next) CLR_STORE(thread, node->other, class);

    for (int round = 0; round < 3; round++) {
        if (round != 0) passing = new_node(thread, round);
        CHECK_LT(llabs((char *)passing - (char *)class), 64 * KIB);
        ClrHandle *pin = new_handle(thread, passing, CLR_HANDLE_PINNED);
        collect(thread, 1);
        CHECK_OK(ClrFreeHandle(thread, pin));
    }
    CHECK_EQ(generation_of(thread, class), 2);
    collect(thread, 1);
    CHECK_GT(last_collection(thread).cardsVisited, INSTANCES * NODE_BYTES / 256 / 2);
    collect(thread, 1);
    CHECK_EQ(last_collection(thread).cardsVisited, 0);
    CHECK_NODE(class, 7);
}

TEST(buffers_that_are_pinned_in_turn_take_little_more_than_their_own_memory) {
    enum { PINS = 4096, LENGTH = 2 * KIB, TURNS = 10 };
    ClrThread *thread = ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS, "GCCountedTime=1");
    static ClrHandle *pins[PINS];
    uint64_t seed = 1;
    int64_t peak = 0;
    for (int i = 0; i < TURNS * PINS; i++) {
        ClrHandle **pin = &pins[random_below(&seed, PINS)];
        if (*pin) CHECK_OK(ClrFreeHandle(thread, *pin));
        *pin = new_handle(thread, new_bytes(thread, LENGTH, 1, false), CLR_HANDLE_PINNED);
        for (int dead = 0; dead < 16; dead++) new_bytes(thread, KIB, 0, false);
        int64_t committed = last_collection(thread).totalCommittedBytes;
        if (committed > peak) peak = committed;
    }
    CHECK_LT(peak, 4 * PINS * LENGTH);
}

TEST(holes_that_are_too_small_do_not_use_up_the_budget) {
    enum { KEPT = 1000000, BUDGETS = 8, SIZE = IN_WHOLE_WORDS(3 * NODE_BYTES / 2 + 1) };
    ClrThread *thread =
        ENTER_BOX_HEAP(CLR_HEAP_NEVER_MOVE | CLR_HEAP_NO_THREADS, "GCgen0size=1M", PACING_CLOCK);
    NodeArray *kept = new_nodes(thread, KEPT / 4, false);
    ClrPushRoot(thread, &kept);
    for (int i = 0; i < KEPT; i++) {
        Node *node = new_node(thread, i);
        if (i % 4 == 0) CLR_STORE(thread, kept->items[i / 4], node);
    }
    make_old(thread);
    /* One of these takes just over half of a hole. */
    int64_t before = ClrCollectionCount(thread, 0);
    for (int i = 0; i < BUDGETS * MIB / SIZE; i++) new_bytes(thread, SIZE - ARRAY_BASE_BYTES, 0, false);
    CHECK_BETWEEN(ClrCollectionCount(thread, 0) - before, BUDGETS - 1, BUDGETS + 1);
}

TEST(a_heap_that_never_moves_reuses_small_holes) {
    enum { KEPT = 100000, ONE_IN = 8, ROUNDS = 6 };
    ClrThread *thread = ENTER_BOX_HEAP(CLR_HEAP_NEVER_MOVE | CLR_HEAP_NO_THREADS, "GCCountedTime=1");
    NodeArray *kept = new_nodes(thread, KEPT * ROUNDS, false);
    ClrPushRoot(thread, &kept);
    for (int i = 0; i < KEPT * ROUNDS; i++) {
        CLR_STORE(thread, kept->items[i], new_node(thread, i));
        for (int dead = 1; dead < ONE_IN; dead++) new_node(thread, -1);
    }
    /* With each survivor holding on to its hole, it would be about seven times this. */
    int64_t live = KEPT * ROUNDS * (NODE_BYTES + sizeof(Node *));
    collect(thread, 0);
    CHECK_LT(last_collection(thread).totalCommittedBytes, 5 * live / 2);
    for (int i = 0; i < KEPT * ROUNDS; i++) CHECK_NODE(kept->items[i], i);
}

/* ---- Counts and threads ---- */

/* Some sizes fit the rest of a hole, some only the next, and some none. Returns their sum. */
static int64_t allocate_mixed_sizes(ClrThread *thread, uint64_t seed, int count) {
    int64_t first = GetAllocatedBytesForCurrentThread(), total = 0;
    for (int i = 0; i < count; i++) {
        int32_t length = 8 * (int32_t)random_below(&seed, i % 16 == 0 ? 400 : 30);
        ClrObject *bytes = ClrNewArray(thread, bytes_type, length);
        CHECK_BYTES(ClrElements(bytes), 0, (size_t)length);
        memset(ClrElements(bytes), 0xAB, (size_t)length);
        total += ARRAY_BASE_BYTES + length;
        CHECK_EQ(GetAllocatedBytesForCurrentThread() - first, total);
    }
    return total;
}

TEST(allocated_bytes_are_exact_across_holes) {
    ClrThread *thread = enter_heap_with_residents(0);
    for (int round = 0; round < 3; round++) {
        new_node_in_a_hole(thread, 7);
        int64_t before = ClrGetTotalAllocatedBytes(thread, true);
        int64_t total = allocate_mixed_sizes(thread, (uint64_t)round, 2000);
        CHECK_EQ(ClrGetTotalAllocatedBytes(thread, true) - before, total);
        collect(thread, round);
    }
    check_residents();
}

TEST(strings_in_holes_are_zeroed_terminated_and_counted) {
    ClrThread *thread = enter_heap_with_residents(0);
    new_node_in_a_hole(thread, 7);
    int64_t expected = GetAllocatedBytesForCurrentThread();
    for (int32_t i = 0; i < 4000; i++) {
        int32_t length = i % 300;
        ClrObject *string = i % 2 ? ClrNewString(thread, length) : ClrNewUninitializedString(thread, length);
        CHECK_EQ(ClrLength(string), length);
        CHECK_EQ(ClrChars(string)[length], 0);
        if (i % 2) CHECK_BYTES(ClrChars(string), 0, 2 * (size_t)length);
        CHECK_EQ(GetAllocatedBytesForCurrentThread(), expected += STRING_BYTES(length));
    }
    collect(thread, 0);
    check_residents();
}

enum { THREADS = 4, ROUNDS = 12 };

static void fill_own_residents(ClrThread *thread, int index) {
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = index; i < RESIDENTS; i += THREADS) {
            if (round != 0) CHECK_NODE(residents[i]->next, (round - 1) * RESIDENTS + i);
            CLR_STORE(thread, residents[i]->next, new_node(thread, round * RESIDENTS + i));
        }
        allocate_mixed_sizes(thread, (uint64_t)(round * THREADS + index), 500);
        uint32_t mode = round % 6 == 2 ? CLR_COLLECT_BACKGROUND : CLR_COLLECT_BLOCKING;
        if (round % THREADS == index) CHECK_OK(ClrCollect(thread, round % 3, mode));
    }
}

TEST(threads_share_the_holes) {
    ClrThread *thread = with_residents(start_exact_heap("GCgen0size=16M GCCountedTime=1 HeapVerify=1"));
    new_node_in_a_hole(thread, 7);
    run_threads(thread, THREADS, fill_own_residents);
    collect(thread, 2);
    check_residents();
    for (int i = 0; i < RESIDENTS; i++) CHECK_NODE(residents[i]->next, (ROUNDS - 1) * RESIDENTS + i);
}
