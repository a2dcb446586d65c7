// Where a program keeps its items. Each collector makes every kind that it has an equivalent for.
#pragma once

#include <algorithm>
#include <memory>

#include "collector.hpp"

namespace cliffs {

// A row of strong references, at first NULL. Only `reserve` may collect.
struct Places {
    virtual ~Places() = default;
    virtual Node *get(size_t index) = 0;
    virtual void set(size_t index, Node *node) = 0;
    // Comes before the first use of each place, in their order, for the kinds that grow.
    virtual void reserve(size_t) {}
};

// A row of weak references. `value` lives as long as `key`, in the kinds that have values. Neither call
// collects.
struct WeakTable {
    virtual ~WeakTable() = default;
    virtual Node *get(size_t index) = 0;
    virtual void set(size_t index, Node *key, Node *value) = 0;
};

// `variables` is the caller's room for Hold::locals and Hold::globals. Both calls may collect.
std::unique_ptr<Places> makePlaces(Thread &thread, Hold hold, size_t count, Node **variables = nullptr);
std::unique_ptr<WeakTable> makeWeakTable(Thread &thread, Weak weak, size_t count);

// Places that the program reads and writes directly.
class Variables : public Places {
  public:
    Variables(Node **first, size_t count) : first(first), count(count) { std::fill_n(first, count, nullptr); }
    ~Variables() override {
        for (size_t index = 0; index < count; index++) static_cast<Node *volatile *>(first)[index] = nullptr;
    }
    Node *get(size_t index) override { return first[index]; }
    void set(size_t index, Node *node) override { first[index] = node; }

  protected:
    Node **const first;
    const size_t count;
};

} // namespace cliffs
