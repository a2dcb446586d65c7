/* Blocks in typed slots, roots, handles and the calls that take an object. */
#include <stdlib.h>

#include "blocks.h"

enum { TOMBSTONE = 0xDEAD1 };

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
        enter_verified_heap(BLOCK_FLAGS, (ClrValueEncoding){.matchMask = WORD_BYTES - 1, .matchBits = 1}, 0);
    set_hooks(thread, (ClrHooks){.scanRoots = report_root});
    for (Place place = FIELD; place < PLACES; place++) {
        for (int i = 0; i < COUNT_OF(forms); i++) {
            set_context("place %d, kind %u", place, forms[i] + strength);
            bool is_pair = strength == CLR_SLOT_EPHEMERON;
            ClrSlots slots = {.count = is_pair ? 1 : 2,
                              .kind = forms[i] + strength,
                              .valueOffset = is_pair ? WORD_BYTES : 0,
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

static int registration_data;

static NOINLINE void register_links(ClrThread *thread, bool is_suppressed) {
    ClrObject *list = (ClrObject *)new_links(10);
    CHECK_OK(ClrRegisterForFinalize(thread, list, &registration_data));
    if (is_suppressed) CHECK_OK(ClrSuppressFinalize(thread, list));
}

TEST(a_block_is_finalized_with_all_that_it_points_to) {
    ClrThread *thread = start("HeapVerify=1");
    register_links(thread, true);
    register_links(thread, false);
    for (int age = 0; age < 2; age++) COLLECT_UNSEEN(thread);
    void *data;
    check_links((Link *)ClrNextFinalizable(thread, &data), 10);
    CHECK_EQ(data, &registration_data);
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
