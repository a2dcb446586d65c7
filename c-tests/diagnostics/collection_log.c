/* The log, the event hook, and what becomes of a diagnostic whose file cannot be written. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "files.h"

static ClrCollectionEvent last;
static int events, fallbacks, begun, ended;
static char warnings[4096];

static void note_event(void *context, const ClrCollectionEvent *event) {
    CHECK_NULL(ClrAllocateArray(context, bytes_type, 1, false), CLR_INVALID_OPERATION, "callback");
    last = *event;
    events++;
    fallbacks += event->fallback;
    begun += event->beginsCycle;
    ended += event->endsCycle;
}

static void note_warning(void *context, const char *message) {
    (void)context;
    snprintf(warnings + strlen(warnings), sizeof warnings - strlen(warnings), "%s\n", message);
}

static ClrThread *start(const char *settings) {
    enter_scratch_folder();
    ClrSetLogCallback(note_warning, NULL);
    ClrThread *thread = start_exact_heap(settings);
    CHECK_OK(ClrSetHooks(thread,
                         &(ClrHooks){.size = sizeof(ClrHooks), .context = thread, .collected = note_event}));
    return thread;
}

TEST(the_log_and_the_hook_give_the_same_figures) {
    ClrThread *thread = start("GCLog=gc.log GCgen0size=1M");
    ClrObject *kept[4];
    for (int i = 0; i < COUNT_OF(kept); i++) {
        kept[i] = new_bytes(thread, 10 * KIB - ARRAY_BASE_BYTES, 1, false);
        ClrPushRoot(thread, &kept[i]);
    }
    new_bytes(thread, 8 * KIB - ARRAY_BASE_BYTES, 1, false);
    collect(thread, 0);
    CHECK_CONTAINS(read_file("gc.log"), "s] #1 gen 0 (asked): pause ");
    CHECK_CONTAINS(read_file("gc.log"), " ms, 48K -> 40K, survived 40K, promoted 0K, committed ");
    CHECK(last.usedBeforeBytes == 48 * KIB && last.usedAfterBytes == 40 * KIB &&
          last.survivedBytes == 40 * KIB);
    collect(thread, 1);
    CHECK_CONTAINS(read_file("gc.log"), "40K -> 40K, survived 40K, promoted 40K");
    CHECK(last.size == sizeof last && last.index == 2 && last.generation == 1 &&
          last.tenuredBytes == 40 * KIB);
    CHECK_EQ(last.pauseNanoseconds, last_collection(thread).pauseDurations[0]);
    churn(thread, 8 * MIB);
    CHECK_TEXT(last.reason, "budget");
    CHECK_EQ(events, ClrCollectionCount(thread, 0));
    CHECK_EQ(occurrences(read_file("gc.log"), "\n"), events);
    CHECK_EQ(occurrences(read_file("gc.log"), "(budget)"), events - 2);
}

TEST(a_last_resort_is_called_one) {
    ClrThread *thread = start("GCLog=gc.log GCHeapHardLimit=8M GCCensus=census.txt");
    collect(thread, 2);
    CHECK_EQ(fallbacks, 0);
    Node *list = NULL;
    ClrPushRoot(thread, &list);
    for (Node *node; (node = CLR_NEW(thread, node_type, Node)); list = node) node->next = list;
    CHECK_GT(fallbacks, 0);
    CHECK_EQ(fallbacks, last_collection(thread).fallbackCount);
    CHECK_EQ(occurrences(read_file("gc.log"), "; blocking, as a last resort\n"), fallbacks);
    CHECK_CONTAINS(read_file("gc.log"), "no room)");
    int64_t bytes = 0;
    CHECK_EQ(sscanf(strchr(read_file("census.txt"), '\n'), "%" SCNd64, &bytes), 1);
    CHECK_GT(bytes, 6 * MIB);
}

TEST(both_ends_of_a_cycle_are_marked) {
    ClrThread *thread = start("GCLog=gc.log");
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
    CHECK(begun == 1 && ended == 0);
    CHECK_EQ(ClrCollectIdle(thread, INT64_MAX), 0);
    CHECK(begun == 1 && ended == 1 && fallbacks == 0);
    CHECK_CONTAINS(strstr(read_file("gc.log"), "; begins a concurrent cycle\n"),
                   "; ends a concurrent cycle\n");
}

TEST(a_call_starts_and_stops_it) {
    ClrThread *thread = start("");
    collect(thread, 0);
    CHECK_OK(ClrSetDiagnostic(thread, "gclog", "a log"));
    collect(thread, 0);
    CHECK_OK(ClrSetDiagnostic(thread, "GCLog", NULL));
    collect(thread, 0);
    CHECK_OK(ClrSetDiagnostic(thread, "GCLog", "false"));
    CHECK_NE(access("false", F_OK), 0);
    CHECK_CONTAINS(read_file("a log"), "#2 ");
    CHECK_EQ(occurrences(read_file("a log"), "\n"), 1);
    CHECK_STATUS(ClrSetDiagnostic(thread, "GCStress", "1"), CLR_ARGUMENT, "none of GCLog, GCTimeline");
    CHECK_STATUS(ClrSetDiagnostic(thread, "GCSampleInterval", "often"), CLR_CONFIGURATION, "often");
}

TEST(a_boolean_word_means_stderr) {
    begin_capture(STDERR_FILENO);
    collect(start_exact_heap("GCLog=1"), 0);
    CHECK_CONTAINS(end_capture(), "#1 gen 0");
}

TEST(an_unwritable_path_is_reported_and_the_heap_runs) {
    ClrThread *thread = start("GCLog=no/a GCTimeline=no/b GCProfile=no/c GCSnapshot=no/d GCCensus=no/e");
    collect(thread, 2);
    CHECK_EQ(occurrences(warnings, "cannot be written: "), 5);
    /* Windows words the cause in the user's language, and has a code of its own for a missing folder. */
    CHECK_EQ(occurrences(warnings, IS_LINUX ? "No such file or directory" : "(os error 3)"), 5);
    CHECK_CONTAINS(warnings, "GCTimeline: \"no/b\"");
    CHECK_EQ(reported_setting("GCLog"), 0);
    CHECK_EQ(reported_setting("GCSampleInterval"), 0);
    CHECK_STATUS(ClrSetDiagnostic(thread, "GCLog", "no/f"), CLR_IO, "no/f");
    CHECK_STATUS(ClrWriteSnapshot(thread, "no/g"), CLR_IO, "no/g");
}

