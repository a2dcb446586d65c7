// clrheap: a managed heap for language runtimes. clrheap_inline.h adds the fast paths.
//
// - Failure is a return value: NULL, -1 or a status, with ClrLastError and ClrLastErrorMessage set. Beyond the
//   failures that its comment names, a call fails with CLR_ARGUMENT_NULL for a NULL that it needs, CLR_ARGUMENT
//   for a struct with a wrong `size`, and CLR_OUT_OF_MEMORY if it has something to keep and malloc refuses.
// - A call that allocates or takes a ClrThread "touches the heap", unless its comment says that it does not. It
//   fails with CLR_INVALID_OPERATION in native mode, in a callback of the collector, and on another thread.
// - A call that "may collect" can move any object that is not pinned, and free any that no root reaches. It
//   keeps its own arguments alive and current.
// - By default the C stack, the registers, globals and thread-locals are roots, and what they point into stays in
//   place. Memory from malloc holds roots only once registered.
// - Store references into objects through the write barrier. An object needs none from its allocation until the
//   next call that may collect.
// - A struct that begins with `size` may grow at the end. Set that to its `sizeof`, and zero the rest before you
//   fill it in. A later library takes the fields that your version lacks as zero, and does not write them.

#ifndef CLRHEAP_H
#define CLRHEAP_H

// Generated from src/capi by `make header`. Edit the Rust, not this file.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The version of the layouts below, which inline code passes to the library on its slow path.
#define CLR_ABI_VERSION 1

// Inline code may write this many bytes past an object that fits under `fastLimit`.
#define CLR_INLINE_SLACK 64

// An offset from `heapBase`, shifted right by this, indexes `generations`.
#define CLR_REGION_SHIFT 16

// The same for `cards`. Each bit of a card stands for an eighth of its bytes.
#define CLR_CARD_SHIFT 11

// The same for `writeWatch`, whose bits stand for eighths too. Setting all eight is also right.
#define CLR_WATCH_SHIFT 12

// The same for `bundles`.
#define CLR_BUNDLE_SHIFT 21

// Bits of `ClrType.flags`, and no flag of a descriptor: instances of a type with any of them are always zeroed.
#define CLR_TYPE_NEEDS_ZEROING 18874368

// A flag of `AllocateNewArray`: the elements may hold old bytes. Elements with references are zeroed all the same.
#define CLR_ALLOC_ZEROING_OPTIONAL 16

// A flag of `AllocateNewArray`: the array goes to the pinned object heap, and never moves.
#define CLR_ALLOC_PINNED_OBJECT_HEAP 64

// The most elements that an array can have.
#define CLR_MAX_ARRAY_LENGTH 2147483591

// The most UTF-16 units that a string can have.
#define CLR_MAX_STRING_LENGTH 1073741791

// A flag of a heap: every reference that is held across a call that may collect is in a root frame, a registered
// root or a handle, so neither the C stacks nor global variables are scanned.
#define CLR_HEAP_EXACT_ROOTS 1

// A flag of a heap: no runtimeconfig.json is read, whoever names it.
#define CLR_HEAP_NO_CONFIG_FILE 2

// A flag of a heap: no CLRHEAP_ variable is read, CLRHEAP_CONFIG included.
#define CLR_HEAP_NO_ENVIRONMENT 4

// A flag of a heap: the host stores references without the write barrier, so every collection is full and
// blocking.
#define CLR_HEAP_NO_BARRIERS 8

// A flag of a heap: no object ever moves.
#define CLR_HEAP_NEVER_MOVE 16

// A flag of a heap: the heap starts no thread of its own. The threads that allocate do the concurrent work, in
// small slices, and a program that only sleeps gets no memory back.
#define CLR_HEAP_NO_THREADS 32

// A flag of a heap: the host calls `ClrFiberBarrier` for each store into a suspended fiber, so young collections
// skip the fibers that have been idle for long.
#define CLR_HEAP_SKIP_IDLE_FIBERS 64

// A flag of a heap: no signal handler is installed, no signal sent, and no thread suspended. A thread that blocks
// outside native mode then holds every collection up.
#define CLR_HEAP_NO_SIGNALS 128

// A flag of a heap: a thread of the library's may call the host's callbacks. It then collects for a program that
// sleeps, also if that takes a trace or release callback or a hook.
#define CLR_HEAP_CALLBACKS_ON_ANY_THREAD 256

// A flag of a heap: the C stacks and the registers keep what they point into in place, but not alive, so no stale word
// there delays a death. It is for a VM that anchors each object in a root before it allocates again, as one with an exact
// collector does already. Globals and root frames are roots as usual.
#define CLR_HEAP_STACKS_ONLY_PIN 512

// A kind of slot: NULL, a reference, or any address outside the heap, which is left alone.
#define CLR_SLOT_REFERENCE 0

// A kind of slot: a value in the heap's ClrValueEncoding. Its tag survives a move.
#define CLR_SLOT_VALUE 1

// A kind of slot: like a reference, but to any byte of an object from its type word on, or just past its last. Its
// offset survives a move.
#define CLR_SLOT_INTERIOR 2

// A kind of slot, for registered roots only: any word, which keeps what it may point into alive and in place.
#define CLR_SLOT_CONSERVATIVE 3

// A kind of slot: like a reference, but it holds what `ClrElements` gives for an array with no fields before its elements.
// So a host's `Value *items` can stay as it is when the items move into the heap. Unlike an interior pointer, it needs no search.
#define CLR_SLOT_ELEMENTS 16

// Added to a kind: the slot keeps nothing alive, and gets its tombstone when a short weak handle is cleared.
#define CLR_SLOT_WEAK 4

// Added to a kind: the same, but when a long weak handle is, so it follows a resurrection.
#define CLR_SLOT_WEAK_LONG 32

// Added to a kind: the slot is a weak key, and keeps the slot `valueOffset` bytes on, which is of the same kind,
// alive for as long as it lives itself. Both get the tombstone when a dependent handle is cleared.
#define CLR_SLOT_EPHEMERON 8

// Added to a kind: the slots are the keys of a table's entries. The ClrSlots that follows this one has the values, with the
// same count and stride, and with a kind, a tag and a tombstone of its own. Not for a ClrRootRange.
//
// - A weak key holds a strong value only for as long as the key lives. When the key is cleared, so is the value.
// - An entry whose value is its tombstone is empty, and holds a strong key like a long weak one. So choose a
//   tombstone that no live value equals: 0 may be a number. A value whose tag marks no reference is empty only if that
//   tag is the tombstone, by CLR_SLOT_TAG_TOMBSTONE.
#define CLR_SLOT_KEY 64

// Added to the kind of a slot that has a tag: the tombstone is a tag. Clearing stores it there, and NULL in the slot.
#define CLR_SLOT_TAG_TOMBSTONE 128

// Added to the kind of a ClrRootRange's strong slots: stores into the objects that they refer to need no barrier, since every
// collection scans those. It is for the stack of the coroutine that is running. Call `ClrObjectBarrier` for an object as
// it leaves the slot.
#define CLR_SLOT_OPEN 256

// A flag of a descriptor: each instance is born registered for finalization, with NULL for its data.
#define CLR_TYPE_FINALIZABLE 1

// A flag of a descriptor: the same, but instances come out of the queue after all ordinary ones. Not for a type
// with elements.
#define CLR_TYPE_CRITICAL_FINALIZABLE 2

// A flag of a descriptor: its trace callback may run on any thread, beside the program and beside other calls of itself,
// so that marking its instances needs no pauses. It must bear the object being changed meanwhile. Slots that it reports
// must stay valid until `ClrVisitSlots` returns, and hold NULL or a reference all that time. It may take a lock for that,
// but only one that no thread holds where a pause can stop it: while it polls, allocates in the heap, is in native mode or,
// unless the heap has CLR_HEAP_NO_SIGNALS, makes a system call that may block, as `malloc` and `free` can.
#define CLR_TYPE_CONCURRENT_TRACE 4

// A flag of a descriptor: its elements are doubles, and stay aligned to 8 bytes. On a 32-bit target, an array with at least
// DoubleArrayToLargeObjectHeap of them, by default 1,000, belongs to the large object heap.
#define CLR_TYPE_DOUBLE_ELEMENTS 8

