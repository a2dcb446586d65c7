// Places in storage that grows, or that is only partly in use.
#pragma once

#include "places.hpp"

namespace cliffs {

// Vectors that grow to `each` places, one at a time.
std::unique_ptr<Places> makeVectors(Thread &thread, size_t count, size_t each);
std::unique_ptr<Places> makeCoroutineStacks(Thread &thread, size_t count);

// The cards under what is in use of the running coroutines' stacks, which each collection dirties.
int64_t countOpenCards();

} // namespace cliffs
