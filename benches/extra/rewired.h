/* Shapes in which much survives or is rewired. ../README.md defines them. */
#include "suite.h"

/* A link of the cache is an array of three references. */
enum { NEWER, OLDER, ENTRY };
enum { LRU_KEYS = 1 << 20, LRU_CAPACITY = 200000, LRU_OPS = 4000000 };

GC_INLINE void unlink_from_ring(gc_thread *t, gc_ref link) {
    gc_ref newer = GC_ELEMS(link)[NEWER], older = GC_ELEMS(link)[OLDER];
    gc_store_elem(t, newer, OLDER, older);
    gc_store_elem(t, older, NEWER, newer);
}

GC_INLINE void link_as_newest(gc_thread *t, gc_ref head, gc_ref link) {
    gc_ref newest = GC_ELEMS(head)[OLDER];
    gc_store_elem(t, link, OLDER, newest);
    gc_store_elem(t, link, NEWER, head);
    gc_store_elem(t, newest, NEWER, link);
    gc_store_elem(t, head, OLDER, link);
}

/* A hit rewires four old links, and a miss evicts the least recently used. An evicted link keeps its own. */
static uint64_t lru(gc_thread *t) {
    uint64_t sum = 0, rng = 9, size = 0;
    gc_ref source = new_source(t), entry = NULL;
    gc_push(t, &source);
    gc_push(t, &entry);
    gc_ref index = gc_new_array(t, &TYPE_REFS, LRU_KEYS);
    gc_push(t, &index);
    gc_ref head = gc_new_array(t, &TYPE_REFS, 3);
    gc_push(t, &head);
    gc_store_elem(t, head, NEWER, head);
    gc_store_elem(t, head, OLDER, head);
    at_start = take_sample();
    for (uint32_t op = 0; op < LRU_OPS; op++) {
        uint32_t key = below(&rng, 1 + below(&rng, 1 + below(&rng, LRU_KEYS))); /* low keys are popular */
        gc_ref link = GC_ELEMS(index)[key];
        if (link) {
            unlink_from_ring(t, link);
        } else {
            entry = new_entry(t, &source, &rng, key);
            link = gc_new_array(t, &TYPE_REFS, 3);
            gc_store_elem(t, link, ENTRY, entry);
            gc_store_elem(t, index, key, link);
            size++;
        }
        link_as_newest(t, head, link);
        if (size <= LRU_CAPACITY) continue;
        gc_ref oldest = GC_ELEMS(head)[NEWER], evicted = GC_ELEMS(oldest)[ENTRY];
        unlink_from_ring(t, oldest);
        gc_store_elem(t, index, GC_WORDS(evicted)[2], NULL);
        sum = mix(sum, consume_entry(t, evicted));
        gc_free(t, oldest);
        size--;
    }
    at_stop = take_sample();
    gc_pop(t, 4);
    return sum;
}

enum { TRIE_BITS = 3, TRIE_WIDTH = 1 << TRIE_BITS, TRIE_LEVELS = 7, TRIE_KEYS = 1000000 };
enum { TRIE_OPS = 3000000, TRIE_VERSIONS = 1024 };

GC_INLINE uint32_t branch_of(uint32_t key, int level) { return key >> TRIE_BITS * level & (TRIE_WIDTH - 1); }

/* A copy of the path from `node`, which may be NULL, to a new value for `key`. */
static gc_ref with_value(gc_thread *t, gc_ref node, int level, uint32_t key, uint64_t value) {
    if (level < 0) {
        gc_ref box = gc_new(t, &TYPE_SMALL);
        GC_WORDS(box)[1] = value;
        return box;
    }
    uint32_t branch = branch_of(key, level);
    gc_push(t, &node);
    gc_ref child = with_value(t, node ? GC_ELEMS(node)[branch] : NULL, level - 1, key, value);
    gc_push(t, &child);
    gc_ref copy = gc_new_array(t, &TYPE_REFS, TRIE_WIDTH);
    for (int i = 0; node && i < TRIE_WIDTH; i++) gc_store_elem(t, copy, i, GC_ELEMS(node)[i]);
    gc_store_elem(t, copy, branch, child);
    gc_pop(t, 2);
    return copy;
}

static uint64_t value_in(gc_ref node, uint32_t key) {
    for (int level = TRIE_LEVELS - 1; node && level >= 0; level--)
        node = GC_ELEMS(node)[branch_of(key, level)];
    return node ? GC_WORDS(node)[1] : 0;
}

/* Each update copies a path. The top of it dies at once and the bottom lasts, so lifetimes are of every
 * length. */
static uint64_t persistent(gc_thread *t) {
    uint64_t sum = 0, rng = 10;
    gc_ref versions = gc_new_array(t, &TYPE_REFS, TRIE_VERSIONS), root = NULL;
    gc_push(t, &versions);
    gc_push(t, &root);
    at_start = take_sample();
    for (uint32_t op = 0; op < TRIE_OPS; op++) {
        uint32_t key = below(&rng, TRIE_KEYS);
        sum = mix(sum, value_in(GC_ELEMS(versions)[op % TRIE_VERSIONS], key));
        root = with_value(t, root, TRIE_LEVELS - 1, key, op);
        gc_store_elem(t, versions, op % TRIE_VERSIONS, root);
    }
    at_stop = take_sample();
    gc_pop(t, 2);
    return sum;
}

