// Part of clrheap.hpp: failures. Nothing here collects.
#ifndef CLRHEAP_ERROR_HPP
#define CLRHEAP_ERROR_HPP

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "compiler.hpp"

namespace clr {

// A failed call. `what()` is like "OverflowException: length is -1...". The heap stays usable.
class Error : public std::runtime_error {
  public:
    Error(ClrStatus status, const std::string &message)
        : std::runtime_error(ClrStatusName(status) + (": " + message)), status_(status) {}

    ClrStatus status() const noexcept { return status_; }

  private:
    ClrStatus status_;
};

namespace detail {

[[noreturn]] CLR_PRIVATE_COLD inline void throwLastError() {
    throw Error(ClrLastError(), ClrLastErrorMessage());
}

// For a destructor, which cannot throw, when going on would corrupt the heap.
[[noreturn]] CLR_PRIVATE_COLD inline void abortFor(const char *misuse) noexcept {
    std::fprintf(stderr, "clrheap: %s\n", misuse);
    std::abort();
}

// A base for what is known by its address.
struct Immovable {
    Immovable() = default;
    Immovable(const Immovable &) = delete;
    Immovable &operator=(const Immovable &) = delete;
};

} // namespace detail

// Throws the last error if a call of the C API has returned a failure.
inline void check(ClrStatus status) {
    if (CLR_UNLIKELY(status != CLR_OK)) detail::throwLastError();
}

// The same for a call that fails with NULL.
template <class T> T *check(T *result) {
    if (CLR_UNLIKELY(!result)) detail::throwLastError();
    return result;
}

namespace detail {

// The same for a call whose NULL may also mean that there is nothing. It loses an earlier error.
template <class Call> ClrObject *checkOptional(Call call) {
    ClrClearLastError();
    ClrObject *result = call();
    if (!result) check(ClrLastError());
    return result;
}

} // namespace detail

} // namespace clr

#endif
