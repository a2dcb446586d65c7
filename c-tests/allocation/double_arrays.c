/* With 32 bits, an array of many doubles belongs to the large object heap. With 64, only its size counts. */
#include "cycles.h"
#include "routes.h"

enum { MANY = MANY_DOUBLES };

static int64_t size_of(int32_t length) { return ARRAY_BYTES(length, sizeof(double)); }

static bool is_large(int32_t length, int32_t threshold) {
    return size_of(length) >= LOH_THRESHOLD || (HAS_SHORT_WORDS && length >= threshold);
}

static ClrObject *filled(ClrObject *array, int32_t length, int id) {
    if (!array) FAIL("%s", ClrLastErrorMessage());
    CHECK_EQ(ClrLength(array), length);
    CHECK_EQ((uintptr_t)ClrElements(array) % sizeof(double), 0);
    for (int32_t i = 0; i < length; i++) ((double *)ClrElements(array))[i] = id + i;
    return array;
}

static void check_filled(void *array, int32_t length, int id) {
    CHECK(array);
    for (int32_t i = 0; i < length; i++) CHECK(((double *)ClrElements(array))[i] == id + i);
}

static ClrObject *new_doubles(ClrThread *thread, const ClrType *type, int32_t length, int id) {
    ClrObject *array = ClrNewArray(thread, type, length);
    if (array) CHECK_BYTES(ClrElements(array), 0, (size_t)length * sizeof(double));
    return filled(array, length, id);
}

/* ---- Which arrays are large ---- */

/* Nothing else is alive. */
static void check_heap(ClrThread *thread, ClrObject *array, bool expected_large) {
    int64_t size = size_of(ClrLength(array));
    CHECK_EQ(generation_of(thread, array), expected_large ? 2 : 0);
    ClrPushRoot(thread, &array);
    LiveBytes live = live_bytes(thread);
    ClrPopRoots(thread, 1);
    CHECK_EQ(live.large, expected_large ? size : 0);
    CHECK_EQ(live.small + live.large + live.pinned, size);
}

static void check_every_route(ClrThread *thread, const ClrType *type, int32_t length, bool expected_large) {
    for (Route route = 0; route < ARRAY_ROUTES; route++) {
        set_context("%s of %d, route %d", ClrTypeName(type), length, route);
        open_fast_paths(thread, size_of(MANY) + KIB);
        int64_t before = thread->otherBytes;
        ClrObject *array = filled(array_by(route, thread, type, length), length, 1);
        CHECK_EQ(thread->otherBytes - before, expected_large ? size_of(length) : 0);
        check_heap(thread, array, expected_large);
    }
}

static void check_threshold(const char *settings, int32_t threshold) {
    const int32_t lengths[] = {1, threshold - 1, threshold, MANY - 1, MANY, 3000, 5000, 10000, 11000};
    ClrThread *thread = start_exact_heap(settings);
    if (HAS_SHORT_WORDS) CHECK_EQ(reported_setting("DoubleArrayToLargeObjectHeap"), threshold);
    const ClrType *type = define_doubles();
    for (int i = 0; i < COUNT_OF(lengths); i++)
        check_every_route(thread, type, lengths[i], is_large(lengths[i], threshold));
}

TEST(a_thousand_are_large_by_every_route_and_999_are_not) { check_threshold("", MANY); }
TEST(a_setting_lowers_the_threshold) { check_threshold("DoubleArrayToLargeObjectHeap=100", 100); }
TEST(a_setting_raises_the_threshold) { check_threshold("DoubleArrayToLargeObjectHeap=6000", 6000); }

TEST(no_setting_keeps_an_array_of_a_large_size_small) {
    check_threshold("DoubleArrayToLargeObjectHeap=20000", 20000);
}

TEST(a_threshold_of_zero_takes_in_the_empty_array) {
    ClrThread *thread = start_exact_heap("DoubleArrayToLargeObjectHeap=0 HeapVerify=1");
    for (int32_t length = 0; length <= 2; length++)
        check_heap(thread, new_doubles(thread, define_doubles(), length, 1), is_large(length, 0));
}

TEST(a_thousand_other_elements_of_eight_bytes_are_small) {
    ClrThread *thread = start_exact_heap("");
    check_every_route(thread, ClrDefineArrayType("long[]", sizeof(int64_t), NULL, 0), MANY, false);
    ClrTypeDescriptor aligned = {.name = "aligned long[]",
                                 .instanceSize = sizeof(ClrArrayHead),
                                 .elementSize = sizeof(int64_t),
                                 .alignment = sizeof(int64_t)};
    check_every_route(thread, define_type(aligned), MANY, false);
}

