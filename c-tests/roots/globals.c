/* Global and thread-local variables are roots wherever stacks are, unless they are registered or excluded. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "cycles.h"

#if HAS_LOCKED_LISTING
#include <link.h>
#endif

typedef Node *volatile Variable;

static NOINLINE ClrHandle *fill(ClrThread *thread, Variable *variable) {
    *variable = new_node(thread, 7);
    return new_handle(thread, *variable, CLR_HANDLE_WEAK);
}

static NOINLINE bool is_alive(ClrThread *thread, ClrHandle *witness) { return target_of(thread, witness); }

static NOINLINE void check_kept(ClrThread *thread, Variable *variable, ClrHandle *witness) {
    CHECK_EQ(target_of(thread, witness), *variable);
    CHECK_NODE(*variable, 7);
}

static NOINLINE void run_collections(ClrThread *thread, int index) {
    (void)index;
    churn(thread, 2 * MIB);
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
    CHECK_EQ(ClrCollectIdle(thread, INT64_MAX), 0);
    compact(thread);
}

#define COLLECT_IN_EVERY_WAY(thread) (wipe_stack(), run_collections(thread, 0))

/* The variable keeps its object through this thread's collections and another's, and then lets go of it. */
static void check_root(ClrThread *thread, Variable *variable) {
    ClrHandle *witness = fill(thread, variable);
    COLLECT_IN_EVERY_WAY(thread);
    run_threads(thread, 1, run_collections);
    check_kept(thread, variable, witness);
    *variable = NULL;
    COLLECT_IN_EVERY_WAY(thread);
    CHECK(!is_alive(thread, witness));
}

static void check_no_root(ClrThread *thread, Variable *variable) {
    ClrHandle *witness = fill(thread, variable);
    COLLECT_IN_EVERY_WAY(thread);
    CHECK(!is_alive(thread, witness));
    *variable = NULL;
}

static Variable zeroed, initialized = (Node *)8;
static _Thread_local Variable own;

TEST(those_of_the_executable_are_roots) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    warnings();
    check_root(thread, &zeroed);
    check_root(thread, &initialized);
    check_root(thread, &own);
    CHECK_TEXT(warnings(), "");
}

static void check_own_variable(ClrThread *thread, int index) {
    (void)index;
    check_root(thread, &own);
    CHECK_OK(ClrExcludeRoots(thread, (void *)&own, sizeof own));
    check_no_root(thread, &own);
}

TEST(a_thread_local_counts_and_can_be_excluded_on_any_thread) {
    ClrThread *thread = start_conservative_heap("");
    run_threads(thread, 1, check_own_variable);
    check_own_variable(thread, 0);
}

TEST(the_value_of_a_thread_key_is_a_root_on_the_first_thread_too) {
    ClrThread *thread = start_conservative_heap("");
    pthread_key_t key;
    CHECK_EQ(pthread_key_create(&key, NULL), 0);
    ClrHandle *witness = fill(thread, &zeroed);
    CHECK_EQ(pthread_setspecific(key, zeroed), 0);
    zeroed = NULL;
    COLLECT_IN_EVERY_WAY(thread);
    zeroed = pthread_getspecific(key);
    check_kept(thread, &zeroed, witness);
}

TEST(with_exact_roots_they_are_not) { check_no_root(start_exact_heap(""), &zeroed); }

static void name_the_root(void *name, const char *root, ClrObject *object, const char *type, int64_t offset) {
    (void)object, (void)type, (void)offset;
    *(const char **)name = root;
}

TEST(a_path_says_that_it_starts_at_one) {
    ClrThread *thread = start_conservative_heap("");
    const char *root = NULL;
    fill(thread, &zeroed);
    CHECK_OK(ClrFindRootPath(thread, (ClrObject *)zeroed, name_the_root, &root));
    CHECK_TEXT(root, "global variable");
}

/* ---- Libraries ---- */

static void *library;

/* What a VM offers its extensions. */
#ifdef _WIN32
#define OFFERED __declspec(dllexport)
#else
#define OFFERED
#endif

OFFERED void vm_function(void) {}

static void load(const char *name) {
    REQUIRE(SHARED_LIBRARIES);
    char path[4096];
    snprintf(path, sizeof path, PLUGIN_PATTERN, name);
    set_context("%s", name);
    library = load_library(path);
}

static Variable *variable_of(const char *function) {
    return (__extension__(Variable * (*)(void)) find_function(library, function))();
}

