// What the driver asks of the system: processes in which a crash or a hang does no harm, and their memory.
#pragma once

#include "../machine.hpp"

namespace model {

// Zeroed memory that the child of `succeeds` shares. Call each of the two once.
void *shareWithChild(size_t size);

// Runs `work` in a child process. Returns whether that ended well, and says how it ended if not.
bool succeeds(const std::function<void()> &work);

// Whether a child that runs the program crashes, or takes longer than that.
bool failsQuietly(const Program &program, unsigned seconds);

// Ends the process unless this is called again within that time.
void restartWatchdog(unsigned seconds);

// The shadow comes from malloc, whose free memory says nothing about the library. So malloc is asked to give
// that back, and `prepareToMeasure`, which comes before any thread starts, lets it.
void prepareToMeasure();
size_t residentBytes();

} // namespace model
