// Places in storage that grows, or that is only partly in use.
#pragma once

#include "places.hpp"

namespace cliffs {

// Vectors that grow to `each` places, one at a time.
std::unique_ptr<Places> makeVectors(Thread &thread, size_t count, size_t each);
std::unique_ptr<Places> makeCoroutineStacks(Thread &thread, size_t count);

} // namespace cliffs
