// A difference from the model aborts, so that the driver and a fuzzer treat it like any crash.
#pragma once

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "words.hpp"

#define EXPECT(condition, ...)                                                                               \
    do {                                                                                                     \
        if (CLR_UNLIKELY(!(condition))) {                                                                    \
            std::fprintf(stderr, "%s:%d: ", __FILE__, __LINE__);                                             \
            std::fprintf(stderr, __VA_ARGS__);                                                               \
            std::fputc('\n', stderr);                                                                        \
            std::abort();                                                                                    \
        }                                                                                                    \
    } while (0)

#define EXPECT_OK(call) EXPECT((call) == CLR_OK, "%s failed: %s", #call, ClrLastErrorMessage())

#define EXPECT_EQUAL(actual, expected)                                                                       \
    do {                                                                                                     \
        long long found = (actual), wanted = (expected);                                                     \
        EXPECT(found == wanted, "%s is %lld, not %lld", #actual, found, wanted);                             \
    } while (0)

namespace model {

// It also clears the error, so that none is taken for a later call's.
inline void expectLastError(ClrStatus status) {
    EXPECT(ClrLastError() == status, "the last error is %d, not %d: %s", ClrLastError(), status,
           ClrLastErrorMessage());
    ClrClearLastError();
    EXPECT_EQUAL(ClrLastError(), CLR_OK);
}

inline void expectZeros(const void *memory, size_t start, size_t end, const char *what) {
    auto *bytes = static_cast<const char *>(memory);
    EXPECT(std::all_of(bytes + start, bytes + end, [](char byte) { return !byte; }),
           "%s, from byte %zu to %zu, are not zeroed", what, start, end);
}

} // namespace model
