#include "fixtures.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

const ClrType *node_type, *bytes_type, *nodes_type, *entries_type;

static void *granted(const void *result) {
    if (!result) FAIL("%s: %s", ClrStatusName(ClrLastError()), ClrLastErrorMessage());
    return (void *)result;
}

void define_fixture_types(void) {
    if (node_type) return;
    ClrSlots links = {.offset = offsetof(Node, next), .count = 2, .kind = CLR_SLOT_REFERENCE};
    ClrTypeDescriptor node = {
        .size = sizeof node, .name = "Node", .instanceSize = sizeof(Node), .fields = &links, .fieldCount = 1};
    node_type = granted(ClrDefineType(&node));
    bytes_type = granted(ClrDefineArrayType("byte[]", 1, NULL, 0));
    nodes_type = granted(ClrDefineArrayType("Node[]", sizeof(Node *), &(uint32_t){0}, 1));
    entries_type =
        granted(ClrDefineArrayType("Entry[]", sizeof(Entry), &(uint32_t){offsetof(Entry, value)}, 1));
}

ClrThread *start_heap(uint32_t flags, const char *settings) {
    const char *list[16] = {NULL};
    char *words = strdup(settings);
    int count = 0;
    for (char *word = strtok(words, " "); word; word = strtok(NULL, " ")) {
        CHECK_LT(count, COUNT_OF(list) - 1);
        list[count++] = word;
    }
    ClrHeapOptions options = {.size = sizeof options, .flags = flags, .settings = list};
    CHECK_OK(ClrConfigureDefaultHeap(&options));
    free(words);
    define_fixture_types();
    return granted(ClrCurrentThread());
}

ClrThread *start_exact_heap(const char *settings) { return start_heap(CLR_HEAP_EXACT_ROOTS, settings); }

ClrThread *start_conservative_heap(const char *settings) { return start_heap(0, settings); }

/* ---- Building ---- */

Node *new_node(ClrThread *thread, int64_t id) {
    Node *node = granted(CLR_NEW(thread, node_type, Node));
    node->id = id;
    return node;
}

ClrObject *new_bytes(ClrThread *thread, int32_t length, uint8_t fill, bool pinned) {
    ClrObject *bytes = granted(ClrAllocateArray(thread, bytes_type, length, pinned));
    memset(ClrElements(bytes), fill, (size_t)length);
    return bytes;
}

static void *new_array(ClrThread *thread, const ClrType *type, int32_t length, bool pinned) {
    return granted(pinned ? AllocateNewArray(type, length, CLR_ALLOC_PINNED_OBJECT_HEAP)
                          : ClrNewArray(thread, type, length));
}

NodeArray *new_nodes(ClrThread *thread, int32_t length, bool pinned) {
    return new_array(thread, nodes_type, length, pinned);
}

EntryArray *new_entries(ClrThread *thread, int32_t length, bool pinned) {
    return new_array(thread, entries_type, length, pinned);
}

ClrObject *new_text(ClrThread *thread, const char *utf8) {
    return granted(ClrStringFromUtf8(thread, utf8, strlen(utf8)));
}

Node *new_list(ClrThread *thread, int64_t count) {
    Node *list = NULL;
    ClrPushRoot(thread, &list);
    while (count > 0) {
        Node *node = new_node(thread, --count);
        node->next = list;
        list = node;
    }
    ClrPopRoots(thread, 1);
    return list;
}

void churn(ClrThread *thread, int64_t bytes) {
    enum { PIECE = 256 };
    for (; bytes > 0; bytes -= PIECE) new_bytes(thread, PIECE - ARRAY_BASE_BYTES, 0xAB, false);
}

/* ---- Collecting ---- */

void collect(ClrThread *thread, int32_t generation) {
    CHECK_OK(ClrCollect(thread, generation, CLR_COLLECT_BLOCKING));
}

void compact(ClrThread *thread) { CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_COMPACTING)); }

void make_old(ClrThread *thread) {
    /* Big objects stay young for several collections, whatever generation they report. */
    for (int i = 0; i < 6; i++) collect(thread, 2);
}

/* ---- Figures ---- */

ClrMemoryInfo last_collection(ClrThread *thread) {
    ClrMemoryInfo info = {.size = sizeof info};
    CHECK_OK(ClrGetMemoryInfo(thread, CLR_COLLECTION_ANY, &info));
    return info;
}

