/* A library with a global and a thread-local variable. It is built once for each way of using the heap. */
#include "clrheap.h"

static void *volatile global;

void *volatile *keeper_global(void) { return &global; }

/* MinGW's code for this looks up functions, which would make any library one that may use the heap. */
#if !(defined(_WIN32) && defined(IS_STRANGER))
static __thread void *volatile local;

void *volatile *keeper_local(void) { return &local; }
#endif

#if defined(CALLS)
ClrThread *keeper_thread(void) { return ClrCurrentThread(); }
#elif defined(DEPENDS)
ClrThread *keeper_thread(void);
ClrThread *keeper_thread_of_base(void) { return keeper_thread(); }
#elif defined(EXTENDS)
void vm_function(void);
void keeper_call(void) { vm_function(); }
#elif defined(ANNOUNCES)
void vm_announce(void *volatile *variable);
__attribute__((constructor)) static void announce(void) { vm_announce(&global); }
#elif defined(LOOKS_UP) && defined(_WIN32)
#include <windows.h>
void *keeper_function(const char *name) { return GetProcAddress(GetModuleHandleA("clrheap.dll"), name); }
#elif defined(LOOKS_UP)
#include <dlfcn.h>
void *keeper_function(const char *name) { return dlsym(RTLD_DEFAULT, name); }
#endif
