/* Heaps of shapes that the frozen suite lacks. ../README.md defines them. */
#include "rewired.h"
#include "suite.h"

enum { FIFO_LENGTH = 200000, FIFO_OPS = 3000000 };

/* A linked queue: each cell outlives several nurseries, and a dead one still points at the live ones. */
static uint64_t fifo(gc_thread *t) {
    uint64_t sum = 0, rng = 5;
    gc_ref source = new_source(t), entry = NULL;
    gc_push(t, &source);
    gc_push(t, &entry);
    gc_ref head = gc_new(t, &TYPE_NODE), tail = head;
    gc_push(t, &head);
    gc_push(t, &tail);
    at_start = take_sample();
    for (uint64_t id = 0; id < FIFO_OPS; id++) {
        entry = new_entry(t, &source, &rng, id);
        gc_ref cell = gc_new(t, &TYPE_NODE);
        gc_store(t, cell, 1, entry);
        gc_store(t, tail, 0, cell);
        tail = cell;
        if (id < FIFO_LENGTH) continue;
        gc_ref spent = head;
        head = GC_REFS(spent)[0];
        gc_free(t, spent);
        sum = mix(sum, consume_entry(t, GC_REFS(head)[1]));
    }
    at_stop = take_sample();
    gc_pop(t, 4);
    return sum;
}

/* A splay node is an array of three references. Its value is an entry: a tree, a string and the key. */
enum { LEFT, RIGHT, VALUE };
enum { SPLAY_NODES = 8000, SPLAY_OPS = 300000, SPLAY_PAYLOAD_DEPTH = 5 };

GC_INLINE uint64_t key_of(gc_ref node) { return GC_WORDS(GC_ELEMS(node)[VALUE])[2]; }

static gc_ref new_splay_node(gc_thread *t, gc_ref *source, uint64_t *rng, uint64_t key) {
    gc_ref tree = build_tree(t, SPLAY_PAYLOAD_DEPTH);
    gc_push(t, &tree);
    gc_ref label = substring(t, source, rng, 24);
    gc_push(t, &label);
    gc_ref value = gc_new(t, &TYPE_ENTRY);
    gc_push(t, &value);
    gc_store(t, value, 0, tree);
    gc_store(t, value, 1, label);
    GC_WORDS(value)[2] = key;
    gc_ref node = gc_new_array(t, &TYPE_REFS, 3);
    gc_store_elem(t, node, VALUE, value);
    gc_pop(t, 3);
    return node;
}

static uint64_t consume_splay_node(gc_thread *t, gc_ref node) {
    gc_ref value = GC_ELEMS(node)[VALUE], label = GC_REFS(value)[1];
    uint64_t digest = key_of(node) + consume_tree(t, GC_REFS(value)[0]) + GC_CHARS(label)[0];
    gc_free(t, label);
    gc_free(t, value);
    gc_free(t, node);
    return digest;
}

/* Top-down: gives the new root, which has `key` or a neighbour of it. Allocates nothing. */
static gc_ref splay_at(gc_thread *t, gc_ref node, uint64_t key) {
    gc_ref top[2] = {NULL, NULL}, inmost[2] = {NULL, NULL}; /* of the trees of smaller and of greater keys */
    while (key != key_of(node)) {
        int side = key > key_of(node);
        gc_ref child = GC_ELEMS(node)[side];
        if (child && key != key_of(child) && (key > key_of(child)) == side) {
            gc_store_elem(t, node, side, GC_ELEMS(child)[!side]);
            gc_store_elem(t, child, !side, node);
            node = child;
            child = GC_ELEMS(node)[side];
        }
        if (!child) break;
        if (inmost[!side]) gc_store_elem(t, inmost[!side], side, node);
        if (!top[!side]) top[!side] = node;
        inmost[!side] = node;
        node = child;
    }
    for (int side = LEFT; side <= RIGHT; side++) {
        if (!top[side]) continue;
        gc_store_elem(t, inmost[side], !side, GC_ELEMS(node)[side]);
        gc_store_elem(t, node, side, top[side]);
    }
    return node;
}

static gc_ref splay_insert(gc_thread *t, gc_ref root, gc_ref node) {
    if (!root) return node;
    root = splay_at(t, root, key_of(node));
    int side = key_of(node) > key_of(root);
    gc_store_elem(t, node, side, GC_ELEMS(root)[side]);
    gc_store_elem(t, node, !side, root);
    gc_store_elem(t, root, side, NULL);
    return node;
}

static gc_ref without_root(gc_thread *t, gc_ref root) {
    if (!GC_ELEMS(root)[LEFT]) return GC_ELEMS(root)[RIGHT];
    gc_ref greatest = splay_at(t, GC_ELEMS(root)[LEFT], key_of(root));
    gc_store_elem(t, greatest, RIGHT, GC_ELEMS(root)[RIGHT]);
    return greatest;
}

