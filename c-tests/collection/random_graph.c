/* Seeded random changes to a graph, made both on the heap and in a shadow in malloc'd memory. */
#include <stdlib.h>

#include "fixtures.h"

enum { ROOTS = 64, HANDLES = 16, NONE = 0 };

/* Every object has an id, then elements. It is an array of references, of structs, or of bytes. */
typedef struct Vertex {
    ClrArrayHead head;
    Int64 id;
    struct Vertex *words[];
} Vertex;

typedef enum Kind { REFERENCES, STRUCTS, BYTES, KINDS } Kind;

typedef struct Shadow {
    Kind kind;
    int32_t length;
    uint32_t *edges;
    /* Set while the object must not move. */
    const Vertex *fixed_at;
    /* Where the walk with this number found it. */
    const Vertex *seen_at;
    uint32_t seen_in_walk;
} Shadow;

typedef struct Graph {
    ClrThread *thread;
    uint64_t random;
    Vertex *roots[ROOTS];
    uint32_t root_ids[ROOTS];
    ClrHandle *handles[HANDLES];
    uint32_t handle_ids[HANDLES];
    /* The target of each odd handle, which pins it. */
    const Vertex *pinned[HANDLES];
    /* By id. */
    Shadow *shadows;
    uint32_t last_id, walks;
    int64_t moves_seen;
} Graph;

static const uint32_t element_sizes[KINDS] = {WORD_BYTES, 3 * WORD_BYTES, 1};
static const ClrType *vertex_types[KINDS];

static void define_vertex_types(void) {
    const char *const names[KINDS] = {"References", "Structs", "Bytes"};
    for (Kind kind = 0; kind < KINDS; kind++) {
        ClrSlots slot = {.offset = kind == STRUCTS ? WORD_BYTES : 0, .count = 1};
        ClrTypeDescriptor descriptor = {.size = sizeof descriptor,
                                        .name = names[kind],
                                        .instanceSize = sizeof(Vertex),
                                        .elementSize = element_sizes[kind],
                                        .elementSlots = &slot,
                                        .elementSlotCount = kind != BYTES};
        CHECK(vertex_types[kind] = ClrDefineType(&descriptor));
    }
}

static uint32_t below(Graph *graph, int64_t bound) { return random_below(&graph->random, (uint32_t)bound); }

static int32_t edge_count(const Shadow *shadow) { return shadow->kind == BYTES ? 0 : shadow->length; }

static Vertex **edge(Vertex *vertex, const Shadow *shadow, uint32_t index) {
    return &vertex->words[shadow->kind == STRUCTS ? 3 * index + 1 : index];
}

/* ---- Comparing ---- */

typedef struct Walk {
    Vertex **pending;
    size_t count;
    int64_t bytes;
} Walk;

static void visit(Graph *graph, Walk *walk, Vertex *vertex, uint32_t id) {
    CHECK_EQ(vertex == NULL, id == NONE);
    if (!vertex) return;
    Shadow *shadow = &graph->shadows[id];
    if (shadow->seen_in_walk == graph->walks) {
        CHECK_EQ(vertex, shadow->seen_at);
        return;
    }
    CHECK_EQ(vertex->head.type, vertex_types[shadow->kind]);
    CHECK_EQ(vertex->id, id);
    CHECK_EQ(vertex->head.length, shadow->length);
    if (shadow->fixed_at) CHECK_EQ(vertex, shadow->fixed_at);
    if (shadow->kind == BYTES) CHECK_BYTES(vertex->words, (uint8_t)id, (size_t)shadow->length);
    graph->moves_seen += vertex != shadow->seen_at;
    shadow->seen_at = vertex;
    shadow->seen_in_walk = graph->walks;
    walk->pending[walk->count++] = vertex;
    walk->bytes += IN_WHOLE_WORDS(WORD_BYTES + sizeof(Vertex) + shadow->length * element_sizes[shadow->kind]);
}

