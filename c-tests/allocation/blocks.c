/* ClrMalloc and its family. */
#include "blocks.h"
#include "files.h"
#include "sizes.h"

/* A 32-bit word has no room for either. */
#define NAN_TAG ((uintptr_t)UINT64_C(0xFFFC000000000000))
#define LOWEST_TAG ((uintptr_t)(UINT64_C(1) << 48))

/* From a block's reference to its first byte. */
enum { BLOCK_HEAD = 16 };

/* Around a word, a piece, a region and the large object threshold. */
static const size_t sizes[] = {1,     WORD_BYTES, WORD_BYTES + 1, 16,    24,
                               100,   4096,       16384,          20000, 65536 - WORD_BYTES - BLOCK_HEAD,
                               65536, 90000,      300000};

/* ---- Starting ---- */

static Link *global_list;

TEST(a_first_program_needs_no_set_up) {
    global_list = new_links(1000);
    Link *local = new_links(1000);
    while (ClrCollectionCount(ClrCurrentThread(), 0) < 2) make_garbage(MIB);
    check_links(global_list, 1000);
    check_links(local, 1000);
    CHECK_EQ(ClrLastError(), CLR_OK);
}

static void check_refused(const char *fault) {
    char stranger[32] __attribute__((aligned(16))) = {0};
    CHECK_NULL(ClrMalloc(8), CLR_INVALID_OPERATION, fault);
    CHECK_NULL(ClrMallocData(8), CLR_INVALID_OPERATION, fault);
    CHECK_NULL(ClrCalloc(2, 8), CLR_INVALID_OPERATION, fault);
    CHECK_NULL(ClrRealloc(NULL, 8), CLR_INVALID_OPERATION, fault);
    CHECK_NULL(ClrRealloc(stranger, 8), CLR_INVALID_OPERATION, fault);
}

TEST(each_heap_that_would_lose_blocks_refuses_them_and_says_why) {
    static const struct {
        uint32_t flags;
        const char *fault;
    } rows[] = {{0, "lacks CLR_HEAP_NO_BARRIERS"},
                {CLR_HEAP_NEVER_MOVE, "lacks CLR_HEAP_NO_BARRIERS"},
                {CLR_HEAP_NO_BARRIERS, "lacks CLR_HEAP_NEVER_MOVE"},
                {CLR_HEAP_EXACT_ROOTS, "lacks CLR_HEAP_NO_BARRIERS"},
                {CLR_HEAP_EXACT_ROOTS | CLR_HEAP_NEVER_MOVE, "lacks CLR_HEAP_NO_BARRIERS"},
                {CLR_HEAP_EXACT_ROOTS | CLR_HEAP_NO_BARRIERS, "lacks CLR_HEAP_NEVER_MOVE"},
                {CLR_HEAP_EXACT_ROOTS | BLOCK_FLAGS, "has CLR_HEAP_EXACT_ROOTS"}};
    for (int i = 0; i < COUNT_OF(rows); i++) {
        set_context("flags %u", rows[i].flags);
        ClrThread *thread = enter_new_heap(BLOCK_FLAGS, NULL);
        new_block(8, 0);
        destroy_heap_of(thread);
        thread = enter_new_heap(rows[i].flags, NULL);
        /* So the thread has a piece, which the fast path could cut a block from. */
        new_node(thread, 1);
        check_refused(rows[i].fault);
        destroy_heap_of(thread);
    }
}

TEST(a_default_heap_that_another_call_has_started_is_refused) {
    CHECK(FastAllocateString(1));
    check_refused("let ClrMalloc be that call");
}

TEST(a_configured_default_heap_keeps_its_flags) {
    CHECK_OK(ClrConfigureDefaultHeap(&(ClrHeapOptions){.size = sizeof(ClrHeapOptions)}));
    check_refused("lacks CLR_HEAP_NO_BARRIERS");
}

/* ---- Contents ---- */

TEST(blocks_are_aligned_and_zero_in_memory_that_is_used_again) {
    ClrThread *thread = start("GCgen0size=256K");
    for (int round = 0; round < 12; round++) {
        for (int i = 0; i < COUNT_OF(sizes); i++) {
            set_context("round %d, size %zu", round, sizes[i]);
            /* These take no multiple of 16 bytes. */
            new_node(thread, -1);
            void *block = round % 2 ? ClrMalloc(sizes[i]) : ClrCalloc(sizes[i], 1);
            CHECK_BYTES(block, 0, sizes[i]);
            filled(block, 0xAB, sizes[i]);
            new_node(thread, -1);
            new_data(sizes[i], 0xAB);
        }
        COLLECT_UNSEEN(thread);
    }
}

