/* musl's threads have small stacks and keep their keys apart, its locks have no owner, and it cancels by our
 * signal. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cycles.h"

static pthread_t start(const pthread_attr_t *attributes, void *(*body)(void *)) {
    pthread_t id;
    CHECK_EQ(pthread_create(&id, attributes, body, NULL), 0);
    return id;
}

static void *join(pthread_t id) {
    void *result;
    CHECK_EQ(pthread_join(id, &result), 0);
    return result;
}

static void *collect_in_every_way(void *unused) {
    ClrThread *thread = ClrCurrentThread();
    churn(thread, 2 * MIB);
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
    compact(thread);
    return unused;
}

/* ---- Stacks, thread-local variables and keys ---- */

static _Thread_local Node *volatile own;
static pthread_key_t keys[PTHREAD_KEYS_MAX];
static int key_count;

static NOINLINE void fill_variables(ClrThread *thread) {
    own = new_list(thread, 100);
    for (int i = 0; i < key_count; i++) CHECK_EQ(pthread_setspecific(keys[i], new_node(thread, i)), 0);
}

/* The thread collects, and is then held while another does. */
static void *check_variables(void *unused) {
    Node *list = new_list(ClrCurrentThread(), 100);
    fill_variables(ClrCurrentThread());
    wipe_stack();
    collect_in_every_way(NULL);
    join(start(NULL, collect_in_every_way));
    CHECK_LIST(list, 100);
    CHECK_LIST(own, 100);
    for (int i = 0; i < key_count; i++) CHECK_NODE(pthread_getspecific(keys[i]), i);
    return unused;
}

TEST(the_value_of_every_key_is_a_root_on_any_thread) {
    start_conservative_heap("HeapVerify=1");
    while (pthread_key_create(&keys[key_count], NULL) == 0) key_count++;
    CHECK_GT(key_count, PTHREAD_KEYS_MAX - 10);
    check_variables(NULL);
    join(start(NULL, check_variables));
}

TEST(a_stack_of_the_hosts_own_has_its_variables_elsewhere) {
    start_conservative_heap("HeapVerify=1");
    CHECK_EQ(pthread_key_create(&keys[key_count++], NULL), 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK_EQ(pthread_attr_setstack(&attributes, malloc(128 * KIB), 128 * KIB), 0);
    join(start(&attributes, check_variables));
}

static void *start_and_use_the_heap(void *unused) {
    Node *list = new_list(start_conservative_heap("HeapVerify=1"), 100000);
    collect_in_every_way(NULL);
    join(start(NULL, collect_in_every_way));
    CHECK_LIST(list, 100000);
    return unused;
}

TEST(a_quarter_of_the_usual_stack_is_enough_to_start_a_heap_collect_and_be_held) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK_EQ(pthread_attr_setstacksize(&attributes, 32 * KIB), 0);
    join(start(&attributes, start_and_use_the_heap));
}

/* ---- The signal ---- */

static int ends[2];
static atomic_bool is_attached, has_cleaned_up;

static void clean_up(void *list) {
    CHECK_LIST(list, 100);
    has_cleaned_up = true;
}

static void *read_for_ever(void *unused) {
    pthread_cleanup_push(clean_up, new_list(ClrCurrentThread(), 100));
    is_attached = true;
    FAIL("read gave %zd", read(ends[0], &(char){0}, 1));
    pthread_cleanup_pop(false);
    return unused;
}

TEST(a_thread_can_be_cancelled_before_and_after_any_is_held) {
    start_conservative_heap("HeapVerify=1");
    CHECK_EQ(pipe(ends), 0);
    for (int round = 0; round < 3; round++) {
        is_attached = has_cleaned_up = false;
        pthread_t reader = start(NULL, read_for_ever);
        CHECK_SOON(is_attached);
        if (round != 0) collect_in_every_way(NULL);
        CHECK_EQ(pthread_cancel(reader), 0);
        CHECK_EQ(join(reader), PTHREAD_CANCELED);
        CHECK(has_cleaned_up);
    }
}

/* ---- The C library's locks and lists ---- */

static char folder[] = "/tmp/clrheap-pipe-XXXXXX", path[64];
static ClrThread *_Atomic loader;
static atomic_bool is_loading;

static void *load_from_pipe(void *unused) {
    loader = ClrCurrentThread();
    CHECK(!dlopen(path, RTLD_NOW));
    return unused;
}

/* No thread can be started while another is in dlopen, so this one is there before. */
static void *open_and_close_pipe(void *unused) {
    int writer = open(path, O_WRONLY);
    CHECK(writer >= 0 && unlink(path) == 0 && rmdir(folder) == 0);
    is_loading = true;
    CHECK_SOON(__atomic_load_n(&loader->pollRequested, __ATOMIC_RELAXED));
    /* Long enough for the thread to be signalled. */
    usleep(200000);
    close(writer);
    return unused;
}

TEST(a_thread_that_blocks_in_dlopen_is_not_held_with_the_loaders_lock) {
    if (!getauxval(AT_BASE)) SKIP("a static program cannot load libraries");
    ClrThread *thread = start_conservative_heap("");
    CHECK(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/library", folder);
    CHECK_EQ(mkfifo(path, 0600), 0);
    pthread_t writing = start(NULL, open_and_close_pipe), loading = start(NULL, load_from_pipe);
    CHECK_SOON(is_loading);
    collect(thread, 0);
    join(loading), join(writing);
}

static pthread_t forker;

static void *outlive_forker(void *unused) { return join(forker), collect_in_every_way(unused); }

static void detach_and_end(const void *unused) {
    (void)unused;
    for (int i = 0; i < 3; i++) CHECK_OK(ClrDetachThread(ClrCurrentThread()));
    forker = pthread_self();
    start(NULL, outlive_forker);
    pthread_exit(NULL);
}

/* An ending thread goes through its list of robust mutexes, which musl does not empty in a child. */
TEST(the_thread_that_forked_can_end_in_the_child) {
    start_conservative_heap("");
    CHECK_PASSES(detach_and_end, NULL);
}
