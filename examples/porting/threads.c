/* "Threads and native mode" in docs/embedding.md. */
#include <pthread.h>

#include "check.h"

static void *work(void *handle) {
    ClrThread *thread = ClrCurrentThread();
    ClrObject *text = ClrNewString(thread, 5);
    CHECK(ClrSetHandleTarget(thread, handle, text) == CLR_OK);
    CHECK(ClrCollect(thread, 2, CLR_COLLECT_BLOCKING) == CLR_OK);
    return NULL;
}

static ClrObject *workElsewhere(ClrThread *thread) {
    ClrHandle *handle = ClrCreateHandle(thread, NULL, CLR_HANDLE_STRONG);
    pthread_t worker;
    CHECK(pthread_create(&worker, NULL, work, handle) == 0);

    ClrEnterNative(thread); /* or the worker's collection would need a signal */
    pthread_join(worker, NULL);
    ClrLeaveNative(thread);

    ClrObject *result = ClrGetHandleTarget(thread, handle);
    ClrFreeHandle(thread, handle);
    return result;
}

int main(void) {
    CHECK(ClrLength(workElsewhere(startWithExactRoots())) == 5);
    return 0;
}
