// Places that are the locals of suspended fibers.
#pragma once

#include "places.hpp"

namespace cliffs {

std::unique_ptr<Places> makeFiberLocals(Thread &thread, size_t count);

} // namespace cliffs
