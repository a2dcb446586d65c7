/* The kinds of variables that Windows has, for the DLL and for the static library. */
#ifndef VARIABLES_H
#define VARIABLES_H

#include "win32.h"

typedef void *volatile Variable;

static NOINLINE ClrHandle *fill(ClrThread *thread, Variable *variable) {
    *variable = new_node(thread, 7);
    return ClrCreateHandle(thread, *variable, CLR_HANDLE_WEAK);
}

static NOINLINE void check_filled(ClrThread *thread, Variable *variable, ClrHandle *witness) {
    CHECK_EQ(ClrGetHandleTarget(thread, witness), *variable);
    CHECK_NODE(*variable, 7);
}

static void shake_elsewhere(ClrThread *thread, int index) {
    (void)index;
    shake(thread);
}

/* It keeps its object through another thread's collections, and no longer than it refers to it. */
static void check_root(ClrThread *thread, Variable *variable) {
    ClrHandle *witness = fill(thread, variable);
    wipe_stack();
    run_threads(thread, 1, shake_elsewhere);
    check_filled(thread, variable, witness);
    *variable = NULL;
    wipe_stack();
    shake(thread);
    CHECK(!ClrGetHandleTarget(thread, witness));
}

static NATIVE_LOCAL Variable native;
static __thread Variable emulated;
static __thread struct {
    _Alignas(64) char numbers[20000];
    Variable last;
} aligned = {.numbers = {1}};

static void check_own_variables(ClrThread *thread, int index) {
    (void)index;
    check_root(thread, own_copy_of(&native));
    check_root(thread, &emulated);
    check_root(thread, &aligned.last);
}

TEST(native_and_emulated_thread_locals_are_roots) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    check_own_variables(thread, 0);
    run_threads(thread, 1, check_own_variables);
}

static NOINLINE ClrHandle *fill_slot(ClrThread *thread, DWORD index) {
    Variable node;
    ClrHandle *witness = fill(thread, &node);
    CHECK(TlsSetValue(index, node));
    return witness;
}

TEST(so_are_the_first_slots_of_tls_alloc_and_the_further_ones) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    DWORD indexes[2] = {TlsAlloc()};
    while (indexes[1] < 500) indexes[1] = TlsAlloc();
    ClrHandle *witnesses[] = {fill_slot(thread, indexes[0]), fill_slot(thread, indexes[1])};
    wipe_stack();
    shake(thread);
    for (int i = 0; i < 2; i++) check_filled(thread, &(Variable){TlsGetValue(indexes[i])}, witnesses[i]);
}

static LONG WINAPI fail_at_fault(EXCEPTION_POINTERS *exception) {
    DWORD code = exception->ExceptionRecord->ExceptionCode;
    if (code == EXCEPTION_ACCESS_VIOLATION || code == EXCEPTION_GUARD_PAGE) FAIL("exception %#lx", code);
    return EXCEPTION_CONTINUE_SEARCH;
}

TEST(no_guard_page_is_touched_whatever_a_slot_holds) {
    static _Alignas(4096) char pages[3][4096];
    ClrThread *thread = start_conservative_heap("");
    DWORD protection;
    CHECK(AddVectoredExceptionHandler(1, fail_at_fault));
    CHECK(VirtualProtect(pages[1], sizeof *pages, PAGE_READWRITE | PAGE_GUARD, &protection));
    void *values[] = {pages[1], pages[1] - 8, reserve_pages(MIB), (void *)8, (void *)-8, (void *)0x123456780};
    for (int i = 0; i < COUNT_OF(values); i++) CHECK(TlsSetValue(TlsAlloc(), values[i]));
    check_root(thread, &emulated);
    CHECK(VirtualProtect(pages[1], sizeof *pages, PAGE_READWRITE, &protection));
    CHECK(protection & PAGE_GUARD);
}

#endif