// A kind of handle: cleared as soon as its target is found dead, before any finalization.
#define CLR_HANDLE_WEAK 0

// A kind of handle: cleared only when its target is gone for good, so it follows a resurrection.
#define CLR_HANDLE_WEAK_LONG 1

// A kind of handle: keeps its target alive.
#define CLR_HANDLE_STRONG 2

// A kind of handle: keeps its target alive and in place.
#define CLR_HANDLE_PINNED 3

// A kind of handle: long weak, and keeps its dependent alive for as long as its target lives.
#define CLR_HANDLE_DEPENDENT 6

// A mode of `ClrCollect`: collect now. A full collection compacts if the heap is fragmented.
#define CLR_COLLECT_BLOCKING 0

// A mode: collect only if the generation has used up two thirds of its budget.
#define CLR_COLLECT_OPTIMIZED 1

// A mode: a full collection compacts every region that is not nearly full.
#define CLR_COLLECT_COMPACTING 2

// A mode, for generation 2 only: compact, and give all free memory back to the OS.
#define CLR_COLLECT_AGGRESSIVE 3

// A mode: for generation 2, only collect the young ones and start a concurrent cycle, unless one is marking.
// Allocation or `ClrCollectIdle` finishes it. Without ConcurrentGC it is blocking.
#define CLR_COLLECT_BACKGROUND 4

// A kind of collection: any.
#define CLR_COLLECTION_ANY 0

// A kind of collection: of generation 0 or 1.
#define CLR_COLLECTION_EPHEMERAL 1

// A kind of collection: of generation 2, with the threads stopped throughout.
#define CLR_COLLECTION_FULL_BLOCKING 2

// A kind of collection: of generation 2, beside the running threads.
#define CLR_COLLECTION_BACKGROUND 3

// A latency mode: full collections are blocking. It is the default without ConcurrentGC; with it, generation 2 may
// also grow twice as far between them.
#define CLR_LATENCY_BATCH 0

// A latency mode: the default with ConcurrentGC.
#define CLR_LATENCY_INTERACTIVE 1

// A latency mode: no full collection starts unasked, unless memory is short.
#define CLR_LATENCY_LOW 2

// A latency mode: unless memory is short, a full collection starts unasked only when generation 2 has used up
// its budget, and does not compact.
#define CLR_LATENCY_SUSTAINED_LOW 3

// A latency mode that cannot be set: a no-GC region is open.
#define CLR_LATENCY_NO_GC_REGION 4

// For `lohSize`: small objects and large ones may each take all of `totalSize`.
#define CLR_ANY_LOH_SIZE -1

// For a field of `ClrMemoryLimits`: go back to the default, which outside a container is no limit.
#define CLR_DEFAULT_LIMIT -1

// How to read the data of a configuration value.
typedef enum ClrConfigurationType {
    // A number.
    CLR_CONFIGURATION_INT64 = 0,
    // A `const char *`, which may be NULL and is good during the call.
    CLR_CONFIGURATION_STRING_UTF8 = 1,
    // 0 or 1.
    CLR_CONFIGURATION_BOOLEAN = 2,
} ClrConfigurationType;

// A stack that the host switches to and from, with root frames of its own. It belongs to a heap, and any of that
// heap's threads may resume it.
//
// Code on it may go on to another heap, with no further call. Its locals are roots there too, until it is destroyed.
// But it has no root frames of its own there, so pop those before it is suspended.
typedef struct ClrFiber ClrFiber;

// A root that any of a heap's threads may use and free.
typedef struct ClrHandle ClrHandle;

// A heap, with settings, limits and threads of its own. Its objects are nothing to another heap, which treats
// them like any memory outside itself.
typedef struct ClrHeap ClrHeap;

// An object. A reference points at its type word, and its header, the size of a pointer, lies before that.
typedef struct ClrObject ClrObject;

// Answers `ClrSurvivorOf` during one call of a sweep hook.
typedef struct ClrSweep ClrSweep;

// Receives the slots that a callback reports. It is good during that call.
typedef struct ClrVisitor ClrVisitor;

// The outcome of a call. Each failure stands for a .NET exception, which `ClrStatusName` names.
typedef int32_t ClrStatus;

// Receives one warning, in UTF-8 with no newline, which is good during the call. Any thread may call it, also
// while the others are stopped or in it too. It must not call into a heap.
typedef void (*ClrLogFunc)(void *context, const char *message);

// The start of a type, which lasts until it is released. It begins like the CLR's MethodTable.
typedef struct ClrType {
    // With bit 31 set, the type has elements, and the low 16 bits are their size. The other bits are the
    // library's.
    uint32_t flags;
    // The size of an instance with no elements, with its header.
    uint32_t baseSize;
    // `baseSize` if inline code may allocate this type as a plain object, and otherwise too big to fit.
    uint32_t objectSize;
    // `baseSize` if inline code may allocate this type as an array, and otherwise too big to fit.
    uint32_t arrayBaseSize;
    // The host's own, from the type's descriptor.
    void *hostWord;
} ClrType;

// Receives one setting, on the calling thread, and may make any call. `publicKey` is NULL for an internal one.
typedef void (*ClrConfigurationValueFunc)(void *context,
                                          const char *name,
                                          const char *publicKey,
                                          enum ClrConfigurationType type,
                                          int64_t data);

// Any of the four FCALLs. Cast it to the real signature to call it.
typedef void (*ClrFCall)(void);

// How a heap's dynamically typed values say that they are references. Both tests must pass. The address is what is
// left of bits 3 to 47 without the two masks, which must leave bits 3 to 46 alone. With all zeros, every value is
// a bare reference. This struct will not grow.
//
// On a 32-bit target the address is bits 2 to 31. If either mask has a higher bit, as for NaN-boxing, values are *wide*: each
// CLR_SLOT_VALUE of that heap takes 8 bytes. Otherwise it takes 4. Allocating a type that has no room for wide ones
// then fails with CLR_ARGUMENT.
typedef struct ClrValueEncoding {
    // The bits that all references have in common, such as a clear low bit or those of a NaN.
    uint64_t matchMask;
    // What they are.
    uint64_t matchBits;
    // Up to six adjacent bits that hold a tag, or 0.
    uint64_t tagMask;
    // Bit n is set if the tag n marks a reference.
    uint64_t referenceTags;
} ClrValueEncoding;

// How to make a heap. Set `size`, and leave zero what you do not need.
typedef struct ClrHeapOptions {
    // `sizeof(ClrHeapOptions)`.
    size_t size;
    // CLR_HEAP_ flags.
    uint32_t flags;
    // NULL, or strings such as "GCHeapHardLimit=256M" and then a NULL. They override every other source.
    const char *const *settings;
    // NULL, or the path of a runtimeconfig.json, which must exist. A setuid program reads neither this file nor
    // the environment.
    const char *configFile;
    // For CLR_SLOT_VALUE slots, the barrier and the scan of the stacks.
    struct ClrValueEncoding values;
} ClrHeapOptions;

// The start of the record of one thread in one heap. Only that thread may use it.
typedef struct ClrThread {
    // Inline code may allocate `size` bytes if `allocPointer + size <= fastLimit`, summed in 64 bits. It is zero whenever the
    // library wants to see the next allocation.
    uint64_t fastLimit;
    // The reference that the next object will have. The memory is not zeroed.
    size_t allocPointer;
    // The true end of the thread's present piece of the nursery.
    size_t allocLimit;
    // The bytes of small objects that the thread has allocated, counting all of that piece.
    int64_t smallBytes;
    // The bytes of large and pinned objects. `GetAllocatedBytesForCurrentThread` is `smallBytes + otherBytes -
    // (allocLimit - allocPointer)`.
    int64_t otherBytes;
    // The library's.
    uint64_t reserved[3];
    // Where the heap's range starts.
    size_t heapBase;
    // The size of the range.
    size_t heapSize;
    // The bits of a value that hold an address.
    size_t addressMask;
    // A byte for each region. Zero is the youngest.
    const uint8_t *generations;
    // Set for slots that refer to something younger.
    uint8_t *cards;
    // Set above every card that is set.
    uint8_t *bundles;
    // NULL, except during concurrent marking. Then it is set for the stores that need no card.
    uint8_t *writeWatch;
    // The addresses of the variables in the thread's root frames, each plus its CLR_SLOT_ kind, from 0 to 2.
    void **roots;
    // How many there are.
    size_t rootCount;
    // How many there is room for.
    size_t rootCapacity;
    // What `ClrStringType` returns.
    const struct ClrType *stringType;
    // Nonzero while a collection waits for this thread. Read it atomically.
    uint32_t pollRequested;
} ClrThread;

