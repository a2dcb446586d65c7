/* Sampled allocations. Each estimate may be off by six standard deviations or more. */
#include "files.h"
#include "filling.h"
#include "scenes.h"

enum { INTERVAL = 4096, KINDS = 6, REST = INTERVAL - NODE_BYTES - ARRAY_BASE_BYTES - 1000 };

/* So that the smallest objects get as many samples on any target. */
enum { ROUNDS = 4800000 / ARRAY_BASE_BYTES };

static const int64_t sizes[KINDS] = {NODE_BYTES, ARRAY_BASE_BYTES, 1000, REST, 20000, 100000};
static double estimates[KINDS];
static int64_t samples;

static void add_sample(void *context, const ClrSample *sample) {
    (void)context;
    samples++;
    CHECK_EQ(sample->type, sample->bytes == NODE_BYTES ? node_type : bytes_type);
    for (int i = 0; i < KINDS; i++) estimates[i] += sample->bytes == sizes[i] ? sample->weight : 0;
}

static ClrThread *start(const char *settings, void (*hook)(void *, const ClrSample *)) {
    ClrThread *thread = start_exact_heap(settings);
    set_hooks(thread, (ClrHooks){.sampled = hook});
    return thread;
}

/* A round takes exactly the interval, so a fixed stride would see only one of its objects. */
static void allocate_rounds(ClrThread *thread, int rounds) {
    for (int i = 0; i < rounds; i++) {
        CHECK(CLR_NEW(thread, node_type, Node));
        CHECK(AllocateNewArray(bytes_type, 0, 0));
        CHECK(ClrAllocateArray(thread, bytes_type, 1000 - ARRAY_BASE_BYTES, i % 2));
        CHECK(ClrNewArray(thread, bytes_type, REST - ARRAY_BASE_BYTES));
    }
}

static void check_small_estimates(int rounds) {
    for (int i = 0; i < 4; i++) CHECK_BETWEEN(estimates[i], rounds * 0.82, rounds * 1.18);
    CHECK_BETWEEN(estimates[3], rounds * 0.98, rounds * 1.02);
}

TEST(no_size_and_no_way_to_allocate_is_favoured) {
    ClrThread *thread = start("GCSampleInterval=4K", add_sample);
    allocate_rounds(thread, ROUNDS);
    check_small_estimates(ROUNDS);
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), (int64_t)ROUNDS * INTERVAL);
}

TEST(big_objects_do_not_shadow_small_ones) {
    enum { NODES = 10000 / NODE_BYTES };
    ClrThread *thread = start("GCSampleInterval=64K", add_sample);
    for (int i = 0; i < 10000; i++) {
        for (int j = 0; j < NODES; j++) CHECK(CLR_NEW(thread, node_type, Node));
        CHECK(ClrAllocateUninitializedArray(thread, bytes_type, sizes[4 + i % 2] - ARRAY_BASE_BYTES, false));
    }
    CHECK_BETWEEN(estimates[0], 10000 * NODES * 0.84, 10000 * NODES * 1.16);
    for (int i = 4; i < KINDS; i++) CHECK_BETWEEN(estimates[i], 5000 * 0.85, 5000 * 1.15);
}

static void allocate_a_share(ClrThread *thread, int index) {
    (void)index;
    allocate_rounds(thread, ROUNDS / 4);
}

TEST(threads_are_sampled_alike) {
    run_threads(start("GCSampleInterval=4K", add_sample), 4, allocate_a_share);
    check_small_estimates(ROUNDS);
}

TEST(a_call_starts_and_stops_it) {
    ClrThread *thread = start("", add_sample);
    allocate_rounds(thread, 100);
    CHECK_EQ(samples, 0);
    CHECK_OK(ClrSetDiagnostic(thread, "GCSampleInterval", "1"));
    CHECK_EQ(reported_setting("GCSampleInterval"), 1);
    allocate_rounds(thread, 100);
    CHECK_EQ(samples, 400);
    CHECK_OK(ClrSetDiagnostic(thread, "GCSampleInterval", NULL));
    allocate_rounds(thread, 100);
    CHECK_EQ(samples, 400);
}

static void misbehave(void *context, const ClrSample *sample) {
    (void)context;
    samples++;
    CHECK_NULL(CLR_NEW(sample->thread, node_type, Node), CLR_INVALID_OPERATION, "callback");
    CHECK_NULL(FastAllocateString(1), CLR_INVALID_OPERATION, "callback");
    CHECK_STATUS(ClrCollect(sample->thread, 0, 0), CLR_INVALID_OPERATION, "callback");
    CHECK_FAILS(ClrAddSampleFrame(sample, NULL, NULL, 0), false, CLR_ARGUMENT_NULL, "function");
    int frames = 1;
    while (ClrAddSampleFrame(sample, "recursion", NULL, 0)) frames++;
    CHECK_EQ(frames, 128);
}

TEST(the_hook_cannot_touch_the_heap) {
    ClrThread *thread = start("GCSampleInterval=1K", misbehave);
    CHECK_LIST(new_list(thread, 2000), 2000);
    CHECK_GT(samples, 0);
}

TEST(a_profile_keeps_nothing_alive) {
    ClrThread *thread = start_exact_heap("GCSampleInterval=1 GCStress=50 HeapVerify=1");
    CHECK_OK(ClrSetDiagnostic(thread, "GCProfile", NULL_DEVICE));
    CHECK_LIST(new_list(thread, 2000), 2000);
    CHECK_EQ(ClrGetTotalMemory(thread, true), 0);
}

static void collect_on_the_fiber(void) {
    ClrThread *thread = ClrCurrentThread();
    collect(thread, 2);
    CHECK_OK(ClrSwitchFiber(thread, NULL));
}

TEST(a_profile_is_compressed_on_a_small_stack) {
    skip_under(ANY_TOOL, "the tool needs more stack");
    enum { GUARD = 256 * KIB, STACK = 48 * KIB };
    enter_scratch_folder();
    ClrThread *thread = start_exact_heap("GCProfile=profile");
    char *stack = (char *)reserve_pages(GUARD + STACK) + GUARD;
    open_pages(stack, STACK);
    CHECK_OK(ClrSwitchFiber(thread, ClrCreateFiber(thread, stack, STACK)));
    run_on_stack(stack, STACK, collect_on_the_fiber);
    CHECK_EQ(memcmp(read_file("profile"), "\x1f\x8b", 2), 0);
}

static void read_name(void *context, const ClrSample *sample) {
    char name[8];
    CHECK_EQ(ClrStringToUtf8(*(ClrObject **)context, name, sizeof name), 4);
    CHECK_TEXT(name, "main");
    samples += ClrAddSampleFrame(sample, name, NULL, 0);
}

TEST(the_hook_can_name_a_frame_by_a_string_of_the_heap) {
    ClrThread *thread = start_exact_heap("GCSampleInterval=1");
    ClrObject *name = new_text(thread, "main");
    ClrPushRoot(thread, &name);
    set_hooks(thread, (ClrHooks){.context = &name, .sampled = read_name});
    new_node(thread, 1);
    CHECK_EQ(samples, 1);
}
