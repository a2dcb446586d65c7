/* Freeing released types after a concurrent cycle, with no pause that follows the heap or their number. */
#include "cycles.h"

enum { SLICE = 512 };

static int freed, freed_before, most_in_a_pause;

static void count_freeing(void *context) { (void)context, freed++; }

static void note_collection(void *context, const ClrCollectionEvent *event) {
    (void)context, (void)event;
    if (freed - freed_before > most_in_a_pause) most_in_a_pause = freed - freed_before;
    freed_before = freed;
}

static ClrThread *start(void) {
    ClrThread *thread = ENTER_STEPPED_HEAP();
    /* So only the cycles that a case starts collect generation 2. */
    CHECK_OK(ClrSetLatencyMode(thread, CLR_LATENCY_LOW));
    set_hooks(thread, (ClrHooks){.collected = note_collection});
    return thread;
}

/* The only instance of a type that has been released. */
static ClrObject *new_orphan(ClrThread *thread, int32_t length) {
    const ClrType *type = define_type((ClrTypeDescriptor){
        .name = "Class", .instanceSize = sizeof(ClrArrayHead), .elementSize = 1, .typeFreed = count_freeing});
    ClrObject *instance = ClrNewArray(thread, type, length);
    CHECK(instance);
    CHECK_OK(ClrReleaseType(type));
    return instance;
}

static void allocate_until_cycle_ends(ClrThread *thread) {
    while (is_marking(thread)) churn(thread, KIB);
}

static void allocate_through_a_cycle(ClrThread *thread) {
    start_cycle(thread);
    allocate_until_cycle_ends(thread);
}

/* The search goes from the highest address down, and takes 32 MiB of allocation to get past this. */
static void add_ballast(ClrThread *thread) {
    new_handle(thread, ClrAllocateArray(thread, bytes_type, 64 * MIB, true), CLR_HANDLE_STRONG);
}

static void search_into_ballast(ClrThread *thread) {
    allocate_through_a_cycle(thread);
    churn(thread, 8 * MIB);
}

static void check_nothing_blocked(ClrThread *thread) {
    CHECK_EQ(last_of_kind(thread, CLR_COLLECTION_FULL_BLOCKING).index, 0);
}

TEST(one_type_is_freed_by_allocation_after_the_last_pause) {
    ClrThread *thread = start();
    new_orphan(thread, 0);
    allocate_through_a_cycle(thread);
    CHECK_EQ(freed, 0);
    churn(thread, 16 * MIB);
    CHECK_EQ(freed, 1);
    check_nothing_blocked(thread);
}

TEST(idle_time_frees_thousands_a_slice_at_a_time) {
    enum { COUNT = 10 * SLICE };
    ClrThread *thread = start();
    for (int i = 0; i < COUNT; i++) new_orphan(thread, 0);
    run_cycle(thread);
    CHECK_EQ(freed, COUNT);
    CHECK_EQ(most_in_a_pause, SLICE);
    check_nothing_blocked(thread);
    CHECK_STATUS(ClrAddMemoryPressure(thread, -1), CLR_ARGUMENT_OUT_OF_RANGE, "but 0 bytes");
}

TEST(slices_keep_up_with_a_program_that_releases_types_all_the_time) {
    enum { ROUNDS = 10, COUNT = 20 * SLICE };
    ClrThread *thread = start();
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < COUNT; i++) new_orphan(thread, 0);
        if (!is_marking(thread)) CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
        allocate_until_cycle_ends(thread);
    }
    CHECK_GE(freed, (ROUNDS - 3) * COUNT);
    CHECK_LE(most_in_a_pause, SLICE);
}

TEST(an_instance_of_any_age_and_size_keeps_its_type) {
    ClrThread *thread = start();
    ClrHandle *handles[4];
    for (int i = 0; i < 2; i++)
        handles[i] = new_handle(thread, new_orphan(thread, i * MIB), CLR_HANDLE_STRONG);
    for (int i = 0; i < 8; i++) collect(thread, 1);
    start_cycle_and_mark(thread);
    for (int i = 0; i < 2; i++)
        handles[2 + i] = new_handle(thread, new_orphan(thread, i * MIB / 8), CLR_HANDLE_STRONG);
    new_orphan(thread, 0);
    allocate_until_cycle_ends(thread);
    use_idle_time(thread);
    CHECK_LE(freed, 1);
    run_cycle(thread);
    CHECK_EQ(freed, 1);
    for (int i = 0; i < 4; i++) CHECK_OK(ClrFreeHandle(thread, handles[i]));
    run_cycle(thread);
    CHECK_EQ(freed, 5);
}

