// A local variable that is read after a call that may collect.
#pragma once

#include "collector.hpp"

namespace cliffs {

template <class T> class Rooted {
  public:
    Rooted(Thread &thread, T *object) : thread(thread), object(object) { thread.pushRoot(&this->object); }
    Rooted(const Rooted &) = delete;
    ~Rooted() { thread.popRoot(); }

    void operator=(T *other) { object = other; }
    operator T *() const { return object; }
    T *operator->() const { return object; }

  private:
    Thread &thread;
    T *object;
};

// Wipes the dead frames below the caller. One stale word there could keep a whole linked structure alive.
[[gnu::noinline]] inline void wipeStack() {
    char frames[4 * KB] = {};
    asm volatile("" : : "r"(frames) : "memory");
}

} // namespace cliffs
