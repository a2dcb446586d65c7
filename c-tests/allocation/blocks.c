/* ClrMalloc and its family. The stack is scanned here, so what is to die is touched only in NOINLINE
 * functions. */
#include "cycles.h"
#include "files.h"

enum { BLOCK_FLAGS = CLR_HEAP_NO_BARRIERS | CLR_HEAP_NEVER_MOVE, TOMBSTONE = 0xDEAD1 };

#define NAN_TAG UINT64_C(0xFFFC000000000000)

/* Around a word, a piece, a region and the large object threshold. */
static const size_t sizes[] = {1, 8, 9, 16, 24, 100, 4096, 16384, 20000, 65512, 65536, 90000, 300000};

typedef struct Link {
    struct Link *next;
    char *text;
    int64_t id;
} Link;

static ClrThread *start(const char *settings) { return start_heap(BLOCK_FLAGS, settings); }

static void *filled(void *block, uint8_t fill, size_t size) {
    if (!block) FAIL("%s", ClrLastErrorMessage());
    CHECK_EQ((uintptr_t)block % 16, 0);
    return memset(block, fill, size);
}

static void *new_block(size_t size, uint8_t fill) { return filled(ClrMalloc(size), fill, size); }
static void *new_data(size_t size, uint8_t fill) { return filled(ClrMallocData(size), fill, size); }

static void *resized(void *block, size_t size) { return filled(ClrRealloc(block, size), 0, 0); }

static NOINLINE void make_garbage(int64_t bytes) {
    for (; bytes > 0; bytes -= 256) new_data(232, 0xAB);
}

static Link *new_links(int64_t count) {
    Link *list = NULL;
    while (count > 0) {
        Link *link = new_block(sizeof *link, 0);
        *link = (Link){.next = list, .id = --count};
        link->text = new_data((size_t)count % 50, (uint8_t)count);
        list = link;
    }
    return list;
}

static void check_links(const Link *list, int64_t count) {
    for (int64_t id = 0; id < count; id++, list = list->next) {
        CHECK_EQ(list->id, id);
        CHECK_BYTES(list->text, (uint8_t)id, (size_t)id % 50);
    }
    CHECK_EQ(list, NULL);
}

#define COLLECT_UNSEEN(thread) (wipe_stack(), collect(thread, 2))

static NOINLINE bool is_alive(ClrThread *thread, ClrHandle *witness) { return target_of(thread, witness); }

/* Stores the address of a new block of sevens, plus `added`, and gives a weak handle to it. */
static NOINLINE ClrHandle *put_block(ClrThread *thread, void *slot, size_t size, uintptr_t added) {
    void *block = new_block(size, 7);
    *(volatile ClrPrivateWord *)slot = (uintptr_t)block + added;
    return new_handle(thread, block, CLR_HANDLE_WEAK_LONG);
}

static NOINLINE void check_held(ClrThread *thread, ClrHandle *witness, const void *slot, size_t size,
                                uintptr_t added) {
    void *block = target_of(thread, witness);
    CHECK_EQ(*(const ClrPrivateWord *)slot, (uintptr_t)block + added);
    CHECK_BYTES(block, 7, size);
}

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
            /* These take an odd number of words. */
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
    const size_t huge[] = {GIB, 16 * GIB - 456, 16 * GIB, 32 * GIB + 8, SIZE_MAX / 2, SIZE_MAX - 7, SIZE_MAX};
    void *block = new_block(100, 7);
    for (int i = 0; i < COUNT_OF(huge); i++) {
        set_context("size %zu", huge[i]);
        CHECK_NULL(ClrMalloc(huge[i]), CLR_OUT_OF_MEMORY, huge[i] < 16 * GIB ? "" : "at most");
        CHECK_NULL(ClrMallocData(huge[i]), CLR_OUT_OF_MEMORY, "");
        CHECK_NULL(ClrRealloc(block, huge[i]), CLR_OUT_OF_MEMORY, "");
    }
    CHECK_NULL(ClrCalloc(SIZE_MAX / 2 + 2, 2), CLR_OUT_OF_MEMORY, "overflows");
    CHECK_BYTES(resized(block, 200), 7, 100);
}

/* ---- What keeps what ---- */

