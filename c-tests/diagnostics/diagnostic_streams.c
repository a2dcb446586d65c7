/* Diagnostics that go to the standard output or the standard error. */
#include <fcntl.h>
#include <sys/stat.h>

#include "files.h"

static int saved_stream;

static void put(int stream, const char *line) { CHECK_EQ(write(stream, line, strlen(line)), strlen(line)); }

/* As a shell's > does, and with a first line from the program. */
static void capture(int stream) {
    int file = open("captured", O_WRONLY | O_CREAT | O_TRUNC, 0644);
    saved_stream = dup(stream);
    CHECK(chmod("captured", 0644) == 0 && dup2(file, stream) >= 0 && close(file) == 0);
    put(stream, "first\n");
}

/* What came between the program's first line and its last. */
static const char *captured(int stream) {
    put(stream, "last\n");
    CHECK(dup2(saved_stream, stream) >= 0 && close(saved_stream) == 0);
    struct stat status;
    CHECK_EQ(stat("captured", &status), 0);
    if (HAS_UNIX_FILES) CHECK_EQ(status.st_mode & 0777, 0644);
    char *text = (char *)read_file("captured");
    CHECK_EQ(memcmp(text, "first\n", 6), 0);
    CHECK_TEXT(text + status.st_size - 5, "last\n");
    text[status.st_size - 5] = 0;
    return text + 6;
}

static const char *written_by(ClrThread *thread, const char *key, const char *value, int stream) {
    set_context("%s=%s", key, value);
    capture(stream);
    ClrStatus started = ClrSetDiagnostic(thread, key, value);
    collect(thread, 2);
    collect(thread, 2);
    ClrStatus ended = ClrSetDiagnostic(thread, key, NULL);
    const char *text = captured(stream);
    CHECK(started == CLR_OK && ended == CLR_OK);
    CHECK(value[0] == '/' || access(value, F_OK) != 0);
    return text;
}

static ClrThread *start(void) {
    enter_scratch_folder();
    return start_exact_heap("");
}

TEST(each_name_of_a_stream_takes_the_log) {
    ClrThread *thread = start();
    const char *outputs[] = {"stdout",      "STDOUT",    "StdOut",         "-",
                             "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"};
    const char *errors[] = {"stderr", "STDERR", "/dev/stderr", "/dev/fd/2", "/proc/self/fd/2"};
    for (int i = 0; i < COUNT_OF(outputs); i++)
        CHECK_EQ(occurrences(written_by(thread, "GCLog", outputs[i], STDOUT_FILENO), "gen 2 (asked)"), 2);
    for (int i = 0; i < COUNT_OF(errors); i++)
        CHECK_EQ(occurrences(written_by(thread, "GCLog", errors[i], STDERR_FILENO), "gen 2 (asked)"), 2);
}

TEST(a_file_can_still_have_such_a_name) {
    enter_scratch_folder();
    collect(start_exact_heap("GCLog=./stdout"), 0);
    CHECK_CONTAINS(read_file("stdout"), "#1 gen 0");
}

TEST(the_other_diagnostics_go_between_the_programs_own_lines) {
    ClrThread *thread = start();
    Node *node = new_node(thread, 1);
    ClrPushRoot(thread, &node);
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        const char *name = stream == STDOUT_FILENO ? "stdout" : "/dev/stderr";
        CHECK_EQ(occurrences(written_by(thread, "GCCensus", name, stream), "\"Node\"\n"), 2);
        CHECK_EQ(occurrences(written_by(thread, "GCSnapshot", name, stream), "{\"snapshot\":"), 2);
        CHECK_EQ(memcmp(written_by(thread, "GCProfile", name, stream), "\x1f\x8b", 2), 0);
        const char *timeline = written_by(thread, "GCTimeline", name, stream);
        CHECK_EQ(occurrences(timeline, "\"asked\""), 2);
        CHECK_TEXT(strchr(timeline, ']'), "]\n");
        capture(stream);
        ClrWriteSnapshot(thread, name);
        CHECK_EQ(occurrences(captured(stream), "{\"snapshot\":"), 1);
    }
}

#if HAS_UNIX_FILES
#include <sys/socket.h>

/* As under a service manager. A socket cannot be opened by its path. */
TEST(the_stream_may_be_a_socket) {
    ClrThread *thread = start();
    int ends[2], saved = dup(STDOUT_FILENO);
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    dup2(ends[0], STDOUT_FILENO);
    ClrStatus status = ClrSetDiagnostic(thread, "GCLog", "/dev/stdout");
    dup2(saved, STDOUT_FILENO);
    CHECK_OK(status);
    collect(thread, 0);
    char line[256] = "";
    CHECK_GT(read(ends[1], line, sizeof line - 1), 0);
    CHECK_CONTAINS(line, "#1 gen 0");
}
#else
LEFT_OUT(the_stream_may_be_a_socket, UNIX_FILES)
#endif
