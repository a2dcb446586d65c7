#include <stdint.h>
#include <sys/resource.h>

#include "system.h"

int main(int argc, char **argv) { return runCommandLine(argc, argv); }

FILE *openForReading(const char *path) { return fopen(path, "rb"); }

size_t stackSize(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur < SIZE_MAX ? (size_t)limit.rlim_cur
                                                                             : SIZE_MAX;
}
