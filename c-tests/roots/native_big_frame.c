/* Registers stay roots when the function that spilled them has entered native mode and returned. */
#include <pthread.h>

#include "scenes.h"

#if defined(__x86_64__)
#define PRESERVED "rbx", "r12", "r13", "r14", "r15"
#define CLEAR_PRESERVED                                                                                      \
    "xor %%ebx,%%ebx; xor %%r12d,%%r12d; xor %%r13d,%%r13d; xor %%r14d,%%r14d; xor %%r15d,%%r15d"
#define KEEPER "r12"
#elif defined(__i386__)
#define PRESERVED "ebx", "esi", "edi"
#define CLEAR_PRESERVED "xor %%ebx,%%ebx; xor %%esi,%%esi; xor %%edi,%%edi"
#define KEEPER "esi"
#elif defined(__arm__)
#define PRESERVED "r4", "r5"
#define CLEAR_PRESERVED "mov r4, #0; mov r5, #0"
#define KEEPER "r5"
#else
#define PRESERVED "x19", "x20"
#define CLEAR_PRESERVED "mov x19, #0; mov x20, #0"
#define KEEPER "x20"
#endif

static NOINLINE void begin_blocking(ClrThread *thread, size_t frame_bytes) {
    char line[frame_bytes];
    __asm__ volatile(CLEAR_PRESERVED ::"r"(line) : PRESERVED, "memory");
    CHECK_OK(ClrEnterNative(thread));
    __asm__ volatile("" ::"r"(line) : "memory");
}

static void *collect_all(void *unused) {
    compact(ClrCurrentThread());
    return unused;
}

/* Overwrites the frame that has returned. */
static NOINLINE void wait_for_a_collection(void) {
    char buffer[64 * KIB];
    erase_bytes(buffer, sizeof buffer);
    pthread_t worker;
    CHECK_EQ(pthread_create(&worker, NULL, collect_all, NULL), 0);
    CHECK_EQ(pthread_join(worker, NULL), 0);
}

static NOINLINE void check_frame_of(ClrThread *thread, size_t frame_bytes) {
    ClrHandle *witness = new_handle(thread, new_node(thread, 5), CLR_HANDLE_WEAK);
    register Node *node __asm__(KEEPER) = target_of(thread, witness);
    __asm__ volatile("" : "+r"(node));
    wipe_stack();
    begin_blocking(thread, frame_bytes);
    wait_for_a_collection();
    CHECK_OK(ClrLeaveNative(thread));
    __asm__ volatile("" : "+r"(node));
    CHECK_EQ(target_of(thread, witness), node);
}

TEST(a_register_that_was_spilled_above_a_big_frame_stays_a_root) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    for (size_t frame_bytes = 60; frame_bytes <= 60 * KIB; frame_bytes *= 4)
        check_frame_of(thread, frame_bytes);
}