static void check_library(ClrThread *thread, int index) {
    (void)index;
    check_root(thread, variable_of("keeper_global"));
    check_root(thread, variable_of("keeper_local"));
}

TEST(those_of_libraries_that_use_the_heap_are_roots_from_when_they_are_loaded) {
    ClrThread *thread = start_conservative_heap("");
    const char *names[] = {"linked",     "unlinked",     "dependent", "extension",
                           "looking_up", "initial_exec", "linked"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        /* Only glibc keeps room for such variables of a library that is loaded later. */
        if (!IS_GLIBC && strcmp(names[i], "initial_exec") == 0) continue;
        collect(thread, 0);
        load(names[i]);
        check_library(thread, 0);
        run_threads(thread, 1, check_library);
        unload_library(library);
    }
}

static Variable *announced;

OFFERED void vm_announce(Variable *variable) { announced = variable; }

TEST(so_are_those_of_one_that_exports_nothing) {
    ClrThread *thread = start_conservative_heap("");
    load("silent");
    check_root(thread, announced);
}

TEST(other_libraries_are_not_read) {
    skip_under(SANITIZERS, "every library calls the tool's functions in the executable");
    ClrThread *thread = start_conservative_heap("");
    load("stranger");
    check_no_root(thread, variable_of("keeper_global"));
}

static atomic_bool is_loading;

static void load_or_collect(ClrThread *thread, int index) {
    if (index != 0) {
        while (is_loading) collect(thread, 0);
        return;
    }
    CHECK_OK(ClrEnterNative(thread));
    for (int i = 0; i < 300; i++) {
        load("linked");
        *variable_of("keeper_local") = NULL;
        unload_library(library);
    }
    is_loading = false;
}

TEST(a_library_may_come_and_go_during_collections) {
    ClrThread *thread = start_conservative_heap("");
    ClrHandle *witness = fill(thread, &zeroed);
    is_loading = true;
    run_threads(thread, 2, load_or_collect);
    check_kept(thread, &zeroed, witness);
}

#if HAS_LOCKED_LISTING

static atomic_bool is_inside;

static int linger(struct dl_phdr_info *module, size_t size, void *thread) {
    (void)module, (void)size;
    for (is_inside = true; is_loading; nap())
        if (thread) ClrPoll(thread);
    return 1;
}

static int hold_up_a_collection(struct dl_phdr_info *module, size_t size, void *thread) {
    (void)module, (void)size;
    is_inside = true;
    while (!__atomic_load_n(&((ClrThread *)thread)->pollRequested, __ATOMIC_RELAXED)) nap();
    /* Long enough to be signalled. */
    sleep_for(50000);
    return 1;
}

static void *list_modules(void *polls) {
    ClrThread *thread = ClrCurrentThread();
    dl_iterate_phdr(polls ? linger : hold_up_a_collection, thread);
    return NULL;
}

static void *list_modules_unattached(void *unused) { return dl_iterate_phdr(linger, NULL), unused; }

static pthread_t enter_loader(void *(*body)(void *), void *argument) {
    pthread_t id;
    is_inside = false;
    is_loading = true;
    CHECK_EQ(pthread_create(&id, NULL, body, argument), 0);
    while (!is_inside) nap();
    return id;
}

static void check_root_in_child(const void *unused) { (void)unused, check_root(ClrCurrentThread(), &zeroed); }

TEST(a_thread_that_holds_the_loaders_lock_hangs_neither_a_collection_nor_a_child) {
    ClrThread *thread = start_conservative_heap("");
    pthread_t id = enter_loader(list_modules, NULL);
    collect(thread, 0);
    CHECK_EQ(pthread_join(id, NULL), 0);

    id = enter_loader(list_modules, thread);
    CHECK_STATUS(ClrCollect(thread, 0, 0), CLR_INVALID_OPERATION, "dl_iterate_phdr");
    is_loading = false;
    CHECK_EQ(pthread_join(id, NULL), 0);

    id = enter_loader(list_modules_unattached, NULL);
    CHECK_PASSES(check_root_in_child, NULL);
    is_loading = false;
    CHECK_EQ(pthread_join(id, NULL), 0);
}

#else
LEFT_OUT(a_thread_that_holds_the_loaders_lock, LOCKED_LISTING)
#endif

/* ---- Exact roots in globals ---- */

static Entry entries[3];