LiveBytes live_bytes(ClrThread *thread) {
    collect(thread, 2);
    ClrMemoryInfo info = last_collection(thread);
    int64_t live[5];
    for (int i = 0; i < COUNT_OF(live); i++)
        live[i] = info.generations[i].sizeAfterBytes - info.generations[i].fragmentationAfterBytes;
    return (LiveBytes){.small = live[0] + live[1] + live[2], .large = live[3], .pinned = live[4]};
}

const char *heap_of_only_object(ClrThread *thread, ClrObject *object) {
    ClrPushRoot(thread, &object);
    LiveBytes live = live_bytes(thread);
    ClrPopRoots(thread, 1);
    if ((live.small != 0) + (live.large != 0) + (live.pinned != 0) != 1)
        FAIL("one object left %" PRId64 " small, %" PRId64 " large and %" PRId64 " pinned bytes", live.small,
             live.large, live.pinned);
    return live.small ? "soh" : live.large ? "loh" : "poh";
}

int32_t generation_of(ClrThread *thread, const void *object) { return ClrGetGeneration(thread, object); }

typedef struct Search {
    const char *name;
    int64_t value;
    int matches;
} Search;

static void match_setting(void *context, const char *name, const char *public_key, ClrConfigurationType type,
                          int64_t data) {
    (void)public_key, (void)type;
    Search *search = context;
    if (strcmp(name, search->name) != 0) return;
    search->value = data;
    search->matches++;
}

int64_t reported_setting(const char *name) {
    Search search = {.name = name};
    EnumerateConfigurationValues(&search, match_setting);
    if (search.matches != 1) FAIL("%s is reported %d times", name, search.matches);
    return search.value;
}

/* ---- Threads ---- */

typedef struct Worker {
    pthread_t id;
    void (*body)(ClrThread *, int);
    int index;
} Worker;

static void *run_worker(void *argument) {
    Worker *worker = argument;
    set_context("thread %d", worker->index);
    worker->body(granted(ClrCurrentThread()), worker->index);
    return NULL;
}

void run_threads(ClrThread *thread, int count, void (*body)(ClrThread *, int)) {
    Worker *workers = calloc((size_t)count, sizeof *workers);
    CHECK(workers);
    CHECK_OK(ClrEnterNative(thread));
    for (int i = 0; i < count; i++) {
        workers[i] = (Worker){.body = body, .index = i};
        CHECK_EQ(pthread_create(&workers[i].id, NULL, run_worker, &workers[i]), 0);
    }
    for (int i = 0; i < count; i++) CHECK_EQ(pthread_join(workers[i].id, NULL), 0);
    CHECK_OK(ClrLeaveNative(thread));
    free(workers);
}

/* ---- Checks ---- */

/* The last error outlives its call, so one left by an earlier call could pass for the expected one. */
void fixtures_displace_error(ClrStatus expected) {
    if (ClrLastError() != expected) return;
    if (expected == CLR_ARGUMENT)
        ClrDefineType(NULL);
    else
        ClrDefineArrayType("void[]", 0, NULL, 0);
    CHECK_NE(ClrLastError(), expected);
}

void fixtures_check_node(const char *file, int line, const void *object, int64_t id) {
    const Node *node = object;
    if (!node) harness_fail(file, line, "node %" PRId64 " is NULL", id);
    if (node->head.type != node_type || node->id != id)
        harness_fail(file, line, "%p should be node %" PRId64 ", but has type %p and id %" PRId64, object, id,
                     (const void *)node->head.type, node->id);
}

void fixtures_check_list(const char *file, int line, const Node *list, int64_t count) {
    for (int64_t id = 0; id < count; id++, list = list->next) fixtures_check_node(file, line, list, id);
    if (list) harness_fail(file, line, "the list goes on after %" PRId64 " nodes", count);
}

void fixtures_check_string(const char *file, int line, const ClrObject *string, const char *utf8) {
    if (!string) harness_fail(file, line, "no string: %s", ClrLastErrorMessage());
    size_t capacity = 3 * (size_t)ClrLength(string) + 1;
    char *text = malloc(capacity);
    CHECK(text);
    int64_t count = ClrStringToUtf8(string, text, capacity);
    harness_check_text(file, line, text, utf8);
    CHECK_EQ(count, strlen(utf8));
    CHECK_EQ(ClrChars((ClrObject *)string)[ClrLength(string)], 0);
    free(text);
}