static void check_kept_through(ClrThread *thread, void *slot) {
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        const uintptr_t added[] = {0, sizes[i] / 2, sizes[i], NAN_TAG, NAN_TAG + sizes[i], UINT64_C(1) << 48};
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
        uintptr_t *last = (uintptr_t *)new_block(sizes[i], 0) + sizes[i] / 8 - 1;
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
    uintptr_t *volatile freed = new_block(64, 0), *volatile cut = new_block(64, 0);
    ClrHandle *in_freed = put_block(thread, freed, 40, 0), *in_cut = put_block(thread, cut + 7, 40, 0);
    ClrHandle *in_rest = put_block(thread, cut + 6, 40, 0);
    ClrFree(freed);
    CHECK_EQ(resized(cut, 56), cut);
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

/* ---- Beside typed objects ---- */

typedef struct Holder {
    ClrObjectHead head;
    uintptr_t slot, other;
} Holder;

static const uint32_t forms[] = {CLR_SLOT_REFERENCE, CLR_SLOT_VALUE, CLR_SLOT_INTERIOR, CLR_SLOT_ELEMENTS};
static ClrSlots reported;
static void *reported_base;

static void report_field(ClrObject *object, ClrVisitor *visitor) {
    CHECK_OK(ClrVisitSlots(visitor, &((Holder *)object)->slot, &reported));
}

static void report_root(void *context, ClrVisitor *visitor) {
    (void)context;
    if (reported_base) CHECK_OK(ClrVisitSlots(visitor, reported_base, &reported));
}

typedef enum Place { FIELD, TRACED_FIELD, ROOT_RANGE, ROOT_HOOK, PLACES } Place;

/* Two words that the heap knows as `slots`, and that no conservative scan sees. */
static uintptr_t *new_place(ClrThread *thread, Place place, ClrSlots slots) {
    static uintptr_t *outside[128];
    static int used;
    reported = slots;
    reported_base = NULL;
    if (place >= ROOT_RANGE) {
        uintptr_t *words = outside[used++] = calloc(2, sizeof *words);
        if (place == ROOT_HOOK) return reported_base = words;
        add_root_range(thread, (ClrRootRange){.variables = words, .slots = slots});
        return words;
    }
    slots.offset = offsetof(Holder, slot);
    const ClrType *type = define_type((ClrTypeDescriptor){.name = "Holder",
                                                          .instanceSize = sizeof(Holder),
                                                          .fields = &slots,
                                                          .fieldCount = place == FIELD,
                                                          .trace = place == FIELD ? NULL : report_field});
    return &CLR_NEW(thread, type, Holder)->slot;
}

static void check_each_place(uint32_t strength, void (*check)(ClrThread *, uintptr_t *, uintptr_t added)) {
    ClrThread *thread =
        enter_verified_heap(BLOCK_FLAGS, (ClrValueEncoding){.matchMask = 7, .matchBits = 1}, 0);
    set_hooks(thread, (ClrHooks){.scanRoots = report_root});
    for (Place place = FIELD; place < PLACES; place++) {
        for (int i = 0; i < COUNT_OF(forms); i++) {
            set_context("place %d, kind %u", place, forms[i] + strength);
            bool is_pair = strength == CLR_SLOT_EPHEMERON;
            ClrSlots slots = {.count = is_pair ? 1 : 2,
                              .kind = forms[i] + strength,
                              .valueOffset = is_pair ? 8 : 0,
                              .tombstone = strength ? TOMBSTONE : 0};
            uintptr_t *volatile words = new_place(thread, place, slots);
            check(thread, words, forms[i] == CLR_SLOT_VALUE ? 1 : forms[i] == CLR_SLOT_INTERIOR ? 40 : 0);
            words[0] = words[1] = 0;
        }
    }
}

static void check_strong(ClrThread *thread, uintptr_t *words, uintptr_t added) {
    ClrHandle *small = put_block(thread, words, 40, added), *big = put_block(thread, words + 1, 90000, added);
    for (int age = 0; age < 2; age++) COLLECT_UNSEEN(thread);
    check_held(thread, small, words, 40, added);
    check_held(thread, big, words + 1, 90000, added);
    words[0] = 0;
    COLLECT_UNSEEN(thread);
    CHECK(!is_alive(thread, small));
}

static NOINLINE ClrHandle *hold(ClrThread *thread, ClrHandle *witness) {
    return new_handle(thread, target_of(thread, witness), CLR_HANDLE_STRONG);
}

static void check_weak(ClrThread *thread, uintptr_t *words, uintptr_t added) {
    ClrHandle *kept = hold(thread, put_block(thread, words, 40, added));
    put_block(thread, words + 1, 40, added);
    COLLECT_UNSEEN(thread);
    check_held(thread, kept, words, 40, added);
    CHECK_EQ(words[1], TOMBSTONE);
}

static void check_ephemeron(ClrThread *thread, uintptr_t *words, uintptr_t added) {
    ClrHandle *key = hold(thread, put_block(thread, words, 40, added));
    ClrHandle *value = put_block(thread, words + 1, 40, added);
    COLLECT_UNSEEN(thread);
    check_held(thread, value, words + 1, 40, added);
    CHECK_OK(ClrFreeHandle(thread, key));
    COLLECT_UNSEEN(thread);
    CHECK(words[0] == TOMBSTONE && words[1] == TOMBSTONE && !is_alive(thread, value));
}

TEST(each_strong_slot_keeps_a_block) { check_each_place(0, check_strong); }
TEST(each_weak_slot_lets_a_block_go) { check_each_place(CLR_SLOT_WEAK, check_weak); }
TEST(each_long_weak_slot_lets_a_block_go) { check_each_place(CLR_SLOT_WEAK_LONG, check_weak); }
TEST(blocks_may_be_the_key_and_the_value_of_an_ephemeron) {
    check_each_place(CLR_SLOT_EPHEMERON, check_ephemeron);
}

TEST(a_root_frame_keeps_a_block) {
    ClrThread *thread = start("HeapVerify=1");
    uintptr_t *words = calloc(2, sizeof *words);
    ClrPushRoot(thread, words);
    ClrPushRoot(thread, words + 1);
    check_strong(thread, words, 0);
    ClrPopRoots(thread, 2);
    free(words);
}

/* Each node's `other` is a block, whose first word points into the next node. */
static NOINLINE void *new_mixed_chain(ClrThread *thread, int count) {
    void **block = NULL;
    for (int id = 0; id < count; id++) {
        Node *node = new_node(thread, id);
        node->other = (Node *)block;
        block = new_block(16, 0);
        block[0] = &node->id;
    }
    return block;
}

TEST(blocks_and_typed_objects_keep_each_other) {
    ClrThread *thread = start("HeapVerify=1 GCgen0size=256K");
    void **block = new_mixed_chain(thread, 5000);
    for (int age = 0; age < 3; age++) COLLECT_UNSEEN(thread), make_garbage(256 * KIB);
    for (int id = 4999; id >= 0; id--) {
        Node *node = (Node *)((char *)block[0] - offsetof(Node, id));
        CHECK_NODE(node, id);
        block = (void **)node->other;
    }
}

static NOINLINE void retarget(ClrThread *thread, ClrHandle *handle, ClrHandle *witness) {
    CHECK_OK(ClrSetHandleTarget(thread, handle, ClrGetHandleTarget(thread, witness)));
    CHECK_EQ(target_of(thread, handle), target_of(thread, witness));
}

static NOINLINE ClrHandle *watch_new_block(ClrThread *thread) {
    return new_handle(thread, new_block(40, 7), CLR_HANDLE_WEAK_LONG);
}

TEST(each_kind_of_handle_holds_a_block_as_it_would_an_object) {
    const uint32_t kinds[] = {CLR_HANDLE_STRONG, CLR_HANDLE_PINNED, CLR_HANDLE_WEAK, CLR_HANDLE_WEAK_LONG,
                              CLR_HANDLE_DEPENDENT};
    ClrThread *thread = start("HeapVerify=1");
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        set_context("kind %u", kinds[i]);
        ClrHandle *handle = new_handle(thread, NULL, kinds[i]), *witness = watch_new_block(thread);
        retarget(thread, handle, witness);
        COLLECT_UNSEEN(thread);
        CHECK_EQ(is_alive(thread, witness), i < 2);
        CHECK_EQ(is_alive(thread, handle), i < 2);
    }
}

