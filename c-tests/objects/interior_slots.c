/* Slots and roots that point to any byte of an object. */
#include "scenes.h"

typedef struct Cursors {
    ClrArrayHead head;
    char *items[];
} Cursors;

static const ClrType *define_cursors(void) { return define_slot_array("Cursor[]", CLR_SLOT_INTERIOR, 0); }

static void check_every_offset(const Scene *scene) {
    static const size_t offsets[] = {0, 1, 13, sizeof(Node) - 1, sizeof(Node)};
    Cursors *cursors = new_holder(scene, define_cursors());
    ClrPushRoot(scene->thread, &cursors);
    char *before[COUNT_OF(offsets)];
    for (int i = 0; i < COUNT_OF(offsets); i++)
        CLR_STORE(scene->thread, cursors->items[i], (char *)new_node(scene->thread, i) + offsets[i]);
    memcpy(before, cursors->items, sizeof before);
    collect_scene(scene);
    for (int i = 0; i < COUNT_OF(offsets); i++)
        CHECK_FOLLOWED(scene, (Node *)(cursors->items[i] - offsets[i]), before[i] - offsets[i], i);
}

TEST(an_offset_survives_a_move) { in_every_scene(PLAIN_VALUES, check_every_offset); }

static void check_every_target(const Scene *scene) {
    ClrThread *thread = scene->thread;
    Cursors *cursors = (Cursors *)ClrNewArray(thread, define_cursors(), 1);
    ClrPushRoot(thread, &cursors);
    for (int in_root = 0; in_root < 2; in_root++) {
        ClrObject *bytes = new_holder(scene, bytes_type);
        int32_t length = ClrLength(bytes);
        memset(ClrElements(bytes), 7, (size_t)length);
        char *end = (char *)ClrElements(bytes) + length;
        if (in_root)
            ClrPushInteriorRoot(thread, &end);
        else
            CLR_STORE(thread, cursors->items[0], end);
        ClrHandle *witness = new_handle(thread, bytes, CLR_HANDLE_WEAK);
        collect_scene(scene);
        compact(thread);
        if (!in_root) end = cursors->items[0];
        CHECK_EQ(end - length, ClrElements(ClrGetHandleTarget(thread, witness)));
        CHECK_BYTES(end - length, 7, (size_t)length);
        ClrRestoreRoots(thread, 1);
    }
}

TEST(a_pointer_just_past_any_kind_of_object_keeps_it) { in_every_scene(PLAIN_VALUES, check_every_target); }

TEST(an_offset_survives_the_compaction_of_old_objects) {
    enum { COUNT = 20000, STEP = 10 };
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Cursors *cursors = (Cursors *)ClrNewArray(thread, define_cursors(), COUNT);
    ClrPushRoot(thread, &cursors);
    for (int i = 0; i < COUNT; i++) CLR_STORE(thread, cursors->items[i], (char *)(new_node(thread, i) + 1));
    make_old(thread);
    char *before[COUNT / STEP];
    for (int i = 0; i < COUNT; i++)
        if (i % STEP)
            cursors->items[i] = NULL;
        else
            before[i / STEP] = cursors->items[i];
    compact(thread);
    int moved = 0;
    for (int i = 0; i < COUNT; i += STEP) {
        CHECK_NODE((Node *)cursors->items[i] - 1, i);
        moved += cursors->items[i] != before[i / STEP];
    }
    CHECK_GT(moved, COUNT / STEP / 2);
}
