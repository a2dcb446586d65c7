/* Running on other stacks: with glibc's calls where they exist, and otherwise as coroutine libraries do.
 * These tell no heap of the switch, and need nothing else of the harness. */
#ifndef CONTEXTS_H
#define CONTEXTS_H

#include <stdlib.h>

#ifdef __GLIBC__
#include <ucontext.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* `switch_context` suspends the running code in `from`, and goes on with `to`. `prepare_context` makes
 * `context` run `body` on `stack`, and then go on with `next`. */
#ifdef __GLIBC__

typedef ucontext_t Context;

#define switch_context(from, to) ((void)swapcontext(from, to))

static inline void prepare_context(Context *context, void *stack, size_t size, void (*body)(void),
                                   Context *next) {
    if (getcontext(context) != 0) abort();
    context->uc_stack.ss_sp = stack;
    context->uc_stack.ss_size = size;
    context->uc_link = next;
    makecontext(context, body, 0);
}

#else

typedef struct Context {
    void *stack_pointer;
} Context;

void switch_context(Context *from, const Context *to);
void prepare_context(Context *context, void *stack, size_t size, void (*body)(void), Context *next);

#endif

void run_on_stack(void *stack, size_t size, void (*body)(void));

#ifdef __cplusplus
}
#endif

#endif
