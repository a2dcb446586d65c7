/* The files of diagnostics in the child of a fork. tests/readers looks into a child's profile and timeline.
 */
#include "files.h"
#include "scenes.h"

#if HAS_FORK
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define OWN_FILES "GCLog=%p.log GCTimeline=%p.json GCProfile=%p.pprof"

/* Collects once, so that the parent has written. */
static ClrThread *start(const char *settings) {
    enter_scratch_folder();
    warnings();
    ClrThread *thread = start_exact_heap(settings);
    collect(thread, 0);
    return thread;
}

static pid_t run_child(void (*body)(ClrThread *)) {
    pid_t child = fork();
    if (child == 0) {
        body(ClrCurrentThread());
        exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return child;
}

static const char *file_of(pid_t process, const char *extension) {
    char path[128];
    snprintf(path, sizeof path, "%s/%d.%s", scratch_folder, process, extension);
    return read_file(path);
}

static int count_files(void) {
    glob_t found;
    CHECK_EQ(glob("*", 0, NULL, &found), 0);
    int count = (int)found.gl_pathc;
    globfree(&found);
    return count;
}

static void check_own_files(pid_t child) {
    CHECK_EQ(occurrences(file_of(child, "log"), "\n"), 1);
    CHECK_CONTAINS(file_of(child, "log"), " gen 2 (asked)");
    CHECK_EQ(occurrences(file_of(child, "log"), "; process"), 0);
    CHECK_EQ(occurrences(file_of(child, "json"), "\"asked\""), 1);
    CHECK_EQ(occurrences(file_of(child, "json"), "process_name"), 1);
    CHECK_EQ(memcmp(file_of(child, "pprof"), "\x1f\x8b", 2), 0);
}

static void collect_quietly(ClrThread *thread) {
    collect(thread, 2);
    CHECK_TEXT(warnings(), "");
}

static void collect_and_fork_again(ClrThread *thread) {
    collect_quietly(thread);
    check_own_files(run_child(collect_quietly));
}

TEST(a_child_and_its_child_get_files_of_their_own) {
    start(OWN_FILES);
    check_own_files(run_child(collect_and_fork_again));
    CHECK_EQ(count_files(), 9);
    CHECK_EQ(occurrences(file_of(getpid(), "log"), "\n"), 1);
    CHECK_EQ(occurrences(file_of(getpid(), "json"), "\"asked\""), 1);
    CHECK_TEXT(file_of(getpid(), "pprof"), "");
}

static void leave_at_once(ClrThread *thread) {
    new_node(thread, 1);
    _exit(0);
}

static void exit_without_collecting(ClrThread *thread) { new_node(thread, 1); }

TEST(a_child_makes_no_file_that_it_has_nothing_for) {
    start(OWN_FILES " GCSampleInterval=1");
    run_child(leave_at_once);
    CHECK_EQ(count_files(), 3);
    CHECK_EQ(memcmp(file_of(run_child(exit_without_collecting), "pprof"), "\x1f\x8b", 2), 0);
    CHECK_EQ(count_files(), 4);
}

static void collect_twice_and_be_warned(ClrThread *thread) {
    collect(thread, 2);
    collect(thread, 2);
    CHECK_EQ(occurrences(warnings(), "\n"), 2);
    CHECK_CONTAINS(warnings(), "GCTimeline: \"timeline\" cannot be written: it is the parent's; %p");
    CHECK_CONTAINS(warnings(), "GCProfile: \"profile\" cannot be written: it is the parent's; %p");
}

TEST(without_the_process_id_a_child_shares_the_log_and_leaves_the_rest_alone) {
    ClrThread *thread = start("GCLog=log GCTimeline=timeline GCProfile=profile");
    char *timeline = strdup(read_file("timeline")), signature[32];
    snprintf(signature, sizeof signature, "; process %d\n", run_child(collect_twice_and_be_warned));
    run_child(exit_without_collecting);
    CHECK_TEXT(read_file("timeline"), timeline);
    CHECK_TEXT(read_file("profile"), "");
    collect(thread, 0);
    CHECK_EQ(occurrences(read_file("timeline"), "\"asked\""), 2);
    CHECK_EQ(occurrences(read_file("log"), signature), 2);
    CHECK_EQ(occurrences(read_file("log"), "; process "), 2);
    CHECK_EQ(occurrences(read_file("log"), "\n"), 4);
    free(timeline);
}

TEST(a_child_shares_a_log_on_a_standard_stream) {
    int ends[2], saved = dup(STDERR_FILENO);
    CHECK(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) == STDERR_FILENO);
    start("GCLog=stderr");
    dup2(saved, STDERR_FILENO);
    run_child(collect_quietly);
    char lines[4096] = "";
    CHECK_GT(read(ends[0], lines, sizeof lines - 1), 0);
    CHECK_CONTAINS(strstr(lines, "#1 gen 0"), "#2 gen 2");
}

static void choose_other_files(ClrThread *thread) {
    CHECK_OK(ClrSetDiagnostic(thread, "GCProfile", "child"));
    CHECK_STATUS(ClrSetDiagnostic(thread, "GCProfile", "profile"), CLR_IO, "another heap is writing it");
}

TEST(a_child_may_name_another_file_but_not_its_parents) {
    start("GCProfile=profile");
    run_child(choose_other_files);
    CHECK_EQ(memcmp(read_file("child"), "\x1f\x8b", 2), 0);
    CHECK_TEXT(read_file("profile"), "");
}

enum { DESCRIPTORS = 32 };

static void close_all_and_collect(ClrThread *thread) {
    for (int i = 3; i < DESCRIPTORS; i++) close(i);
    collect_quietly(thread);
}

/* The numbers of the inherited descriptors go to a file of the child's. */
static void collect_as_a_daemon(ClrThread *thread) {
    int own = open("own", O_WRONLY | O_CREAT, 0600);
    for (int i = 3; i < DESCRIPTORS; i++) CHECK_EQ(dup2(own, i), i);
    CHECK(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
    collect_quietly(thread);
    for (int i = 3; i < DESCRIPTORS; i++) CHECK_EQ(write(i, "", 0), 0);
}

TEST(a_child_may_close_its_descriptors_and_change_its_folder) {
    start("GCLog=log GCTimeline=%p.json");
    CHECK_CONTAINS(file_of(run_child(collect_as_a_daemon), "json"), "\"asked\"");
    CHECK_CONTAINS(read_file("log"), "#2 gen 2");
    CHECK_TEXT(read_file("own"), "");
    run_child(close_all_and_collect);
    CHECK_EQ(occurrences(read_file("log"), "#2 gen 2"), 2);
}

TEST(an_idle_child_does_not_keep_its_parent_from_a_file) {
    ClrThread *thread = start("GCTimeline=timeline");
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) _exit(close(ends[1]) || read(ends[0], ends, 1));
    CHECK_OK(ClrSetDiagnostic(thread, "GCTimeline", NULL));
    CHECK_OK(ClrSetDiagnostic(thread, "GCTimeline", "timeline"));
    CHECK(close(ends[1]) == 0 && waitpid(child, NULL, 0) == child);
}
#else
LEFT_OUT(the_files_of_a_child, FORK)
#endif
