/* No call needs more than 4 KiB of its caller's stack, or 8 on Windows, and none is a cancellation point. */
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "cycles.h"

enum { STACK_BYTES = 128 * KIB, ALLOWED_BYTES = (IS_LINUX ? 4 : 8) * KIB, PAINT = 0x5A };

static ClrThread *thread;
static Node *root;

/* Both what a callback may want of a stack, and a cancellation point. */
static void be_demanding(void) {
    char frame[STACK_BYTES];
    erase_bytes(frame, sizeof frame);
    pthread_testcancel();
}

static void on_warning(void *context, const char *message) { (void)context, (void)message, be_demanding(); }
static void on_collected(void *context, const ClrCollectionEvent *event) {
    (void)context, (void)event, be_demanding();
}
static void on_sample(void *context, const ClrSample *sample) { (void)context, (void)sample, be_demanding(); }
static void on_ready(void *context) { (void)context, be_demanding(); }
static void on_release(ClrObject *object) { (void)object, be_demanding(); }

static bool on_object(void *context, ClrObject *object, int64_t bytes) {
    return (void)context, (void)object, (void)bytes, be_demanding(), false;
}

static void on_setting(void *context, const char *name, const char *key, ClrConfigurationType type,
                       int64_t data) {
    (void)context, (void)name, (void)key, (void)type, (void)data;
}

static void set_every_hook(void) {
    set_hooks(thread,
              (ClrHooks){.collected = on_collected, .sampled = on_sample, .finalizersReady = on_ready});
}

static void use_settings(void) {
    ClrConfigurationType type;
    int64_t data;
    EnumerateConfigurationValues(NULL, on_setting);
    CHECK_OK(ClrGetConfigurationValue(thread, "GCLog", &type, &data));
    CHECK_NE(ClrGetConfigurationValue(thread, "GCLgo", &type, &data), CLR_OK);
    CHECK_OK(
        ClrRefreshMemoryLimit(thread, &(ClrMemoryLimits){.size = sizeof(ClrMemoryLimits), .hardLimit = GIB}));
    CHECK_OK(ClrSetFCall("FastAllocateString", NULL));
    CHECK_LT(ClrGetLayoutValue("nothing"), 0);
}

static void allocate_through_cycles(void) {
    root = new_list(thread, 600000);
    for (int i = 0; i < 2; i++) {
        CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
        while (is_marking(thread)) churn(thread, MIB);
        churn(thread, 4 * MIB);
    }
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
    CHECK_EQ(ClrCollectIdle(thread, INT64_MAX), 0);
}

static void allocate_every_kind(void) {
    for (int i = 0; i < 3; i++) CHECK(ClrResizeArray(thread, ClrNewArray(thread, nodes_type, 4 * MIB), MIB));
    CHECK(ClrGrowArray(thread, ClrGrowArray(thread, ClrNewArray(thread, nodes_type, 4), MIB), 4 * MIB));
    CHECK(ClrAllocateArray(thread, bytes_type, 100, true));
    ClrObject *text = ClrStringFromUtf8(thread, "caf\xC3\xA9 \xFF", 7);
    CHECK(ClrSubstring(thread, ClrConcatStrings(thread, text, text), 1, 3));
    CHECK_GT(ClrGetIdentityHash(thread, text), 0);
    CHECK(!AllocateNewArray(nodes_type, CLR_MAX_ARRAY_LENGTH, 0));
    CHECK(!FastAllocateString(-1));
}

static void collect_in_every_way(void) {
    for (uint32_t mode = 0; mode <= CLR_COLLECT_BACKGROUND; mode++) CHECK_OK(ClrCollect(thread, 2, mode));
    CHECK_GT(ClrGetTotalMemory(thread, true), 0);
    CHECK_GT(ClrGetTotalAllocatedBytes(thread, true), 0);
    CHECK_OK(ClrStartNoGcRegion(thread, MIB, CLR_ANY_LOH_SIZE, false));
    CHECK_OK(ClrEndNoGcRegion(thread));
    CHECK_GT(last_collection(thread).index, 0);
    CHECK_OK(ClrEnterNative(thread));
    CHECK_OK(ClrLeaveNative(thread));
}

static void diagnose(void) {
    root = NULL;
    const char *keys[] = {"GCLog", "GCProfile", "GCCensus"};
    for (int i = 0; i < COUNT_OF(keys); i++) CHECK_OK(ClrSetDiagnostic(thread, keys[i], NULL_DEVICE));
    churn(thread, 8 * MIB);
    root = new_node(thread, 1);
    collect(thread, 2);
    CHECK_OK(ClrWriteSnapshot(thread, NULL_DEVICE));
    CHECK_OK(ClrWalkHeap(thread, on_object, NULL));
}