static void report_first_entry(void *context, ClrVisitor *visitor) {
    CHECK_OK(ClrVisitSlots(visitor, context, &(ClrSlots){.offset = offsetof(Entry, value), .count = 1}));
}

static NOINLINE uintptr_t disguised(Variable *variable) { return ~(uintptr_t)*variable; }

static void check_moves(ClrThread *thread, Variable *variable) {
    ClrHandle *witness = fill(thread, variable);
    uintptr_t before = disguised(variable);
    wipe_stack();
    collect(thread, 0);
    CHECK_NE(disguised(variable), before);
    check_kept(thread, variable, witness);
}

TEST(a_registered_one_stays_exact_and_movable) {
    ClrThread *thread = start_conservative_heap("");
    CHECK_OK(ClrAddRoots(thread, (void *)&zeroed, 1));
    check_moves(thread, &zeroed);
    CHECK_OK(ClrAddRoots(thread, (void *)&own, 1));
    check_moves(thread, &own);
    set_hooks(thread, (ClrHooks){.context = entries, .scanRoots = report_first_entry});
    check_moves(thread, &entries[0].value);
    ClrSlots values = {.offset = offsetof(Entry, value), .count = 2, .stride = sizeof(Entry)};
    add_root_range(thread, (ClrRootRange){.variables = &entries[1], .slots = values});
    check_moves(thread, &entries[2].value);
    check_root(thread, (Variable *)&entries[2].key);
}

TEST(a_weak_one_and_the_dead_part_of_a_value_stack_keep_nothing) {
    static Variable stack[4], *top = stack;
    ClrThread *thread = start_conservative_heap("");
    add_root_range(thread, (ClrRootRange){.variables = (void *)stack, .slots = {.count = 4}, .top = &top});
    check_no_root(thread, &stack[1]);
    ClrSlots weak = {
        .offset = offsetof(Entry, value), .count = 3, .kind = CLR_SLOT_WEAK, .stride = sizeof(Entry)};
    add_root_range(thread, (ClrRootRange){.variables = entries, .slots = weak});
    check_no_root(thread, &entries[1].value);
}

TEST(an_excluded_range_keeps_nothing_until_that_is_undone) {
    static Variable table[4];
    ClrThread *thread = start_conservative_heap("");
    CHECK_OK(ClrExcludeRoots(thread, (void *)&table[1], 2 * sizeof *table));
    for (int i = 0; i < 4; i++) (i % 3 ? check_no_root : check_root)(thread, &table[i]);
    CHECK_OK(ClrExcludeRoots(thread, (void *)&table[1], 0));
    check_root(thread, &table[2]);
    CHECK_STATUS(ClrExcludeRoots(thread, NULL, 8), CLR_ARGUMENT_NULL, "start");
    CHECK_STATUS(ClrExcludeRoots(thread, (void *)table, SIZE_MAX), CLR_ARGUMENT_OUT_OF_RANGE,
                 "no memory holds");
}

/* ---- Big ones ---- */

enum { BIG = 32 * MIB / sizeof(Variable) };
static Variable big[BIG];

TEST(a_guard_page_among_them_is_stepped_over) {
    ClrThread *thread = start_conservative_heap("");
    uintptr_t page = page_bytes(), guard = ((uintptr_t)big + page) & -page;
    *(Variable *)guard = NULL;
    forbid_pages((void *)guard, page);
    check_root(thread, (Variable *)(guard + page));
    check_root(thread, &big[BIG - 1]);
}

TEST(more_than_there_are_notes_for_all_count) {
    enum { COUNT = 50000 };
    ClrThread *thread = start_conservative_heap("GCgen0size=16M");
    for (int i = 0; i < COUNT; i++) big[i] = new_node(thread, i);
    COLLECT_IN_EVERY_WAY(thread);
    for (int i = 0; i < COUNT; i++) CHECK_NODE(big[i], i);
}

TEST(the_young_budget_grows_with_the_part_that_has_been_written) {
    /* Nothing else says which pages have been written. */
    REQUIRE(PROC);
    skip_under(ANY_TOOL, "the tool has data of its own, or hides which pages were written");
    ClrThread *thread = start_conservative_heap("GCCountedTime=1");
    churn(thread, 256 * MIB);
    int64_t untouched = ClrCollectionCount(thread, 0);
    CHECK_GT(untouched, 100);
    memset((void *)big, 1, sizeof big);
    churn(thread, 256 * MIB);
    CHECK_LT(ClrCollectionCount(thread, 0) - untouched, 20);
}
