/* A host built with AddressSanitizer, which moves local variables to frames outside the stack. */
#include "scenes.h"

#ifdef SANITIZED
#include <sanitizer/asan_interface.h>

const char *__asan_default_options(void) { return "detect_stack_use_after_return=1:detect_leaks=0"; }

static bool is_in_fake_stack(void *address) {
    return __asan_addr_is_in_fake_stack(__asan_get_current_fake_stack(), address, NULL, NULL);
}
#else
static bool is_in_fake_stack(void *address) { SKIP("%p is not, without AddressSanitizer", address); }
#endif

enum { COUNT = 20 };

static NOINLINE void fill(ClrThread *thread, Node **nodes, ClrHandle **witnesses) {
    for (int i = 0; i < COUNT; i++) {
        nodes[i] = new_node(thread, i);
        witnesses[i] = new_handle(thread, nodes[i], CLR_HANDLE_WEAK);
    }
}

static void collect_all(ClrThread *thread, int index) {
    (void)index;
    collect(thread, 0);
    compact(thread);
}

static NOINLINE void check_locals(ClrThread *thread, int depth, bool from_another_thread) {
    Node *nodes[COUNT];
    ClrHandle *witnesses[COUNT];
    CHECK(is_in_fake_stack(nodes));
    fill(thread, nodes, witnesses);
    wipe_stack();
    if (depth > 0)
        check_locals(thread, depth - 1, from_another_thread);
    else if (from_another_thread)
        run_threads(thread, 1, collect_all);
    else
        collect_all(thread, 0);
    for (int i = 0; i < COUNT; i++) CHECK_EQ(target_of(thread, witnesses[i]), nodes[i]);
}

TEST(the_fake_frames_of_the_collecting_thread_are_scanned) {
    check_locals(start_conservative_heap("HeapVerify=1"), 5, false);
}

TEST(the_fake_frames_of_a_native_thread_are_scanned) {
    check_locals(start_conservative_heap("HeapVerify=1"), 5, true);
}

TEST(a_sanitized_host_passes_under_stress) {
    check_locals(start_conservative_heap("GCStress=1 HeapVerify=1"), 2, false);
}
