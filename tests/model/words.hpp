// The layout of objects, which follows from the size of a word.
#pragma once

#include "clrheap_inline.h"

namespace model {

using Word = uintptr_t;

constexpr size_t WORD = sizeof(Word), LENGTH_END = WORD + 4, SMALLEST_OBJECT = 3 * WORD;
// The words of a 64-bit value.
constexpr size_t WIDE_WORDS = 8 / WORD;
constexpr bool HAS_SHORT_WORDS = WIDE_WORDS > 1;
// With short words, an array of so many doubles is a large object.
constexpr size_t MANY_DOUBLES = 1000;

// Null if the header is too short to have any.
inline ClrHostBits *hostBitsOf([[maybe_unused]] ClrObject *object) {
#if CLR_WORD_SIZE == 8
    return ClrHostBitsOf(object);
#else
    return nullptr;
#endif
}

} // namespace model
