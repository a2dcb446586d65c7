/* For each register that calls preserve, a function that holds an address there and nowhere else. */
#ifndef REGISTERS_H
#define REGISTERS_H

#include "fixtures.h"

typedef void (*Step)(void);

/* Calls each of three steps as step(thread, 0, 0), with the complement of `hidden` in the register. */
typedef void Holder(uintptr_t hidden, ClrThread *thread, const Step steps[3]);

/* Each ABI has EACH_REGISTER, which gives `X` a name and the code of its holder. */
/* clang-format off */
#if defined(_WIN64)

#define CALL_STEP(offset) \
    "mov 32(%rsp), %rcx; mov 40(%rsp), %rax; xor %edx, %edx; xor %r8d, %r8d; call *" #offset "(%rax);"
#define HOLD(reg, move, then) \
    "sub $72, %rsp; mov %rdx, 32(%rsp); mov %r8, 40(%rsp);" #move " %" #reg ", 48(%rsp);" \
    "not %rcx; movq %rcx, %" #reg ";" then CALL_STEP(0) CALL_STEP(8) CALL_STEP(16) \
    #move " 48(%rsp), %" #reg "; add $72, %rsp; ret;"
#define PLAIN(X, reg) X(reg, HOLD(reg, mov, ""))
#define VECTOR(X, reg) X(reg, HOLD(reg, movups, "")) X(high_##reg, HOLD(reg, movups, "pslldq $8, %" #reg ";"))
#define EACH_REGISTER(X) \
    PLAIN(X, rbx) PLAIN(X, rbp) PLAIN(X, rsi) PLAIN(X, rdi) PLAIN(X, r12) PLAIN(X, r13) PLAIN(X, r14) \
    PLAIN(X, r15) VECTOR(X, xmm6) VECTOR(X, xmm7) VECTOR(X, xmm8) VECTOR(X, xmm9) VECTOR(X, xmm10) \
    VECTOR(X, xmm11) VECTOR(X, xmm12) VECTOR(X, xmm13) VECTOR(X, xmm14) VECTOR(X, xmm15)

#elif defined(__x86_64__)

#define CALL_STEP(offset) \
    "mov (%rsp), %rdi; mov 8(%rsp), %rax; xor %esi, %esi; xor %edx, %edx; call *" #offset "(%rax);"
#define PLAIN(X, reg) X(reg, \
    "push %" #reg "; push %rdx; push %rsi; mov %rdi, %" #reg "; not %" #reg ";" \
    CALL_STEP(0) CALL_STEP(8) CALL_STEP(16) "add $16, %rsp; pop %" #reg "; ret;")
#define EACH_REGISTER(X) PLAIN(X, rbx) PLAIN(X, rbp) PLAIN(X, r12) PLAIN(X, r13) PLAIN(X, r14) PLAIN(X, r15)

#elif defined(__i386__)

#define CALL_STEP(offset) \
    "mov 12(%esp), %ecx; mov 16(%esp), %eax; .rept 5; push $0; .endr; push %ecx;" \
    "call *" #offset "(%eax); add $24, %esp;"
#define PLAIN(X, reg) X(reg, \
    "push %" #reg "; mov 8(%esp), %" #reg "; not %" #reg ";" \
    CALL_STEP(0) CALL_STEP(4) CALL_STEP(8) "pop %" #reg "; ret;")
#define EACH_REGISTER(X) PLAIN(X, ebx) PLAIN(X, ebp) PLAIN(X, esi) PLAIN(X, edi)

#elif defined(__arm__)

#define CALL_STEP(offset) \
    "ldr r0, [sp, #8]; ldr r3, [sp, #12]; ldr r3, [r3, #" #offset "]; mov r1, #0; mov r2, #0; blx r3;"
#define HOLD(reg, v) \
    ".type hold_in_" #reg ", %function; push {r1, r2, r3, lr}; sub sp, #8;" v "str " #reg ", [sp]; mvn r0, r0;" \
    v "mov " #reg ", r0;" CALL_STEP(0) CALL_STEP(4) CALL_STEP(8) \
    v "ldr " #reg ", [sp]; add sp, #8; pop {r1, r2, r3, pc};"
#define PLAIN(X, reg) X(reg, HOLD(reg, ""))
#define VECTOR(X, reg) X(reg, HOLD(reg, "v"))
#define EACH_REGISTER(X) \
    PLAIN(X, r4) PLAIN(X, r5) PLAIN(X, r6) PLAIN(X, r7) PLAIN(X, r8) PLAIN(X, r9) PLAIN(X, r10) PLAIN(X, r11) \
    VECTOR(X, s16) VECTOR(X, s17) VECTOR(X, s18) VECTOR(X, s19) VECTOR(X, s20) VECTOR(X, s21) VECTOR(X, s22) \
    VECTOR(X, s23) VECTOR(X, s24) VECTOR(X, s25) VECTOR(X, s26) VECTOR(X, s27) VECTOR(X, s28) VECTOR(X, s29) \
    VECTOR(X, s30) VECTOR(X, s31)

#else

#define CALL_STEP(offset) "ldp x0, x9, [sp]; ldr x9, [x9, " #offset "]; mov x1, 0; mov x2, 0; blr x9;"
#define HOLD(reg, move) \
    "stp x1, x2, [sp, -32]!; str " #reg ", [sp, 16]; str x30, [sp, 24]; mvn x0, x0;" #move " " #reg ", x0;" \
    CALL_STEP(0) CALL_STEP(8) CALL_STEP(16) "ldr " #reg ", [sp, 16]; ldr x30, [sp, 24]; add sp, sp, 32; ret;"
#define PLAIN(X, reg) X(reg, HOLD(reg, mov))
#define VECTOR(X, reg) X(reg, HOLD(reg, fmov))
#define EACH_REGISTER(X) \
    PLAIN(X, x19) PLAIN(X, x20) PLAIN(X, x21) PLAIN(X, x22) PLAIN(X, x23) PLAIN(X, x24) PLAIN(X, x25) \
    PLAIN(X, x26) PLAIN(X, x27) PLAIN(X, x28) PLAIN(X, x29) VECTOR(X, d8) VECTOR(X, d9) VECTOR(X, d10) \
    VECTOR(X, d11) VECTOR(X, d12) VECTOR(X, d13) VECTOR(X, d14) VECTOR(X, d15)

#endif

#define DEFINE_HOLDER(name, code) \
    Holder hold_in_##name; \
    __asm__(".text; .balign 4; .globl hold_in_" #name "; hold_in_" #name ":" code);
#define LIST_HOLDER(name, code) hold_in_##name,

EACH_REGISTER(DEFINE_HOLDER)

static Holder *const holders[] = {EACH_REGISTER(LIST_HOLDER)};
/* clang-format on */

#endif