/* Checks all that is reachable, and returns its size. */
static int64_t compare_with_shadow(Graph *graph) {
    Walk walk = {.pending = malloc((graph->last_id + 1) * sizeof(Vertex *))};
    graph->walks++;
    for (int i = 0; i < ROOTS; i++) visit(graph, &walk, graph->roots[i], graph->root_ids[i]);
    for (int i = 0; i < HANDLES; i++) {
        Vertex *target = (Vertex *)ClrGetHandleTarget(graph->thread, graph->handles[i]);
        if (i % 2) CHECK_EQ(target, graph->pinned[i]);
        visit(graph, &walk, target, graph->handle_ids[i]);
    }
    while (walk.count > 0) {
        Vertex *vertex = walk.pending[--walk.count];
        const Shadow *shadow = &graph->shadows[vertex->id];
        for (int32_t i = 0; i < edge_count(shadow); i++)
            visit(graph, &walk, *edge(vertex, shadow, (uint32_t)i), shadow->edges[i]);
    }
    free(walk.pending);
    return walk.bytes;
}

/* ---- Changing ---- */

typedef struct Pick {
    Vertex *vertex;
    uint32_t id;
} Pick;

/* Mostly from the first few edges, so that those of a long array are not nearly all empty. */
static uint32_t pick_edge(Graph *graph, const Shadow *shadow) {
    return below(graph, shadow->length > 4 && below(graph, 2) ? 4 : shadow->length);
}

/* A few random steps from a random root. */
static Pick pick(Graph *graph) {
    uint32_t root = below(graph, ROOTS);
    Pick at = {graph->roots[root], graph->root_ids[root]};
    for (uint32_t steps = below(graph, 12); at.vertex && steps > 0; steps--) {
        const Shadow *shadow = &graph->shadows[at.id];
        if (edge_count(shadow) == 0) break;
        uint32_t index = pick_edge(graph, shadow);
        if (shadow->edges[index] != NONE) at = (Pick){*edge(at.vertex, shadow, index), shadow->edges[index]};
    }
    if (at.vertex) CHECK_EQ(at.vertex->id, at.id);
    return at;
}

static void link_from_somewhere(Graph *graph, Pick target) {
    Pick owner = pick(graph);
    Shadow *shadow = &graph->shadows[owner.id];
    if (edge_count(shadow) == 0) return;
    uint32_t index = pick_edge(graph, shadow);
    Vertex **slot = edge(owner.vertex, shadow, index);
    if (below(graph, 4))
        CLR_STORE(graph->thread, *slot, target.vertex);
    else
        ClrCompareExchange(graph->thread, slot, (ClrObject *)target.vertex, (ClrObject *)*slot);
    shadow->edges[index] = target.id;
}

static void set_root(Graph *graph, Pick target) {
    uint32_t root = below(graph, ROOTS);
    graph->roots[root] = target.vertex;
    graph->root_ids[root] = target.id;
}

static void add_vertex(Graph *graph) {
    Kind kind = (Kind)below(graph, KINDS);
    uint32_t rarity = below(graph, 1000);
    int32_t length = (int32_t)(below(graph, rarity < 3    ? 200000
                                            : rarity < 40 ? 20000
                                                          : 150 * WORD_BYTES / 8) /
                               element_sizes[kind]);
    bool pinned = below(graph, 40) == 0;
    const ClrType *type = vertex_types[kind];
    Vertex *vertex = (Vertex *)(pinned ? AllocateNewArray(type, length, CLR_ALLOC_PINNED_OBJECT_HEAP)
                                       : ClrNewArray(graph->thread, type, length));
    CHECK(vertex);
    CHECK_BYTES(&vertex->id, 0, sizeof vertex->id + (size_t)length * element_sizes[kind]);

    uint32_t id = ++graph->last_id;
    Shadow *shadow = &graph->shadows[id];
    *shadow = (Shadow){.kind = kind, .length = length, .fixed_at = pinned ? vertex : NULL, .seen_at = vertex};
    shadow->edges = calloc((size_t)edge_count(shadow) + 1, sizeof *shadow->edges);
    vertex->id = id;
    if (kind == BYTES) memset(vertex->words, (uint8_t)id, (size_t)length);
    /* A new object needs no barrier. */
    for (int i = 0; i < 3 && edge_count(shadow) > 0; i++) {
        Pick target = pick(graph);
        uint32_t index = pick_edge(graph, shadow);
        *edge(vertex, shadow, index) = target.vertex;
        shadow->edges[index] = target.id;
    }
    link_from_somewhere(graph, (Pick){vertex, id});
    if (edge_count(shadow) > 1 && below(graph, 8) == 0) set_root(graph, (Pick){vertex, id});
}

