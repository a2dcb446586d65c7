/* Win32 fibers, the registers that only Windows preserves, and callbacks on the library's stack. */
#include "win32.h"

enum { FIBERS = 20, ROUNDS = 5, DEPTH = 200 };

typedef struct Fiber {
    void *handle;
    ClrFiber *known;
    ULONG_PTR low, high;
    int rounds;
} Fiber;

static void *main_fiber;

static void switch_to(ClrFiber *known, void *handle) {
    CHECK_OK(ClrSwitchFiber(ClrCurrentThread(), known));
    SwitchToFiber(handle);
}

/* Each frame takes a page, so the stack grows far beyond what was committed at first. */
static NOINLINE void descend(int depth) {
    Node *volatile frame[512];
    frame[0] = new_node(ClrCurrentThread(), depth);
    if (depth == 0)
        switch_to(NULL, main_fiber);
    else
        descend(depth - 1);
    CHECK_NODE(frame[0], depth);
}

static void WINAPI run_fiber(void *argument) {
    Fiber *fiber = argument;
    GetCurrentThreadStackLimits(&fiber->low, &fiber->high);
    SwitchToFiber(main_fiber);
    for (;; fiber->rounds++) descend(DEPTH);
}

static void create_fiber(ClrThread *thread, Fiber *fiber) {
    CHECK((fiber->handle = CreateFiberEx(0, 2 * MIB, 0, run_fiber, fiber)));
    SwitchToFiber(fiber->handle);
    CHECK((fiber->known = ClrCreateFiber(thread, (void *)fiber->low, fiber->high - fiber->low)));
}

static void delete_fiber(ClrThread *thread, Fiber *fiber) {
    CHECK_OK(ClrDestroyFiber(thread, fiber->known));
    DeleteFiber(fiber->handle);
}

TEST(the_locals_of_fibers_are_roots) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    main_fiber = ConvertThreadToFiber(NULL);
    Fiber fibers[FIBERS] = {0};
    for (int i = 0; i < FIBERS; i++) create_fiber(thread, &fibers[i]);
    for (int round = 0; round <= ROUNDS; round++) {
        for (int i = 0; i < FIBERS; i++) switch_to(fibers[i].known, fibers[i].handle);
        shake(thread);
    }
    for (int i = 0; i < FIBERS; i++) {
        CHECK_EQ(fibers[i].rounds, ROUNDS);
        delete_fiber(thread, &fibers[i]);
    }
    /* Deleting a fiber runs the callbacks of fiber-local slots, but is no end of the thread. */
    CHECK_EQ(ClrRunningThread(), thread);
    shake(thread);
}

static DWORD WINAPI resume_elsewhere(void *argument) {
    Fiber *fiber = argument;
    shake(ClrCurrentThread());
    main_fiber = ConvertThreadToFiber(NULL);
    switch_to(fiber->known, fiber->handle);
    return 0;
}

TEST(a_fiber_goes_on_on_another_thread) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    main_fiber = ConvertThreadToFiber(NULL);
    Fiber fiber = {0};
    create_fiber(thread, &fiber);
    switch_to(fiber.known, fiber.handle);
    for (int i = 0; i < ROUNDS; i++) wait_natively(thread, start_thread(resume_elsewhere, &fiber));
    CHECK_EQ(fiber.rounds, ROUNDS);
    delete_fiber(thread, &fiber);
}

/* The node's address is in no other register and nowhere in memory, except with its bits flipped. */
#define CHECK_ROOT_IN(place)                                                                                 \
    do {                                                                                                     \
        uintptr_t hidden = hidden_node(thread), after;                                                       \
        wipe_stack();                                                                                        \
        __asm__ volatile("mov %%rsp, %%r12; and $-16, %%rsp; sub $32, %%rsp;"                                \
                         "mov %%rbx, %%rax; not %%rax; movq %%rax, %%" place "; xor %%eax, %%eax;"           \
                         "call *%%r13; movq %%" place ", %%rax; mov %%r12, %%rsp"                            \
                         : "=a"(after)                                                                       \
                         : "b"(hidden), "r"(callee)                                                          \
                         : place, "r12", "rcx", "rdx", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2",     \
                           "xmm3", "xmm4", "xmm5", "memory", "cc");                                          \
        CHECK_NODE((Node *)after, 7);                                                                        \
    } while (0)

static NOINLINE uintptr_t hidden_node(ClrThread *thread) { return ~(uintptr_t)new_node(thread, 7); }

static void shake_here(void) { shake(ClrCurrentThread()); }

TEST(every_register_that_calls_preserve_is_a_root) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    register void (*callee)(void) __asm__("r13") = shake_here;
    CHECK_ROOT_IN("rsi");
    CHECK_ROOT_IN("rdi");
    CHECK_ROOT_IN("xmm6");
    CHECK_ROOT_IN("xmm11");
    CHECK_ROOT_IN("xmm15");
}

static int calls;
static ULONG_PTR host_low, host_high;

static NOINLINE int use_stack(int frames) {
    volatile char frame[64 * KIB];
    frame[0] = 1;
    return frames == 0 ? 0 : use_stack(frames - 1) + frame[0];
}

static void recurse_in_hook(void *context, ClrVisitor *visitor) {
    (void)context, (void)visitor;
    ULONG_PTR low, high;
    GetCurrentThreadStackLimits(&low, &high);
    CHECK(low < (ULONG_PTR)&low && (ULONG_PTR)&low < high && high != host_high);
    CHECK_EQ(use_stack(64), 64);
    calls++;
}

TEST(a_callback_has_a_stack_that_grows_and_that_windows_knows) {
    ClrThread *thread = start_exact_heap("");
    GetCurrentThreadStackLimits(&host_low, &host_high);
    CHECK_OK(ClrSetHooks(thread, &(ClrHooks){.size = sizeof(ClrHooks), .scanRoots = recurse_in_hook}));
    for (int i = 0; i < 2; i++) collect(thread, 2);
    CHECK_GE(calls, 2);
    ULONG_PTR low, high;
    GetCurrentThreadStackLimits(&low, &high);
    CHECK(low == host_low && high == host_high);
    CHECK_EQ(use_stack(8), 8);
}
