/* The variables of the executable, and of DLLs that come and go. */
#include <pthread.h>

#include "variables.h"

static NOINLINE ClrHandle *fill_key(ClrThread *thread, pthread_key_t key) {
    Variable node;
    ClrHandle *witness = fill(thread, &node);
    CHECK_EQ(pthread_setspecific(key, node), 0);
    return witness;
}

TEST(the_value_of_a_key_of_winpthreads_is_a_root) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    pthread_key_t key;
    CHECK_EQ(pthread_key_create(&key, NULL), 0);
    ClrHandle *witness = fill_key(thread, key);
    wipe_stack();
    shake(thread);
    check_filled(thread, &(Variable){pthread_getspecific(key)}, witness);
}

/* So it is when a thread ends in the middle of a pause. */
TEST(a_block_of_thread_locals_that_is_gone_is_passed_over) {
    static Variable global;
    ClrThread *thread = start_conservative_heap("");
    char *block = *own_block();
    *own_block() = reserve_pages(MIB);
    check_root(thread, &global);
    *own_block() = block;
}

static HMODULE load(const wchar_t *name) {
    HMODULE library = LoadLibraryW(name);
    CHECK(library);
    return library;
}

static Variable *variable_of(HMODULE library, const char *getter) {
    return ((Variable * (*)(void))(void (*)(void))GetProcAddress(library, getter))();
}

static void check_library(ClrThread *thread, HMODULE library) {
    check_root(thread, variable_of(library, "holder_global"));
    check_root(thread, variable_of(library, "holder_native"));
    check_root(thread, variable_of(library, "holder_emulated"));
}

TEST(those_of_a_dll_that_is_loaded_later_are_roots) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    collect(thread, 2);
    check_library(thread, load(L"holder.dll"));
}

TEST(also_with_gccs_win32_threads) {
#ifdef HAS_WIN32_THREADS
    check_library(start_conservative_heap("HeapVerify=1"), load(L"holder_win32.dll"));
#else
    SKIP("the compiler comes only with posix threads");
#endif
}

static DWORD WINAPI load_and_free(void *unused) {
    (void)unused;
    for (int i = 0; i < 200; i++) {
        HMODULE library = load(L"holder.dll");
        *variable_of(library, "holder_native") = library;
        CHECK(FreeLibrary(library) && !GetModuleHandleW(L"holder.dll"));
    }
    return 0;
}

TEST(a_dll_may_be_freed_during_collections) {
    ClrThread *thread = start_conservative_heap("");
    CHECK(AddVectoredExceptionHandler(1, fail_at_fault));
    HANDLE loader = start_thread(load_and_free, NULL);
    while (WaitForSingleObject(loader, 0) == WAIT_TIMEOUT) collect(thread, 0);
    check_library(thread, load(L"holder.dll"));
}