/* Lifetimes are random, and every operation rewires old nodes. */
static uint64_t splay(gc_thread *t) {
    uint64_t sum = 0, rng = 6;
    gc_ref source = new_source(t), root = NULL;
    gc_push(t, &source);
    gc_push(t, &root);
    at_start = take_sample();
    for (uint64_t id = 0; id < SPLAY_OPS; id++) {
        uint64_t key = (uint64_t)below(&rng, UINT32_MAX) << 32 | id; /* the low half makes it unique */
        gc_ref node = new_splay_node(t, &source, &rng, key);
        root = splay_insert(t, root, node);
        if (id < SPLAY_NODES) continue;
        gc_ref victim = splay_at(t, root, (uint64_t)below(&rng, UINT32_MAX) << 32);
        root = without_root(t, victim);
        sum = mix(sum, consume_splay_node(t, victim));
    }
    at_stop = take_sample();
    gc_pop(t, 2);
    return sum;
}

enum { LIST_LENGTH = 4000000, LIST_MAPS = 4 };

/* One chain, which no second thread can help to trace. Each pass maps it to a new one in reverse. */
static uint64_t list(gc_thread *t) {
    uint64_t sum = 0;
    gc_ref from = NULL, to = NULL;
    gc_push(t, &from);
    gc_push(t, &to);
    at_start = take_sample();
    for (int pass = 0; pass <= LIST_MAPS; pass++) {
        for (uint64_t i = 0; i < LIST_LENGTH; i++) {
            gc_ref cell = gc_new(t, &TYPE_SMALL), spent = from;
            GC_WORDS(cell)[1] = spent ? mix(GC_WORDS(spent)[1], i) : i;
            gc_store(t, cell, 0, to);
            to = cell;
            if (spent) from = GC_REFS(spent)[0];
            gc_free(t, spent);
        }
        from = to;
        to = NULL;
    }
    for (; from; from = GC_REFS(from)[0]) sum = mix(sum, GC_WORDS(from)[1]);
    at_stop = take_sample();
    gc_pop(t, 2);
    return sum;
}

enum { PHASE_ROUNDS = 3, PHASE_ENTRIES = 400000, PHASE_TREES = 60000, PHASE_BUFFERS = 4000 };

/* What a policy learns in one phase is wrong in the next: all survives, then nothing, then the old data dies
 * and the objects are big. */
static uint64_t phases(gc_thread *t) {
    uint64_t sum = 0, rng = 7;
    gc_ref source = new_source(t), table = NULL;
    gc_push(t, &source);
    gc_push(t, &table);
    at_start = take_sample();
    for (int round = 0; round < PHASE_ROUNDS; round++) {
        table = new_table(t, &source, &rng, PHASE_ENTRIES);
        for (int i = 0; i < PHASE_TREES; i++) sum = mix(sum, consume_tree(t, build_tree(t, 5)));
        for (int i = 0; i < PHASE_ENTRIES; i++) sum = mix(sum, consume_entry(t, GC_ELEMS(table)[i]));
        gc_free(t, table);
        table = NULL;
        for (int i = 0; i < PHASE_BUFFERS; i++) {
            uint32_t length = 4096 + below(&rng, 1 << 17);
            gc_ref buffer = gc_new_array(t, &TYPE_BYTES, length);
            memset(GC_BYTES(buffer), i, length / 4);
            sum = mix(sum, GC_BYTES(buffer)[length / 8] + GC_BYTES(buffer)[length / 2]);
            gc_free(t, buffer);
        }
    }
    at_stop = take_sample();
    gc_pop(t, 2);
    return sum;
}

enum { FRAGMENT_ENTRIES = 2000000, FRAGMENT_ROUNDS = 6 };

/* Full collections of a heap whose objects lie in no order, and among ever more holes. */
static uint64_t fragmented(gc_thread *t) {
    uint64_t sum = 0, rng = 8;
    gc_ref source = new_source(t);
    gc_push(t, &source);
    gc_ref table = new_table(t, &source, &rng, FRAGMENT_ENTRIES);
    gc_push(t, &table);
    gc_collect_full(t);
    gc_collect_full(t); /* old before the shuffle, so that copying cannot restore the order */
    for (uint32_t i = FRAGMENT_ENTRIES - 1; i > 0; i--) {
        uint32_t other = below(&rng, i + 1);
        gc_ref entry = GC_ELEMS(table)[i];
        gc_store_elem(t, table, i, GC_ELEMS(table)[other]);
        gc_store_elem(t, table, other, entry);
    }
    uint32_t live = FRAGMENT_ENTRIES;
    at_start = take_sample();
    for (int round = 0; round < FRAGMENT_ROUNDS; round++) {
        for (uint32_t kept = live / 4 * 3; live > kept;) gc_store_elem(t, table, --live, NULL);
        gc_collect_full(t);
    }
    at_stop = take_sample();
    for (uint32_t i = 0; i < live; i++) sum = mix(sum, consume_entry(t, GC_ELEMS(table)[i]));
    gc_pop(t, 2);
    return sum;
}

int main(int argc, char **argv) {
    const workload shapes[] = {{"fifo", fifo},
                               {"splay", splay},
                               {"list", list},
                               {"phases", phases},
                               {"fragmented", GC_EXPLICIT_FREE ? NULL : fragmented},
                               {"lru", lru},
                               {"persistent", GC_EXPLICIT_FREE ? NULL : persistent},
                               {"rehash", rehash},
                               {"graph", GC_EXPLICIT_FREE ? NULL : graph}};
    return run_named(shapes, COUNT_OF(shapes), argc, argv);
}