// Slots of one kind at even distances, each the size of a pointer, or of a wide value, and aligned like a pointer.
// Leave zero what you do not need. This struct will not grow.
typedef struct ClrSlots {
    // The offset of the first.
    uint32_t offset;
    // How many there are.
    uint32_t count;
    // A CLR_SLOT_ kind.
    uint32_t kind;
    // The distance from one to the next. 0 means the size of a slot.
    uint32_t stride;
    // From a slot to its tag, for values that keep it in a byte of their own.
    int32_t tagOffset;
    // Unless this is 0, a slot counts only while its tag, masked by this, equals `tagBits`.
    uint8_t tagMask;
    // See `tagMask`.
    uint8_t tagBits;
    // From the key of an ephemeron to its value.
    int64_t valueOffset;
    // What a weak slot or an ephemeron gets when it is cleared. It must not refer into the heap.
    uint64_t tombstone;
} ClrSlots;

// Reports, through `ClrVisitSlots`, the slots of `object` that data cannot describe. It may read the object and
// memory outside the heap, but no other object, and must report the same slots each time that a collection asks.
// It also meets objects that are still all zeros. After a store into such a slot, call `ClrObjectBarrier`.
//
// Like every callback of the collector, it runs on the thread that collects while the others are stopped, so a
// heap's callbacks never overlap, unless the type has CLR_TYPE_CONCURRENT_TRACE. It must return normally, and make no
// call that touches a heap: on a thread that collects, those fail.
typedef void (*ClrTraceFunc)(struct ClrObject *object, struct ClrVisitor *visitor);

// Frees what `object` owns outside the heap. It is called once, after any finalization, when the object is gone
// for good or its heap is destroyed. It may read the object but no other, and may make the calls that touch no
// heap, such as `ClrFreeHandle`, `ClrAddMemoryPressure` and `ClrReleaseType`; `ClrCurrentThread` gives the record
// in its heap. Otherwise it runs like a ClrTraceFunc.
typedef void (*ClrReleaseFunc)(struct ClrObject *object);

// Says, once, that a released type has been freed. It runs in a collection of any heap, like a ClrTraceFunc, or
// in `ClrDestroyHeap` or `ClrReleaseType`.
typedef void (*ClrTypeFreedFunc)(void *hostWord);

// Describes a type. Set `size`, and leave zero what you do not need.
typedef struct ClrTypeDescriptor {
    // `sizeof(ClrTypeDescriptor)`.
    size_t size;
    // For messages.
    const char *name;
    // The `sizeof` of a struct that begins with a ClrObjectHead, at most 16 MiB. With elements, the offset of
    // the first one in a struct that begins with a ClrArrayHead.
    uint32_t instanceSize;
    // 0 for a plain object, and at most 65,535.
    uint32_t elementSize;
    // The slots among the fields, by their `offsetof` in that struct.
    const struct ClrSlots *fields;
    // The length of `fields`.
    size_t fieldCount;
    // The slots of each element, by their offset in it.
    const struct ClrSlots *elementSlots;
    // The length of `elementSlots`.
    size_t elementSlotCount;
    // The host's own, readable inline as `type->hostWord`.
    void *hostWord;
    // CLR_TYPE_FINALIZABLE or CLR_TYPE_CRITICAL_FINALIZABLE, CLR_TYPE_CONCURRENT_TRACE and CLR_TYPE_DOUBLE_ELEMENTS.
    uint32_t flags;
    // A power of two up to 64. The byte at `alignedOffset` is aligned to it wherever an instance moves. Without it, a
    // reference is aligned like a pointer, which on a 32-bit target is too little for some structs with 64-bit fields.
    uint32_t alignment;
    // A multiple of the size of a pointer, up to `instanceSize`.
    uint32_t alignedOffset;
    // For slots beyond those above.
    ClrTraceFunc trace;
    // For instances that own something outside the heap.
    ClrReleaseFunc release;
    // For a host word that owns something.
    ClrTypeFreedFunc typeFreed;
    // For a stack or a vector: 0, or the offset of a `uint32_t` that counts the elements in use. It may be the head's
    // `padding`, which only 64-bit targets have. The other elements are not scanned, and may hold anything. So whenever the
    // count grows, store into the elements that it adds before the next call that may collect.
    size_t usedOffset;
} ClrTypeDescriptor;

// Roots of any kind in the host's own memory. Set `size`, and leave zero what you do not need.
typedef struct ClrRootRange {
    // `sizeof(ClrRootRange)`.
    size_t size;
    // Where the slots' offset counts from.
    void *variables;
    // All that there is room for.
    struct ClrSlots slots;
    // NULL, or the address of a pointer, such as the top of a value stack. Each collection reads it, and takes
    // only the slots below where it points.
    const void *top;
} ClrRootRange;

// An allocation that sampling has picked. The library may add fields at the end.
typedef struct ClrSample {
    // The library's `sizeof(ClrSample)`.
    size_t size;
    // The thread that is allocating.
    struct ClrThread *thread;
    // The object's type.
    const struct ClrType *type;
    // Its size, with its header.
    int64_t bytes;
    // How many such allocations it stands for. Sums of weights, and of weights times bytes, have no bias.
    double weight;
    // The library's.
    void *reserved;
} ClrSample;

// One collection, with the figures of its line in the log. The library may add fields at the end.
typedef struct ClrCollectionEvent {
    // The library's `sizeof(ClrCollectionEvent)`.
    size_t size;
    // The collection's number, counting from 1.
    int64_t index;
    // Why it ran, such as "budget" or "asked". The text lasts for good.
    const char *reason;
    // The oldest generation that it collected.
    int32_t generation;
    // Whether it began a concurrent cycle.
    bool beginsCycle;
    // Whether it ended one. What that found dead in generation 2 is still counted in `usedAfterBytes`.
    bool endsCycle;
    // Whether it was a full collection that stopped the threads throughout because memory had run out.
    bool fallback;
    // When its pause began, since the heap was made.
    int64_t startNanoseconds;
    // How long that took.
    int64_t pauseNanoseconds;
    // All objects that were not known to be dead before it.
    int64_t usedBeforeBytes;
    // And after it.
    int64_t usedAfterBytes;
    // What survived in the generations collected.
    int64_t survivedBytes;
    // What it moved into generation 2, which the log calls promoted.
    int64_t tenuredBytes;
    // All the memory that counts against a hard limit.
    int64_t committedBytes;
    // The collector's work since the last collection, in this pause and beside the program, as bytes read or written.
    int64_t workBytes;
    // The part of that work which was done in this pause.
    int64_t pauseWorkBytes;
    // The part of the pause's work that went to the host's roots: threads, stacks, globals, registered ranges and hooks,
    // with the objects that they refer to directly. Handles are not among them.
    int64_t rootWorkBytes;
    // The part that went to the weak references, finalizers and release callbacks of what a cycle has found dead.
    int64_t dyingWorkBytes;
} ClrCollectionEvent;

