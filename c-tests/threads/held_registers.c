/* A thread that is held in a system call of its own may have its only reference in a register for vectors. */
#include "cycles.h"

#include <pthread.h>
#include <unistd.h>
#if IS_LINUX
#include <sys/syscall.h>
#endif

static int ends[2];
static char byte;

/* Each undisguises an address into such a register, reads a byte from the pipe, and returns the address. */
#if !IS_LINUX
static void read_byte(void) { CHECK_EQ(read(ends[0], &byte, 1), 1); }

/* Windows has no system calls to make directly, but its functions preserve this register. */
static NOINLINE uintptr_t block_with(uintptr_t word) {
    __asm__ volatile("mov %%rsp, %%r12; and $-16, %%rsp; sub $32, %%rsp;"
                     "not %0; movq %0, %%xmm15; xor %0, %0; call *%1; movq %%xmm15, %0; mov %%r12, %%rsp"
                     : "+b"(word)
                     : "S"(read_byte)
                     : "rax", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "xmm0", "xmm1", "xmm2", "xmm3",
                       "xmm4", "xmm5", "xmm15", "memory", "cc");
    return word;
}
#elif defined(__x86_64__)
static NOINLINE uintptr_t block_with(uintptr_t word) {
    long call = SYS_read;
    __asm__ volatile("not %0; movq %0, %%xmm15; xor %0, %0; syscall; movq %%xmm15, %0"
                     : "+b"(word), "+a"(call)
                     : "D"(ends[0]), "S"(&byte), "d"(1)
                     : "rcx", "r11", "xmm15", "memory");
    return word;
}
#elif defined(__i386__)
__attribute__((target("sse2"))) static NOINLINE uintptr_t block_with(uintptr_t word) {
    long call = SYS_read;
    __asm__ volatile("not %0; movd %0, %%xmm7; xor %0, %0; int $0x80; movd %%xmm7, %0"
                     : "+S"(word), "+a"(call)
                     : "b"(ends[0]), "c"(&byte), "d"(1)
                     : "xmm7", "memory");
    return word;
}
#elif defined(__aarch64__)
static NOINLINE uintptr_t block_with(uintptr_t word) {
    __asm__ volatile("mvn %0, %0; fmov d31, %0; mov %0, 0; mov w0, %w1; mov x1, %2; mov x2, 1; mov x8, %3;"
                     "svc 0; fmov %0, d31"
                     : "+&r"(word)
                     : "r"(ends[0]), "r"(&byte), "i"(SYS_read)
                     : "x0", "x1", "x2", "x8", "d31", "memory");
    return word;
}
#else
/* The C library is Thumb code, so this tries the other kind of system call too. */
__attribute__((target("arm"))) static NOINLINE uintptr_t block_with(uintptr_t word) {
    __asm__ volatile("mvn %0, %0; vmov s15, %0; mov %0, #0; mov r0, %1; mov r1, %2; mov r2, #1; mov r7, %3;"
                     "svc 0; vmov %0, s15"
                     : "+&r"(word)
                     : "r"(ends[0]), "r"(&byte), "i"(SYS_read)
                     : "r0", "r1", "r2", "r7", "s15", "memory");
    return word;
}
#endif

static void *collect_and_wake(void *unused) {
    compact(ClrCurrentThread());
    churn(ClrCurrentThread(), 4 * MIB);
    CHECK_EQ(write(ends[1], "", 1), 1);
    return unused;
}

/* The newest object would be kept anyway. */
static NOINLINE uintptr_t new_disguised(ClrThread *thread) {
    volatile uintptr_t disguised = ~(uintptr_t)new_node(thread, 7);
    new_node(thread, 0);
    return disguised;
}

TEST(a_vector_register_is_a_root) {
    uintptr_t disguised = new_disguised(start_exact_heap("HeapVerify=1"));
    pthread_t id;
    make_pipe(ends);
    CHECK_EQ(pthread_create(&id, NULL, collect_and_wake, NULL), 0);
    wipe_stack();
    CHECK_NODE((Node *)block_with(disguised), 7);
    CHECK_EQ(pthread_join(id, NULL), 0);
}
