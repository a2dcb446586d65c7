/* A library with a global and a thread-local variable. It is built once for each way of using the heap. */
#include <dlfcn.h>

#include "clrheap.h"

static void *volatile global;
static __thread void *volatile local;

void *volatile *keeper_global(void) { return &global; }
void *volatile *keeper_local(void) { return &local; }

#if defined(CALLS)
ClrThread *keeper_thread(void) { return ClrCurrentThread(); }
#elif defined(EXTENDS)
void vm_function(void);
void keeper_call(void) { vm_function(); }
#elif defined(ANNOUNCES)
void vm_announce(void *volatile *variable);
__attribute__((constructor)) static void announce(void) { vm_announce(&global); }
#elif defined(LOOKS_UP)
void *keeper_function(const char *name) { return dlsym(RTLD_DEFAULT, name); }
#endif
