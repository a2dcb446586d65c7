/* clrheap as a VM with exact roots uses it: the public headers, the inline paths and default settings.
 * c/adapter.h has the contract. Switches make it another kind of VM:
 *
 *   -DCONSERVATIVE_STACKS=1   pushes no roots, and has its stack scanned
 *   -DTAGGED_SLOTS=1          fields and roots hold values, which are references if their low bit is clear
 *   -DPORT_FLAGS=...          the flags of an early step of a port. It leaves out the barriers or the pins
 * that those make needless
 */
#include <clrheap_inline.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef CONSERVATIVE_STACKS
#define CONSERVATIVE_STACKS 0
#endif
#ifndef TAGGED_SLOTS
#define TAGGED_SLOTS 0
#endif

#ifndef PORT_FLAGS
#define PORT_FLAGS 0
#endif

#define GC_FIELD_OFFSET 8
#define GC_EXPLICIT_FREE 0
#define GC_CAN_PIN 1
typedef ClrThread gc_thread;
typedef ClrHandle *gc_pin_handle;

static const ClrType *smallType, *nodeType, *entryType, *refsType, *bytesType;

static _Noreturn __attribute__((cold)) void fail(void) {
    fprintf(stderr, "%s: %s\n", ClrStatusName(ClrLastError()), ClrLastErrorMessage());
    exit(1);
}

GC_INLINE void require(bool succeeded) {
    if (CLR_UNLIKELY(!succeeded)) fail();
}

GC_INLINE gc_ref allocated(ClrObject *object) {
    require(object);
    return (gc_ref)object;
}

/* The suite's sizes count the header, which lies below a ClrObject. */
GC_INLINE uint32_t instance_size(const gc_type *type) { return type->base_size - 8; }

/* Every call site names its type, so this folds to one load. */
GC_INLINE const ClrType *clr_type(const gc_type *type) {
    if (type == &TYPE_SMALL) return smallType;
    if (type == &TYPE_NODE) return nodeType;
    if (type == &TYPE_ENTRY) return entryType;
    if (type == &TYPE_REFS) return refsType;
    if (type == &TYPE_BYTES) return bytesType;
    abort();
}

static const ClrType *define_object(const char *name, const gc_type *type) {
    uint32_t kind = TAGGED_SLOTS ? CLR_SLOT_VALUE : CLR_SLOT_REFERENCE;
    ClrSlots references = {.offset = GC_FIELD_OFFSET, .count = type->refs, .kind = kind};
    ClrTypeDescriptor descriptor = {.size = sizeof descriptor,
                                    .name = name,
                                    .instanceSize = instance_size(type),
                                    .fields = &references,
                                    .fieldCount = 1};
    return ClrDefineType(&descriptor);
}

static const ClrType *define_array(const char *name, const gc_type *type) {
    const uint32_t referenceOffset = 0;
    return ClrDefineArrayType(name, type->elem_size, &referenceOffset, type->refs);
}

static void gc_startup(void) {
    ClrHeapOptions options = {.size = sizeof options,
                              .flags = (PORT_FLAGS) | (CONSERVATIVE_STACKS ? 0 : CLR_HEAP_EXACT_ROOTS),
                              .values = {.matchMask = TAGGED_SLOTS}};
    require(ClrConfigureDefaultHeap(&options) == CLR_OK);
    smallType = define_object("Small", &TYPE_SMALL);
    nodeType = define_object("Node", &TYPE_NODE);
    entryType = define_object("Entry", &TYPE_ENTRY);
    refsType = define_array("object[]", &TYPE_REFS);
    bytesType = define_array("byte[]", &TYPE_BYTES);
    require(smallType && nodeType && entryType && refsType && bytesType);
}

GC_INLINE gc_thread *gc_attach(void) {
    ClrThread *thread = ClrCurrentThread();
    require(thread);
    return thread;
}

GC_INLINE void gc_detach(gc_thread *t) { require(ClrDetachThread(t) == CLR_OK); }

GC_INLINE void gc_blocking(gc_thread *t, void (*fn)(void *), void *arg) {
    require(ClrEnterNative(t) == CLR_OK);
    fn(arg);
    require(ClrLeaveNative(t) == CLR_OK);
}

GC_INLINE gc_ref gc_new(gc_thread *t, const gc_type *type) {
    return allocated(ClrNewSizedObject(t, clr_type(type), instance_size(type)));
}

GC_INLINE gc_ref gc_new_array(gc_thread *t, const gc_type *type, size_t n) {
    return allocated(ClrNewArray(t, clr_type(type), (int32_t)n));
}

GC_INLINE gc_ref gc_new_array_uninit(gc_thread *t, const gc_type *type, size_t n) {
    return allocated(ClrNewUninitializedArray(t, clr_type(type), (int32_t)n));
}

GC_INLINE gc_ref gc_new_string(gc_thread *t, size_t n) {
    return allocated(ClrNewUninitializedString(t, (int32_t)n));
}

GC_INLINE void store(gc_thread *t, gc_ref *slot, gc_ref value) {
    if ((PORT_FLAGS)&CLR_HEAP_NO_BARRIERS)
        *slot = value;
    else
        CLR_STORE(t, *slot, value);
}

GC_INLINE void gc_store(gc_thread *t, gc_ref o, size_t i, gc_ref v) { store(t, &GC_REFS(o)[i], v); }
GC_INLINE void gc_store_elem(gc_thread *t, gc_ref a, size_t i, gc_ref v) { store(t, &GC_ELEMS(a)[i], v); }

GC_INLINE void gc_push(gc_thread *t, gc_ref *variable) {
    if (CONSERVATIVE_STACKS) return;
    if (TAGGED_SLOTS)
        ClrPushValueRoot(t, variable);
    else
        ClrPushRoot(t, variable);
}

GC_INLINE void gc_pop(gc_thread *t, int n) {
    if (!CONSERVATIVE_STACKS) ClrPopRoots(t, (size_t)n);
}

GC_INLINE gc_pin_handle gc_pin(gc_thread *t, gc_ref o) {
    if ((PORT_FLAGS)&CLR_HEAP_NEVER_MOVE) return NULL;
    ClrHandle *handle = ClrCreateHandle(t, (ClrObject *)o, CLR_HANDLE_PINNED);
    require(handle);
    return handle;
}

GC_INLINE void gc_unpin(gc_thread *t, gc_pin_handle h) { require(!h || ClrFreeHandle(t, h) == CLR_OK); }
GC_INLINE void gc_collect_full(gc_thread *t) { require(ClrCollect(t, 2, CLR_COLLECT_BLOCKING) == CLR_OK); }

GC_INLINE void gc_free(gc_thread *t, gc_ref o) {
    (void)t;
    (void)o;
}

/* Every collection includes generation 0. */
GC_INLINE long gc_collections(void) { return (long)ClrCollectionCount(ClrCurrentThread(), 0); }
