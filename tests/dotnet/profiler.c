// A profiler that writes what it hears of collections to PROFILER_LOG, a line each: a word and numbers.
// PROFILER_MASK has the events to ask for, with the high mask in the upper 32 bits.
// The SDK has no header for profilers, so the tables are laid out by the slot numbers of corprof.idl.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef int32_t Result;
typedef uintptr_t Id;
typedef void (*Method)(void);

typedef struct {
    const Method *methods;
} Interface;

typedef struct {
    uint32_t first;
    uint16_t second, third;
    uint8_t rest[8];
} Guid;

typedef struct {
    int32_t generation;
    Id start, length, reserved;
} Bounds;

enum { OK = 0, NO_INTERFACE = (Result)0x80004002 };

// Slots of IUnknown, and of ICorProfilerInfo10 and 15
enum {
    QUERY_INTERFACE = 0,
    GET_GENERATION_BOUNDS = 54,
    GET_OBJECT_GENERATION = 55,
    GET_OBJECT_SIZE2 = 80,
    SET_EVENT_MASK2 = 82,
    ENUMERATE_OBJECT_REFERENCES = 93,
    IS_FROZEN_OBJECT = 94,
    ENUMERATE_GC_HEAP_OBJECTS = 114,
};

static const Guid INFO10 = {0x2F1B5152, 0xC869, 0x40C9, {0xAA, 0x5F, 0x3A, 0xBE, 0x02, 0x6B, 0xD7, 0x20}};
static const Guid INFO15 = {0xB446462D, 0xBD22, 0x41DD, {0x87, 0x2D, 0xDC, 0x71, 0x4C, 0x49, 0xEB, 0x56}};

// ICorProfilerCallback2 to 5
static const Guid CALLBACKS[] = {
    {0x8A8CC829, 0xCCF2, 0x49FE, {0xBB, 0xAE, 0x0F, 0x02, 0x22, 0x28, 0x07, 0x1A}},
    {0x4FD2ED52, 0x7731, 0x4B8D, {0x94, 0x69, 0x03, 0xD2, 0xCC, 0x30, 0x86, 0xC5}},
    {0x7B63B2E3, 0x107D, 0x4D48, {0xB2, 0xF6, 0xF6, 0x1E, 0x22, 0x94, 0x70, 0xD2}},
    {0x8DFBA405, 0x8C9F, 0x45F8, {0xBF, 0xFA, 0x83, 0xB1, 0x4C, 0xEF, 0x78, 0xB5}},
};

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define SLOT(object, slot, ...) ((Result(*)(Interface *, __VA_ARGS__))(object)->methods[slot])
#define MUST(call) must(call, #call)
#define LINE(word, ...) line(word, (Id[]){__VA_ARGS__}, COUNT(((Id[]){__VA_ARGS__})), NULL, 0)

static Interface *info;
static FILE *out;

// The objects of the current heap walk
static Id walked[1 << 20];
static size_t walked_count;

static void must(Result result, const char *call) {
    if (result == OK) return;
    fprintf(stderr, "%s gave %#" PRIx32 "\n", call, (uint32_t)result);
    exit(1);
}

static void line(const char *word, const Id *head, size_t head_count, const Id *tail, size_t tail_count) {
    flockfile(out);
    fputs(word, out);
    for (size_t i = 0; i < head_count; i++) fprintf(out, " %" PRIuPTR, head[i]);
    for (size_t i = 0; i < tail_count; i++) fprintf(out, " %" PRIuPTR, tail[i]);
    fputc('\n', out);
    funlockfile(out);
}

// One line for all ranges, because a background collection may end while another collection starts.
static void write_bounds(const char *word, Id depth, Id reason) {
    enum { MOST = 4096 };
    Bounds *bounds = calloc(MOST, sizeof *bounds);
    Id *numbers = calloc(3 * MOST, sizeof *numbers);
    uint32_t count = 0;
    MUST(!bounds || !numbers);
    MUST(SLOT(info, GET_GENERATION_BOUNDS, uint32_t, uint32_t *, Bounds *)(info, MOST, &count, bounds));
    MUST(count > MOST);
    for (uint32_t i = 0; i < count; i++) {
        MUST(bounds[i].length > bounds[i].reserved);
        memcpy(&numbers[3 * i], (Id[]){bounds[i].start, bounds[i].length, bounds[i].generation},
               sizeof(Id[3]));
    }
    line(word, (Id[]){depth, reason}, 2, numbers, 3 * count);
    free(bounds);
    free(numbers);
}

static Result started(Interface *, int count, const int32_t *collected, int reason) {
    Id generations = 0;
    for (int i = 0; i < count; i++) generations |= (Id)(collected[i] != 0) << i;
    write_bounds("started", generations, reason);
    return OK;
}

static Result allocated(Interface *, uint32_t count, const Id *classes, const uint32_t *objects) {
    for (uint32_t i = 0; i < count; i++) LINE("allocated", classes[i], objects[i]);
    return OK;
}

static Result moved(Interface *, uint32_t count, const Id *from, const Id *to, const size_t *lengths) {
    for (uint32_t i = 0; i < count; i++) LINE("moved", from[i], to[i], lengths[i]);
    return OK;
}

