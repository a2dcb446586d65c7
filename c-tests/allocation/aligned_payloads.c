/* Doubles are aligned to 8 bytes wherever they are born or moved to. So are the payloads that ask for two
 * words, which with 64 bits are 16 bytes. */
#include <stdlib.h>

#include "cycles.h"
#include "routes.h"

enum { HEAD = sizeof(ClrArrayHead) };

/* The last has no alignment, and only shifts its neighbours. */
typedef enum Shape {
    DOUBLES,
    LONGS,
    DOUBLES_AFTER_FIELD,
    VECTOR,
    ARRAY_SHAPES,
    RECORD = ARRAY_SHAPES,
    BYTES,
    SHAPES
} Shape;

static const struct {
    uint32_t offset, alignment;
} payloads[SHAPES] = {[DOUBLES] = {HEAD, 8},
                      [LONGS] = {HEAD, 8},
                      [DOUBLES_AFTER_FIELD] = {HEAD + WORD_BYTES, 8},
                      [VECTOR] = {HEAD, 2 * WORD_BYTES},
                      [RECORD] = {WORD_BYTES, 2 * WORD_BYTES},
                      [BYTES] = {HEAD, 1}};

enum { RECORD_PAYLOAD = 16 };

static const ClrType *types[SHAPES];

static void define_shapes(void) {
    types[DOUBLES] = define_doubles();
    types[LONGS] = ClrDefineArrayType("long[]", sizeof(int64_t), NULL, 0);
    types[DOUBLES_AFTER_FIELD] =
        define_type((ClrTypeDescriptor){.name = "Series",
                                        .instanceSize = payloads[DOUBLES_AFTER_FIELD].offset,
                                        .elementSize = sizeof(double),
                                        .fields = &(ClrSlots){.offset = HEAD, .count = 1},
                                        .fieldCount = 1,
                                        .flags = CLR_TYPE_DOUBLE_ELEMENTS});
    types[VECTOR] = define_type((ClrTypeDescriptor){.name = "Vector",
                                                    .instanceSize = HEAD,
                                                    .elementSize = 3,
                                                    .alignment = payloads[VECTOR].alignment,
                                                    .alignedOffset = payloads[VECTOR].offset});
    ClrSlots behind = {.offset = WORD_BYTES + RECORD_PAYLOAD, .count = 1};
    types[RECORD] = define_type((ClrTypeDescriptor){.name = "Record",
                                                    .instanceSize = behind.offset + WORD_BYTES,
                                                    .fields = &behind,
                                                    .fieldCount = 1,
                                                    .alignment = payloads[RECORD].alignment,
                                                    .alignedOffset = payloads[RECORD].offset});
    types[BYTES] = ClrDefineArrayType("byte[]", 1, NULL, 0);
}

static char *payload_of(void *object, Shape shape) {
    if (!object) FAIL("%s", ClrLastErrorMessage());
    CHECK_EQ(ClrTypeOf(object), types[shape]);
    char *payload = (char *)object + payloads[shape].offset;
    CHECK_EQ((uintptr_t)payload % payloads[shape].alignment, 0);
    return payload;
}

static size_t payload_size(Shape shape, int32_t length) {
    return shape == RECORD ? RECORD_PAYLOAD : (size_t)length * (types[shape]->flags & 0xFFFF);
}

static ClrObject *new_shape(ClrThread *thread, Shape shape, int32_t length, bool pinned, uint8_t fill) {
    ClrObject *object = shape == RECORD
                            ? ClrAllocateObject(thread, types[shape], pinned)
                            : AllocateNewArray(types[shape], length, pinned * CLR_ALLOC_PINNED_OBJECT_HEAP);
    CHECK_BYTES(payload_of(object, shape), 0, payload_size(shape, length));
    memset(payload_of(object, shape), fill, payload_size(shape, length));
    return object;
}

/* ---- At birth ---- */

