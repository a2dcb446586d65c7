/* References in memory from malloc, which a type's callback reports. */
#include <stdlib.h>

#include "boxes.h"

enum { TOMBSTONE = 1 };

typedef struct Side {
    Node *strong;
    char *interior;
    Node *weak[2];
    struct {
        Node *key, *value;
    } pairs[2];
} Side;

typedef struct Owner {
    ClrArrayHead head;
    Side *side;
    Node *field;
} Owner;

static int traces;

static void trace_owner(ClrObject *object, ClrVisitor *visitor) {
    static const ClrSlots slots[] = {
        {.offset = offsetof(Side, strong), .count = 1},
        {.offset = offsetof(Side, interior), .count = 1, .kind = CLR_SLOT_INTERIOR},
        {.offset = offsetof(Side, weak), .count = 2, .kind = CLR_SLOT_WEAK, .tombstone = TOMBSTONE},
        {.offset = offsetof(Side, pairs),
         .count = 2,
         .kind = CLR_SLOT_EPHEMERON,
         .stride = 2 * WORD_BYTES,
         .valueOffset = WORD_BYTES},
    };
    Side *side = ((Owner *)object)->side;
    traces++;
    for (int i = 0; side && i < COUNT_OF(slots); i++) CHECK_OK(ClrVisitSlots(visitor, side, &slots[i]));
}

static void release_owner(ClrObject *object) { free(((Owner *)object)->side); }

static Owner *new_owner(const Scene *scene, size_t field_count) {
    Owner *owner = new_holder(scene, define_type((ClrTypeDescriptor){
                                         .name = "Owner",
                                         .instanceSize = sizeof(Owner),
                                         .elementSize = 1,
                                         .fields = &(ClrSlots){.offset = offsetof(Owner, field), .count = 1},
                                         .fieldCount = field_count,
                                         .trace = trace_owner,
                                         .release = release_owner}));
    owner->side = calloc(1, sizeof(Side));
    return owner;
}

#define SET(place, value) (place = (value), ClrObjectBarrier(thread, (ClrObject *)owner))

static void check_every_kind(const Scene *scene) {
    ClrThread *thread = scene->thread;
    for (size_t field_count = 0; field_count < 2; field_count++) {
        Owner *owner = new_owner(scene, field_count);
        Side *side = owner->side;
        ClrPushRoot(thread, &owner);
        SET(side->strong, new_node(thread, 1));
        SET(side->interior, (char *)new_node(thread, 2) + 11);
        SET(side->weak[0], side->strong);
        SET(side->pairs[0].key, side->strong);
        SET(side->pairs[0].value, new_node(thread, 3));
        if (field_count) {
            Node *node = new_node(thread, 5);
            SET(owner->field, node);
        }
        Node *dead = new_node(thread, 4);
        SET(side->weak[1], side->pairs[1].key = side->pairs[1].value = dead);
        Side before = *side;
        collect_scene(scene);
        CHECK_FOLLOWED(scene, side->strong, before.strong, 1);
        CHECK_EQ(side->weak[1], TOMBSTONE);
        CHECK(!side->pairs[1].key && !side->pairs[1].value);
        /* The owner must stay remembered while its targets age. */
        for (int generation = 0; generation <= 2; generation++) {
            collect(thread, generation);
            CHECK_NODE(side->strong, 1);
            CHECK_NODE((Node *)(side->interior - 11), 2);
            CHECK(side->weak[0] == side->strong && side->pairs[0].key == side->strong);
            CHECK_NODE(side->pairs[0].value, 3);
            if (field_count) CHECK_NODE(owner->field, 5);
        }
        ClrPopRoots(thread, 1);
    }
}

TEST(a_callback_reports_strong_interior_weak_and_ephemeron_slots) {
    in_every_scene(PLAIN_VALUES, check_every_kind);
}

TEST(an_old_owner_is_traced_by_young_collections_only_after_its_barrier) {
    ClrThread *thread = start_exact_heap("");
    Owner *owner = new_owner(&(Scene){.thread = thread, .placement = OLD}, 0);
    ClrPushRoot(thread, &owner);
    traces = 0;
    collect(thread, 0);
    CHECK_EQ(traces, 0);
    ClrObjectBarrier(thread, (ClrObject *)owner);
    collect(thread, 0);
    CHECK_EQ(traces, 1);
    collect(thread, 0);
    CHECK_EQ(traces, 1);
}

static void store_without_the_object_barrier(const void *unused) {
    (void)unused;
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Owner *owner = new_owner(&(Scene){.thread = thread, .placement = OLD}, 0);
    Side *side = owner->side;
    ClrPushRoot(thread, &owner);
    side->strong = new_node(thread, 1);
    collect(thread, 0);
}

TEST(the_verifier_reports_a_missed_object_barrier) {
    CHECK_ABORTS(store_without_the_object_barrier, NULL, "barrier", "Owner");
}

TEST(the_verifier_accepts_the_object_barrier_for_a_slot_far_from_the_head) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Box *holder = new_box(thread, TRACED_BOX, MEDIUM_BOX, 0, true);
    ClrPushRoot(thread, &holder);
    collect(thread, 0);
    put_box(thread, holder, MEDIUM_BOX - 1, new_box(thread, PLAIN_BOX, 1, 7, false));
    collect(thread, 0);
    check_box(box_at(holder, MEDIUM_BOX - 1), 7);
}

/* The callback runs once, however many of the object's cards are dirty, and what it dirties must stay so. */
TEST(a_far_slot_of_a_long_traced_object_stays_remembered) {
    enum { LENGTH = 480000 / sizeof(Cell), STRIDE = 100 };
    ClrThread *thread = ENTER_BOX_HEAP(0, "GCgen0size=1M");
    Box *holder = new_box(thread, TRACED_BOX, LENGTH, 1, true);
    ClrPushRoot(thread, &holder);
    collect(thread, 0);
    for (int32_t at = 0; at < LENGTH / 2; at += STRIDE)
        put_box(thread, holder, at, new_box(thread, PLAIN_BOX, 0, 2, false));
    collect(thread, 0);
    put_box(thread, holder, LENGTH - 1, new_box(thread, PLAIN_BOX, 0, 3, false));
    ClrHandle *weak = new_handle(thread, box_at(holder, LENGTH - 1), CLR_HANDLE_WEAK);
    collect(thread, 1);
    collect(thread, 1);
    CHECK_EQ(box_at(holder, LENGTH - 1), target_of(thread, weak));
    check_box(box_at(holder, LENGTH - 1), 3);
}
