/* "Lifetimes" in docs/embedding.md. */
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

typedef struct {
    ClrObject *key, *value;
} Entry;

static const ClrSlots weakEntry = {
    .offset = offsetof(Entry, key),
    .count = 1,
    .kind = CLR_SLOT_REFERENCE + CLR_SLOT_EPHEMERON,
    .valueOffset = offsetof(Entry, value) - offsetof(Entry, key),
};

enum { INTERNED_COUNT = 2 };

static void sweepInterned(void *context, int32_t generation, ClrSweep *sweep) {
    (void)generation;
    ClrObject **interned = context;
    for (int i = 0; i < INTERNED_COUNT; i++) interned[i] = ClrSurvivorOf(sweep, interned[i]);
}

typedef struct {
    ClrObjectHead head;
    int descriptor;
} File;

static bool finalizersWait;

static void noteFinalizers(void *context) {
    (void)context;
    __atomic_store_n(&finalizersWait, true, __ATOMIC_RELAXED); /* only a hint */
}

static void runFinalizers(ClrThread *thread) {
    if (!__atomic_exchange_n(&finalizersWait, false, __ATOMIC_RELAXED)) return;
    for (File *file; (file = (File *)ClrNextFinalizable(thread, NULL));) close(file->descriptor);
}

int main(void) {
    ClrThread *thread = startWithExactRoots();
    ClrObject **interned = calloc(INTERNED_COUNT, sizeof *interned);
    ClrHooks hooks = {
        .size = sizeof hooks,
        .context = interned,
        .sweepWeakTables = sweepInterned,
        .finalizersReady = noteFinalizers,
    };
    CHECK(ClrSetHooks(thread, &hooks) == CLR_OK);

    ClrTypeDescriptor fileDescriptor = {.size = sizeof fileDescriptor,
                                        .name = "File",
                                        .instanceSize = sizeof(File),
                                        .flags = CLR_TYPE_FINALIZABLE};
    int descriptor = CLR_NEW(thread, ClrDefineType(&fileDescriptor), File)->descriptor = dup(STDOUT_FILENO);

    ClrObject *table =
                  ClrNewArray(thread, defineArray("WeakTable", sizeof(Entry), &weakEntry, 1), INTERNED_COUNT),
              *kept = NULL;
    ClrPushRoot(thread, &table);
    ClrPushRoot(thread, &kept);
    for (int i = 0; i < INTERNED_COUNT; i++) {
        interned[i] = kept = ClrNewString(thread, 5);
        CLR_STORE(thread, ((Entry *)ClrElements(table))[i].key, kept);
        CLR_STORE(thread, ((Entry *)ClrElements(table))[i].value, kept);
    }
    collectAll(thread);
    const Entry *entries = ClrElements(table);
    CHECK(!interned[0] && !entries[0].key && !entries[0].value);
    CHECK(interned[1] == kept && entries[1].key == kept && entries[1].value == kept);

    struct stat status;
    CHECK(fstat(descriptor, &status) == 0);
    runFinalizers(thread);
    CHECK(fstat(descriptor, &status) == -1);
    return 0;
}
