/* Makes the mistake that its argument names, for the messages in docs/troubleshooting.md. */
#include <clrheap_inline.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct Node {
    ClrObjectHead head;
    struct Node *next;
} Node;

static ClrThread *thread;
static const ClrType *node_type;
static Node *global;

static Node *new_node(void) { return CLR_NEW(thread, node_type, Node); }

static void fill_the_heap(void) {
    ClrAddRoots(thread, &global, 1);
    for (Node *node; (node = new_node()); global = node) node->next = global;
}

static void miss_a_barrier(void) {
    Node *old = (Node *)ClrAllocateObject(thread, node_type, true);
    ClrPushRoot(thread, &old);
    ClrCollect(thread, 0, 0);
    old->next = new_node();
    ClrCollect(thread, 0, 0);
}

static void miss_a_root(void) {
    Node *holder = (Node *)ClrAllocateObject(thread, node_type, true);
    ClrPushRoot(thread, &holder);
    global = new_node();
    ClrCollect(thread, 0, 0);
    CLR_STORE(thread, holder->next, global);
    ClrCollect(thread, 0, 0);
}

static void forget_a_field(void) {
    node_type = ClrDefineType(&(ClrTypeDescriptor){
        .size = sizeof(ClrTypeDescriptor), .name = "Node", .instanceSize = sizeof(Node)});
    ClrAddRoots(thread, &global, 1);
    global = new_node();
    global->next = new_node();
    ClrCollect(thread, 0, 0);
}

static void pop_too_many_roots(void) {
    ClrPopRoots(thread, 1);
    for (int i = 0; i < 100000; i++) new_node();
}

static void allocate_in_native_mode(void) {
    ClrEnterNative(thread);
    new_node();
}

static void *collect_with(void *record) {
    ClrCollect(record ? record : ClrCurrentThread(), 0, 0);
    printf("%s: %s\n", ClrStatusName(ClrLastError()), ClrLastErrorMessage());
    exit(0);
}

static void run_on_a_thread(ClrThread *record) {
    pthread_t other;
    pthread_create(&other, NULL, collect_with, record);
    pthread_join(other, NULL);
}

static void share_a_thread(void) { run_on_a_thread(thread); }

static void print_and_exit(void *unused, const char *message) {
    (void)unused;
    dprintf(STDOUT_FILENO, "clrheap: %s\n", message);
    _exit(0);
}

static void loop_without_polling(void) {
    pthread_t other;
    ClrSetLogCallback(print_and_exit, NULL);
    pthread_create(&other, NULL, collect_with, NULL);
    for (;;) sched_yield();
}

static void configure_late(void) {
    ClrConfigureDefaultHeap(&(ClrHeapOptions){.size = sizeof(ClrHeapOptions)});
}
static void forget_the_size(void) { ClrCreateHeap(&(ClrHeapOptions){0}); }
static void exit_before_a_snapshot(void) { ClrSetDiagnostic(thread, "GCSnapshot", "1"); }
static void use_newer_headers(void) { ClrNewObjectSlow(thread, node_type, CLR_ABI_VERSION + 1); }

int main(int argc, char **argv) {
    ClrConfigureDefaultHeap(&(ClrHeapOptions){.size = sizeof(ClrHeapOptions), .flags = CLR_HEAP_EXACT_ROOTS});
    thread = ClrCurrentThread();
    node_type = ClrDefineType(&(ClrTypeDescriptor){.size = sizeof(ClrTypeDescriptor),
                                                   .name = "Node",
                                                   .instanceSize = sizeof(Node),
                                                   .fields = &(ClrSlots){offsetof(Node, next), .count = 1},
                                                   .fieldCount = 1});
#define MISTAKE(name)                                                                                        \
    if (argc > 1 && strcmp(argv[1], #name) == 0) name()
    MISTAKE(fill_the_heap);
    MISTAKE(miss_a_barrier);
    MISTAKE(miss_a_root);
    MISTAKE(forget_a_field);
    MISTAKE(pop_too_many_roots);
    MISTAKE(allocate_in_native_mode);
    MISTAKE(share_a_thread);
    MISTAKE(loop_without_polling);
    MISTAKE(configure_late);
    MISTAKE(forget_the_size);
    MISTAKE(use_newer_headers);
    MISTAKE(exit_before_a_snapshot);
    if (ClrLastError() != CLR_OK) printf("%s: %s\n", ClrStatusName(ClrLastError()), ClrLastErrorMessage());
    return 0;
}
