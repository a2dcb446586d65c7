/* What a callback of the collector may not do is refused by name, and the heap goes on. */
#include "scenes.h"

static ClrThread *thread;
static ClrHeap *other_heap;
static ClrHandle *handle;
static int calls;

#define CHECK_REFUSED(call, failure) CHECK_FAILS(call, failure, CLR_INVALID_OPERATION, "callback")

static void try_everything(void) {
    calls++;
    CHECK_REFUSED(ClrNewObject(thread, node_type), NULL);
    CHECK_REFUSED(ClrNewString(thread, 1), NULL);
    CHECK_REFUSED(AllocateNewArray(bytes_type, 1, 0), NULL);
    CHECK_REFUSED(FastAllocateString(1), NULL);
    CHECK_REFUSED(((ClrObject * (*)(int32_t)) * ClrGetFCallSlot("FastAllocateString"))(1), NULL);
    CHECK_REFUSED(ClrCreateHandle(thread, NULL, CLR_HANDLE_STRONG), NULL);
    CHECK_REFUSED(ClrNextFinalizable(thread, NULL), NULL);
    CHECK_REFUSED(ClrAttachThread(other_heap), NULL);
    CHECK_REFUSED(ClrCollect(thread, 0, 0), CLR_INVALID_OPERATION);
    CHECK_REFUSED(ClrAddRoots(thread, &handle, 1), CLR_INVALID_OPERATION);
    CHECK_REFUSED(ClrSetHooks(thread, &(ClrHooks){.size = sizeof(ClrHooks)}), CLR_INVALID_OPERATION);
    CHECK_REFUSED(ClrEnterNative(thread), CLR_INVALID_OPERATION);
    CHECK_REFUSED(ClrDetachThread(thread), CLR_INVALID_OPERATION);
    CHECK_REFUSED(ClrDestroyHeap(other_heap), CLR_INVALID_OPERATION);

    /* These touch no heap. */
    ClrMemoryInfo info = {.size = sizeof info};
    int64_t limit;
    CHECK_OK(ClrGetMemoryInfo(thread, CLR_COLLECTION_ANY, &info));
    CHECK_OK(ClrGetConfigurationValue(thread, "GCHeapHardLimit", NULL, &limit));
    CHECK(ClrHeapOf(thread) && ClrCollectionCount(thread, 0) >= 0 && ClrGetTotalPauseDuration(thread) >= 0);
    CHECK_GT(ClrGetTotalAllocatedBytes(thread, false), -1);
    CHECK_OK(ClrAddMemoryPressure(thread, 0));
}

static void start(void) {
    other_heap = ClrCreateHeap(NULL);
    thread = enter_new_heap(CLR_HEAP_EXACT_ROOTS, NULL);
    handle = new_handle(thread, new_list(thread, 100), CLR_HANDLE_STRONG);
}

static void check_heap_goes_on(void) {
    churn(thread, 2 * MIB);
    compact(thread);
    CHECK_GT(calls, 0);
    CHECK_LIST(target_of(thread, handle), 100);
}

static void bad_trace(ClrObject *object, ClrVisitor *visitor) {
    try_everything();
    CHECK_STATUS(ClrVisitSlots(visitor, object, &(ClrSlots){.offset = 9, .count = 1}), CLR_ARGUMENT,
                 "offset 9");
    CHECK_STATUS(ClrVisitSlots(visitor, object, &(ClrSlots){.count = 1, .kind = CLR_SLOT_CONSERVATIVE}),
                 CLR_ARGUMENT, "conservative");
    CHECK_STATUS(ClrVisitSlots(visitor, NULL, &(ClrSlots){.count = 1}), CLR_ARGUMENT_NULL, "base");
    CHECK_STATUS(ClrVisitSlots(visitor, object, NULL), CLR_ARGUMENT_NULL, "slots");
    CHECK_STATUS(ClrVisitSlots(NULL, object, &(ClrSlots){.count = 1}), CLR_ARGUMENT_NULL, "visitor");
}

