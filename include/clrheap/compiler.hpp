// Part of clrheap.hpp: what compilers spell differently.
#ifndef CLRHEAP_COMPILER_HPP
#define CLRHEAP_COMPILER_HPP

#include "../clrheap_inline.h"

#ifdef __GNUC__
#define CLR_PRIVATE_COLD [[gnu::cold]]
#define CLR_PRIVATE_ALWAYS_INLINE [[gnu::always_inline]]
#define CLR_PRIVATE_SIGNATURE __PRETTY_FUNCTION__
#else
#define CLR_PRIVATE_COLD __declspec(noinline)
#define CLR_PRIVATE_ALWAYS_INLINE __forceinline
#define CLR_PRIVATE_SIGNATURE __FUNCSIG__
#endif

// On Windows, each module has its own copy of an inline variable.
#ifdef _WIN32
#define CLR_PRIVATE_VISIBLE
#else
#define CLR_PRIVATE_VISIBLE [[gnu::visibility("default")]]
#endif

namespace clr::detail {

inline uintptr_t loadAcquire(const uintptr_t *word) noexcept {
#ifdef __GNUC__
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
#else
    uintptr_t value = CLR_PRIVATE_LOAD(uintptr_t, word);
    _ReadWriteBarrier();
    return value;
#endif
}

// A use of `pointer` that stays where it is written.
inline void use(const void *pointer) noexcept {
#ifdef __GNUC__
    __asm__ volatile("" : : "r"(pointer) : "memory");
#else
    _ReadWriteBarrier();
    [[maybe_unused]] const void *volatile used = pointer;
#endif
}

} // namespace clr::detail

#endif
