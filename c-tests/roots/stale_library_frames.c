/* The library's own frames are not scanned: slots that they never write may hold the host's stale words. */
#include "scenes.h"

/* Only the frame of the function that the host calls is scanned. */
enum { STALE_WORDS = 1024, ENTRY_WORDS = 48 };

static NOINLINE ClrHandle *watch_garbage(ClrThread *thread) {
    return new_handle(thread, new_node(thread, 1), CLR_HANDLE_WEAK);
}

static NOINLINE void leave_stale_words(ClrThread *thread, ClrHandle *witness) {
    Node *words[STALE_WORDS] = {0}, *node = target_of(thread, witness);
    for (int i = 0; i < STALE_WORDS - ENTRY_WORDS; i++) words[i] = node;
    __asm__ volatile("" ::"r"(words) : "memory");
}

enum Call { ALLOCATE, COLLECT, TOTAL_MEMORY, NO_GC_REGION };

static void check_garbage_dies(enum Call call) {
    ClrThread *thread = start_conservative_heap("GCStress=1");
    collect(thread, 2);
    ClrHandle *witness = watch_garbage(thread);
    wipe_stack();
    leave_stale_words(thread, witness);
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
