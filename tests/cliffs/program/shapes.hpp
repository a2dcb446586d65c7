// The structures that hold a program's items. No call of theirs collects.
#pragma once

#include <functional>

#include "dice.hpp"
#include "places.hpp"

namespace cliffs {

struct Structure {
    virtual ~Structure() = default;
    virtual void insert(Node *item) = 0;
    // Takes out the item whose turn it is to die. It and `pick` need a structure that is not empty.
    virtual Node *remove() = 0;
    // Any item that is cheap to reach.
    virtual Node *pick() = 0;
    virtual void forEach(const std::function<void(Node *)> &visit) = 0;
    // Called once an item that was removed has been read.
    virtual void retire(Node *) {}
};

std::unique_ptr<Structure> makeStructure(Thread &thread, const Phase &phase, Places &places, Dice &dice);

} // namespace cliffs
