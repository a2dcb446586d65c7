/* A cycle finds a finalizable list dead, which is too long to be marked within one pause. */
#include "cycles.h"

enum { NODES = 12000000 / NODE_BYTES };

static ClrThread *thread;
static Node *list;
static bool has_finalizers_ready;

static void note_finalizers(void *context) { (void)context, has_finalizers_ready = true; }

static void make_list(void) {
    thread = ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS, "HeapVerify=1", "GCgen0size=4M", "GCCountedTime=1",
                            "GCPauseGoal=1");
    set_hooks(thread, (ClrHooks){.finalizersReady = note_finalizers});
    list = new_list(thread, NODES);
    ClrPushRoot(thread, &list);
    CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)list, NULL));
}

static Node *end_of_list(void) {
    Node *last = list;
    while (last->next) last = last->next;
    return last;
}

/* Drops the list and the roots that were pushed after it, and returns as soon as it is queued. */
static void drop_old_list(void) {
    ClrRestoreRoots(thread, 1);
    list = NULL;
    for (start_cycle(thread); !has_finalizers_ready; churn(thread, KIB)) CHECK(is_marking(thread));
}

static void drop_list(void) {
    make_old(thread);
    drop_old_list();
}

static void give_up_after_queueing(bool is_taken_at_once) {
    make_list();
    ClrHandle *weak = new_handle(thread, end_of_list(), CLR_HANDLE_WEAK);
    ClrHandle *long_weak = new_handle(thread, list, CLR_HANDLE_WEAK_LONG);
    drop_list();
    CHECK(is_marking(thread));
    /* On a slow machine the program would pass for quiet, and idle time would go to a second cycle. */
    CHECK_OK(ClrSetLatencyMode(thread, CLR_LATENCY_LOW));
    CHECK_EQ(target_of(thread, weak), NULL);
    if (is_taken_at_once) list = (Node *)ClrNextFinalizable(thread, NULL);
    finish_cycle(thread);
    if (!is_taken_at_once) list = (Node *)ClrNextFinalizable(thread, NULL);
    CHECK_LIST(list, NODES);
    CHECK_EQ(target_of(thread, long_weak), list);
    CHECK_EQ(ClrNextFinalizable(thread, NULL), NULL);
}

TEST(a_pause_may_queue_it_and_leave_the_rest_to_the_markers) { give_up_after_queueing(false); }
TEST(it_may_be_taken_from_the_queue_while_they_are_at_it) { give_up_after_queueing(true); }

TEST(its_end_keeps_a_long_weak_handle_and_the_value_of_an_ephemeron) {
    make_list();
    ClrHandle *long_weak = new_handle(thread, end_of_list(), CLR_HANDLE_WEAK_LONG);
    Box *table = new_box(thread, EPHEMERON_BOX, 1, 0, false);
    CHECK_OK(ClrAddRoots(thread, &table, 1));
    Box *tree = new_box_tree(thread, 5);
    put_box_with_key(thread, table, 0, (Box *)end_of_list(), tree);
    drop_list();
    CHECK_NODE(target_of(thread, long_weak), NODES - 1);
    check_box_tree(box_at(table, 0), 5);
}

/* ---- An owner of the list that dies with it cannot be had back once the list is queued ---- */

static Node *owner;

static void make_owner(void) {
    make_list();
    owner = new_node(thread, -1);
    owner->next = list;
    ClrPushRoot(thread, &owner);
}

static void check_handle_to_owner(uint32_t kind) {
    make_owner();
    ClrHandle *handle = new_handle(thread, owner, kind);
    drop_list();
    CHECK_EQ(target_of(thread, handle), NULL);
    CHECK_LIST((Node *)ClrNextFinalizable(thread, NULL), NODES);
}

TEST(not_from_a_long_weak_handle) { check_handle_to_owner(CLR_HANDLE_WEAK_LONG); }
TEST(not_from_a_dependent_handle) { check_handle_to_owner(CLR_HANDLE_DEPENDENT); }

TEST(not_as_the_dependent_of_a_handle_with_no_target) {
    make_owner();
    ClrHandle *handle = new_handle(thread, owner, CLR_HANDLE_DEPENDENT);
    CHECK_OK(ClrSetHandleDependent(thread, handle, (ClrObject *)owner));
    make_old(thread);
    CHECK_OK(ClrSetHandleTarget(thread, handle, NULL));
    drop_old_list();
    CHECK_OK(ClrSetHandleTarget(thread, handle, ClrNextFinalizable(thread, NULL)));
    CHECK_EQ(ClrGetHandleDependent(thread, handle), NULL);
}

static bool is_released;

static void note_release(ClrObject *object) { (void)object, is_released = true; }

TEST(not_from_a_table_that_its_release_callback_would_empty) {
    ClrTypeDescriptor cached = {.name = "Cached", .instanceSize = sizeof(Node), .release = note_release};
    make_list();
    owner = CLR_NEW(thread, define_type(cached), Node);
    ClrPushRoot(thread, &owner);
    drop_list();
    CHECK(is_released);
}

TEST(not_from_an_ephemeron_among_the_roots) {
    make_owner();
    Node *entry[2] = {owner, NULL};
    ClrSlots ephemeron = {.count = 1, .kind = CLR_SLOT_EPHEMERON, .valueOffset = WORD_BYTES};
    add_root_range(thread, (ClrRootRange){.variables = entry, .slots = ephemeron});
    drop_list();
    CHECK_EQ(entry[0], NULL);
}

static void sweep_entry(void *context, int32_t generation, ClrSweep *sweep) {
    ClrObject **entry = context;
    (void)generation;
    *entry = ClrSurvivorOf(sweep, *entry);
}

TEST(not_from_a_table_that_a_hook_sweeps) {
    make_owner();
    Node *entry = owner;
    set_hooks(thread, (ClrHooks){.context = &entry, .sweepWeakTables = sweep_entry});
    drop_list();
    CHECK_EQ(entry, NULL);
}

/* No marker has seen that slot when the list is queued. */
TEST(not_from_a_weak_slot_at_the_end_of_the_list) {
    make_owner();
    Box *box = new_box(thread, WEAK_BOX, 1, 0, false);
    put_box(thread, box, 0, (Box *)owner);
    CLR_STORE(thread, end_of_list()->other, (Node *)box);
    drop_list();
    list = (Node *)ClrNextFinalizable(thread, NULL);
    CHECK_EQ(box_at((Box *)end_of_list()->other, 0), NULL);
}
