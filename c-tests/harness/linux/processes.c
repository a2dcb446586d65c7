/* A child is a fork. */
#include "processes.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proc.h"

static int64_t threads_at_start;

static int64_t kernel_threads(void) { return read_figure("/proc/self/status", "Threads:"); }

void start_program(void) {}

/* With pages bigger than the machine's, qemu leaves the main stack out of /proc/self/maps, where glibc looks.
 */
static bool is_stack_hidden(void) {
    pthread_attr_t attributes;
    return is_under(EMULATOR) && pthread_getattr_np(pthread_self(), &attributes) != 0;
}

void start_case(void *(*run)(void *), void *argument) {
    bool needs_thread = is_stack_hidden();
    if (is_under(EMULATOR)) threads_at_start = kernel_threads() + needs_thread;
    if (!needs_thread) run(argument);
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, run, argument), 0);
    pthread_join(thread, NULL);
    FAIL("the case's thread has exited");
}

static Outcome outcome_of(int status) {
    if (WIFEXITED(status)) return outcome_of_exit(WEXITSTATUS(status));
    int number = WTERMSIG(status);
    Outcome outcome = {.ending = number == SIGABRT ? ABORTED : FAILED};
    snprintf(outcome.text, sizeof outcome.text, "%s", number == SIGALRM ? "timed out" : strsignal(number));
    return outcome;
}

/* Before 1.2.5, musl does not tell the kernel which word to clear when the thread that forked ends in the
 * child, and then hangs. */
static pid_t mended_fork(void) {
    int *word = NULL;
    if (!IS_GLIBC) prctl(PR_GET_TID_ADDRESS, &word);
    pid_t id = fork();
    if (id == 0 && word) syscall(SYS_set_tid_address, word);
    return id;
}

static _Noreturn void be_child(const Child *child, void *shared) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* One whose report is captured is meant to abort, and is to leave no core file. */
    if (child->error_output != STDERR_FILENO) prctl(PR_SET_DUMPABLE, 0);
    alarm(TIME_LIMIT_SECONDS * (is_under(ANY_TOOL) ? 10 : 1));
    CHECK_EQ(dup2(child->error_output, STDERR_FILENO), STDERR_FILENO);
    child->body(child->argument);
    if (shared) memcpy(shared, child->result, child->result_size);
    exit(EXIT_SUCCESS);
}

Outcome run_child(Child child) {
    if (threads_at_start && kernel_threads() > threads_at_start)
        SKIP("qemu 7.2 aborts if the child of a fork that has left threads behind starts one");
    void *shared = NULL;
    if (child.result)
        shared = mmap(NULL, child.result_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK_NE(shared, MAP_FAILED);
    fflush(stdout);
    pid_t id = mended_fork();
    CHECK_GE(id, 0);
    if (id == 0) be_child(&child, shared);
    int status;
    CHECK_EQ(waitpid(id, &status, 0), id);
    if (shared) {
        memcpy(child.result, shared, child.result_size);
        unmap_pages(shared, child.result_size);
    }
    return outcome_of(status);
}
