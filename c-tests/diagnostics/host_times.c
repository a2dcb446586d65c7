/* What the log says of the time that a pause spends on the host's roots and callbacks. */
#include "files.h"
#include "scenes.h"

enum { NAP_MICROSECONDS = 10000, OBJECTS = 3, ROOTS = 1000000 };

static const char *const REMARK = "; mostly in the host's ";

static int64_t pause_microseconds, naps;

static void note_event(void *context, const ClrCollectionEvent *event) {
    (void)context;
    pause_microseconds = event->pauseNanoseconds / 1000;
}

static void nap(void) {
    naps++;
    sleep_for(NAP_MICROSECONDS);
}

static void scan_roots(void *context, ClrVisitor *visitor) { (void)context, (void)visitor, nap(); }
static void trace(ClrObject *object, ClrVisitor *visitor) { (void)object, (void)visitor, nap(); }
static void release(ClrObject *object) { (void)object, nap(); }

static ClrThread *start(void) {
    enter_scratch_folder();
    ClrThread *thread = start_exact_heap("GCLog=out GCHeapCount=1");
    set_hooks(thread, (ClrHooks){.collected = note_event});
    return thread;
}

static const char *line_of_collection(ClrThread *thread) {
    size_t before = strlen(read_file("out"));
    naps = 0;
    collect(thread, 0);
    const char *line = read_file("out") + before;
    set_context("%s", line);
    return line;
}

static const char *after(const char *text, const char *label) {
    CHECK_CONTAINS(text, label);
    return strstr(text, label) + strlen(label);
}

static int64_t roots_microseconds(const char *line) {
    return atoll(after(after(line, "host roots "), " in "));
}

/* A loaded machine may stretch any part of a pause, so the remark is judged by the line's own figure. */
static void check_remark(const char *line, const char *name, int64_t microseconds) {
    bool is_named = strstr(line, REMARK) && strncmp(after(line, REMARK), name, strlen(name)) == 0;
    if (is_named) CHECK_GE(microseconds + 1, pause_microseconds / 2);
    if (!is_named && pause_microseconds > 200) CHECK_LE(microseconds, pause_microseconds / 2);
}

static void check_callbacks(const char *line, const char *name) {
    const char *figures = after(after(line, "host roots "), name);
    int64_t microseconds = atoll(after(figures, " in "));
    CHECK_GT(naps, 0);
    CHECK_GE(atoll(figures), naps);
    CHECK_GE(microseconds, naps * NAP_MICROSECONDS);
    /* No time counts twice. */
    CHECK_LE(microseconds + roots_microseconds(line), pause_microseconds);
    check_remark(line, name, microseconds);
}

TEST(a_slow_hook_is_named_and_is_no_time_of_the_roots) {
    ClrThread *thread = start();
    set_hooks(thread, (ClrHooks){.scanRoots = scan_roots, .collected = note_event});
    check_callbacks(line_of_collection(thread), "hooks");
}

TEST(slow_trace_callbacks_are_named) {
    ClrThread *thread = start();
    const ClrType *type =
        define_type((ClrTypeDescriptor){.name = "Traced", .instanceSize = 16, .trace = trace});
    for (int i = 0; i < OBJECTS; i++) new_handle(thread, ClrNewObject(thread, type), CLR_HANDLE_STRONG);
    check_callbacks(line_of_collection(thread), "trace callbacks");
}

TEST(so_are_those_of_what_a_root_frame_holds) {
    ClrThread *thread = start();
    const ClrType *type =
        define_type((ClrTypeDescriptor){.name = "Traced", .instanceSize = 16, .trace = trace});
    ClrObject *object = ClrNewObject(thread, type);
    ClrPushRoot(thread, &object);
    check_callbacks(line_of_collection(thread), "trace callbacks");
}

TEST(slow_release_callbacks_are_named_in_their_own_pause_only) {
    ClrThread *thread = start();
    const ClrType *type =
        define_type((ClrTypeDescriptor){.name = "Owner", .instanceSize = 16, .release = release});
    for (int i = 0; i < OBJECTS; i++) CHECK(ClrNewObject(thread, type));
    check_callbacks(line_of_collection(thread), "release callbacks");
    CHECK_EQ(naps, OBJECTS);
    CHECK(!strstr(line_of_collection(thread), "callbacks"));
}

TEST(many_roots_are_named) {
    ClrThread *thread = start();
    CHECK_OK(ClrAddRoots(thread, calloc(ROOTS, sizeof(Node *)), ROOTS));
    const char *line = line_of_collection(thread);
    CHECK_GT(roots_microseconds(line), 0);
    check_remark(line, "roots", roots_microseconds(line));
}

TEST(the_collectors_own_work_gets_no_remark) {
    ClrThread *thread = start();
    CHECK_OK(ClrDeferCollections(thread));
    new_handle(thread, new_list(thread, 100000), CLR_HANDLE_STRONG);
    CHECK_OK(ClrAllowCollections(thread));
    const char *line = line_of_collection(thread);
    check_remark(line, "roots", roots_microseconds(line));
    CHECK(!strstr(line, "hooks") && !strstr(line, "callbacks"));
}
