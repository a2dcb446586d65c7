// What a program does, as `key=value` words. ../README.md explains each key.
#pragma once

#include <cstddef>
#include <vector>

namespace cliffs {

constexpr size_t KB = 1 << 10, MB = 1 << 20;

enum class Life { random, brief, fifo, skewed, lifo, grow };
enum class Shape { table, graph, queue, chain, splay };
enum class Body { tree, list };
enum class Type { plain, traced, release, finalizer, aligned, weakField, tagByte, own };
enum class Pin { none, locals, handles, call, heap, undone };
enum class Step { moving, full, inPlace, exact, blocks, mixed, anchored };
enum class Weak {
    none,
    // In an object
    slots,
    longSlots,
    hashed,
    ephemerons,
    entries,
    // Outside the heap
    shortHandles,
    longHandles,
    dependent,
    intern,
};
enum class Hold {
    // In an object
    array,
    tagged,
    tagByte,
    interior,
    traced,
    vector,
    vectors,
    stacks,
    pins,
    // In the keys of a chain
    ephemerons,
    dependents,
    // In roots
    locals,
    globals,
    block,
    singles,
    conservative,
    hook,
    fibers,
    handles,
    pinned,
};

constexpr bool isChain(Hold hold) { return hold == Hold::ephemerons || hold == Hold::dependents; }
constexpr bool isRoot(Hold hold) { return hold >= Hold::locals; }
constexpr bool isOutside(Weak weak) { return weak >= Weak::shortHandles; }
constexpr bool hasValues(Weak weak) {
    return weak == Weak::ephemerons || weak == Weak::entries || weak == Weak::dependent;
}
constexpr bool isPassing(Pin pin) { return pin == Pin::locals || pin == Pin::handles || pin == Pin::undone; }
constexpr bool hasBlocks(Step step) { return step == Step::blocks || step == Step::mixed; }
constexpr bool hasBarriers(Step step) { return step != Step::full && !hasBlocks(step); }

struct Range {
    size_t least = 0, most = 0;
};

struct Phase {
    Life life = Life::random;
    Shape shape = Shape::table;
    Body body = Body::tree;
    size_t nodes = 1;
    Range payload;
    double garbage = 0;
    size_t mutatePercent = 0, swaps = 0, appendBytes = 0, freePercent = 0;
};

struct Recipe {
    std::vector<Phase> phases;
    double liveMb = 20, allocMb = 240, limit = 0, nullsMb = 0;
    Hold hold = Hold::array;
    Weak weak = Weak::none;
    Type type = Type::plain;
    Pin classPin = Pin::none, pin = Pin::none;
    Step step = Step::moving;
    size_t depth = 0, threads = 1, sideBytes = 0;

    // How to run it.
    size_t tenths = 10;
    double maxWork = 0, patienceMb = 0, restMb = 0;

    bool audited() const { return patienceMb > 0; }
};

// Exits with a message if a word makes no sense.
Recipe parseRecipe(int count, char **words);

} // namespace cliffs