static void copy_edges(Graph *graph) {
    Pick from = pick(graph), to = below(graph, 4) ? pick(graph) : from;
    Shadow *source = &graph->shadows[from.id], *destination = &graph->shadows[to.id];
    if (!from.vertex || !to.vertex || source->kind != REFERENCES || destination->kind != REFERENCES) return;
    uint32_t count = below(graph, 1 + (source->length < destination->length ? source : destination)->length);
    uint32_t read = below(graph, 1 + source->length - (int64_t)count);
    uint32_t write = below(graph, 1 + destination->length - (int64_t)count);
    CHECK_OK(ClrCopyReferences(graph->thread, to.vertex->words + write, from.vertex->words + read, count));
    memmove(destination->edges + write, source->edges + read, count * sizeof *source->edges);
}

static void retarget_handle(Graph *graph) {
    uint32_t index = below(graph, HANDLES);
    Pick target = pick(graph);
    CHECK_OK(ClrSetHandleTarget(graph->thread, graph->handles[index], (ClrObject *)target.vertex));
    graph->handle_ids[index] = target.id;
    graph->pinned[index] = target.vertex;
}

static void change_something(Graph *graph) {
    uint32_t choice = below(graph, 100);
    if (choice < 55)
        add_vertex(graph);
    else if (choice < 85)
        link_from_somewhere(graph, pick(graph));
    else if (choice < 88)
        link_from_somewhere(graph, (Pick){NULL, NONE});
    else if (choice < 97)
        copy_edges(graph);
    else
        retarget_handle(graph);
}

/* ---- The runs ---- */

static int steps;
static bool knows_every_root;

static void mutate(ClrThread *thread, int seed) {
    Graph *graph = calloc(1, sizeof *graph);
    *graph = (Graph){
        .thread = thread, .random = (uint64_t)seed, .shadows = calloc((size_t)steps + 1, sizeof(Shadow))};
    CHECK_OK(ClrAddRoots(thread, graph->roots, ROOTS));
    for (int i = 0; i < HANDLES; i++)
        CHECK(graph->handles[i] =
                  ClrCreateHandle(thread, NULL, i % 2 ? CLR_HANDLE_PINNED : CLR_HANDLE_STRONG));

    for (int step = 1; step <= steps; step++) {
        change_something(graph);
        if (step % (steps / 100) != 0) continue;
        set_context("seed %d, step %d", seed, step);
        uint32_t kind = below(graph, 8);
        if (kind <= 2) collect(thread, (int32_t)kind);
        if (kind == 3) compact(thread);
        int64_t reachable = compare_with_shadow(graph);
        if (kind == 2 && knows_every_root) CHECK_EQ(ClrGetTotalMemory(thread, false), reachable);
    }
    CHECK_GT(graph->moves_seen, steps / 100);

    CHECK_OK(ClrRemoveRoots(thread, graph->roots));
    for (int i = 0; i < HANDLES; i++) CHECK_OK(ClrFreeHandle(thread, graph->handles[i]));
    for (uint32_t id = 1; id <= graph->last_id; id++) free(graph->shadows[id].edges);
    free(graph->shadows);
    free(graph);
}

static void run_seeds(ClrThread *thread, int first_seed, int steps_each) {
    define_vertex_types();
    steps = steps_each;
    for (int seed = first_seed; seed < first_seed + 3; seed++) mutate(thread, seed);
}

static void run_exact(const char *settings, int first_seed, int steps_each) {
    knows_every_root = true;
    run_seeds(start_exact_heap(settings), first_seed, steps_each);
}

TEST(with_default_settings) { run_exact("", 10, 200000); }

TEST(with_a_small_nursery_and_the_verifier) { run_exact("GCGen0MaxBudget=262144 HeapVerify=1", 20, 40000); }

TEST(under_a_hard_limit) { run_exact("GCHeapHardLimit=25165824", 30, 100000); }

TEST(under_stress) { run_exact("GCStress=11 HeapVerify=1", 40, 4000); }

TEST(with_conservative_roots) { run_seeds(start_conservative_heap("HeapVerify=1"), 50, 40000); }

TEST(on_four_threads) {
    ClrThread *thread = start_exact_heap("");
    define_vertex_types();
    steps = 100000;
    run_threads(thread, 4, mutate);
}
