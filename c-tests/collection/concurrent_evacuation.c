/* The last pause of a cycle empties sparse old regions. */
#include "cycles.h"

enum { COUNT = 64, SPACING = 16, LENGTH = 3840 / sizeof(Cell) };

/* Returns a pinned box, with an old one in each `SPACING`th cell. A cycle has swept those between. */
static Box *new_sparse_boxes(ClrThread *thread) {
    Box *all = new_box(thread, PLAIN_BOX, COUNT * SPACING, 0, true);
    ClrPushRoot(thread, &all);
    for (int i = 0; i < COUNT * SPACING; i++)
        put_box(thread, all, i, new_box(thread, (BoxKind)(i / SPACING % STRONG_BOX_KINDS), LENGTH, i, false));
    collect(thread, 1);
    collect(thread, 1);
    for (int i = 0; i < COUNT * SPACING; i++)
        if (i % SPACING != 0) put_box(thread, all, i, NULL);
    run_cycle(thread);
    ClrPopRoots(thread, 1);
    return all;
}

/* Some of the boxes get pinned while the cycle marks. */
static void check_pin_in_sparse_region(bool by_handle) {
    ClrThread *thread = ENTER_STEPPED_HEAP();
    Box *all = new_sparse_boxes(thread), *before[COUNT];
    ClrPushRoot(thread, &all);

    start_cycle_and_mark(thread);
    for (int i = 0; i < COUNT; i++) before[i] = box_at(all, i * SPACING);
    for (int i = 0; i < COUNT; i++) put_box(thread, before[i], 0, before[(i + 1) % COUNT]);
    for (int i = 0; i < COUNT; i += 7) {
        if (by_handle) new_handle(thread, before[i], CLR_HANDLE_PINNED);
        if (!by_handle) CHECK_OK(ClrPinObject(thread, (ClrObject *)before[i]));
    }
    finish_cycle(thread);
    int moved = 0;
    for (int i = 0; i < COUNT; i++) {
        Box *box = box_at(all, i * SPACING);
        check_box(box, i * SPACING);
        CHECK_EQ(box_at(box, 0), box_at(all, (i + 1) % COUNT * SPACING));
        if (i % 7 == 0) CHECK_EQ(box, before[i]);
        moved += box != before[i];
    }
    CHECK_GT(moved, COUNT / 2);
}

TEST(the_last_pause_moves_old_objects_but_not_those_with_new_pinned_handles) {
    check_pin_in_sparse_region(true);
}
TEST(the_last_pause_moves_old_objects_but_not_those_pinned_since) { check_pin_in_sparse_region(false); }

TEST(handles_and_weak_slots_follow_what_the_last_pause_moves) {
    const uint32_t kinds[] = {CLR_HANDLE_WEAK, CLR_HANDLE_WEAK_LONG, CLR_HANDLE_STRONG, CLR_HANDLE_DEPENDENT};
    ClrThread *thread = ENTER_STEPPED_HEAP();
    Box *all = new_sparse_boxes(thread), *before[COUNT];
    ClrPushRoot(thread, &all);
    Box *weak = new_box(thread, WEAK_BOX, COUNT, 0, true);
    ClrPushRoot(thread, &weak);
    Box *ephemerons = new_box(thread, EPHEMERON_BOX, COUNT, 0, true);
    ClrPushRoot(thread, &ephemerons);

    /* Half are there from the start, and the others come once the markers are through. */
    ClrHandle *handles[COUNT][COUNT_OF(kinds)];
    for (int i = 0; i < COUNT; i++) {
        if (i == COUNT / 2) start_cycle_and_mark(thread);
        Box *box = before[i] = box_at(all, i * SPACING);
        for (int k = 0; k < COUNT_OF(kinds); k++) handles[i][k] = new_handle(thread, box, kinds[k]);
        CHECK_OK(ClrSetHandleDependent(thread, handles[i][COUNT_OF(kinds) - 1], (ClrObject *)box));
        put_box(thread, weak, i, box);
        put_box_with_key(thread, ephemerons, i, box, box);
    }
    finish_cycle(thread);
    int moved[2] = {0};
    for (int i = 0; i < COUNT; i++) {
        Box *box = box_at(all, i * SPACING);
        check_box(box, i * SPACING);
        for (int k = 0; k < COUNT_OF(kinds); k++) CHECK_EQ(target_of(thread, handles[i][k]), box);
        CHECK_EQ(ClrGetHandleDependent(thread, handles[i][COUNT_OF(kinds) - 1]), box);
        CHECK(box_at(weak, i) == box && box_at(ephemerons, i) == box);
        CHECK_EQ(ephemerons->cells[i].key, box);
        moved[i >= COUNT / 2] += box != before[i];
    }
    CHECK(moved[0] > COUNT / 4 && moved[1] > COUNT / 4);
}