TEST(a_pinned_array_stays_in_the_pinned_heap) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    ClrObject *array = ClrAllocateArray(thread, define_doubles(), MANY, true);
    CHECK_TEXT(heap_of_only_object(thread, filled(array, MANY, 1)), "poh");
    array = ClrGrowArray(thread, ClrAllocateArray(thread, define_doubles(), MANY - 1, true), MANY);
    CHECK_TEXT(heap_of_only_object(thread, array), "poh");
}

/* The thresholds are met by a short array, by the newest in a piece, and by a run. */
TEST(an_array_that_grows_becomes_large_with_the_length_that_it_gets) {
    const struct {
        const char *setting;
        int32_t threshold;
    } rows[] = {
        {"DoubleArrayToLargeObjectHeap=20", 20}, {NULL, MANY}, {"DoubleArrayToLargeObjectHeap=7000", 7000}};
    for (int i = 0; i < COUNT_OF(rows); i++) {
        int32_t threshold = rows[i].threshold;
        const int32_t starts[] = {threshold / 2, threshold * 3 / 4, threshold - 1, threshold};
        for (int j = 0; j < COUNT_OF(starts); j++) {
            set_context("threshold %d, from %d", threshold, starts[j]);
            ClrThread *thread = enter_new_heap(CLR_HEAP_EXACT_ROOTS, rows[i].setting);
            ClrObject *array =
                ClrGrowArray(thread, new_doubles(thread, define_doubles(), starts[j], 1), starts[j] + 1);
            check_filled(array, starts[j], 1);
            check_heap(thread, array, is_large(ClrLength(array), threshold));
            destroy_heap_of(thread);
        }
    }
}

TEST(resizing_crosses_the_threshold_in_both_directions) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    ClrObject *array = new_doubles(thread, define_doubles(), MANY - 1, 1);
    ClrPushRoot(thread, &array);
    for (int32_t length = MANY; length >= MANY - 1; length--) {
        array = ClrResizeArray(thread, array, length);
        check_heap(thread, array, is_large(length, MANY));
        check_filled(array, MANY - 1, 1);
    }
}

/* ---- What follows from that ---- */

TEST(only_a_small_one_moves) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    for (int32_t length = MANY - 1; length <= MANY; length++) {
        /* A dead neighbour below, which compaction would like to fill. */
        new_doubles(thread, define_doubles(), length, 0);
        ClrObject *array = new_doubles(thread, define_doubles(), length, 1), *before = array;
        ClrPushRoot(thread, &array);
        collect(thread, 0);
        CHECK_EQ(array == before, is_large(length, MANY));
        make_old(thread);
        CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_AGGRESSIVE));
        if (is_large(length, MANY)) CHECK_EQ(array, before);
        check_filled(array, length, 1);
        ClrPopRoots(thread, 1);
    }
}

/* Keeps arrays until one is refused, and gives their bytes. */
static int64_t fill_with(ClrThread *thread, const ClrType *type, int32_t length) {
    int64_t bytes = 0;
    for (ClrObject *array; (array = ClrNewArray(thread, type, length)); bytes += size_of(length))
        new_handle(thread, array, CLR_HANDLE_STRONG);
    CHECK_EQ(ClrLastError(), CLR_OUT_OF_MEMORY);
    return bytes;
}

TEST(they_count_against_the_limit_of_their_heap) {
    enum { SMALL_LIMIT = 8 * MIB, LARGE_LIMIT = 2 * MIB };
    const char *settings[] = {"GCHeapHardLimitSOH=8M", "GCHeapHardLimitLOH=2M", "GCHeapHardLimitPOH=2M",
                              NULL};
    for (int32_t length = MANY - 1; length <= MANY; length++) {
        ClrThread *thread =
            enter_heap_with((ClrHeapOptions){.flags = CLR_HEAP_EXACT_ROOTS, .settings = settings});
        bool large = is_large(length, MANY);
        int64_t bytes = fill_with(thread, define_doubles(), length),
                limit = large ? LARGE_LIMIT : SMALL_LIMIT;
        CHECK_CONTAINS(ClrLastErrorMessage(), large ? "GCHeapHardLimitLOH" : "GCHeapHardLimitSOH");
        CHECK_GT(bytes, limit * 3 / 4);
        CHECK_LE(bytes, limit);
        /* The other heap has all its room. */
        CHECK(ClrNewArray(thread, bytes_type, large ? MANY : MIB));
        destroy_heap_of(thread);
    }
}