TEST(what_a_shrinking_cut_off_is_zero_when_the_block_grows_again) {
    start("HeapVerify=1");
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        for (size_t quarters = 1; quarters < 4; quarters++) {
            size_t size = sizes[i] + 3, kept = size * quarters / 4;
            set_context("%zu of %zu bytes", kept, size);
            char *block = resized(resized(new_block(size, 7), kept), size);
            CHECK_BYTES(block, 7, kept);
            CHECK_BYTES(block + kept, 0, size - kept);
            block = resized(block, 3 * size);
            CHECK_BYTES(block, 7, kept);
            CHECK_BYTES(block + kept, 0, 3 * size - kept);
        }
    }
}

TEST(a_size_of_zero_gives_a_block_of_its_own_but_frees_in_realloc) {
    ClrThread *thread = start("HeapVerify=1");
    void *first = new_block(0, 0), *second = new_data(0, 0), *third = filled(ClrCalloc(0, SIZE_MAX), 0, 0);
    COLLECT_UNSEEN(thread);
    CHECK(first != second && second != third && third != first);
    CHECK_BYTES(resized(first, 40), 0, 40);
    CHECK_EQ(ClrRealloc(second, 0), NULL);
    ClrFree(third);
    ClrFree(NULL);
    CHECK_EQ(ClrLastError(), CLR_OK);
    CHECK_NULL(ClrRealloc(second, 8), CLR_ARGUMENT, "has been freed");
}

TEST(a_huge_size_is_refused_and_leaves_the_block) {
    start("GCHeapHardLimit=16M");
    const int64_t longest = CLR_MAX_ARRAY_LENGTH * (int64_t)WORD_BYTES;
    const size_t most = (size_t)(longest < MAX_OBJECT_BYTES ? longest : MAX_OBJECT_BYTES - 4 * BLOCK_HEAD);
    const size_t huge[] = {GIB,          most,         most + 1, most + 456, 2 * (most + 456) + 8,
                           SIZE_MAX / 2, SIZE_MAX - 7, SIZE_MAX};
    void *block = new_block(100, 7);
    for (int i = 0; i < COUNT_OF(huge); i++) {
        set_context("size %zu", huge[i]);
        CHECK_NULL(ClrMalloc(huge[i]), CLR_OUT_OF_MEMORY, huge[i] <= most ? "" : "at most");
        CHECK_NULL(ClrMallocData(huge[i]), CLR_OUT_OF_MEMORY, "");
        CHECK_NULL(ClrRealloc(block, huge[i]), CLR_OUT_OF_MEMORY, "");
    }
    CHECK_NULL(ClrCalloc(SIZE_MAX / 2 + 2, 2), CLR_OUT_OF_MEMORY, "overflows");
    CHECK_BYTES(resized(block, 200), 7, 100);
}

/* ---- What keeps what ---- */

static void check_kept_through(ClrThread *thread, void *slot) {
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        const uintptr_t added[] = {0, sizes[i] / 2, sizes[i], NAN_TAG, NAN_TAG + sizes[i], LOWEST_TAG};
        for (int j = 0; j < COUNT_OF(added); j++) {
            set_context("size %zu, plus %#zx", sizes[i], added[j]);
            ClrHandle *witness = put_block(thread, slot, sizes[i], added[j]);
            for (int age = 0; age < 2; age++) COLLECT_UNSEEN(thread);
            check_held(thread, witness, slot, sizes[i], added[j]);
            *(volatile ClrPrivateWord *)slot = 0;
            COLLECT_UNSEEN(thread);
            CHECK(!is_alive(thread, witness));
        }
    }
}

TEST(a_word_in_a_block_keeps_what_it_points_into_or_past_also_with_a_tag) {
    ClrThread *thread = start("");
    uintptr_t *volatile holder = new_block(24, 0);
    check_kept_through(thread, &holder[2]);
}

TEST(so_does_a_local_variable) {
    uintptr_t local;
    check_kept_through(start(""), &local);
}