// A heap's callbacks. All but `sampled` run on the thread that collects, and they never overlap. That is one of the
// host's, unless the heap has CLR_HEAP_CALLBACKS_ON_ANY_THREAD: when the library's own thread has collected,
// `finalizersReady` and `collected` run on the next of the host's to poll, allocate or leave native mode. They must
// return normally, and calls that touch a heap fail in them. Set `size`, and leave NULL what you do not need.
typedef struct ClrHooks {
    // `sizeof(ClrHooks)`.
    size_t size;
    // Passed to each.
    void *context;
    // Reports roots through `ClrVisitSlots`, with the threads stopped. It must read no object, and report the
    // same slots each time that a collection asks.
    void (*scanRoots)(void *context, struct ClrVisitor *visitor);
    // Puts each entry of the host's weak tables through `ClrSurvivorOf`, with the threads stopped, after long
    // weak handles are cleared. Objects older than `generation` stay as they are. A collection that compacts
    // calls it a second time.
    void (*sweepWeakTables)(void *context, int32_t generation, struct ClrSweep *sweep);
    // Says that objects have been queued for `ClrNextFinalizable`. Other threads may be running: set a flag, or
    // wake one. The next collection waits for it, so it must take no lock that a thread holds while it allocates.
    void (*finalizersReady)(void *context);
    // Describes each collection once the other threads are running again. It must read no object.
    void (*collected)(void *context, const struct ClrCollectionEvent *event);
    // Receives each allocation that GCSampleInterval or GCProfile picks, on the allocating thread and before the
    // object is ready. It may read other objects, and give the profile its stack through `ClrAddSampleFrame`.
    void (*sampled)(void *context, const struct ClrSample *sample);
} ClrHooks;

// One generation around a collection. A size includes its fragmentation. This struct will not grow.
typedef struct ClrGenerationInfo {
    int64_t sizeBeforeBytes;
    int64_t fragmentationBeforeBytes;
    int64_t sizeAfterBytes;
    int64_t fragmentationAfterBytes;
} ClrGenerationInfo;

// `GCMemoryInfo`: the heap as a collection left it. The threshold and the available memory are those of now.
typedef struct ClrMemoryInfo {
    // `sizeof(ClrMemoryInfo)`, which the caller sets.
    size_t size;
    // The collection's number, counting from 1. It is 0 if none of the kind has run.
    int64_t index;
    // The oldest generation that it collected.
    int32_t generation;
    // Whether it moved objects to close gaps, as every young collection does.
    bool compacted;
    // Whether it ran beside the threads, as CLR_COLLECTION_BACKGROUND does.
    bool concurrent;
    // The sum of the generations' sizes after it.
    int64_t heapSizeBytes;
    // The sum of their fragmentation.
    int64_t fragmentedBytes;
    // All the memory that counts against a hard limit.
    int64_t totalCommittedBytes;
    // The memory in use on the machine or in the container, by any process. Or in the heap's range, if that is the fuller.
    int64_t memoryLoadBytes;
    // The load from which the heap gives up speed to stay small.
    int64_t highMemoryLoadThresholdBytes;
    // The hard limit, or else all the memory of the machine or the container, or the heap's range if that is less.
    int64_t totalAvailableMemoryBytes;
    // What survived in the generations collected, which is what .NET means by promoted.
    int64_t promotedBytes;
    // The objects that it could not move for pins.
    int64_t pinnedObjectsCount;
    // The objects that it queued for finalization.
    int64_t finalizationPendingCount;
    // Its pause in nanoseconds and then 0, or the first and the last pause of a concurrent one.
    int64_t pauseDurations[2];
    // The share of the heap's life so far that its threads have been paused.
    double pauseTimePercentage;
    // Generations 0, 1 and 2, the large object heap and the pinned object heap.
    struct ClrGenerationInfo generations[5];
    // Its work, in counts that do not depend on the machine: exact roots, and conservative ones that pointed into
    // the heap.
    int64_t rootsVisited;
    // Dirty cards, of 256 bytes each.
    int64_t cardsVisited;
    // Handles and registrations for finalization or release, once for each pass over them.
    int64_t handlesVisited;
    // Ephemerons and dependent handles, likewise.
    int64_t ephemeronsVisited;
    // The threads that shared that work, counting the one that collected.
    int64_t threads;
    // In the heap's life so far: the concurrent cycles that it has finished.
    int64_t backgroundCount;
    // And the full collections that stopped the threads throughout because time or memory had run out.
    int64_t fallbackCount;
} ClrMemoryInfo;

// New limits. Set `size`, and leave zero what is to stay as it is.
typedef struct ClrMemoryLimits {
    // `sizeof(ClrMemoryLimits)`.
    size_t size;
    // GCHeapHardLimit, in bytes.
    int64_t hardLimit;
    // GCHeapHardLimitPercent.
    int64_t hardLimitPercent;
    // GCHeapHardLimitSOH, LOH and POH, in bytes.
    int64_t objectHeapLimits[3];
    // GCHeapHardLimitSOHPercent, LOHPercent and POHPercent.
    int64_t objectHeapPercents[3];
} ClrMemoryLimits;

// Receives one object and its size, and returns whether to go on. Like the two callbacks below, it runs on the
// calling thread with the others stopped. It may read any object, and calls that touch a heap fail in it.
typedef bool (*ClrObjectFunc)(void *context, struct ClrObject *object, int64_t bytes);

// Receives one type, with the name that it was defined with, and the number and the size of its instances.
typedef void (*ClrCensusFunc)(void *context,
                              const struct ClrType *type,
                              const char *name,
                              int64_t objects,
                              int64_t bytes);

// Receives one object of a path, and the name of its type. `root` is the same for the whole path: "registered
// root", "handle", "finalization queue", "global variable" or "stack". `offset` is where the object before refers to this one, or -1
// for the first, for a slot outside that object, and for a value that it keeps alive as a key.
typedef void (*ClrPathFunc)(void *context,
                            const char *root,
                            struct ClrObject *object,
                            const char *name,
                            int64_t offset);

// Success.
#define CLR_OK 0

// There is no memory, or the size asked for is past the CLR's limit.
#define CLR_OUT_OF_MEMORY 1

// An array's length is negative.
#define CLR_OVERFLOW 2

// An argument is not of the kind needed.
#define CLR_ARGUMENT 3

// An argument is NULL.
#define CLR_ARGUMENT_NULL 4

// A number is out of range.
#define CLR_ARGUMENT_OUT_OF_RANGE 5

// The call is not allowed in the present state.
#define CLR_INVALID_OPERATION 6

// A setting cannot be used.
#define CLR_CONFIGURATION 7

// A file cannot be written.
#define CLR_IO 8

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The status of the calling thread's last failure. Success leaves it as it was. Never collects.
ClrStatus ClrLastError(void);

// What went wrong in that failure, in UTF-8, or "". It is good until the thread's next one. Never collects.
const char *ClrLastErrorMessage(void);

// Makes the last error CLR_OK. Call it before one whose NULL may also mean that there is nothing, such as
// `ClrGetHandleTarget` or `ClrNextFinalizable`: that has failed only if `ClrLastError` then says so. Never collects.
void ClrClearLastError(void);

// The .NET exception that a status stands for, such as "OverflowException". Never collects.
const char *ClrStatusName(ClrStatus status);

// Sends the warnings of all heaps to `callback`, or with NULL to stderr again. Never collects.
void ClrSetLogCallback(ClrLogFunc callback, void *context);

// Allocates an array in the calling thread's heap. Its size is the type's base size plus `length` elements;
// from the LOH threshold on, it counts as a large object. May collect.
//
// Fails with CLR_OVERFLOW for a negative length, CLR_OUT_OF_MEMORY for one over CLR_MAX_ARRAY_LENGTH or when
// there is no memory, and CLR_ARGUMENT for an unknown flag or a type that is not an array type.
struct ClrObject *AllocateNewArray(const struct ClrType *arrayType, int32_t length, uint32_t flags);

// Allocates a zeroed, terminated UTF-16 string in the calling thread's heap. May collect.
//
// Fails with CLR_OUT_OF_MEMORY, as .NET does, also for a length below 0 or over CLR_MAX_STRING_LENGTH.
struct ClrObject *FastAllocateString(int32_t length);

// The bytes that the calling thread has allocated in its heap since it attached, exactly, or -1 on failure.
// Collections and other threads do not change it. Never collects.
int64_t GetAllocatedBytesForCurrentThread(void);

// Reports every setting of the calling thread's heap with the value in use, which is not always the one asked
// for. If the heap cannot start, it reports none and sets the last error. Never collects.
void EnumerateConfigurationValues(void *context, ClrConfigurationValueFunc callback);

