/* What the log, the timeline and the event say that a pause is made of. */
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "cycles.h"
#include "files.h"

enum { NAP_MICROSECONDS = 20000, PAGES = 500, ROOTS = 100000 };

static ClrCollectionEvent last;
static int64_t work_beside;
static void (*in_roots_stage)(void);
static Node *roots[ROOTS];

static void note_event(void *context, const ClrCollectionEvent *event) {
    (void)context;
    CHECK(event->rootWorkBytes <= event->pauseWorkBytes && event->pauseWorkBytes <= event->workBytes);
    work_beside += event->workBytes - event->pauseWorkBytes;
    last = *event;
}

static void scan_roots(void *context, ClrVisitor *visitor) {
    (void)context, (void)visitor;
    if (in_roots_stage) in_roots_stage();
    in_roots_stage = NULL;
}

static ClrThread *start(const char *settings) {
    enter_scratch_folder();
    ClrThread *thread = start_exact_heap(settings);
    set_hooks(thread, (ClrHooks){.scanRoots = scan_roots, .collected = note_event});
    return thread;
}

/* Returns the file after one collection, in which `delay` has run. */
static const char *delayed_by(void (*delay)(void), const char *setting) {
    ClrThread *thread = start(setting);
    in_roots_stage = delay;
    collect(thread, 0);
    set_context("%s", read_file("out"));
    return read_file("out");
}

static const char *after(const char *text, const char *label) {
    CHECK_CONTAINS(text, label);
    return strstr(text, label) + strlen(label);
}

static int64_t figure(const char *text, const char *label) { return atoll(after(text, label)); }

#if HAS_THREAD_USAGE
#include <sys/resource.h>

static void doze(void) { sleep_for(NAP_MICROSECONDS); }

static void touch_fresh_pages(void) {
    for (int i = 0; i < PAGES; i++) {
        volatile char *fresh = map_pages(page_bytes());
        *fresh = 1;
        unmap_pages((void *)fresh, page_bytes());
    }
}

static int64_t cpu_microseconds(void) {
    struct timespec time;
    CHECK_EQ(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time), 0);
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void spin(void) {
    for (int64_t end = cpu_microseconds() + NAP_MICROSECONDS; cpu_microseconds() < end;) {
    }
}

static int64_t preemptions(void) {
    struct rusage usage;
    CHECK_EQ(getrusage(RUSAGE_THREAD, &usage), 0);
    return usage.ru_nivcsw;
}

static void spin_until_preempted(void) {
    for (int64_t end = preemptions() + 20; preemptions() < end;) {
    }
}

static void *compete(void *is_over) {
    while (!atomic_load((atomic_bool *)is_over)) {
    }
    return NULL;
}

TEST(a_sleep_is_time_off_the_cpu_in_its_stage) {
    const char *off_cpu = after(delayed_by(doze, "GCLog=out"), "; off CPU ");
    CHECK_GE(atoll(off_cpu), NAP_MICROSECONDS / 2);
    CHECK_GE(figure(off_cpu, "roots "), NAP_MICROSECONDS / 2);
    CHECK_GE(figure(off_cpu, "waits "), 1);
}

TEST(work_is_not_time_off_the_cpu) {
    const char *line = delayed_by(spin, "GCLog=out");
    CHECK_GE(last.pauseNanoseconds / 1000 - figure(line, "; off CPU "), NAP_MICROSECONDS / 2);
}

TEST(preemptions_are_told_from_waits) {
    skip_under(VALGRIND, "its threads take turns by waiting");
    bind_to(only_cpu(present_cpu()));
    atomic_bool is_over = false;
    pthread_t rival;
    CHECK_EQ(pthread_create(&rival, NULL, compete, &is_over), 0);
    const char *line = delayed_by(spin_until_preempted, "GCLog=out");
    is_over = true;
    pthread_join(rival, NULL);
    CHECK_GE(figure(line, "preemptions "), 20);
    CHECK_LT(figure(line, "waits "), 20);
}

TEST(page_faults_are_counted_in_their_stage) {
    const char *faults = after(delayed_by(touch_fresh_pages, "GCLog=out"), "page faults ");
    CHECK_GE(atoll(faults), PAGES);
    CHECK_GE(figure(faults, "roots "), PAGES);
}

static void doze_and_touch(void) { doze(), touch_fresh_pages(); }

TEST(the_timeline_has_the_delays_without_the_log) {
    const char *timeline = delayed_by(doze_and_touch, "GCTimeline=out");
    const char *names[] = {"\"name\":\"gen 0\"", "\"name\":\"roots\""};
    for (int i = 0; i < COUNT_OF(names); i++) {
        const char *record = after(timeline, names[i]);
        while (*record != '\n') record--;
        CHECK_GE(figure(record, "\"off_cpu_us\":"), NAP_MICROSECONDS / 2);
        CHECK_GE(figure(record, "\"waits\":"), 1);
        CHECK_GE(figure(record, "\"page_faults\":"), PAGES);
    }
}
#else
LEFT_OUT(the_cases_about_delays, THREAD_USAGE)
#endif

TEST(the_log_has_the_start_in_microseconds_and_the_events_root_work) {
    const char *line = delayed_by(NULL, "GCLog=out");
    CHECK_EQ(strchr(line, 's') - strchr(line, '.'), strlen(".123456"));
    CHECK_LE(llabs((int64_t)(atof(line + 1) * 1e9) - last.startNanoseconds), 1000);
    CHECK_EQ(figure(line, "host roots "), (last.rootWorkBytes + KIB - 1) / KIB);
}

TEST(root_frames_are_the_hosts_roots_but_not_all_that_they_lead_to) {
    ClrThread *thread = start("");
    roots[0] = new_list(thread, 10 * ROOTS);
    for (int i = 0; i < ROOTS; i++) ClrPushRoot(thread, &roots[i]);
    collect(thread, 2);
    CHECK_GE(last.rootWorkBytes, ROOTS * sizeof *roots);
    CHECK_GE(last.pauseWorkBytes - last.rootWorkBytes, 9 * ROOTS * NODE_BYTES);
}

TEST(handles_are_not_the_hosts_roots) {
    ClrThread *thread = start("");
    for (int i = 0; i < ROOTS; i++)
        CHECK(ClrCreateHandle(thread, (ClrObject *)new_node(thread, i),
                              i % 2 ? CLR_HANDLE_STRONG : CLR_HANDLE_PINNED));
    collect(thread, 2);
    CHECK_GE(last.pauseWorkBytes, ROOTS * NODE_BYTES);
    CHECK_LT(last.rootWorkBytes, ROOTS);
}

TEST(marking_beside_the_program_is_no_work_of_a_pause) {
    ClrThread *thread = start("");
    roots[0] = new_list(thread, 10 * ROOTS);
    ClrPushRoot(thread, &roots[0]);
    make_old(thread);
    collect(thread, 2);
    work_beside = 0;
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
    CHECK_EQ(ClrCollectIdle(thread, INT64_MAX), 0);
    CHECK(last.endsCycle);
    CHECK_GE(work_beside, 5 * ROOTS * NODE_BYTES);
}