TEST(so_does_a_global_variable) { check_kept_through(start(""), &global_list); }

TEST(the_last_word_of_a_block_of_any_size_is_scanned) {
    ClrThread *thread = start("HeapVerify=1");
    for (int i = 1; i < COUNT_OF(sizes); i++) {
        uintptr_t *last = (uintptr_t *)new_block(sizes[i], 0) + sizes[i] / WORD_BYTES - 1;
        ClrHandle *witness = put_block(thread, last, 40, 0);
        COLLECT_UNSEEN(thread);
        check_held(thread, witness, last, 40, 0);
    }
}

TEST(data_keeps_nothing_even_after_realloc) {
    ClrThread *thread = start("");
    void *holders[] = {new_data(64, 0), new_data(MIB, 0), resized(new_data(64, 0), MIB)};
    for (int i = 0; i < COUNT_OF(holders); i++) {
        ClrHandle *witness = put_block(thread, holders[i], 40, 0);
        COLLECT_UNSEEN(thread);
        CHECK(!is_alive(thread, witness));
    }
}

TEST(what_is_freed_or_cut_off_keeps_nothing) {
    ClrThread *thread = start("");
    uintptr_t *volatile freed = new_block(64, 0), *volatile cut = new_block(8 * WORD_BYTES, 0);
    ClrHandle *in_freed = put_block(thread, freed, 40, 0), *in_cut = put_block(thread, cut + 7, 40, 0);
    ClrHandle *in_rest = put_block(thread, cut + 6, 40, 0);
    ClrFree(freed);
    CHECK_EQ(resized(cut, 7 * WORD_BYTES), cut);
    COLLECT_UNSEEN(thread);
    CHECK(!is_alive(thread, in_freed) && !is_alive(thread, in_cut) && is_alive(thread, in_rest));
}

TEST(a_freed_block_is_not_used_again_while_something_points_into_it) {
    ClrThread *thread = start("GCgen0size=256K");
    char *block = new_block(64, 7);
    ClrFree(block);
    COLLECT_UNSEEN(thread);
    for (int i = 0; i < 20000; i++) {
        char *other = new_block(64, 0);
        CHECK(other + 64 <= block || other >= block + 64);
    }
}

TEST(blocks_stay_in_place_however_sparse_they_lie) {
    enum { COUNT = 200 };
    ClrThread *thread = start("HeapVerify=1");
    ClrHandle *handles[COUNT];
    uintptr_t hidden[COUNT];
    for (int i = 0; i < COUNT; i++) {
        handles[i] = new_handle(thread, new_block(40, (uint8_t)i), CLR_HANDLE_STRONG);
        hidden[i] = ~(uintptr_t)target_of(thread, handles[i]);
        make_garbage(4 * KIB);
    }
    make_old(thread);
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_AGGRESSIVE));
    for (int i = 0; i < COUNT; i++) {
        CHECK_EQ(target_of(thread, handles[i]), ~hidden[i]);
        CHECK_BYTES(target_of(thread, handles[i]), (uint8_t)i, 40);
    }
}

/* ---- Bad pointers ---- */

static void check_no_block(void *pointer, const char *fault) {
    CHECK_NULL(ClrRealloc(pointer, 8), CLR_ARGUMENT, fault);
    CHECK_FAILS((ClrFree(pointer), 0), 0, CLR_ARGUMENT, fault);
}

TEST(what_is_no_block_is_refused_and_left_alone) {
    ClrThread *thread = enter_new_heap(BLOCK_FLAGS, NULL);
    char *of_other_heap = new_block(64, 7);
    CHECK_OK(ClrEnterNative(thread));
    thread = enter_new_heap(BLOCK_FLAGS, "HeapVerify=1");
    char *block = new_block(64, 7), *from_malloc = malloc(64), *heap = (char *)thread->heapBase;
    Node *node = new_node(thread, 1);
    void *bad[] = {block + 1,
                   block + 8,
                   block + 16,
                   block - 16,
                   of_other_heap,
                   from_malloc,
                   &thread,
                   node,
                   (void *)16,
                   heap,
                   heap + thread->heapSize - 16,
                   ClrElements(new_bytes(thread, 64, 0, false))};
    for (int i = 0; i < COUNT_OF(bad); i++) {
        set_context("pointer %d", i);
        check_no_block(bad[i], "is no block of this heap");
    }
    collect(thread, 2);
    CHECK_BYTES(block, 7, 64);
    CHECK_BYTES(of_other_heap, 7, 64);
    CHECK_NODE(node, 1);
    free(from_malloc);
}