static NOINLINE void point_at_target(ClrThread *thread, void **variable, ClrHandle *witness) {
    *variable = target_of(thread, witness);
}

TEST(an_open_root_holds_a_block) {
    ClrThread *thread = start("HeapVerify=1");
    void **open = calloc(1, sizeof *open);
    add_root_range(thread, (ClrRootRange){.variables = open, .slots = {.count = 1, .kind = CLR_SLOT_OPEN}});
    ClrHandle *witness = watch_new_block(thread);
    point_at_target(thread, open, witness);
    COLLECT_UNSEEN(thread);
    CHECK(is_alive(thread, witness));
    CHECK_OK(ClrRemoveRoots(thread, open));
    free(open);
    COLLECT_UNSEEN(thread);
    CHECK(!is_alive(thread, witness));
}

static NOINLINE void depend_on(ClrThread *thread, ClrHandle *handle) {
    CHECK_OK(ClrSetHandleDependent(thread, handle, new_data(40, 9)));
}

TEST(a_block_may_be_a_dependent) {
    ClrThread *thread = start("HeapVerify=1");
    void *volatile key = new_block(8, 0);
    ClrHandle *handle = new_handle(thread, key, CLR_HANDLE_DEPENDENT);
    depend_on(thread, handle);
    COLLECT_UNSEEN(thread);
    CHECK_BYTES(ClrGetHandleDependent(thread, handle), 9, 40);
    CHECK_EQ(target_of(thread, handle), key);
}

