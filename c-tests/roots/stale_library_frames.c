/* The library's own frames are not scanned: slots that they never write may hold the host's stale words. And
 * it wipes them, since the host's later frames have such slots too. */
#include "scenes.h"

/* Only the frame of the function that the host calls is scanned. */
enum { STALE_WORDS = 1024, ENTRY_WORDS = 48 };

static NOINLINE ClrHandle *watch_garbage(ClrThread *thread) {
    return new_handle(thread, new_node(thread, 1), CLR_HANDLE_WEAK);
}

static NOINLINE UNSANITIZED void leave_stale_words(ClrThread *thread, ClrHandle *witness, int spared) {
    Node *words[STALE_WORDS] = {0}, *node = target_of(thread, witness);
    for (int i = 0; i < STALE_WORDS - spared; i++) words[i] = node;
    __asm__ volatile("" ::"r"(words) : "memory");
}

enum Call { ALLOCATE, COLLECT, TOTAL_MEMORY, NO_GC_REGION };

static void check_garbage_dies(enum Call call) {
    ClrThread *thread = start_conservative_heap("GCStress=1");
    collect(thread, 2);
    ClrHandle *witness = watch_garbage(thread);
    wipe_stack();
    /* A host that asks for a collection wants to see objects die, so that call wipes that frame first. */
    leave_stale_words(thread, witness, call == COLLECT ? 0 : ENTRY_WORDS);
    switch (call) {
    case ALLOCATE: CHECK(ClrNewObject(thread, node_type)); break;
    case COLLECT: CHECK(ClrCollect(thread, 2, 0) == CLR_OK); break;
    case TOTAL_MEMORY: CHECK(ClrGetTotalMemory(thread, true) >= 0); break;
    case NO_GC_REGION: CHECK(ClrStartNoGcRegion(thread, MIB, CLR_ANY_LOH_SIZE, false) == CLR_OK); break;
    }
    CHECK_EQ(target_of(thread, witness), NULL);
}

TEST(stale_words_under_an_allocation_are_no_roots) { check_garbage_dies(ALLOCATE); }
TEST(stale_words_under_a_collection_are_no_roots) { check_garbage_dies(COLLECT); }
TEST(stale_words_under_a_count_of_live_bytes_are_no_roots) { check_garbage_dies(TOTAL_MEMORY); }
TEST(stale_words_under_the_start_of_a_region_are_no_roots) { check_garbage_dies(NO_GC_REGION); }

/* ---- What a call leaves behind ---- */

enum { SEARCHED_WORDS = 2048 };

static ClrThread *own;
/* Globals, so that no register that a call saves holds them. */
static void *volatile object, *volatile result;
static ClrHandle *handle;

/* How far below the caller's frame a word points to the start of `object` or `result`, or 0. */
static NOINLINE UNSANITIZED int depth_of_leftover(void) {
    uintptr_t *below = __builtin_frame_address(0);
    for (int depth = SEARCHED_WORDS; depth > 0; depth--) {
        uintptr_t word = ((volatile uintptr_t *)below)[-depth];
        if (word - (uintptr_t)object < sizeof(Node) || (result && word - (uintptr_t)result < sizeof(Node)))
            return depth;
    }
    return 0;
}

#define CHECK_WIPED(call)                                                                                    \
    do {                                                                                                     \
        result = NULL;                                                                                       \
        wipe_stack();                                                                                        \
        call;                                                                                                \
        int depth = depth_of_leftover();                                                                     \
        if (depth) FAIL("%s has left an address %d words down", #call, depth);                               \
    } while (0)

static void start_wiping(uint32_t flags, const char *settings) {
    skip_under(SANITIZERS | VALGRIND, "it reads below the stack pointer");
    own = start_heap(flags, settings);
    object = ClrAllocateArray(own, nodes_type, 2, false);
}

static void check_allocations(const char *settings) {
    start_wiping(0, settings);
    const ClrType *finalizable =
        define_type((ClrTypeDescriptor){.name = "Port", .instanceSize = 32, .flags = CLR_TYPE_FINALIZABLE});
    CHECK_WIPED(result = ClrNewObjectSlow(own, node_type, CLR_ABI_VERSION));
    CHECK_WIPED(result = ClrAllocateObject(own, finalizable, false));
    CHECK_WIPED(result = ClrAllocateObject(own, node_type, true));
    CHECK_WIPED(result = ClrAllocateArray(own, bytes_type, 100000, false));
    CHECK_WIPED(result = AllocateNewArray(nodes_type, 2, 0));
    CHECK_WIPED(result = FastAllocateString(8));
    CHECK_WIPED(result = ClrStringFromUtf8(own, "a string", 8));
    CHECK_WIPED(result = ClrResizeArray(own, object, 3));
    CHECK_WIPED(result = ClrGrowArray(own, object, 30));
    object = result;
    CHECK_WIPED(result = ClrGrowArray(own, object, 60));
}

TEST(an_allocation_leaves_no_address) { check_allocations(""); }
TEST(an_allocation_that_collects_leaves_no_address) { check_allocations("GCStress=1"); }

TEST(handles_and_pins_leave_no_address) {
    start_wiping(0, "");
    CHECK_WIPED(handle = ClrCreateHandle(own, object, CLR_HANDLE_DEPENDENT));
    CHECK_WIPED(ClrGetHandleTarget(own, handle));
    CHECK_WIPED(ClrSetHandleTarget(own, handle, object));
    CHECK_WIPED(ClrSetHandleDependent(own, handle, object));
    CHECK_WIPED(ClrGetHandleDependent(own, handle));
    CHECK_WIPED(handle = ClrCreateHandle(own, object, CLR_HANDLE_PINNED));
    CHECK_WIPED(ClrFreeHandle(own, handle));
    CHECK_WIPED(ClrPinObject(own, object));
    CHECK_WIPED(ClrUnpinObject(own, object));
    CHECK_WIPED(ClrGetGeneration(own, object));
    CHECK_WIPED(ClrChangeType(own, object, nodes_type));
    CHECK_EQ(ClrLastError(), CLR_OK);
}

TEST(finalizers_and_collections_leave_no_address) {
    start_wiping(0, "");
    CHECK_WIPED(ClrRegisterForFinalize(own, object, NULL));
    CHECK_WIPED(ClrCollect(own, 0, CLR_COLLECT_BLOCKING));
    CHECK_WIPED(ClrCollect(own, 2, CLR_COLLECT_COMPACTING));
    CHECK_WIPED(ClrQueueAllFinalizers(own));
    CHECK_WIPED(result = ClrNextFinalizable(own, NULL));
    CHECK_EQ(result, object);
    CHECK_WIPED(ClrSuppressFinalize(own, object));
}

TEST(blocks_leave_no_address) {
    start_wiping(CLR_HEAP_NO_BARRIERS | CLR_HEAP_NEVER_MOVE, "");
    CHECK_WIPED(result = ClrMalloc(32));
    CHECK_WIPED(result = ClrMalloc(32));
    CHECK_WIPED(result = ClrMalloc(100000));
    CHECK_WIPED(result = ClrMallocData(32));
    CHECK_WIPED(result = ClrCalloc(4, 8));
    object = result;
    CHECK_WIPED(result = ClrRealloc(object, 100));
    CHECK_WIPED(result = ClrRealloc(object, 100000));
    object = result;
    CHECK_WIPED(ClrFree(object));
    CHECK_EQ(ClrLastError(), CLR_OK);
}