TEST(a_full_disk_is_reported_once_and_the_heap_runs) {
    REQUIRE(UNIX_FILES);
    ClrThread *thread = start("GCLog=/dev/full GCProfile=/dev/full");
    churn(thread, 8 * MIB);
    CHECK_GT(events, 1);
    CHECK_EQ(occurrences(warnings, "No space left on device"), 1);
    CHECK_STATUS(ClrSetDiagnostic(thread, "GCProfile", NULL), CLR_IO, "No space left");
    CHECK_STATUS(ClrSetDiagnostic(thread, "GCTimeline", "/dev/full"), CLR_IO, "No space left");
    CHECK_STATUS(ClrWriteSnapshot(thread, "/dev/full"), CLR_IO, "No space left");
}

TEST(a_snapshot_that_never_came_is_explained) {
    start("");
    const char *settings[] = {"GCSnapshot=snapshot", "GCCensus=census", NULL};
    for (int generation = 2; generation >= 1; generation--) {
        ClrHeap *heap =
            ClrCreateHeap(&(ClrHeapOptions){.size = sizeof(ClrHeapOptions), .settings = settings});
        collect(ClrAttachThread(heap), generation);
        CHECK_OK(ClrDestroyHeap(heap));
        CHECK_EQ(occurrences(warnings, "nothing was written"), generation == 2 ? 0 : 2);
    }
}

TEST(two_heaps_do_not_write_over_each_other) {
    collect(start("GCTimeline=same GCProfile=profile-%h"), 0);
    const char *settings[] = {"GCTimeline=same", "GCProfile=profile-%h", NULL};
    CHECK(ClrCreateHeap(&(ClrHeapOptions){.size = sizeof(ClrHeapOptions), .settings = settings}));
    CHECK_EQ(occurrences(warnings, "another heap is writing it"), 1);
    CHECK_CONTAINS(read_file("same"), "\"asked\"");
    CHECK(access("profile-1", F_OK) == 0 && access("profile-2", F_OK) == 0);
}

#if HAS_UNIX_FILES
static int rights_of(const char *path) {
    struct stat status;
    CHECK_EQ(stat(path, &status), 0);
    return status.st_mode & 0777;
}

TEST(only_its_owner_may_read_a_snapshot) {
    umask(0);
    ClrThread *thread = start("GCSnapshot=by-setting GCCensus=census");
    for (int round = 0; round < 2; round++) {
        collect(thread, 2);
        CHECK_OK(ClrWriteSnapshot(thread, "by-call"));
        CHECK_EQ(rights_of("by-setting"), 0600);
        CHECK_EQ(rights_of("by-call"), 0600);
        CHECK_EQ(occurrences(read_file("by-call"), "\"strings\""), 1);
        CHECK(chmod("by-setting", 0644) == 0 && chmod("by-call", 0660) == 0);
    }
    CHECK_EQ(rights_of("census"), 0666);
}

TEST(a_snapshot_leaves_the_rights_of_a_pipe_alone) {
    umask(0);
    ClrThread *thread = start("");
    CHECK_EQ(mkfifo("pipe", 0664), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    CHECK_OK(ClrWriteSnapshot(thread, "pipe"));
    char head[12] = "";
    CHECK_EQ(read(reader, head, 11), 11);
    CHECK_TEXT(head, "{\"snapshot\"");
    CHECK_EQ(rights_of("pipe"), 0664);
}
#else
LEFT_OUT(the_cases_about_the_modes_of_snapshots, UNIX_FILES)
#endif