static void sweep_two(void *table, int32_t generation, ClrSweep *sweep) {
    (void)generation;
    for (ClrObject **entry = table; entry < (ClrObject **)table + 2; entry++)
        *entry = ClrSurvivorOf(sweep, *entry);
}

TEST(the_sweep_hook_knows_a_block_by_its_address) {
    ClrThread *thread = start("HeapVerify=1");
    uintptr_t *table = calloc(2, sizeof *table);
    set_hooks(thread, (ClrHooks){.context = table, .sweepWeakTables = sweep_two});
    ClrHandle *kept = hold(thread, put_block(thread, table, 40, 0));
    put_block(thread, table + 1, 40, 0);
    COLLECT_UNSEEN(thread);
    check_held(thread, kept, table, 40, 0);
    CHECK_EQ(table[1], 0);
    set_hooks(thread, (ClrHooks){0});
    free(table);
}

static NOINLINE void register_links(ClrThread *thread, bool is_suppressed) {
    ClrObject *list = (ClrObject *)new_links(10);
    CHECK_OK(ClrRegisterForFinalize(thread, list, &global_list));
    if (is_suppressed) CHECK_OK(ClrSuppressFinalize(thread, list));
}

TEST(a_block_is_finalized_with_all_that_it_points_to) {
    ClrThread *thread = start("HeapVerify=1");
    register_links(thread, true);
    register_links(thread, false);
    for (int age = 0; age < 2; age++) COLLECT_UNSEEN(thread);
    void *data;
    check_links((Link *)ClrNextFinalizable(thread, &data), 10);
    CHECK_EQ(data, &global_list);
    CHECK_EQ(ClrNextFinalizable(thread, NULL), NULL);
}

TEST(a_hash_and_a_pin_leave_a_block_as_it_is) {
    ClrThread *thread = start("HeapVerify=1");
    void *block = new_block(100, 7);
    int32_t hash = ClrGetIdentityHash(thread, block);
    CHECK_GT(hash, 0);
    CHECK_OK(ClrPinObject(thread, block));
    COLLECT_UNSEEN(thread);
    CHECK_OK(ClrUnpinObject(thread, block));
    CHECK_EQ(resized(block, 90), block);
    CHECK_EQ(ClrGetIdentityHash(thread, block), hash);
    CHECK_BYTES(block, 7, 90);
}

TEST(a_block_cannot_change_its_type) {
    ClrThread *thread = start("");
    const ClrType *words = ClrDefineArrayType("long[]", 8, NULL, 0);
    CHECK_STATUS(ClrChangeType(thread, new_block(8, 0), words), CLR_ARGUMENT, "block");
    CHECK_STATUS(ClrChangeType(thread, new_data(8, 0), words), CLR_ARGUMENT, "block");
}

TEST(the_calls_for_arrays_refuse_a_block) {
    ClrThread *thread = start("");
    CHECK_NULL(ClrGrowArray(thread, new_block(32, 3), 9), CLR_ARGUMENT, "ClrRealloc");
    CHECK_NULL(ClrResizeArray(thread, new_data(32, 3), 9), CLR_ARGUMENT, "ClrRealloc");
}

TEST(an_old_block_may_get_a_barrier) {
    ClrThread *thread = start("");
    void *block = new_block(32, 3);
    make_old(thread);
    for (int i = 0; i < 2; i++) ClrObjectBarrier(thread, block);
    CHECK_EQ(ClrLastError(), CLR_OK);
    CHECK_BYTES(block, 3, 32);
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
    for (size_t size = 256; size <= MIB; size *= 4096) {
        void *block = new_block(size / 4 + 1, 7);
        CHECK_EQ(resized(block, size), block);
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
    CHECK_EQ(ClrElements(last), global_list);
    global_list->next = new_block(sizeof(Link), 0);
    CHECK_OK(ClrFindRootPath(thread, (ClrObject *)global_list->next, note_step, &last));
    CHECK_EQ(ClrElements(last), global_list->next);
}
