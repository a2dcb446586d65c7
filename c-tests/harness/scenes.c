#include "scenes.h"

#include <stdio.h>

/* ---- Heaps ---- */

ClrThread *enter_heap_with(ClrHeapOptions options) {
    options.size = sizeof options;
    define_fixture_types();
    ClrHeap *heap = ClrCreateHeap(&options);
    ClrThread *thread = heap ? ClrAttachThread(heap) : NULL;
    if (!thread) FAIL("%s", ClrLastErrorMessage());
    return thread;
}

ClrThread *enter_new_heap(uint32_t flags, const char *setting) {
    return enter_heap_with((ClrHeapOptions){.flags = flags, .settings = (const char *[]){setting, NULL}});
}

ClrThread *enter_verified_heap(uint32_t flags, ClrValueEncoding values, bool stressed) {
    const char *settings[] = {"HeapVerify=1", stressed ? "GCStress=1" : NULL, NULL};
    return enter_heap_with((ClrHeapOptions){.flags = flags, .settings = settings, .values = values});
}

void destroy_heap_of(ClrThread *thread) { CHECK_OK(ClrDestroyHeap(ClrHeapOf(thread))); }

const ClrType *define_type(ClrTypeDescriptor descriptor) {
    descriptor.size = sizeof descriptor;
    const ClrType *type = ClrDefineType(&descriptor);
    if (!type) FAIL("%s", ClrLastErrorMessage());
    return type;
}

void add_root_range(ClrThread *thread, ClrRootRange range) {
    range.size = sizeof range;
    CHECK_OK(ClrAddRootRange(thread, &range));
}

void set_hooks(ClrThread *thread, ClrHooks hooks) {
    hooks.size = sizeof hooks;
    CHECK_OK(ClrSetHooks(thread, &hooks));
}

const ClrType *define_slot_array(const char *name, uint32_t kind, size_t used_offset) {
    size_t head = used_offset ? (size_t)IN_WHOLE_WORDS(used_offset + sizeof(uint32_t)) : sizeof(ClrArrayHead);
    return define_type((ClrTypeDescriptor){.name = name,
                                           .instanceSize = head,
                                           .elementSize = sizeof(void *),
                                           .elementSlots = &(ClrSlots){.count = 1, .kind = kind},
                                           .elementSlotCount = 1,
                                           .usedOffset = used_offset});
}

static void note_work(void *work, const ClrCollectionEvent *event) { *(int64_t *)work = event->workBytes; }

int64_t work_of_collection(ClrThread *thread, int32_t generation) {
    static int64_t work;
    set_hooks(thread, (ClrHooks){.context = &work, .collected = note_work});
    collect(thread, generation);
    return work;
}

ClrHandle *new_handle(ClrThread *thread, void *target, uint32_t kind) {
    ClrHandle *handle = ClrCreateHandle(thread, target, kind);
    if (!handle) FAIL("%s", ClrLastErrorMessage());
    return handle;
}

Node *target_of(ClrThread *thread, const ClrHandle *handle) {
    return (Node *)ClrGetHandleTarget(thread, handle);
}

static char gathered[16384];

static void gather(void *context, const char *message) {
    (void)context;
    size_t used = strlen(gathered);
    snprintf(gathered + used, sizeof gathered - used, "%s\n", message);
}

const char *warnings(void) {
    ClrSetLogCallback(gather, NULL);
    return gathered;
}

int count_warnings(const char *part) {
    int count = 0;
    for (const char *at = warnings(); (at = strstr(at, part)); at++) count++;
    return count;
}

NOINLINE UNSANITIZED void wipe_stack(void) {
    char below[32 * KIB];
    erase_bytes(below, sizeof below);
}

/* ---- Scenes ---- */

static void run_scenes(ClrValueEncoding values, Placement placements, void (*body)(const Scene *)) {
    static const char *const holders[] = {"young", "old", "young large", "old large", "pinned"};
    static const char *const collections[] = {"generation 0", "generation 1", "full", "compacting", "stress"};
    for (Placement placement = YOUNG; placement < placements; placement++) {
        for (Collection collection = GENERATION_0; collection < COLLECTIONS; collection++) {
            set_context("%s holder, %s", holders[placement], collections[collection]);
            ClrThread *thread = enter_verified_heap(CLR_HEAP_EXACT_ROOTS, values, collection == STRESSED);
            body(&(Scene){thread, placement, collection});
            ClrRestoreRoots(thread, 0);
            destroy_heap_of(thread);
        }
    }
}

void in_every_scene(ClrValueEncoding values, void (*body)(const Scene *)) {
    run_scenes(values, PLACEMENTS, body);
}

void under_every_collection(ClrValueEncoding values, void (*body)(const Scene *)) {
    run_scenes(values, YOUNG + 1, body);
}

void *new_holder(const Scene *scene, const ClrType *type) {
    Placement placement = scene->placement;
    bool is_large = placement == YOUNG_LARGE || placement == OLD_LARGE;
    int32_t length = is_large ? 100000 / (uint16_t)type->flags : 16;
    void *holder =
        AllocateNewArray(type, length, placement == BORN_PINNED ? CLR_ALLOC_PINNED_OBJECT_HEAP : 0);
    CHECK(holder);
    ClrPushRoot(scene->thread, &holder);
    if (placement == OLD || placement == OLD_LARGE) make_old(scene->thread);
    ClrPopRoots(scene->thread, 1);
    return holder;
}

void collect_scene(const Scene *scene) {
    if (scene->collection < COMPACTING)
        collect(scene->thread, (int32_t)scene->collection);
    else
        compact(scene->thread);
}
