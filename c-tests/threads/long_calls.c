/* A call whose time follows its arguments lets other threads collect. Each case repeats its call until a
 * second thread has caught one half done, both before and after a collection. */
#include <stdatomic.h>

#include "scenes.h"

/* A call pauses after so many bytes, and must have enough pauses to be caught in. */
enum { LENGTH = 4 * MIB / WORD_BYTES, SPACING = 1 << 10, MAX_CALLS = 2000 };

static atomic_int catches;
static atomic_bool is_over;
static void (*call_once)(ClrThread *thread);
static void (*watch_once)(ClrThread *thread);

static void play(ClrThread *thread, int index) {
    for (int calls = 0; index == 0 && catches < 3; calls++) {
        CHECK_LT(calls, MAX_CALLS);
        call_once(thread);
    }
    is_over |= index == 0;
    while (!is_over) watch_once(thread);
}

static void race(ClrThread *thread, void (*call)(ClrThread *), void (*watch)(ClrThread *)) {
    skip_under(VALGRIND, "it runs one thread at a time");
    call_once = call, watch_once = watch;
    run_threads(thread, 2, play);
}

/* ---- Copies ---- */

static bool (*is_half_done)(ClrObject *object);
static ClrObject *source, *fresh;

static bool note_if_half_done(void *found, ClrObject *object, int64_t bytes) {
    if (bytes > LENGTH && is_half_done(object)) *(ClrObject **)found = object;
    return true;
}

static ClrObject *find_half_done(ClrThread *thread) {
    ClrObject *found = NULL;
    CHECK_OK(ClrWalkHeap(thread, note_if_half_done, &found));
    return found;
}

static ClrThread *start(bool (*test)(ClrObject *)) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    CHECK_OK(ClrAddRoots(thread, &source, 1));
    CHECK_OK(ClrAddRoots(thread, &fresh, 1));
    is_half_done = test;
    return thread;
}

static bool is_half_resized(ClrObject *object) {
    Node **items = ClrElements(object);
    return items[0] && !items[LENGTH - SPACING];
}

/* So the copy always has young objects to store. */
static void renew_nodes(ClrThread *thread) {
    for (int i = 0; i < LENGTH; i += SPACING) {
        Node *node = new_node(thread, i);
        CLR_STORE(thread, ((NodeArray *)source)->items[i], node);
    }
    __atomic_store_n(&fresh, (ClrObject *)new_node(thread, LENGTH), __ATOMIC_RELEASE);
}

static void watch_resize(ClrThread *thread) {
    ClrObject *before = find_half_done(thread);
    if (!before) return;
    for (int generation = 0; generation <= 2; generation++) {
        collect(thread, generation);
        renew_nodes(thread);
    }
    catches += find_half_done(thread) == before;
    collect(thread, 0);
}

static void resize(ClrThread *thread) {
    NodeArray *array = (NodeArray *)ClrResizeArray(thread, source, LENGTH + SPACING);
    CHECK(array);
    /* The result is a new object, whatever it has lived through. */
    array->items[LENGTH] = (Node *)__atomic_load_n(&fresh, __ATOMIC_ACQUIRE);
    ClrPushRoot(thread, &array);
    if (generation_of(thread, array->items[LENGTH]) == 0) collect(thread, 0);
    for (int i = 0; i <= LENGTH; i += SPACING) CHECK_NODE(array->items[i], i);
    ClrPopRoots(thread, 1);
}

TEST(resizing_an_array_of_references) {
    ClrThread *thread = start(is_half_resized);
    source = (ClrObject *)new_nodes(thread, LENGTH, false);
    renew_nodes(thread);
    race(thread, resize, watch_resize);
}

enum { UNITS = 4 * LENGTH };

/* The verifier poisons what has not been written. */
static bool is_half_written(ClrObject *object) {
    return ClrTypeOf(object) == ClrStringType() && ClrChars(object)[0] != POISON * 0x101 &&
           ClrChars(object)[ClrLength(object) - 2] == POISON * 0x101;
}

static void watch_string(ClrThread *thread) {
    ClrObject *before = find_half_done(thread);
    if (!before) return;
    compact(thread);
    catches += find_half_done(thread) == before;
}

static uint16_t unit_at(int index) { return (uint16_t)(0x800 + index % 1009); }

static ClrObject *new_pattern(ClrThread *thread, int first, int length) {
    ClrObject *string = ClrNewString(thread, length);
    CHECK(string);
    for (int i = 0; i < length; i++) ClrChars(string)[i] = unit_at(first + i);
    return string;
}

static void check_pattern(ClrObject *string, int first, int length) {
    CHECK(string);
    CHECK_EQ(ClrLength(string), length);
    for (int i = 0; i < length; i++) CHECK_EQ(ClrChars(string)[i], unit_at(first + i));
}

static void cut(ClrThread *thread) {
    check_pattern(ClrSubstring(thread, source, 7, UNITS - 9), 7, UNITS - 9);
}

TEST(a_substring) {
    ClrThread *thread = start(is_half_written);
    source = new_pattern(thread, 0, UNITS);
    race(thread, cut, watch_string);
}

/* The tail has no root of the host's, and moves before it is copied. */
static void join(ClrThread *thread) {
    ClrObject *tail = new_pattern(thread, UNITS, 10);
    check_pattern(ClrConcatStrings(thread, source, tail), 0, UNITS + 10);
}

TEST(joining_strings) {
    ClrThread *thread = start(is_half_written);
    source = new_pattern(thread, 0, UNITS);
    race(thread, join, watch_string);
}

/* The bytes have no root of the host's, and each character has three, so steps end inside some. */
static void decode(ClrThread *thread) {
    ClrObject *bytes = new_bytes(thread, 3 * LENGTH + 1, 0, false);
    CHECK_EQ(ClrStringToUtf8(source, ClrElements(bytes), 3 * LENGTH + 1), 3 * LENGTH);
    check_pattern(ClrStringFromUtf8(thread, ClrElements(bytes), 3 * LENGTH), 0, LENGTH);
}

TEST(decoding_utf8_that_lies_in_the_heap) {
    ClrThread *thread = start(is_half_written);
    source = new_pattern(thread, 0, LENGTH);
    race(thread, decode, watch_string);
}

/* ---- Zeroing ---- */

enum { DIRTY_BYTES = 32 * MIB, DIRT = 0xAA };

/* The elements of a dead array, whose memory the next one is about to get. */
static const volatile uint8_t *_Atomic dirty;

static void look_at_dirt(void *context, ClrVisitor *visitor) {
    (void)context, (void)visitor;
    const volatile uint8_t *bytes = dirty;
    if (bytes && bytes[0] == 0 && bytes[DIRTY_BYTES - 1] == DIRT && atomic_exchange(&dirty, NULL)) catches++;
}

static void allocate_over_dirt(ClrThread *thread) {
    const uint8_t *bytes = ClrElements(new_bytes(thread, DIRTY_BYTES, DIRT, false));
    collect(thread, 2);
    dirty = bytes;
    ClrObject *array = ClrNewArray(thread, bytes_type, DIRTY_BYTES);
    dirty = NULL;
    CHECK(array);
    CHECK_BYTES(ClrElements(array), 0, DIRTY_BYTES);
    collect(thread, 2);
}

static void collect_young(ClrThread *thread) { collect(thread, 0); }

TEST(zeroing_a_big_array) {
    ClrThread *thread = start_exact_heap("RetainVM=1");
    set_hooks(thread, (ClrHooks){.scanRoots = look_at_dirt});
    race(thread, allocate_over_dirt, collect_young);
}
