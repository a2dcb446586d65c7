// What a run tells the driver: a line of figures, and its exit status.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace cliffs {

enum class Exit { done, broken, badRecipe, unsupported, outOfMemory, tooMuchWork };

inline void report(const char *name, int64_t value) { std::printf("%s=%lld ", name, (long long)value); }

// Any thread may call this, so it runs no destructor.
[[noreturn]] inline void stop(Exit status, const std::string &why = "") {
    std::puts("");
    std::fflush(stdout);
    if (!why.empty()) std::fprintf(stderr, "%s\n", why.c_str());
    std::_Exit(int(status));
}

} // namespace cliffs
