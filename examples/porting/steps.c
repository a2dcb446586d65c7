/* A queue, ported as in docs/embedding.md. STEP chooses the code, and the argument the heap's flags. */
#include "check.h"

typedef struct Node {
    ClrObjectHead head;
    struct Node *next;
    ClrObject *text;
} Node;

static ClrThread *thread;
static const ClrType *nodeType;
static Node *first, *last;

static void start(uint32_t flags) {
    ClrHeapOptions options = {.size = sizeof options, .flags = flags};
    CHECK(ClrConfigureDefaultHeap(&options) == CLR_OK);
    CHECK(thread = ClrCurrentThread());

    ClrSlots references = {.offset = offsetof(Node, next), .count = 2};
    ClrTypeDescriptor node = {.size = sizeof node,
                              .name = "Node",
                              .instanceSize = sizeof(Node),
                              .fields = &references,
                              .fieldCount = 1};
    CHECK(nodeType = ClrDefineType(&node));
}

#if STEP < 5
static Node *newNode(ClrObject *text) {
    Node *node = CLR_NEW(thread, nodeType, Node);
    CHECK(node);
    node->text = text;
    return node;
}
#else
static Node *newNode(ClrObject *text) {
    ClrPushRoot(thread, &text);
    Node *node = CLR_NEW(thread, nodeType, Node);
    ClrPopRoots(thread, 1);
    CHECK(node);
    node->text = text;
    return node;
}
#endif

#if STEP < 3
static void append(Node *node) {
    last->next = node;
    last = node;
}
#else
static void append(Node *node) {
    CLR_STORE(thread, last->next, node);
    last = node;
}
#endif

#if STEP < 4
static size_t hashOf(Node *node) { return (uintptr_t)node >> 3; }
#else
static size_t hashOf(Node *node) { return (size_t)ClrGetIdentityHash(thread, (ClrObject *)node); }
#endif

enum { LENGTH = 200 };

int main(int argc, char **argv) {
    CHECK(argc == 2);
    start((uint32_t)atoi(argv[1]));
#if STEP >= 5
    CHECK(ClrAddRoots(thread, &first, 1) == CLR_OK);
    CHECK(ClrAddRoots(thread, &last, 1) == CLR_OK);
#endif
    size_t hashes[LENGTH];
    first = last = newNode(NULL);
    for (int i = 0; i < LENGTH; i++) {
        append(newNode(ClrNewString(thread, i)));
        hashes[i] = hashOf(last);
        if (i % 10 == 0) CHECK(ClrCollect(thread, 1, CLR_COLLECT_BLOCKING) == CLR_OK);
    }
    Node *node = first->next;
    for (int i = 0; i < LENGTH; i++, node = node->next)
        CHECK(node && ClrLength(node->text) == i && hashOf(node) == hashes[i]);
    return 0;
}
