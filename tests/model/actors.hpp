// Threads and fibers that take turns at running the program, each with locals on its own stack.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "../../c-tests/harness/contexts.h"
#include "shadow.hpp"

namespace model {

class World;

constexpr size_t LOCAL_COUNT = 12;
// Each has room for a wide value.
using Variables = Word[LOCAL_COUNT * WIDE_WORDS];

// A thread's record in one heap, and what it should have counted.
struct Mutator {
    ClrThread *thread = nullptr;
    int64_t allocatedBytes = 0;
};

struct Actor {
    Roots *locals = nullptr;
    ClrFiber *fiber = nullptr;
};

// A thread that waits in native mode for its turns.
class Helper : Actor {
  public:
    explicit Helper(World &world, bool detaches);
    ~Helper();
    void run(const std::function<void()> &work);

  private:
    void serve();
    void takeTurn(const std::function<void()> *work);

    World &world;
    // Otherwise it just exits.
    bool detaches;
    std::mutex mutex;
    std::condition_variable turnChanged;
    bool hasTurn = false;
    const std::function<void()> *job = nullptr;
    std::thread thread;
};

// Any of the heap's threads may resume it.
class Fiber : Actor {
  public:
    explicit Fiber(World &world);
    ~Fiber();
    void run(const std::function<void()> &work);

  private:
    static void serve();

    World &world;
    std::unique_ptr<char[]> stack;
    Context own, caller;
    const std::function<void()> *job = nullptr;
};

} // namespace model
