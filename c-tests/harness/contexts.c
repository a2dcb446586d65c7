#include "contexts.h"

#include <stdint.h>

#ifndef __GLIBC__

#ifndef __x86_64__
#error "Without glibc, the tests can switch stacks only on x64"
#endif

/* What `switch_context` leaves on the stack that it suspends. Windows preserves more registers, and has the
 * bounds of the running stack in the thread's environment block, where its unwinder checks them. */
typedef struct Suspended {
#ifdef _WIN32
    char vectors[10][16];
    void *stack_allocation, *stack_limit, *stack_base;
    /* Only Wine reads this list of handlers, whose end is -1. */
    intptr_t handlers;
    uintptr_t rdi, rsi;
#endif
    uintptr_t r15, r14, r13;
    Context *r12;
    void (*rbx)(void);
    uintptr_t rbp;
    void (*resume)(void);
} Suspended;

/* Calls rbx, and then resumes r12. */
void begin_context(void);

__asm__(".text\n"
        ".globl switch_context, begin_context\n"
        "switch_context:\n"
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
#ifdef _WIN32
        "    push %rsi; push %rdi; pushq %gs:0; pushq %gs:0x8; pushq %gs:0x10; pushq %gs:0x1478\n"
        "    sub $160, %rsp\n"
        "    .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    movups %xmm\\n, (\\n - 6) * 16(%rsp)\n"
        "    .endr\n"
        "    mov %rcx, %rdi; mov %rdx, %rsi\n"
#endif
        "    mov %rsp, (%rdi)\n"
        "1:  mov (%rsi), %rsp\n"
#ifdef _WIN32
        "    .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    movups (\\n - 6) * 16(%rsp), %xmm\\n\n"
        "    .endr\n"
        "    add $160, %rsp\n"
        "    popq %gs:0x1478; popq %gs:0x10; popq %gs:0x8; popq %gs:0; pop %rdi; pop %rsi\n"
#endif
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "    ret\n"
        "begin_context:\n"
        "    call *%rbx\n"
        "    mov %r12, %rsi\n"
        "    jmp 1b\n");

void prepare_context(Context *context, void *stack, size_t size, void (*body)(void), Context *next) {
    /* On Windows a function may use this much above its return address. */
    enum { HOME_BYTES = 32 };
    char *top = (char *)stack + size;
    Suspended *first = (Suspended *)(top - (uintptr_t)top % 16 - HOME_BYTES) - 1;
    *first = (Suspended){.r12 = next, .rbx = body, .resume = begin_context};
#ifdef _WIN32
    first->stack_allocation = first->stack_limit = stack;
    first->stack_base = top;
    first->handlers = -1;
#endif
    context->stack_pointer = first;
}

#endif

void run_on_stack(void *stack, size_t size, void (*body)(void)) {
    Context home, away;
    prepare_context(&away, stack, size, body, &home);
    switch_context(&home, &away);
}