TEST(a_young_instance_that_moves_behind_the_search_keeps_its_type) {
    ClrThread *thread = start();
    ClrObject *instance = NULL;
    ClrPushRoot(thread, &instance);
    /* This leaves room for the young generations below the ballast. */
    instance = new_bytes(thread, 3 * MIB, 0, false);
    add_ballast(thread);
    instance = NULL;
    collect(thread, 2);
    int count = 0;
    for (start_cycle(thread); is_marking(thread); count++) {
        instance = new_orphan(thread, 0);
        churn(thread, 64 * KIB);
    }
    CHECK_LT(generation_of(thread, instance), 2);
    /* With that room taken, the instance goes above the ballast. */
    CHECK_OK(ClrDeferCollections(thread));
    for (int i = 0; i < 64; i++) new_handle(thread, new_bytes(thread, 60 * KIB, 0, true), CLR_HANDLE_STRONG);
    CHECK_OK(ClrAllowCollections(thread));
    collect(thread, 1);
    use_idle_time(thread);
    CHECK_EQ(freed, count - 1);
}

TEST(a_type_that_is_released_during_the_search_waits_for_the_next) {
    ClrThread *thread = start();
    add_ballast(thread);
    new_orphan(thread, 0);
    allocate_through_a_cycle(thread);
    new_handle(thread, new_orphan(thread, 0), CLR_HANDLE_STRONG);
    use_idle_time(thread);
    CHECK_EQ(freed, 1);
}

TEST(an_instance_that_the_next_cycle_moves_behind_the_search_keeps_its_type) {
    ClrThread *thread = start();
    ClrObject *instance = new_orphan(thread, 0), *before = instance;
    ClrPushRoot(thread, &instance);
    ClrHandle *pin = new_handle(thread, instance, CLR_HANDLE_PINNED);
    new_orphan(thread, 0);
    add_ballast(thread);
    /* Sparse regions, so that a cycle finds defragmenting worthwhile. */
    NodeArray *sparse = new_nodes(thread, 1 << 16, true);
    ClrPushRoot(thread, &sparse);
    for (int i = 0; i < 1 << 16; i++) CLR_STORE(thread, sparse->items[i], new_node(thread, i));
    for (int i = 0; i < 8; i++) collect(thread, 1);
    for (int i = 0; i < 1 << 16; i++)
        if (i % 256 != 0) sparse->items[i] = NULL;
    search_into_ballast(thread);
    CHECK_OK(ClrFreeHandle(thread, pin));
    while (instance == before) {
        CHECK_EQ(freed, 0);
        allocate_through_a_cycle(thread);
    }
    use_idle_time(thread);
    CHECK_EQ(freed, 1);
    CHECK_TEXT(ClrTypeName(ClrTypeOf(instance)), "Class");
}

TEST(a_copy_keeps_the_type_when_its_original_dies_ahead_of_the_search) {
    ClrThread *thread = start();
    ClrObject *instance = new_orphan(thread, MIB);
    ClrPushRoot(thread, &instance);
    add_ballast(thread);
    for (int i = 0; i < 8; i++) collect(thread, 1);
    search_into_ballast(thread);
    instance = ClrResizeArray(thread, instance, 2 * MIB);
    allocate_through_a_cycle(thread);
    use_idle_time(thread);
    CHECK_EQ(freed, 0);
}

TEST(the_search_ends_though_cycles_follow_each_other) {
    ClrThread *thread = start();
    add_ballast(thread);
    new_orphan(thread, 0);
    int cycles = 0;
    for (; freed == 0; cycles++) {
        CHECK_LT(cycles, 100);
        allocate_through_a_cycle(thread);
    }
    CHECK_GT(cycles, 2);
    check_nothing_blocked(thread);
}
