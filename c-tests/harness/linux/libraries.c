#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "harness.h"

void *load_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library) FAIL("%s", dlerror());
    return library;
}

void unload_library(void *library) { CHECK_EQ(dlclose(library), 0); }

void *find_function(void *library, const char *name) {
    void *function = dlsym(library, name);
    CHECK(function);
    return function;
}

static int is_clrheap(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    return module->dlpi_name && strstr(module->dlpi_name, "libclrheap");
}

bool is_clrheap_loaded(void) { return dl_iterate_phdr(is_clrheap, NULL); }
