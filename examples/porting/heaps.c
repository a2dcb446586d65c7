/* "Many heaps" and "Fork" in docs/embedding.md. */
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include "check.h"

static void runInOwnHeap(void (*script)(ClrThread *)) {
    const char *settings[] = {"GCHeapHardLimit=16M", NULL};
    ClrHeapOptions options = {.size = sizeof options, .settings = settings};
    ClrHeap *heap = ClrCreateHeap(&options);
    CHECK(heap);
    script(ClrAttachThread(heap));
    CHECK(ClrDestroyHeap(heap) == CLR_OK);
}

static void meetTheLimit(ClrThread *thread) {
    CHECK(!ClrNewString(thread, 16 << 20) && ClrLastError() == CLR_OUT_OF_MEMORY);
    CHECK(ClrNewString(thread, 5));
}

#ifndef _WIN32
static void collectInAChild(ClrThread *thread) {
    ClrObject *text = ClrNewString(thread, 5);
    pid_t child = fork();
    if (child == 0) {
        collectAll(thread);
        _exit(ClrLength(text) + ClrLength(ClrNewString(thread, 2)));
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7);
}
#endif

int main(void) {
    runInOwnHeap(meetTheLimit);
#ifndef _WIN32
    runInOwnHeap(collectInAChild);
#endif
    return 0;
}