TEST(a_block_is_freed_once_also_by_realloc) {
    ClrThread *thread = start("HeapVerify=1");
    void *freed[] = {new_block(64, 7), new_data(64, 7), new_block(MIB, 7)}, *outgrown = new_block(64, 7);
    for (int i = 0; i < COUNT_OF(freed); i++) ClrFree(freed[i]);
    CHECK_NE(resized(outgrown, MIB), outgrown);
    CHECK_EQ(ClrLastError(), CLR_OK);
    /* The verifier makes a use after free show. */
    CHECK_BYTES(freed[0], POISON, 64);
    COLLECT_UNSEEN(thread);
    for (int i = 0; i < COUNT_OF(freed); i++) check_no_block(freed[i], "has been freed");
    check_no_block(outgrown, "has been freed");
}

TEST(native_mode_is_refused) {
    ClrThread *thread = start("");
    void *block = new_block(8, 7);
    CHECK_OK(ClrEnterNative(thread));
    CHECK_NULL(ClrMalloc(8), CLR_INVALID_OPERATION, "native mode");
    CHECK_NULL(ClrRealloc(block, 80), CLR_INVALID_OPERATION, "native mode");
}

/* ---- Costs and limits ---- */

TEST(growing_in_small_steps_copies_each_byte_a_few_times) {
    enum { STEP = 64, FINAL = 2 * MIB };
    start("");
    char *block = NULL;
    int64_t moves = 0, copied = 0;
    for (size_t size = 0; size < FINAL; size += STEP) {
        char *grown = resized(block, size + STEP);
        CHECK_BYTES(grown + size, 0, STEP);
        memset(grown + size, 7, STEP);
        if (grown != block) moves++, copied += (int64_t)size;
        block = grown;
        /* It takes the room behind a small block. */
        new_data(8, 1);
    }
    CHECK_BYTES(block, 7, FINAL);
    CHECK_LE(moves, 30);
    CHECK_LE(copied, 3 * FINAL);
}

TEST(the_newest_block_grows_where_it_lies) {
    start("HeapVerify=1");
    for (int64_t size = 256; size <= MIB; size *= 4096) {
        void *block = new_block((size_t)size / 4 + 1, 7);
        CHECK_EQ(resized(block, (size_t)size), block);
    }
}

TEST(a_block_that_shrinks_much_gives_its_memory_up) {
    ClrThread *thread = start("");
    ClrHandle *handle = new_handle(thread, resized(new_block(4 * MIB, 7), 100), CLR_HANDLE_STRONG);
    CHECK_BYTES(resized(target_of(thread, handle), 100), 7, 100);
    CHECK_NULL(ClrRealloc((char *)target_of(thread, handle) + 112, 8), CLR_ARGUMENT, "no block");
    wipe_stack();
    CHECK_LT(ClrGetTotalMemory(thread, true), MIB);
}

static NOINLINE int64_t fill_heap(void **table, int capacity) {
    int64_t count = 0;
    while ((table[count] = ClrMalloc(4000))) CHECK_LT(++count, capacity);
    CHECK_EQ(ClrLastError(), CLR_OUT_OF_MEMORY);
    CHECK_NULL(ClrRealloc(filled(table[0], 7, 4000), MIB), CLR_OUT_OF_MEMORY, "");
    CHECK_BYTES(table[0], 7, 4000);
    memset(table, 0, (size_t)capacity * sizeof *table);
    return count * 4000;
}

TEST(blocks_fill_a_hard_limit_and_then_fail_until_some_die) {
    start("GCHeapHardLimit=8M");
    void **volatile table = new_block(4096 * sizeof(void *), 0);
    for (int round = 0; round < 2; round++) CHECK_GT(fill_heap(table, 4096), 6 * MIB);
}

TEST(a_block_of_over_half_the_limit_still_grows_where_it_lies) {
    start("GCHeapHardLimit=16M");
    char *block = new_data(12 * MIB, 7);
    CHECK_EQ(resized(block, 13 * MIB), block);
    CHECK_BYTES(block + 11 * MIB, 7, MIB);
}

