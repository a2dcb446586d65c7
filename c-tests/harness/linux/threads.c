#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"

void sleep_for(int64_t microseconds) {
    struct timespec left = {.tv_sec = microseconds / 1000000, .tv_nsec = microseconds % 1000000 * 1000};
    while (nanosleep(&left, &left) != 0) CHECK_EQ(errno, EINTR);
}

int64_t thread_id(void) { return syscall(SYS_gettid); }

void name_thread(const char *name) { CHECK_EQ(pthread_setname_np(pthread_self(), name), 0); }

const int last_round_of_destructors = PTHREAD_DESTRUCTOR_ITERATIONS;

static pthread_key_t end_key;
static void (*_Atomic end_destructor)(void *);

/* Destructors run in the order of their keys, so this is made as late as can be. */
static void create_end_key(void) { CHECK_EQ(pthread_key_create(&end_key, end_destructor), 0); }

void call_at_thread_end(void (*destructor)(void *), void *value) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    end_destructor = destructor;
    pthread_once(&once, create_end_key);
    CHECK_EQ(pthread_setspecific(end_key, value), 0);
}

/* On a little-endian machine, Cpus has the kernel's layout. */
static bool get_cpus(pid_t thread, Cpus *cpus) {
    return sched_getaffinity(thread, sizeof *cpus, (cpu_set_t *)cpus) == 0;
}

Cpus allowed_cpus(void) {
    Cpus cpus;
    CHECK(get_cpus(0, &cpus));
    return cpus;
}

int present_cpu(void) { return sched_getcpu(); }

void bind_to(Cpus cpus) { bind_thread_to(cpus); }

void bind_thread_to(Cpus cpus) { CHECK_EQ(sched_setaffinity(0, sizeof cpus, (cpu_set_t *)&cpus), 0); }

int count_threads(const char *prefix, const Cpus *cpus) {
    glob_t found;
    int count = 0;
    CHECK_EQ(glob("/proc/self/task/*/comm", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char name[32] = "";
        Cpus actual;
        pid_t id = atoi(found.gl_pathv[i] + strlen("/proc/self/task/"));
        FILE *file = fopen(found.gl_pathv[i], "r");
        if (!file) continue;
        count += fgets(name, sizeof name, file) && strncmp(name, prefix, strlen(prefix)) == 0 &&
                 (!cpus || (get_cpus(id, &actual) && memcmp(&actual, cpus, sizeof actual) == 0));
        fclose(file);
    }
    globfree(&found);
    return count;
}

bool has_signal_handler(void) {
    enum { SIGSETXID = 33 };
    struct {
        uintptr_t handler, flags, restorer;
        uint32_t mask[2];
    } action;
    CHECK_EQ(syscall(SYS_rt_sigaction, SIGSETXID, NULL, &action, sizeof action.mask), 0);
    return action.mask[0] || action.mask[1];
}
