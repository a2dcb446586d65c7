// Stands between the runtime and the collector at COLLECTOR, so that a program can make a call that is the
// runtime's.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct Heap {
    int32_t (*const *methods)(struct Heap *, int32_t);
} Heap;

enum { WAIT_UNTIL_CONCURRENT_GC_COMPLETE_ASYNC = 9, FOR_EVER = -1 };

static Heap *heap;

static void *find(const char *name) { return dlsym(dlopen(getenv("COLLECTOR"), RTLD_NOW), name); }

void GC_VersionInfo(void *info) { ((void (*)(void *))find("GC_VersionInfo"))(info); }

int32_t GC_Initialize(void *runtime, Heap **made, void *handles, void *variables) {
    int32_t (*initialize)(void *, Heap **, void *, void *) = find("GC_Initialize");
    int32_t result = initialize(runtime, made, handles, variables);
    heap = *made;
    return result;
}

// As for a profiler that attaches, on a thread that no pause waits for.
int32_t await_cycle(void) { return heap->methods[WAIT_UNTIL_CONCURRENT_GC_COMPLETE_ASYNC](heap, FOR_EVER); }