TEST(they_are_born_aligned_by_every_route_and_at_any_size) {
    /* Up to a run, and to the large object heap. */
    const int32_t lengths[] = {0, 1, 2, 999, 1000, 1001, 5000, 30000};
    ClrThread *thread = start_exact_heap("");
    define_shapes();
    for (int32_t shift = 0; shift < 4; shift++) {
        for (Shape shape = 0; shape < ARRAY_SHAPES; shape++) {
            for (int i = 0; i < COUNT_OF(lengths); i++) {
                for (Route route = 0; route < ARRAY_ROUTES; route++) {
                    set_context("shape %d of %d, route %d", shape, lengths[i], route);
                    open_fast_paths(thread, KIB);
                    new_shape(thread, BYTES, shift * WORD_BYTES, false, 0);
                    payload_of(array_by(route, thread, types[shape], lengths[i]), shape);
                }
                new_shape(thread, BYTES, shift * WORD_BYTES, true, 0);
                new_shape(thread, shape, lengths[i], true, 7);
            }
        }
        for (int way = 0; way < 2; way++) {
            new_shape(thread, BYTES, shift * WORD_BYTES, false, 0);
            payload_of(way ? ClrNewObject(thread, types[RECORD])
                           : ClrNewSizedObject(thread, types[RECORD], types[RECORD]->baseSize - WORD_BYTES),
                       RECORD);
        }
    }
}

TEST(their_padding_is_not_counted_as_allocated) {
    ClrThread *thread = start_exact_heap("");
    define_shapes();
    int64_t total = 0;
    for (int32_t i = 0; i < 3000; i++) {
        Shape shape = (Shape)(i % SHAPES);
        new_shape(thread, shape, i % 1100, i % 7 == 0, 7);
        total += IN_WHOLE_WORDS(types[shape]->baseSize +
                                (int64_t)(shape == RECORD ? 0 : payload_size(shape, i % 1100)));
        CHECK_EQ(GetAllocatedBytesForCurrentThread(), total);
    }
    CHECK_EQ(ClrGetTotalAllocatedBytes(thread, true), total);
}

/* ---- A crowd of every shape, of which each has a length and a fill that its index gives ---- */

enum { CROWD = 30000 };

static NodeArray *crowd;
static Node **places;
static int32_t length_count = 23;

static Shape shape_at(int index) { return (Shape)(index % SHAPES); }
static int32_t length_at(int index) { return index % length_count; }

static ClrThread *with_crowd(ClrThread *thread) {
    define_shapes();
    places = calloc(CROWD, sizeof *places);
    crowd = new_nodes(thread, CROWD, true);
    ClrPushRoot(thread, &crowd);
    return thread;
}

static void fill_vacancies(ClrThread *thread, bool pinned) {
    CHECK_OK(ClrDeferCollections(thread));
    for (int i = 0; i < CROWD; i++) {
        if (crowd->items[i]) continue;
        places[i] = (Node *)new_shape(thread, shape_at(i), length_at(i), pinned, (uint8_t)i);
        CLR_STORE(thread, crowd->items[i], places[i]);
    }
    CHECK_OK(ClrAllowCollections(thread));
}

/* `one_in` has no factor in common with SHAPES, so some of each shape stay. */
static void thin_out(int one_in) {
    for (int i = 0; i < CROWD; i++)
        if (i % one_in != 0) crowd->items[i] = NULL;
}

/* Gives the percentage that has moved since the last call. */
static int check_crowd(void) {
    int count = 0, moved = 0;
    for (int i = 0; i < CROWD; i++) {
        if (!crowd->items[i]) continue;
        CHECK_BYTES(payload_of(crowd->items[i], shape_at(i)), (uint8_t)i,
                    payload_size(shape_at(i), length_at(i)));
        count++, moved += crowd->items[i] != places[i];
        places[i] = crowd->items[i];
    }
    return 100 * moved / count;
}

static void check_copies(ClrThread *thread, bool is_shared) {
    fill_vacancies(thread, false);
    for (int generation = 0; generation <= 1; generation++) {
        collect(thread, generation);
        if (is_shared) CHECK_SHARED(thread);
        CHECK_EQ(check_crowd(), 100);
    }
}

static int64_t size_of_heap(ClrThread *thread, int which) {
    return last_collection(thread).generations[which].sizeAfterBytes;
}