static void live_another_heap(void) {
    CHECK(!ClrCreateHeap(&(ClrHeapOptions){.size = sizeof(ClrHeapOptions), .configFile = "/no/such/file"}));
    ClrThread *other = enter_new_heap(0, "GCHeapCount=2000");
    const ClrType *type = define_type((ClrTypeDescriptor){
        .name = "Owner", .instanceSize = 16, .flags = CLR_TYPE_FINALIZABLE, .release = on_release});
    CHECK(ClrNewObject(other, type));
    CHECK_OK(ClrReleaseType(define_type(
        (ClrTypeDescriptor){.name = "Value",
                            .instanceSize = 24,
                            .fields = &(ClrSlots){.offset = 8, .count = 1, .tagOffset = 8, .tagMask = 1},
                            .fieldCount = 1})));
    collect(other, 0);
    CHECK_OK(ClrReleaseType(type));
    destroy_heap_of(other);
    CHECK_OK(ClrLeaveNative(thread));
    CHECK_OK(ClrQueueAllFinalizers(thread));
}

static void use_blocks(void) {
    ClrThread *other = enter_new_heap(CLR_HEAP_NO_BARRIERS | CLR_HEAP_NEVER_MOVE, "GCStress=1");
    void *block = ClrRealloc(ClrRealloc(ClrMalloc(8), MIB), 8 * MIB);
    CHECK(block);
    ClrFree(block);
    destroy_heap_of(other);
    CHECK_OK(ClrLeaveNative(thread));
}

static void fork_and_exit(void) {
#if HAS_FORK
    if (fork() == 0) _exit(!FastAllocateString(1));
#endif
}

static void (*const steps[])(void) = {set_every_hook,      use_settings,         allocate_through_cycles,
                                      allocate_every_kind, collect_in_every_way, diagnose,
                                      live_another_heap,   use_blocks,           fork_and_exit};

static void start(void) {
    ClrSetLogCallback(on_warning, NULL);
    thread = start_conservative_heap("GCPauseGoal=1");
}

/* ---- The stack ---- */

static void (*step)(void);
static bool is_reported;

static void run_step(void) {
    step();
    if (is_reported) CHECK_OK(ClrSwitchFiber(thread, NULL));
}

/* With the few frames of the step itself. */
static int64_t stack_used_by(void (*its_step)(void)) {
    char *stack = memset(malloc(STACK_BYTES), PAINT, STACK_BYTES);
    step = its_step, is_reported = thread;
    if (is_reported) CHECK_OK(ClrSwitchFiber(thread, ClrCreateFiber(thread, stack, STACK_BYTES)));
    run_on_stack(stack, STACK_BYTES, run_step);
    int64_t unused = 0;
    while (stack[unused] == PAINT) unused++;
    return STACK_BYTES - unused;
}

TEST(no_call_needs_more_than_four_kilobytes_of_stack) {
    skip_under(SANITIZERS | VALGRIND, "the tool's own frames count");
    CHECK_LE(stack_used_by(start), ALLOWED_BYTES);
    if (!IS_LINUX) {
        /* Windows knows only the running stack, so the one that a thread attaches on counts as its own. */
        CHECK_OK(ClrDetachThread(thread));
        thread = ClrCurrentThread();
    }
    for (int i = 0; i < COUNT_OF(steps); i++) {
        set_context("step %d", i);
        CHECK_LE(stack_used_by(steps[i]), ALLOWED_BYTES);
    }
}

static void *allocate_much(void *unused) {
    thread = ClrCurrentThread();
    allocate_through_cycles();
    return unused;
}

TEST(the_smallest_thread_can_collect) {
    skip_under(SANITIZERS | VALGRIND, "the tool's own frames count");
    start();
    pthread_attr_t small;
    pthread_attr_init(&small);
#if IS_GLIBC
    size_t least = (size_t)PTHREAD_STACK_MIN;
#else
    /* Others allow a stack that has no room for a single call. */
    size_t least = 2 * ALLOWED_BYTES;
#endif
    CHECK_EQ(pthread_attr_setstacksize(&small, least), 0);
    pthread_t id;
    CHECK_EQ(pthread_create(&id, &small, allocate_much, NULL), 0);
    CHECK_EQ(pthread_join(id, NULL), 0);
    CHECK_LIST(root, 600000);
}

/* ---- Cancellation ---- */

static int steps_done;

static void *run_all_while_cancelled(void *unused) {
    CHECK_EQ(pthread_cancel(pthread_self()), 0);
    start();
    for (; steps_done < COUNT_OF(steps); steps_done++) steps[steps_done]();
    pthread_testcancel();
    return unused;
}

TEST(a_cancelled_thread_ends_only_at_its_own_cancellation_point) {
    REQUIRE(CANCELLATION);
    pthread_t id;
    void *result;
    CHECK_EQ(pthread_create(&id, NULL, run_all_while_cancelled, NULL), 0);
    CHECK_EQ(pthread_join(id, &result), 0);
    CHECK_EQ(result, PTHREAD_CANCELED);
    CHECK_EQ(steps_done, COUNT_OF(steps));
    compact(ClrCurrentThread());
    CHECK_NODE(root, 1);
}