/* ---- Everything at once ---- */

static int steps;

static void use_at_random(ClrThread *thread, int index) {
    enum { COUNT = 32 };
    uint64_t seed = (uint64_t)index;
    char **blocks = new_block(COUNT * sizeof *blocks, 0);
    size_t known[COUNT] = {0};
    Link *list = new_links(20);
    for (int step = 0; step < steps; step++) {
        uint32_t i = random_below(&seed, COUNT);
        size_t size = 1 + random_below(&seed, step % 50 ? 600 : 150000);
        if (blocks[i]) CHECK_BYTES(blocks[i], (uint8_t)(i + 1), known[i]);
        switch (random_below(&seed, 5)) {
        case 0: ClrFree(blocks[i]), blocks[i] = NULL, known[i] = 0; continue;
        case 1: blocks[i] = i % 2 ? ClrMallocData(size) : ClrMalloc(size), known[i] = 0; break;
        default: new_node(thread, 0), blocks[i] = resized(blocks[i], size);
        }
        CHECK_BYTES(blocks[i], (uint8_t)(i + 1), size < known[i] ? size : known[i]);
        if (i % 2 == 0 && size > known[i]) CHECK_BYTES(blocks[i] + known[i], 0, size - known[i]);
        filled(blocks[i], (uint8_t)(i + 1), known[i] = size);
    }
    check_links(list, 20);
    CHECK_EQ(ClrLastError(), CLR_OK);
}

static void check_random_use(const char *settings, int threads, int step_count) {
    ClrThread *thread = start(settings);
    steps = step_count;
    run_threads(thread, threads, use_at_random);
    CHECK_GT(ClrCollectionCount(thread, 0), 0);
}

TEST(random_use_under_the_verifier) { check_random_use("HeapVerify=1 GCgen0size=256K", 1, 8000); }
TEST(random_use_under_stress) { check_random_use("HeapVerify=1 GCStress=1", 1, 200); }
TEST(random_use_on_several_threads) { check_random_use("GCgen0size=256K GCHeapCount=4", 4, 4000); }

TEST(stress_collects_for_each_block) {
    ClrThread *thread = start("GCStress=1");
    for (int i = 0; i < 20; i++) new_block(8, 0);
    CHECK_GE(ClrCollectionCount(thread, 0), 19);
}

/* ---- Looking inside ---- */

static void count_kind(void *counts, const ClrType *type, const char *name, int64_t objects, int64_t bytes) {
    (void)type;
    static const char *const names[] = {"block", "data block", "freed block"};
    CHECK_GE(bytes, 32 * objects);
    for (int i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0) ((int64_t *)counts)[i] = objects;
}

TEST(the_census_and_the_snapshot_name_each_kind_of_block) {
    enter_scratch_folder();
    ClrThread *thread = start("HeapVerify=1");
    global_list = new_links(100);
    ClrFree(global_list->text);
    int64_t counts[3] = {0};
    CHECK_OK(ClrTakeCensus(thread, count_kind, counts));
    CHECK(counts[0] == 100 && counts[1] == 99 && counts[2] == 1);
    CHECK_OK(ClrWriteSnapshot(thread, "out"));
    CHECK_CONTAINS(read_file("out"), "\"data block\"");
}

static void note_step(void *last, const char *root, ClrObject *object, const char *name, int64_t offset) {
    (void)root, (void)offset;
    CHECK_TEXT(name, "block");
    *(void **)last = object;
}

static bool note_object(void *last, ClrObject *object, int64_t bytes) {
    (void)bytes;
    *(void **)last = object;
    return true;
}

TEST(a_path_and_the_walk_give_an_array_whose_elements_are_the_block) {
    ClrThread *thread = start("");
    void *last = NULL;
    global_list = new_block(sizeof(Link), 0);
    CHECK_OK(ClrWalkHeap(thread, note_object, &last));
    CHECK_EQ((char *)last + BLOCK_HEAD, global_list);
    global_list->next = new_block(sizeof(Link), 0);
    CHECK_OK(ClrFindRootPath(thread, (ClrObject *)global_list->next, note_step, &last));
    CHECK_EQ((char *)last + BLOCK_HEAD, global_list->next);
}
