/* Thread-local variables as MSVC and clang make them. GCC only emulates them. */
#ifndef NATIVE_LOCALS_H
#define NATIVE_LOCALS_H

#include <stdint.h>
#include <windows.h>

#define NATIVE_LOCAL __attribute__((section(".tls$B"), used))

/* Where the address of the calling thread's variables of this module is kept. */
static inline char **own_block(void) {
    extern ULONG _tls_index;
    char **blocks;
    __asm__ volatile("mov %%gs:0x58, %0" : "=r"(blocks));
    return &blocks[_tls_index];
}

static inline void *own_copy_of(volatile void *variable) {
    extern const IMAGE_TLS_DIRECTORY _tls_used;
    return *own_block() + ((uintptr_t)variable - _tls_used.StartAddressOfRawData);
}

#endif
