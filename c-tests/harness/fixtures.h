/* What most cases need: a started heap, a few types, and ways to build, collect and measure. */
#ifndef FIXTURES_H
#define FIXTURES_H

#include "clrheap_inline.h"
#include "harness.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Types ---- */

typedef struct Node {
    ClrObjectHead head;
    struct Node *next, *other;
    Int64 id;
} Node;

/* An array element with a reference between two numbers. */
typedef struct Entry {
    Int64 key;
    Node *value;
    Int64 check;
} Entry;

/* The bounds below stand for any length: C++ has no flexible array members. */
typedef struct NodeArray {
    ClrArrayHead head;
    Node *items[1 << 24];
} NodeArray;

typedef struct EntryArray {
    ClrArrayHead head;
    Entry items[1 << 24];
} EntryArray;

enum { POISON = 0xDD };

/* ---- Sizes in the heap. Each takes in the header, of one word. ---- */

enum {
    WORD_BYTES = sizeof(void *),
    MIN_OBJECT_BYTES = 3 * WORD_BYTES,
    /* The header, the type word, and the length in a word of its own. */
    ARRAY_BASE_BYTES = 3 * WORD_BYTES,
    /* The header, the type word, the length and the terminator. */
    STRING_BASE_BYTES = 2 * WORD_BYTES + 4 + 2,
    NODE_BYTES = 4 * WORD_BYTES + 8
};

#define IN_WHOLE_WORDS(bytes) (((int64_t)(bytes) + WORD_BYTES - 1) / WORD_BYTES * WORD_BYTES)
#define ARRAY_BYTES(length, element_size)                                                                    \
    IN_WHOLE_WORDS(ARRAY_BASE_BYTES + (int64_t)(length) * (int64_t)(element_size))
#define STRING_BYTES(length) IN_WHOLE_WORDS(STRING_BASE_BYTES + 2 * (int64_t)(length))

/* Named "Node", "byte[]", "Node[]" and "Entry[]". */
extern const ClrType *node_type, *bytes_type, *nodes_type, *entries_type;

/* Starts no heap. The start functions below call it. */
void define_fixture_types(void);

/* ---- Starting the default heap. `settings` is like "GCStress=1 HeapVerify=1", or empty. ---- */

ClrThread *start_heap(uint32_t flags, const char *settings);
ClrThread *start_exact_heap(const char *settings);
ClrThread *start_conservative_heap(const char *settings);

/* ---- Building. Each of these may collect, and fails the case if the heap refuses. ---- */

Node *new_node(ClrThread *thread, int64_t id);
ClrObject *new_bytes(ClrThread *thread, int32_t length, uint8_t fill, bool pinned);
NodeArray *new_nodes(ClrThread *thread, int32_t length, bool pinned);
EntryArray *new_entries(ClrThread *thread, int32_t length, bool pinned);
ClrObject *new_text(ClrThread *thread, const char *utf8);

/* Nodes with the ids 0 to count - 1, linked through `next`. */
Node *new_list(ClrThread *thread, int64_t count);

/* Allocates garbage full of non-zero bytes, which overwrites whatever was wrongly freed. */
void churn(ClrThread *thread, int64_t bytes);

/* ---- Collecting ---- */

void collect(ClrThread *thread, int32_t generation);
void compact(ClrThread *thread);

/* Takes all that is live and not pinned to generation 2. */
void make_old(ClrThread *thread);

/* ---- Figures ---- */

typedef struct LiveBytes {
    int64_t small, large, pinned;
} LiveBytes;

ClrMemoryInfo last_collection(ClrThread *thread);

/* Runs a full collection, and gives what it left in each of the three heaps. */
LiveBytes live_bytes(ClrThread *thread);

/* "soh", "loh" or "poh" for the only live object, which it keeps through a full collection. */
const char *heap_of_only_object(ClrThread *thread, ClrObject *object);

int32_t generation_of(ClrThread *thread, const void *object);

/* What EnumerateConfigurationValues gives for a name that it reports exactly once. */
int64_t reported_setting(const char *name);

/* ---- Threads ---- */

/* Runs `body` on `count` new attached threads, and waits for them in native mode. */
void run_threads(ClrThread *thread, int count, void (*body)(ClrThread *thread, int index));

/* ---- Checks ---- */

#define CHECK_OK(call) ((call) == CLR_OK ? (void)0 : FAIL("%s failed: %s", #call, ClrLastErrorMessage()))

/* `call` returns `failure`, and itself sets the last error to `status`, with `part` in the message. */
#define CHECK_FAILS(call, failure, status, part)                                                             \
    do {                                                                                                     \
        fixtures_displace_error(status);                                                                     \
        HARNESS_COMPARE(call, ==, failure, #call " == " #failure);                                           \
        CHECK_TEXT(ClrStatusName(ClrLastError()), ClrStatusName(status));                                    \
        CHECK_CONTAINS(ClrLastErrorMessage(), part);                                                         \
    } while (0)

/* The same for a call that returns a pointer, and for one that returns its status. */
#define CHECK_NULL(call, status, part) CHECK_FAILS(call, NULL, status, part)
#define CHECK_STATUS(call, status, part) CHECK_FAILS(call, status, status, part)

#define CHECK_NODE(node, expected_id) fixtures_check_node(__FILE__, __LINE__, node, expected_id)
#define CHECK_LIST(list, count) fixtures_check_list(__FILE__, __LINE__, list, count)
#define CHECK_STRING(string, utf8) fixtures_check_string(__FILE__, __LINE__, string, utf8)

/* The node is intact, and no longer at `before`. */
#define CHECK_MOVED(node, before, expected_id)                                                               \
    do {                                                                                                     \
        CHECK_NE(node, before);                                                                              \
        CHECK_NODE(node, expected_id);                                                                       \
    } while (0)

void fixtures_displace_error(ClrStatus expected);
void fixtures_check_node(const char *file, int line, const void *node, int64_t id);
void fixtures_check_list(const char *file, int line, const Node *list, int64_t count);
void fixtures_check_string(const char *file, int line, const ClrObject *string, const char *utf8);

#ifdef __cplusplus
}
#endif

#endif
