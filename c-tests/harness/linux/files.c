#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"

void set_variable(const char *name, const char *value) {
    CHECK_EQ(value ? setenv(name, value, 1) : unsetenv(name), 0);
}

void remove_variables(const char *prefix) {
    for (char **entry = environ; *entry;) {
        if (strncmp(*entry, prefix, strlen(prefix)) != 0) {
            entry++;
            continue;
        }
        char *name = strndup(*entry, strcspn(*entry, "="));
        set_variable(name, NULL);
        free(name);
        entry = environ;
    }
}

FILE *open_file(const char *path, const char *mode) { return fopen(path, mode); }

int open_temporary_file(void) {
    int file = memfd_create("test", 0);
    CHECK_GE(file, 0);
    return file;
}

void make_pipe(int ends[2]) { CHECK_EQ(pipe(ends), 0); }

void make_folder(const char *path) { CHECK_EQ(mkdir(path, 0700), 0); }

char scratch_folder[] = "/tmp/clrheap-test-XXXXXX";
static pid_t scratch_owner;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_scratch_folder(void) {
    if (getpid() == scratch_owner) nftw(scratch_folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void enter_scratch_folder(void) {
    CHECK(mkdtemp(scratch_folder) && chdir(scratch_folder) == 0);
    scratch_owner = getpid();
    atexit(remove_scratch_folder);
}