static Result survived(Interface *, uint32_t count, const Id *starts, const size_t *lengths) {
    for (uint32_t i = 0; i < count; i++) LINE("survived", starts[i], lengths[i]);
    return OK;
}

static Result queued(Interface *, uint32_t, Id object) {
    // The header's low bits may hold marks at this time.
    LINE("queued", object, *(Id *)object & ~(Id)7);
    return OK;
}

static Result roots(Interface *, uint32_t count, const Id *objects, const int *kinds, const int *flags) {
    for (uint32_t i = 0; i < count; i++) LINE("root", objects[i], kinds[i], flags[i]);
    return OK;
}

static Result dependents(Interface *, uint32_t count, const Id *keys, const Id *values) {
    for (uint32_t i = 0; i < count; i++) LINE("dependent", keys[i], values[i]);
    return OK;
}

static Result object(Interface *, Id address, Id class, uint32_t count, const Id *references) {
    size_t size = 0;
    int32_t frozen = 0;
    MUST(SLOT(info, GET_OBJECT_SIZE2, Id, size_t *)(info, address, &size));
    MUST(SLOT(info, IS_FROZEN_OBJECT, Id, int32_t *)(info, address, &frozen));
    line("object", (Id[]){address, class, size, frozen, ((Id *)address)[1]}, 5, references, count);
    MUST(walked_count == COUNT(walked));
    if (!frozen) walked[walked_count++] = address;
    return OK;
}

static int32_t write_reference(Id, const Id *slot, void *) {
    fprintf(out, " %" PRIuPTR, *slot);
    return 1;
}

static Result finished(Interface *) {
    for (size_t i = 0; i < walked_count; i++) {
        Bounds bounds;
        MUST(SLOT(info, GET_OBJECT_GENERATION, Id, Bounds *)(info, walked[i], &bounds));
        fprintf(out, "asked %" PRIuPTR " %" PRId32, walked[i], bounds.generation);
        // An object without references gives S_FALSE.
        MUST(SLOT(info, ENUMERATE_OBJECT_REFERENCES, Id, Method, void *)(info, walked[i],
                                                                         (Method)write_reference, NULL) < 0);
        fputc('\n', out);
    }
    walked_count = 0;
    write_bounds("finished", 0, 0);
    fflush(out);
    return OK;
}

typedef struct {
    Id class, count;
} Tally;

static int32_t tally_object(const Id *object, Tally *tally) {
    tally->count += *object == tally->class;
    return 1;
}

// The program calls this. The runtime stops its threads for the walk, with no collection.
Id count_instances(Id class) {
    Interface *newer;
    Tally tally = {class, 0};
    MUST(SLOT(info, QUERY_INTERFACE, const Guid *, Interface **)(info, &INFO15, &newer));
    MUST(SLOT(newer, ENUMERATE_GC_HEAP_OBJECTS, Method, Tally *)(newer, (Method)tally_object, &tally));
    return tally.count;
}

static Result initialize(Interface *, Interface *runtime) {
    uint64_t mask = strtoull(getenv("PROFILER_MASK"), NULL, 0);
    out = fopen(getenv("PROFILER_LOG"), "w");
    MUST(!out);
    MUST(SLOT(runtime, QUERY_INTERFACE, const Guid *, Interface **)(runtime, &INFO10, &info));
    MUST(SLOT(info, SET_EVENT_MASK2, uint32_t, uint32_t)(info, (uint32_t)mask, mask >> 32));
    return OK;
}

static Result query_interface(Interface *self, const Guid *wanted, Interface **result) {
    *result = NULL;
    for (size_t i = 0; i < COUNT(CALLBACKS); i++)
        if (memcmp(wanted, &CALLBACKS[i], sizeof *wanted) == 0) *result = self;
    return *result ? OK : NO_INTERFACE;
}

static Result ignore(void) { return OK; }

// ICorProfilerCallback5. `create` fills the gaps.
static Method callbacks[90] = {
    [QUERY_INTERFACE] = (Method)query_interface,
    [3] = (Method)initialize,  // Initialize
    [51] = (Method)allocated,  // ObjectsAllocatedByClass
    [52] = (Method)object,     // ObjectReferences
    [73] = (Method)started,    // GarbageCollectionStarted
    [75] = (Method)finished,   // GarbageCollectionFinished
    [76] = (Method)queued,     // FinalizeableObjectQueued
    [77] = (Method)roots,      // RootReferences2
    [80] = (Method)initialize, // InitializeForAttach
    [87] = (Method)moved,      // MovedReferences2
    [88] = (Method)survived,   // SurvivingReferences2
    [89] = (Method)dependents, // ConditionalWeakTableElementReferences
};

static Result create(Interface *, Interface *, const Guid *wanted, Interface **result) {
    static Interface profiler = {callbacks};
    for (size_t i = 0; i < COUNT(callbacks); i++)
        if (!callbacks[i]) callbacks[i] = (Method)ignore;
    return query_interface(&profiler, wanted, result);
}

Result DllGetClassObject(const Guid *, const Guid *, Interface **result) {
    // IClassFactory. The runtime only creates the profiler and lets go.
    static const Method methods[] = {(Method)query_interface, (Method)ignore, (Method)ignore, (Method)create};
    static Interface factory = {methods};
    *result = &factory;
    return OK;
}