// The slot of the FCALL table that has this name, for an interpreter or a JIT to call through. An allocation
// slot holds the framed helper until the default heap starts. From then on it holds the fast one, unless
// HeapVerify or GCStress is on or the host has assigned its own. Never collects.
//
// Fails with CLR_ARGUMENT for any name but those of the four functions above.
const ClrFCall *ClrGetFCallSlot(const char *name);

// The framed helper of an FCALL, which makes every check: what a host's own helper falls back to. Never
// collects, and fails like `ClrGetFCallSlot`.
ClrFCall ClrGetFramedFCall(const char *name);

// Puts the host's own helper in a slot, or with NULL the library's choice again. The exported functions do not
// go through the table, so a helper may call them. Never collects, and fails like `ClrGetFCallSlot`.
ClrStatus ClrSetFCall(const char *name,
                      ClrFCall helper);

// `malloc`, in the calling thread's heap: a *block* of zeros, aligned to 16 bytes, that needs no type and never moves. Any
// word in it that points into or just past a block or an object keeps that alive, also with a tag in the top 16 of 64 bits. Any
// slot, root or handle may hold a block, which can also be hashed and finalized. May collect.
//
// The heap must have CLR_HEAP_NO_BARRIERS and CLR_HEAP_NEVER_MOVE, and neither CLR_HEAP_EXACT_ROOTS nor
// CLR_HEAP_STACKS_ONLY_PIN. If this call starts a default heap that has not been configured, that gets these flags.
//
// Fails with CLR_INVALID_OPERATION in any other heap, and with CLR_OUT_OF_MEMORY also for a size of 16 GiB, or on a
// 32-bit target of 2 GiB.
void *ClrMalloc(size_t size);

// The same for data with no pointers, such as text. It is never scanned, and may hold old bytes. May collect.
void *ClrMallocData(size_t size);

// `calloc`: `ClrMalloc` of `count` times `size` bytes, which fails with CLR_OUT_OF_MEMORY if that overflows. May collect.
void *ClrCalloc(size_t count,
                size_t size);

// `realloc`: gives `block` another size, where it lies if there is room, and otherwise frees it for a new one of the same
// kind. Growing in small steps takes amortised constant time for each byte. The bytes that it adds are zero, unless the
// block is data. A size of 0 frees the block, and gives NULL. Otherwise, with NULL it is `ClrMalloc`. May collect.
//
// Fails like `ClrMalloc` and like `ClrFree`, and the block then stays as it was.
void *ClrRealloc(void *block,
                 size_t size);

// `free`, which no block needs: what `block` points to may die from now on. Its own memory is not used again for as long
// as anything points into it. NULL is left alone. Never collects.
//
// For a block that has been freed, or memory that is no block, it only sets the last error to CLR_ARGUMENT.
void ClrFree(void *block);

// Says how the default heap is to start. The options are copied, and their settings are checked when it starts.
// Never collects.
//
// Fails with CLR_ARGUMENT for an unknown flag or an encoding that cannot be used, and with CLR_INVALID_OPERATION
// once it has started.
ClrStatus ClrConfigureDefaultHeap(const struct ClrHeapOptions *options);

// Makes a heap, with the defaults if `options` is NULL. A thread uses it after `ClrAttachThread`. Never collects.
//
// Fails with CLR_ARGUMENT or CLR_CONFIGURATION for options that cannot be used, or CLR_OUT_OF_MEMORY.
struct ClrHeap *ClrCreateHeap(const struct ClrHeapOptions *options);

// Runs the release callback of every object that has one, detaches the calling thread, and frees the heap with all
// its objects, handles and fibers. It runs no finalizer: see `ClrQueueAllFinalizers`. May collect in the heap that
// the thread runs in.
//
// Fails with CLR_INVALID_OPERATION for the default heap or while another thread is attached, and with
// CLR_ARGUMENT for a heap that has been destroyed.
ClrStatus ClrDestroyHeap(struct ClrHeap *heap);

// The heap that `thread` belongs to. It touches no heap, and never collects.
struct ClrHeap *ClrHeapOf(struct ClrThread *thread);

// Gives what `EnumerateConfigurationValues` reports for one setting of the thread's heap. `name` is its name,
// private key or public key, in any letter case. `type` may be NULL. Text is good until the calling thread next
// calls this. It touches no heap, and never collects.
//
// Fails with CLR_ARGUMENT for an unknown name.
ClrStatus ClrGetConfigurationValue(struct ClrThread *thread,
                                   const char *name,
                                   enum ClrConfigurationType *type,
                                   int64_t *data);

// The calling thread's record in its heap. A thread that is in none joins the default heap, which starts on
// first use; then it may wait for a collection, and otherwise never collects.
//
// Fails with CLR_CONFIGURATION or CLR_OUT_OF_MEMORY if the heap cannot start.
struct ClrThread *ClrCurrentThread(void);

// Makes `heap`, or with NULL the default heap, the one that the calling thread runs in, and returns its record
// there, which is made on the first call. In the heap that it ran in before, the thread enters native mode.
// May collect.
//
// Fails with CLR_ARGUMENT for a heap that has been destroyed, and otherwise like `ClrCurrentThread`.
struct ClrThread *ClrAttachThread(struct ClrHeap *heap);

// The calling thread's record in `heap`, or with NULL in the default heap. It returns NULL, with no error, if the
// thread is not attached there. It starts and attaches nothing, and never collects.
struct ClrThread *ClrFindThread(struct ClrHeap *heap);

// The same for whichever heap the calling thread runs in: NULL if it is native in all. Never collects.
struct ClrThread *ClrRunningThread(void);

// Takes the calling thread out of the heap of `thread`, and frees that. A thread that exits is detached without
// this. It also works in native mode. May collect.
//
// Fails with CLR_INVALID_OPERATION in a callback of the collector.
ClrStatus ClrDetachThread(struct ClrThread *thread);

// Enters native mode, in which the thread may block for as long as it likes without delaying a collection. Its
// roots stay roots, but until `ClrLeaveNative` it must not touch them, nor any object that is not pinned.
// Collections may run from here on.
//
// Functions may return meanwhile, as long as their frames take under 64 KiB together and have no root pushed. So
// a thread that exits or is cancelled with roots pushed must leave native mode first, as in a cleanup handler.
//
// Fails with CLR_INVALID_OPERATION in native mode, as does every other call that touches the heap.
ClrStatus ClrEnterNative(struct ClrThread *thread);

// Leaves native mode, after waiting for any collection to end, and enters it in any other heap that the thread
// was running in. It leaves errno as it was. May collect.
//
// Fails with CLR_INVALID_OPERATION outside native mode.
ClrStatus ClrLeaveNative(struct ClrThread *thread);

// The slow path of `ClrPoll`: lets a waiting collection run. A failure only sets the last error. May collect.
void ClrPollSlow(struct ClrThread *thread);

// Keeps the thread's heap from collecting, so that nothing in it moves or dies, until the same thread has called
// `ClrAllowCollections` as often or has detached. The heap grows meanwhile, and at a limit allocation fails.
// Never collects.
ClrStatus ClrDeferCollections(struct ClrThread *thread);

// Undoes one `ClrDeferCollections`. Never collects.
//
// Fails with CLR_INVALID_OPERATION if the thread has made none.
ClrStatus ClrAllowCollections(struct ClrThread *thread);

// Reports slots from a trace or root callback, at their offsets from `base`. They must lie in the object being
// traced or outside the heap, and may be updated at once. For keys, `slots` is an array of two. Never collects.
//
// Fails with CLR_ARGUMENT if they are misaligned, conservative or of an unknown kind, and then reports none.
ClrStatus ClrVisitSlots(struct ClrVisitor *visitor,
                        void *base,
                        const struct ClrSlots *slots);

// Defines a type for all heaps. The descriptor is copied. Instances of a type with a finalizer, a release
// callback or more than a pointer's alignment are allocated out of line. Any thread may call this; never collects.
//
// Fails with CLR_ARGUMENT for a size, an alignment or a flag out of range, or a slot that is misaligned, out of
// place or given twice.
const struct ClrType *ClrDefineType(const struct ClrTypeDescriptor *descriptor);