TEST(they_share_regions_and_fill_holes) {
    enum { TOTAL = 8 * MIB };
    for (int32_t length = MANY; length <= 4 * MANY; length *= 2) {
        ClrThread *thread = enter_new_heap(CLR_HEAP_EXACT_ROOTS, NULL);
        const ClrType *type = define_doubles();
        int32_t count = (int32_t)(TOTAL / size_of(length));
        NodeArray *set = new_nodes(thread, count, true);
        ClrPushRoot(thread, &set);
        for (int round = 0; round < 4; round++) {
            set_context("length %d, round %d", length, round);
            for (int i = 0; i < count; i++)
                if (!set->items[i])
                    CLR_STORE(thread, set->items[i], (Node *)new_doubles(thread, type, length, i));
            make_old(thread);
            ClrGenerationInfo heap = last_collection(thread).generations[is_large(length, MANY) ? 3 : 2];
            CHECK_EQ(heap.sizeAfterBytes - heap.fragmentationAfterBytes, count * size_of(length));
            CHECK_LT(heap.sizeAfterBytes, TOTAL * 5 / 4);
            for (int i = 0; i < count; i++) {
                check_filled(set->items[i], length, i);
                if (i % 2 == round % 2) set->items[i] = NULL;
            }
            collect(thread, 2);
        }
        CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_AGGRESSIVE));
        CHECK_LT(last_collection(thread).totalCommittedBytes, TOTAL * 5 / 4);
        ClrPopRoots(thread, 1);
        destroy_heap_of(thread);
    }
}

typedef struct Series {
    ClrArrayHead head;
    Node *label;
} Series;

TEST(a_first_store_into_a_field_of_one_needs_no_barrier) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    const ClrType *type =
        define_type((ClrTypeDescriptor){.name = "Series",
                                        .instanceSize = sizeof(Series),
                                        .elementSize = sizeof(double),
                                        .fields = &(ClrSlots){.offset = offsetof(Series, label), .count = 1},
                                        .fieldCount = 1,
                                        .flags = CLR_TYPE_DOUBLE_ELEMENTS});
    Node *label = new_node(thread, 7);
    Series *series = (Series *)ClrNewArray(thread, type, MANY);
    series->label = label;
    ClrPushRoot(thread, &series);
    CHECK_EQ(generation_of(thread, series), is_large(MANY, MANY) ? 2 : 0);
    collect(thread, 0);
    CHECK_MOVED(series->label, label, 7);
}

/* ---- Dying ---- */

static void note_peak(void *peak, const ClrCollectionEvent *event) {
    if (event->committedBytes > *(int64_t *)peak) *(int64_t *)peak = event->committedBytes;
}

TEST(dead_ones_bring_on_the_collections_that_free_them) {
    ClrThread *thread = start_exact_heap("GCgen0size=4M");
    int64_t peak = 0;
    set_hooks(thread, (ClrHooks){.context = &peak, .collected = note_peak});
    const ClrType *type = define_doubles();
    ClrHandle *first = new_handle(thread, ClrNewArray(thread, type, MANY), CLR_HANDLE_WEAK);
    while (GetAllocatedBytesForCurrentThread() < 256 * MIB) CHECK(ClrNewArray(thread, type, MANY));
    CHECK_EQ(target_of(thread, first), NULL);
    collect(thread, 2);
    CHECK_LT(peak, 32 * MIB);
    CHECK_EQ(ClrGetTotalMemory(thread, false), 0);
}

