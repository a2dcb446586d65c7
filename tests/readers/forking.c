/* Keeps one object from before a fork, and one more in each process. Each then collects another generation.
 */
#include <clrheap.h>
#include <sys/wait.h>
#include <unistd.h>

static ClrObject *kept[2];

static ClrObject *allocate(const char *name) {
    return AllocateNewArray(ClrDefineArrayType(name, 1, NULL, 0), 100, 0);
}

int main(void) {
    ClrThread *thread = ClrCurrentThread();
    int status = ClrAddRoots(thread, kept, 2);
    kept[0] = allocate("before");
    if (status || ClrCollect(thread, 0, CLR_COLLECT_BLOCKING)) return 1;
    pid_t child = fork();
    kept[1] = allocate(child ? "parent" : "child");
    if (child && waitpid(child, &status, 0) != child) return 1;
    return status || ClrCollect(thread, child ? 0 : 1, CLR_COLLECT_BLOCKING);
}