TEST(in_a_trace_callback) {
    start();
    const ClrType *type =
        define_type((ClrTypeDescriptor){.name = "T", .instanceSize = 16, .trace = bad_trace});
    new_handle(thread, ClrNewObject(thread, type), CLR_HANDLE_STRONG);
    check_heap_goes_on();
}

typedef struct Owner {
    ClrObjectHead head;
    ClrHandle *owned;
} Owner;

static void bad_release(ClrObject *object) {
    try_everything();
    CHECK_OK(ClrFreeHandle(thread, ((Owner *)object)->owned));
    CHECK_OK(ClrAddMemoryPressure(thread, -100));
    CHECK_OK(ClrReleaseType(ClrTypeOf(object)));
}

static void drop_an_owner(void) {
    const ClrType *type = define_type(
        (ClrTypeDescriptor){.name = "Owner", .instanceSize = sizeof(Owner), .release = bad_release});
    CLR_NEW(thread, type, Owner)->owned = new_handle(thread, NULL, CLR_HANDLE_STRONG);
    CHECK_OK(ClrAddMemoryPressure(thread, 100));
}

TEST(in_a_release_callback_which_may_still_free_what_it_owns) {
    start();
    drop_an_owner();
    check_heap_goes_on();
    drop_an_owner();
    destroy_heap_of(thread);
    CHECK_EQ(calls, 2);
}

static void bad_scan(void *context, ClrVisitor *visitor) {
    (void)context, (void)visitor;
    try_everything();
}

TEST(in_a_root_callback) {
    start();
    set_hooks(thread, (ClrHooks){.scanRoots = bad_scan});
    check_heap_goes_on();
}

static void bad_sweep(void *context, int32_t generation, ClrSweep *sweep) {
    (void)context, (void)generation, (void)sweep;
    try_everything();
    CHECK_NULL(ClrSurvivorOf(NULL, NULL), CLR_ARGUMENT_NULL, "sweep");
}

TEST(in_a_sweep_hook) {
    start();
    set_hooks(thread, (ClrHooks){.sweepWeakTables = bad_sweep});
    check_heap_goes_on();
}

static void bad_notice(void *context) {
    (void)context;
    try_everything();
}

TEST(in_the_notice_of_finalizers) {
    start();
    set_hooks(thread, (ClrHooks){.finalizersReady = bad_notice});
    CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)new_node(thread, 1), NULL));
    check_heap_goes_on();
    CHECK_OK(ClrRegisterForFinalize(thread, ClrGetHandleTarget(thread, handle), NULL));
    CHECK_OK(ClrQueueAllFinalizers(thread));
    CHECK_EQ(calls, 2);
}

TEST(in_the_notice_of_a_freed_type) {
    start();
    CHECK_OK(ClrReleaseType(
        define_type((ClrTypeDescriptor){.name = "T", .instanceSize = 8, .typeFreed = bad_notice})));
    CHECK_OK(ClrDestroyHeap(other_heap));
    check_heap_goes_on();
}

static void bad_event(void *context, const ClrCollectionEvent *event) {
    bad_notice(context);
    CHECK_EQ(ClrCollectionCount(thread, 0), event->index);
}

TEST(in_the_notice_of_a_collection) {
    start();
    set_hooks(thread, (ClrHooks){.collected = bad_event});
    check_heap_goes_on();
}

static void bad_sample(void *context, const ClrSample *sample) {
    (void)sample;
    bad_notice(context);
    CHECK_OK(ClrAddMemoryPressure(thread, 64 * MIB));
    CHECK_REFUSED(ClrNewObject(thread, node_type), NULL);
    CHECK_OK(ClrAddMemoryPressure(thread, -64 * MIB));
}

TEST(in_the_notice_of_a_sample) {
    start();
    set_hooks(thread, (ClrHooks){.sampled = bad_sample});
    CHECK_OK(ClrSetDiagnostic(thread, "GCSampleInterval", "16K"));
    check_heap_goes_on();
}

static bool bad_visit(void *context, ClrObject *object, int64_t bytes) {
    (void)object, (void)bytes;
    bad_notice(context);
    return true;
}

TEST(in_a_walk) {
    start();
    CHECK_OK(ClrWalkHeap(thread, bad_visit, NULL));
    check_heap_goes_on();
}