// Gives a type up: the host will allocate no more instances. It is freed once each heap has been destroyed, or a
// full collection there has left none. A blocking one frees it at once. After a concurrent one, allocation and
// `ClrCollectIdle` search the heap in steps, and then each collection frees up to 512 types. The library's own thread
// frees none without CLR_HEAP_CALLBACKS_ON_ANY_THREAD. Any thread may call this; never collects.
//
// Fails with CLR_ARGUMENT for a type that has been released, and for the type of strings.
ClrStatus ClrReleaseType(const struct ClrType *type);

// A shorthand for `ClrDefineType`: an array whose elements have references at `refOffsets`. Elements without any are
// aligned to 8 bytes if their size is a multiple of that. Never collects.
//
// Fails with CLR_ARGUMENT also for an `elementSize` of 0.
const struct ClrType *ClrDefineArrayType(const char *name,
                                         uint32_t elementSize,
                                         const uint32_t *refOffsets,
                                         size_t refCount);

// The type of strings. Never collects or fails.
const struct ClrType *ClrStringType(void);

// The name that a type was defined with, which lasts as long as the type. Never collects.
const char *ClrTypeName(const struct ClrType *type);

// Allocates a zeroed object of a type without elements, in the pinned object heap if `pinned`. May collect.
//
// Fails with CLR_OUT_OF_MEMORY, or CLR_ARGUMENT for a type with elements.
struct ClrObject *ClrAllocateObject(struct ClrThread *thread, const struct ClrType *type, bool pinned);

// `GC.AllocateArray`: a zeroed array, in the pinned object heap if `pinned`. May collect.
//
// Fails like `AllocateNewArray`, and with CLR_ARGUMENT for a pinned array with references.
struct ClrObject *ClrAllocateArray(struct ClrThread *thread,
                                   const struct ClrType *type,
                                   int32_t length,
                                   bool pinned);

// `GC.AllocateUninitializedArray`: the same, but the elements may hold old bytes. They are still zeroed if they
// have references, or if the array is not pinned and `length` is under 2048 / element size. May collect.
//
// Fails like `ClrAllocateArray`.
struct ClrObject *ClrAllocateUninitializedArray(struct ClrThread *thread,
                                                const struct ClrType *type,
                                                int32_t length,
                                                bool pinned);

// `FastAllocateString`, in the pinned object heap if `pinned`. May collect, and fails like it.
struct ClrObject *ClrAllocateString(struct ClrThread *thread, int32_t length, bool pinned);

// `Array.Resize`: a new array, not pinned, with the fields and the host's header bytes of `array`, as many of its
// elements as fit, and then zeros. If `array` has that length, it is returned itself. May collect, also
// during a long copy, unless the type has a trace callback.
//
// Fails like `AllocateNewArray`, and with CLR_ARGUMENT for a type with a finalizer or a release callback.
struct ClrObject *ClrResizeArray(struct ClrThread *thread,
                                 struct ClrObject *array,
                                 int32_t length);

// `realloc` for an array: makes room for at least `length` elements, and `ClrLength` says for how many. The new ones are
// zero. It grows where it lies if there is room. Otherwise it is copied like `ClrResizeArray`, and the old array must
// not be used again, not even for a barrier. A copy has neither its identity hash nor its pins. Either way it grows by
// half if memory allows, so adding an element takes amortised constant time. Stores into the result need the barrier. An
// array of the pinned object heap stays in that heap. May collect.
//
// Fails like `ClrResizeArray`, and for a type with CLR_TYPE_CONCURRENT_TRACE. The array then stays as it was.
struct ClrObject *ClrGrowArray(struct ClrThread *thread,
                               struct ClrObject *array,
                               int32_t length);

// Gives `object` another type, in constant time, as when a table turns weak or strong. The two types must have the same
// sizes, flags and alignment, callbacks of the same sorts, and the same ClrSlots, apart from how weak those are and what
// clearing does. Never collects.
//
// Fails with CLR_ARGUMENT if they differ in more, or for an object outside the heap.
ClrStatus ClrChangeType(struct ClrThread *thread,
                        struct ClrObject *object,
                        const struct ClrType *type);

// Keeps `object` where it is until as many calls of `ClrUnpinObject`, and for life once it has had four pins at a time.
// That does not keep it alive. An object outside the heap is left alone. Never collects.
ClrStatus ClrPinObject(struct ClrThread *thread,
                       struct ClrObject *object);

// Undoes one `ClrPinObject`. Never collects.
//
// Fails with CLR_INVALID_OPERATION if there is none to undo.
ClrStatus ClrUnpinObject(struct ClrThread *thread, struct ClrObject *object);

// `RuntimeHelpers.GetHashCode`: a random number from 1 to 2^26 - 1 that stays with `object` wherever it moves,
// or -1 on failure. It is kept in the header, so it costs no memory and pins nothing. Never collects.
int32_t ClrGetIdentityHash(struct ClrThread *thread,
                           struct ClrObject *object);

// The slow path of `ClrObjectBarrier`. A failure only sets the last error. Never collects.
void ClrObjectBarrierSlow(struct ClrThread *thread, struct ClrObject *object);

// The slow path of inline code that allocates a plain object. The first call lets the thread use the fast path.
// May collect.
//
// Fails like `ClrAllocateObject`, and with CLR_INVALID_OPERATION if `abiVersion` is not one that the library has.
struct ClrObject *ClrNewObjectSlow(struct ClrThread *thread,
                                   const struct ClrType *type,
                                   uint32_t abiVersion);

// The same for an array, with CLR_ALLOC_ flags. May collect.
//
// Fails like `AllocateNewArray` and like `ClrNewObjectSlow`.
struct ClrObject *ClrNewArraySlow(struct ClrThread *thread,
                                  const struct ClrType *type,
                                  int32_t length,
                                  uint32_t flags,
                                  uint32_t abiVersion);

// The same for a string, with CLR_ALLOC_ flags. May collect.
//
// Fails like `FastAllocateString` and like `ClrNewObjectSlow`.
struct ClrObject *ClrNewStringSlow(struct ClrThread *thread,
                                   int32_t length,
                                   uint32_t flags,
                                   uint32_t abiVersion);

// Copies `count` slots with the write barrier, each whole. A wide value counts as two. The two ranges may overlap,
// and either may lie outside the heap. Other threads' collections wait for the whole copy, so cut up a long one with
// `ClrPoll`. Never collects.
//
// Fails with CLR_ARGUMENT for a misaligned address, and CLR_ARGUMENT_OUT_OF_RANGE for a count that no memory
// holds.
ClrStatus ClrCopyReferences(struct ClrThread *thread,
                            void *destination,
                            const void *source,
                            size_t count);

// The one empty string that the operations below return. It lies outside every heap. Never collects or fails.
struct ClrObject *ClrEmptyString(void);

// `String.Substring`. It returns the empty string for a length of 0, and `string` itself for the whole of it.
// May collect.
//
// Fails with CLR_ARGUMENT_OUT_OF_RANGE for a range that is not inside the string, CLR_ARGUMENT for an object that
// is not a string, or CLR_OUT_OF_MEMORY.
struct ClrObject *ClrSubstring(struct ClrThread *thread,
                               struct ClrObject *string,
                               int32_t startIndex,
                               int32_t length);

// The two strings joined. If one is empty, it returns the other. May collect.
//
// Fails with CLR_ARGUMENT for an object that is not a string, and with CLR_OUT_OF_MEMORY also if the result would
// be too long.
struct ClrObject *ClrConcatStrings(struct ClrThread *thread,
                                   struct ClrObject *first,
                                   struct ClrObject *second);

// A string with the text of `byteCount` bytes of UTF-8, which may lie in the heap. Each invalid sequence becomes
// U+FFFD. May collect.
//
// Fails with CLR_OUT_OF_MEMORY, also if the result would be too long.
struct ClrObject *ClrStringFromUtf8(struct ClrThread *thread,
                                    const char *bytes,
                                    size_t byteCount);