static void check_promotion_into_holes(ClrThread *thread, bool is_shared) {
    check_copies(thread, is_shared);
    int64_t before = size_of_heap(thread, 2);
    /* The holes are then too few to be worth compacting. */
    for (int i = 0; i < CROWD; i++)
        if (i / 35 % 4 == 0) crowd->items[i] = NULL;
    collect(thread, 2);
    CHECK_EQ(check_crowd(), 0);
    fill_vacancies(thread, false);
    for (int age = 0; age < 2; age++) {
        collect(thread, 1);
        CHECK_GE(check_crowd(), 24);
    }
    CHECK_LT(size_of_heap(thread, 2), before * 9 / 8);
}

static void check_defragmenting(ClrThread *thread, bool is_shared, bool in_cycles) {
    check_copies(thread, is_shared);
    thin_out(35);
    /* A cycle picks its candidates by what the last one found. */
    for (int cycle = 0; in_cycles && cycle < 2; cycle++) run_cycle(thread);
    if (!in_cycles) compact(thread);
    CHECK_GT(check_crowd(), 50);
}

static ClrThread *enter_lone_heap(void) { return with_crowd(ENTER_STEPPED_HEAP()); }

/* The goal leaves a cycle time to empty every region. */
static ClrThread *enter_shared_heap(void) { return with_crowd(ENTER_SHARED_HEAP(0, "GCPauseGoal=1000")); }

TEST(they_stay_aligned_when_they_are_copied_and_promoted_into_holes) {
    check_promotion_into_holes(enter_lone_heap(), false);
}

TEST(also_by_eight_workers) { check_promotion_into_holes(enter_shared_heap(), true); }
TEST(they_stay_aligned_through_a_compaction) { check_defragmenting(enter_lone_heap(), false, false); }
TEST(also_one_that_eight_workers_share) { check_defragmenting(enter_shared_heap(), true, false); }
TEST(they_stay_aligned_when_a_cycle_empties_their_regions) {
    check_defragmenting(enter_lone_heap(), false, true);
}
TEST(also_with_eight_workers_in_its_last_pause) { check_defragmenting(enter_shared_heap(), true, true); }

static void check_births_in_holes(uint32_t flags, bool pinned) {
    ClrThread *thread =
        with_crowd(ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS | flags, "HeapVerify=1", "GCCountedTime=1"));
    /* A heap that never moves reuses its holes once they come to several MiB. */
    length_count = 199;
    fill_vacancies(thread, pinned);
    make_old(thread);
    uintptr_t end = 0;
    for (int i = 0; i < CROWD; i++)
        if ((uintptr_t)places[i] > end) end = (uintptr_t)places[i];
    thin_out(35);
    make_old(thread);
    fill_vacancies(thread, pinned);
    int among_old = 0;
    for (int i = 0; i < CROWD; i++) among_old += (uintptr_t)places[i] < end;
    CHECK_GT(among_old, CROWD / 2);
    collect(thread, 2);
    CHECK_EQ(check_crowd(), 0);
}

TEST(they_are_born_aligned_in_the_holes_of_the_pinned_heap) { check_births_in_holes(0, true); }
TEST(and_in_those_of_a_heap_that_never_moves) { check_births_in_holes(CLR_HEAP_NEVER_MOVE, false); }

/* ---- Other lengths ---- */

static void check_lengthening(const Scene *scene) {
    ClrThread *thread = scene->thread;
    for (int way = 0; way < 2 * ARRAY_SHAPES; way++) {
        Shape shape = (Shape)(way / 2);
        ClrObject *array = new_shape(thread, shape, 1, scene->placement == BORN_PINNED, 7);
        ClrPushRoot(thread, &array);
        for (int32_t length = 2; length < 30000; length = 3 * length - 1) {
            if (length % 2) new_shape(thread, BYTES, length % 16, false, 0);
            array = (way % 2 ? ClrGrowArray : ClrResizeArray)(thread, array, length);
            CHECK_BYTES(payload_of(array, shape), 7, payload_size(shape, 1));
            if (scene->placement == OLD) collect_scene(scene);
        }
        ClrPopRoots(thread, 1);
    }
}

TEST(they_stay_aligned_when_they_are_resized_or_grown) {
    define_shapes();
    in_every_scene(PLAIN_VALUES, check_lengthening);
}
