/* Heaps of a case's own, and a way to run one body against every kind of holder and collection. */
#ifndef SCENES_H
#define SCENES_H

#include "fixtures.h"

/* ---- Heaps ---- */

#define PLAIN_VALUES ((ClrValueEncoding){0})

/* Makes a heap and runs the calling thread in it. `setting` is one setting, or NULL. */
ClrThread *enter_new_heap(uint32_t flags, const char *setting);
ClrThread *enter_heap_with(ClrHeapOptions options);
ClrThread *enter_verified_heap(uint32_t flags, ClrValueEncoding values, bool stressed);
void destroy_heap_of(ClrThread *thread);

/* These fill in the struct's size, and fail the case if the call does. */
const ClrType *define_type(ClrTypeDescriptor descriptor);
void add_root_range(ClrThread *thread, ClrRootRange range);
void set_hooks(ClrThread *thread, ClrHooks hooks);

/* An array of one slot of `kind` for each element, with a count at `used_offset` unless that is 0. A count
 * that does not fit in the array's head makes it longer. */
const ClrType *define_slot_array(const char *name, uint32_t kind, size_t used_offset);

/* Collects, and gives the bytes of work. It replaces the heap's hooks. */
int64_t work_of_collection(ClrThread *thread, int32_t generation);

ClrHandle *new_handle(ClrThread *thread, void *target, uint32_t kind);
Node *target_of(ClrThread *thread, const ClrHandle *handle);

/* From the first call on, gathers the library's warnings, a line each. */
const char *warnings(void);
int count_warnings(const char *part);

/* Overwrites what functions that have returned left on the stack. */
void wipe_stack(void);

/* ---- Scenes ---- */

typedef enum Placement { YOUNG, OLD, YOUNG_LARGE, OLD_LARGE, BORN_PINNED, PLACEMENTS } Placement;

/* Under stress, every allocation collects as well. */
typedef enum Collection { GENERATION_0, GENERATION_1, FULL, COMPACTING, STRESSED, COLLECTIONS } Collection;

/* A verified heap with exact roots. */
typedef struct Scene {
    ClrThread *thread;
    Placement placement;
    Collection collection;
} Scene;

void in_every_scene(ClrValueEncoding values, void (*body)(const Scene *scene));

/* The same for a body that makes no holder. */
void under_every_collection(ClrValueEncoding values, void (*body)(const Scene *scene));

/* An instance of a type with elements, at least 16 of them, that is as old and as big as the scene says. */
void *new_holder(const Scene *scene, const ClrType *type);

/* Runs the scene's collection, which takes in all that has been allocated since the holder. */
void collect_scene(const Scene *scene);

/* The node is intact after the scene's collection, and has moved if that is certain. */
#define CHECK_FOLLOWED(scene, node, before, id)                                                              \
    do {                                                                                                     \
        if ((scene)->collection != STRESSED) CHECK_NE(node, before);                                         \
        CHECK_NODE(node, id);                                                                                \
    } while (0)

#endif