// Writes a string as UTF-8, like `snprintf`: as many whole characters as fit in `capacity` bytes with a NUL. A
// lone surrogate becomes U+FFFD. Returns the bytes that all of it needs without the NUL, or -1 on failure. A
// callback may call it for a string that it may read. Never collects.
//
// Fails with CLR_ARGUMENT for an object that is not a string, and with CLR_INVALID_OPERATION in native mode.
int64_t ClrStringToUtf8(const struct ClrObject *string,
                        char *buffer,
                        size_t capacity);

// Makes `count` references in a row roots of the thread's heap: globals, or memory from malloc. Stores into them
// need no barrier. Registering the same address again replaces its count. Never collects.
//
// Fails with CLR_ARGUMENT if they are misaligned or lie in the heap, and with CLR_ARGUMENT_OUT_OF_RANGE for a
// count that no memory holds.
ClrStatus ClrAddRoots(struct ClrThread *thread,
                      void *variables,
                      size_t count);

// The general form of `ClrAddRoots`. The struct is copied. Never collects.
//
// Fails with CLR_ARGUMENT also for a count of 0, for slots that cannot be used, and for a top that lies in the
// heap.
ClrStatus ClrAddRootRange(struct ClrThread *thread,
                          const struct ClrRootRange *range);

// Undoes `ClrAddRoots` or `ClrAddRootRange`. Never collects.
//
// Fails with CLR_ARGUMENT if no registered roots start at `variables`.
ClrStatus ClrRemoveRoots(struct ClrThread *thread, void *variables);

// Leaves the `size` bytes at `start` out of the scan of global and thread-local variables in the thread's heap: a weak
// table, or a big array of numbers. Roots that are registered there still count. Giving the same address again
// replaces its size, and a size of 0 undoes the call. Never collects.
//
// Fails with CLR_ARGUMENT_OUT_OF_RANGE for a size that no memory holds.
ClrStatus ClrExcludeRoots(struct ClrThread *thread,
                          const void *start,
                          size_t size);

// The slow path of `ClrPushRoot`: grows the stack and pushes. If there is no memory for that, no collection runs
// until the root is popped. Never collects.
void ClrPushRootSlow(struct ClrThread *thread,
                     size_t entry);

// In a `sampled` hook: adds a frame of the VM's stack to the profile, the innermost first. The texts are copied,
// and `file` may be NULL. Returns whether there is room for another, up to 128, and false on failure. Never
// collects.
bool ClrAddSampleFrame(const struct ClrSample *sample,
                       const char *function,
                       const char *file,
                       int64_t line);

// Gives the thread's heap a set of hooks, in place of any with the same context, and beside any with another. A
// set with no functions only removes. The struct is copied. Never collects.
ClrStatus ClrSetHooks(struct ClrThread *thread,
                      const struct ClrHooks *hooks);

// In a sweep hook: where `object` is now, or NULL if it is dead or NULL. The hook may read the object that this
// returns, or else the dead one, but must not follow their references. Never collects.
struct ClrObject *ClrSurvivorOf(struct ClrSweep *sweep,
                                struct ClrObject *object);

// Makes a fiber of the `size` bytes at `stack`, as `makecontext` takes them. Never collects.
//
// Fails with CLR_ARGUMENT_OUT_OF_RANGE for a size that no stack has, or CLR_OUT_OF_MEMORY.
struct ClrFiber *ClrCreateFiber(struct ClrThread *thread, void *stack, size_t size);

// Says that the thread is about to switch to `fiber`, or with NULL to its own stack. Call it right before each
// switch, in the function that makes it, and before a fiber's function returns. The stack that is left stays a
// root, and its root frames are put aside until it is resumed. Never collects.
//
// Fails with CLR_INVALID_OPERATION if another thread is on `fiber`, or if an earlier switch went unreported. Like
// the calls below, it fails with CLR_ARGUMENT for a fiber that has been destroyed or is of another heap.
ClrStatus ClrSwitchFiber(struct ClrThread *thread,
                         struct ClrFiber *fiber);

// Records that a reference has been stored into a local variable of a suspended fiber, or with NULL into one on
// the thread's own stack. Only a heap with CLR_HEAP_SKIP_IDLE_FIBERS needs it. Never collects.
ClrStatus ClrFiberBarrier(struct ClrThread *thread,
                          struct ClrFiber *fiber);

// Forgets a fiber, after which its stack may be freed. Never collects.
//
// Fails with CLR_INVALID_OPERATION while a thread is on it.
ClrStatus ClrDestroyFiber(struct ClrThread *thread, struct ClrFiber *fiber);

// Makes a handle of a CLR_HANDLE_ kind to `target`, which may be NULL. Never collects.
//
// Fails with CLR_ARGUMENT for an unknown kind, or with CLR_OUT_OF_MEMORY at a hard limit, where a full collection
// may make room.
struct ClrHandle *ClrCreateHandle(struct ClrThread *thread,
                                  struct ClrObject *target,
                                  uint32_t kind);

// A handle's target. `ClrClearLastError` helps to tell a NULL one from a failure. Never collects.
//
// Like the calls below, it fails with CLR_ARGUMENT for a handle that has been freed or is of another heap.
struct ClrObject *ClrGetHandleTarget(struct ClrThread *thread, const struct ClrHandle *handle);

// Points a handle at another target, or at NULL. Never collects.
ClrStatus ClrSetHandleTarget(struct ClrThread *thread, struct ClrHandle *handle, struct ClrObject *target);

// A dependent handle's dependent, which is NULL whenever its target is. Never collects.
//
// Like the next call, it fails with CLR_ARGUMENT for any other kind of handle.
struct ClrObject *ClrGetHandleDependent(struct ClrThread *thread, const struct ClrHandle *handle);

// Gives a dependent handle another dependent, or none. Never collects.
ClrStatus ClrSetHandleDependent(struct ClrThread *thread,
                                struct ClrHandle *handle,
                                struct ClrObject *dependent);

// Frees a handle. It touches no heap, and never collects.
ClrStatus ClrFreeHandle(struct ClrThread *thread, struct ClrHandle *handle);

// The same for any thread, attached or not, given the handle's heap or NULL for the default one. Never collects.
//
// Fails with CLR_ARGUMENT also if the heap has been destroyed, which has freed the handle.
ClrStatus ClrFreeHandleIn(struct ClrHeap *heap,
                          struct ClrHandle *handle);

// `GC.ReRegisterForFinalize`, for an object of any type: it will be queued, with `data`, once it is found dead.
// Registrations add up, but on a suppressed object this only lifts the suppression. Never collects.
//
// Fails with CLR_ARGUMENT for an object outside the heap, or CLR_OUT_OF_MEMORY.
ClrStatus ClrRegisterForFinalize(struct ClrThread *thread,
                                 struct ClrObject *object,
                                 void *data);

// `GC.SuppressFinalize`: cancels one registration, even one that is queued already. It does nothing to an object
// that is suppressed or was never registered. Never collects.
ClrStatus ClrSuppressFinalize(struct ClrThread *thread,
                              struct ClrObject *object);

// Takes the next object to finalize from the queue, and stores its registration's data unless `data` is NULL.
// It returns NULL, with no error, if none waits: see `ClrClearLastError`. Objects come in the order in which they were found dead, then
// in that of their registration; critical ones wait until no other is left. The object and all that it refers to
// are intact, and live on if the host keeps a reference. Never collects.
struct ClrObject *ClrNextFinalizable(struct ClrThread *thread,
                                     void **data);

// Queues every registered object, dead or alive, as for a shutdown. May collect.
ClrStatus ClrQueueAllFinalizers(struct ClrThread *thread);

// `GC.Collect`: collects `generation` and the younger ones, where any number over 2 means 2. Each survivor that
// is not pinned moves up one generation. May collect.
//
// Fails with CLR_ARGUMENT_OUT_OF_RANGE for a negative generation or an unknown mode, with CLR_ARGUMENT for
// CLR_COLLECT_AGGRESSIVE below generation 2, and with CLR_INVALID_OPERATION while no collection can run: while
// they are deferred, the roots of a thread cannot be found, or another thread has stopped in a callback of
// `dl_iterate_phdr`.
ClrStatus ClrCollect(struct ClrThread *thread,
                     int32_t generation,
                     uint32_t mode);