TEST(a_cycle_keeps_those_that_are_stored_late_and_frees_the_rest) {
    enum { OLD, NEW, AGES };
    for (BoxKind kind = 0; kind < STRONG_BOX_KINDS; kind++) {
        set_context("kind %d", kind);
        ClrThread *thread = ENTER_STEPPED_HEAP();
        const ClrType *type = define_doubles();
        Box *holder = new_box(thread, kind, AGES, 0, true);
        ClrPushRoot(thread, &holder);
        ClrObject *kept = new_doubles(thread, type, MANY, OLD);
        ClrPushRoot(thread, &kept);
        ClrObject *dropped = new_doubles(thread, type, MANY, -1);
        ClrPushRoot(thread, &dropped);
        make_old(thread);
        ClrPopRoots(thread, 2);
        ClrHandle *hidden = new_handle(thread, kept, CLR_HANDLE_WEAK);
        ClrHandle *dead[AGES] = {new_handle(thread, dropped, CLR_HANDLE_WEAK)};

        start_cycle_and_mark(thread);
        put_box(thread, holder, OLD, (Box *)target_of(thread, hidden));
        put_box(thread, holder, NEW, (Box *)new_doubles(thread, type, MANY, NEW));
        dead[NEW] = new_handle(thread, new_doubles(thread, type, MANY, -1), CLR_HANDLE_WEAK);
        finish_cycle(thread);
        CHECK_EQ(target_of(thread, dead[OLD]), NULL);
        for (int i = 0; i < 16; i++) new_doubles(thread, type, MANY, -1);
        run_cycle(thread);
        CHECK_EQ(target_of(thread, dead[NEW]), NULL);
        for (int age = 0; age < AGES; age++) check_filled(box_at(holder, age), MANY, age);
        ClrPopRoots(thread, 1);
        destroy_heap_of(thread);
    }
}

enum { THREADS = 3, KEPT = 40, CYCLES = 12 };

static void replace_arrays(ClrThread *thread, int index) {
    const ClrType *type = define_doubles();
    NodeArray *set = new_nodes(thread, KEPT, false);
    ClrPushRoot(thread, &set);
    uint64_t random = (uint64_t)index;
    while (last_collection(thread).backgroundCount < CYCLES) {
        if (!is_marking(thread)) CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
        for (int step = 0; step < KEPT; step++) {
            int i = (int)random_below(&random, KEPT);
            if (set->items[i]) check_filled(set->items[i], ClrLength((ClrObject *)set->items[i]), i);
            int32_t length = MANY - 100 + (int32_t)random_below(&random, step % 8 ? 1000 : 5000);
            CLR_STORE(thread, set->items[i], (Node *)new_doubles(thread, type, length, i));
        }
    }
    ClrPopRoots(thread, 1);
}

TEST(threads_make_and_drop_them_beside_the_marker) {
    ClrThread *thread = start_exact_heap("HeapVerify=1 GCgen0size=256K gcServer=1");
    run_threads(thread, THREADS, replace_arrays);
    for (int cycle = 0; cycle < 2; cycle++) use_idle_time(thread), run_cycle(thread);
    CHECK_EQ(ClrGetTotalMemory(thread, false), 0);
    CHECK_EQ(last_of_kind(thread, CLR_COLLECTION_FULL_BLOCKING).index, 0);
}

/* ---- Descriptors ---- */

TEST(elements_that_cannot_be_doubles_are_refused) {
    const ClrTypeDescriptor doubles = {.size = sizeof doubles,
                                       .name = "Bad",
                                       .instanceSize = sizeof(ClrArrayHead),
                                       .elementSize = sizeof(double),
                                       .flags = CLR_TYPE_DOUBLE_ELEMENTS};
    ClrTypeDescriptor bad;
    const ClrSlots slot = {.count = 1};
#define CHECK_REFUSED(change, part)                                                                          \
    bad = doubles, change;                                                                                   \
    CHECK_NULL(ClrDefineType(&bad), CLR_ARGUMENT, part)
    CHECK_REFUSED(bad.elementSize = 0, "doubles take 8 bytes");
    CHECK_REFUSED(bad.elementSize = 4, "doubles take 8 bytes");
    CHECK_REFUSED(bad.elementSize = 16, "doubles take 8 bytes");
    CHECK_REFUSED((bad.elementSlots = &slot, bad.elementSlotCount = 1), "have no slots");
    CHECK_REFUSED(bad.instanceSize += WORD_BYTES / 2, "would not be aligned");
    CHECK_REFUSED((bad.instanceSize += 4, bad.alignment = 16), "would not be aligned");
#undef CHECK_REFUSED
}

TEST(doubles_and_integers_cannot_change_into_each_other) {
    ClrThread *thread = start_exact_heap("");
    const ClrType *doubles = define_doubles(), *longs = ClrDefineArrayType("long[]", 8, NULL, 0);
    CHECK_STATUS(ClrChangeType(thread, ClrNewArray(thread, doubles, MANY), longs), CLR_ARGUMENT, "long[]");
    CHECK_STATUS(ClrChangeType(thread, ClrNewArray(thread, longs, MANY), doubles), CLR_ARGUMENT, "double[]");
    CHECK_OK(ClrChangeType(thread, ClrNewArray(thread, doubles, MANY), define_doubles()));
}