/* A cell of a chain has the next cell, its value and its hash. */
enum { REHASH_ROUNDS = 4, REHASH_KEYS = 1000000, REHASH_FIRST_BUCKETS = 8 };

GC_INLINE void add_to_bucket(gc_thread *t, gc_ref buckets, gc_ref cell) {
    uint32_t bucket = GC_WORDS(cell)[2] & (GC_LENGTH(buckets) - 1);
    gc_store(t, cell, 0, GC_ELEMS(buckets)[bucket]);
    gc_store_elem(t, buckets, bucket, cell);
}

/* `buckets` points at a pushed variable. */
static void double_buckets(gc_thread *t, gc_ref *buckets) {
    gc_ref doubled = gc_new_array(t, &TYPE_REFS, 2 * (size_t)GC_LENGTH(*buckets));
    for (uint32_t i = 0; i < GC_LENGTH(*buckets); i++) {
        for (gc_ref cell = GC_ELEMS(*buckets)[i], next; cell; cell = next) {
            next = GC_REFS(cell)[0];
            add_to_bucket(t, doubled, cell);
        }
    }
    gc_free(t, *buckets);
    *buckets = doubled;
}

static uint64_t consume_buckets(gc_thread *t, gc_ref buckets) {
    uint64_t sum = 0;
    for (uint32_t i = 0; i < GC_LENGTH(buckets); i++) {
        for (gc_ref cell = GC_ELEMS(buckets)[i], next; cell; cell = next) {
            next = GC_REFS(cell)[0];
            sum = mix(sum, GC_CHARS(GC_REFS(cell)[1])[0]);
            gc_free(t, GC_REFS(cell)[1]);
            gc_free(t, cell);
        }
    }
    gc_free(t, buckets);
    return sum;
}

/* All survives until the table is dropped, and each doubling stores into every cell with no allocation
 * between. */
static uint64_t rehash(gc_thread *t) {
    uint64_t sum = 0, rng = 11;
    gc_ref source = new_source(t), buckets = NULL, value = NULL;
    gc_push(t, &source);
    gc_push(t, &buckets);
    gc_push(t, &value);
    at_start = take_sample();
    for (int round = 0; round < REHASH_ROUNDS; round++) {
        buckets = gc_new_array(t, &TYPE_REFS, REHASH_FIRST_BUCKETS);
        for (uint32_t size = 0; size < REHASH_KEYS; size++) {
            if (size == GC_LENGTH(buckets)) double_buckets(t, &buckets);
            value = substring(t, &source, &rng, 4 + below(&rng, 16));
            gc_ref cell = gc_new(t, &TYPE_ENTRY);
            gc_store(t, cell, 1, value);
            GC_WORDS(cell)[2] = below(&rng, UINT32_MAX);
            add_to_bucket(t, buckets, cell);
        }
        sum = mix(sum, consume_buckets(t, buckets));
        buckets = NULL;
    }
    at_stop = take_sample();
    gc_pop(t, 3);
    return sum;
}

/* A vertex is an array of 2 to 9 edges. */
enum { GRAPH_VERTICES = 1000000, GRAPH_OPS = 3000000 };

GC_INLINE gc_ref new_vertex(gc_thread *t, uint64_t *rng) {
    return gc_new_array(t, &TYPE_REFS, 2 + below(rng, 8));
}

GC_INLINE void connect(gc_thread *t, gc_ref vertex, gc_ref vertices, uint64_t *rng) {
    for (uint32_t i = 0; i < GC_LENGTH(vertex); i++)
        gc_store_elem(t, vertex, i, GC_ELEMS(vertices)[below(rng, GRAPH_VERTICES)]);
}

/* Every edge leads out of the cache. A replaced vertex loses its own, and lives while others lead to it. */
static uint64_t graph(gc_thread *t) {
    uint64_t sum = 0, rng = 12;
    gc_ref vertices = gc_new_array(t, &TYPE_REFS, GRAPH_VERTICES);
    gc_push(t, &vertices);
    at_start = take_sample();
    for (uint32_t i = 0; i < GRAPH_VERTICES; i++) {
        gc_ref vertex = new_vertex(t, &rng);
        gc_store_elem(t, vertices, i, vertex);
    }
    for (uint32_t i = 0; i < GRAPH_VERTICES; i++) connect(t, GC_ELEMS(vertices)[i], vertices, &rng);
    for (uint32_t op = 0; op < GRAPH_OPS; op++) {
        gc_ref vertex = new_vertex(t, &rng);
        connect(t, vertex, vertices, &rng);
        uint32_t slot = below(&rng, GRAPH_VERTICES);
        gc_ref replaced = GC_ELEMS(vertices)[slot];
        sum = mix(sum, GC_LENGTH(GC_ELEMS(replaced)[0]));
        for (uint32_t i = 0; i < GC_LENGTH(replaced); i++) gc_store_elem(t, replaced, i, NULL);
        gc_store_elem(t, vertices, slot, vertex);
    }
    at_stop = take_sample();
    gc_pop(t, 1);
    return sum;
}