// Uses up to `nanoseconds`, such as the rest of a frame, for work that would otherwise stall the threads later:
// the concurrent cycle, freeing released types after it, a collection that is nearly due and is expected to fit, and
// giving back what a quiet program has dropped. That last may take one blocking collection, however long. Returns 1 if
// work is left, 0 if none is or only a pause that would not fit in so short a time or would need a signal, and -1 on
// failure. A time too short for any work, such as 0, just asks whether some is due. May collect.
//
// Fails with CLR_INVALID_OPERATION like `ClrCollect`, and with CLR_ARGUMENT_OUT_OF_RANGE for a negative time.
int32_t ClrCollectIdle(struct ClrThread *thread,
                       int64_t nanoseconds);

// `GC.GetGeneration`: 0, 1 or 2, where large and pinned objects count as 2, and so does one that was put
// between old objects while a concurrent cycle was marking. It is INT32_MAX for an object
// outside the heap, and -1 on failure. Never collects.
int32_t ClrGetGeneration(struct ClrThread *thread, const struct ClrObject *object);

// `GC.CollectionCount`: how many collections have included `generation`, which is 0 for one over 2. It touches no
// heap, and never collects.
//
// Fails with -1 and CLR_ARGUMENT_OUT_OF_RANGE for a negative generation.
int64_t ClrCollectionCount(struct ClrThread *thread,
                           int32_t generation);

// `GC.GetTotalPauseDuration`, in nanoseconds, or -1 on failure. It touches no heap, and never collects.
int64_t ClrGetTotalPauseDuration(struct ClrThread *thread);

// `GC.GetTotalMemory`: the bytes of all objects that are not known to be dead, or -1 on failure. What other
// threads have been given to allocate from counts as used. Collects if `forceFullCollection` says so, and then
// fails like `ClrCollect`.
int64_t ClrGetTotalMemory(struct ClrThread *thread,
                          bool forceFullCollection);

// `GC.GetTotalAllocatedBytes`: the bytes that all threads have ever allocated in this heap, or -1 on failure. It
// never falls. With `precise` it stops the other threads to count to the byte, and may wait for a collection.
// Without, it touches no heap, never collects, and lags by up to 64 KiB for each thread.
int64_t ClrGetTotalAllocatedBytes(struct ClrThread *thread,
                                  bool precise);

// `GC.GetGCMemoryInfo`: describes the last collection of a CLR_COLLECTION_ kind. It touches no heap, and never
// collects.
//
// Fails with CLR_ARGUMENT_OUT_OF_RANGE for an unknown kind.
ClrStatus ClrGetMemoryInfo(struct ClrThread *thread,
                           uint32_t kind,
                           struct ClrMemoryInfo *info);

// `GCSettings.LatencyMode`: a CLR_LATENCY_ mode, or -1 on failure. Never collects.
int32_t ClrGetLatencyMode(struct ClrThread *thread);

// Sets the heap's CLR_LATENCY_ mode. Never collects.
//
// Fails with CLR_ARGUMENT_OUT_OF_RANGE for an unknown mode or CLR_LATENCY_NO_GC_REGION, and with
// CLR_INVALID_OPERATION in a no-GC region.
ClrStatus ClrSetLatencyMode(struct ClrThread *thread, int32_t mode);

// `GC.TryStartNoGCRegion`: runs a full collection, and then none until all threads together have allocated
// `totalSize` bytes, of which `lohSize` are for large and pinned objects. If the first collection leaves too little
// room, a second compacts, unless `disallowFullBlockingGc`. Allocating more, or asking for a collection, ends the
// region. May collect.
//
// Fails with CLR_OUT_OF_MEMORY if there is no room, with CLR_ARGUMENT_OUT_OF_RANGE unless `totalSize` is positive
// and `lohSize` is CLR_ANY_LOH_SIZE or from 1 to `totalSize`, and with CLR_INVALID_OPERATION while no collection
// can run or inside a region, which then ends.
ClrStatus ClrStartNoGcRegion(struct ClrThread *thread,
                             int64_t totalSize,
                             int64_t lohSize,
                             bool disallowFullBlockingGc);

// `GC.EndNoGCRegion`. Never collects.
//
// Fails with CLR_INVALID_OPERATION if no region is open. The message says what ended it.
ClrStatus ClrEndNoGcRegion(struct ClrThread *thread);

// `GC.AddMemoryPressure`, or with a negative `delta` `GC.RemoveMemoryPressure`: objects hold that many more bytes
// outside the heap, which count towards its budgets but not its limits. It touches no heap. Never collects, but
// may make the next allocation do so. It is cheap enough for every `malloc` and `free`.
//
// Fails with CLR_ARGUMENT_OUT_OF_RANGE if more would be removed than was added. Up to 32 KiB for each other thread that
// has called it may go unnoticed.
ClrStatus ClrAddMemoryPressure(struct ClrThread *thread,
                               int64_t delta);

// `GC.RefreshMemoryLimit`: reads the container's memory limit again, and applies `limits` unless it is NULL.
// The limit cannot rise above GCRegionRange. Collects if the heap is over a new limit.
//
// Fails with CLR_OUT_OF_MEMORY if it is still over it then, CLR_INVALID_OPERATION if no collection can run,
// CLR_ARGUMENT_OUT_OF_RANGE for another negative number than CLR_DEFAULT_LIMIT, and CLR_CONFIGURATION for limits
// that contradict each other. The limits then stay as they were.
ClrStatus ClrRefreshMemoryLimit(struct ClrThread *thread,
                                const struct ClrMemoryLimits *limits);

// Changes GCLog, GCTimeline, GCProfile, GCSampleInterval, GCSnapshot or GCCensus in a running heap. `value` is
// written as in the environment, and NULL is off. Ending a profile writes it. It stops the other threads, and so
// may collect.
//
// Fails with CLR_ARGUMENT for any other name, CLR_CONFIGURATION for a value that cannot be used, and CLR_IO for
// a file that cannot be written, which leaves that diagnostic off. A snapshot or a census is written later, so
// its failure is a warning.
ClrStatus ClrSetDiagnostic(struct ClrThread *thread,
                           const char *name,
                           const char *value);

// Writes the objects that the roots reach to a `.heapsnapshot` file for Chrome's DevTools. Like the three calls
// below, it stops the other threads and frees nothing, but may collect by waiting for another thread that does.
//
// All four fail with CLR_INVALID_OPERATION while no collection can run, and with CLR_OUT_OF_MEMORY. This one
// also fails with CLR_IO. Only its owner may read the file. `path` may also be "stdout", "-" or "stderr".
ClrStatus ClrWriteSnapshot(struct ClrThread *thread,
                           const char *path);

// Reports each object that the roots reach, in the order of their addresses. A block is reported as an array that
// starts 16 bytes before it, so on a 64-bit target its `ClrElements` is the block. May collect.
ClrStatus ClrWalkHeap(struct ClrThread *thread,
                      ClrObjectFunc callback,
                      void *context);

// Adds up by type the objects that the roots reach, and reports the type with the most bytes first. May collect.
ClrStatus ClrTakeCensus(struct ClrThread *thread,
                        ClrCensusFunc callback,
                        void *context);

// Says why `object` is alive: reports a shortest path of strong references from a root to it, or nothing if there
// is none. A path from a stack or a root frame is given only if there is no other. The call itself does not keep
// `object` alive. A block is reported as an array that starts 16 bytes before it, so on a 64-bit target its
// `ClrElements` is the block. May collect.
ClrStatus ClrFindRootPath(struct ClrThread *thread,
                          const struct ClrObject *object,
                          ClrPathFunc callback,
                          void *context);

// The offset of a field of ClrThread or ClrType, named like "ClrThread.allocPointer", or the value of a constant
// that inline code uses, such as "CLR_ABI_VERSION", as this library has it. Never collects.
//
// Fails with -1 and CLR_ARGUMENT for any other name.
int64_t ClrGetLayoutValue(const char *name);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CLRHEAP_H */
