/* A DLL that uses the heap, with one variable of each kind. */
#include "../native_locals.h"
#include "clrheap.h"

static void *volatile global;
static __thread void *volatile emulated;
static NATIVE_LOCAL void *volatile native;

ClrThread *holder_thread(void) { return ClrCurrentThread(); }
void *volatile *holder_global(void) { return &global; }
void *volatile *holder_emulated(void) { return &emulated; }
void *volatile *holder_native(void) { return own_copy_of(&native); }
