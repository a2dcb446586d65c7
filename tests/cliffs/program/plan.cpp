#include "plan.hpp"

#include <algorithm>
#include <cmath>

#include "objects.hpp"

namespace cliffs {
namespace {

constexpr size_t wordBytes = 8, handleBytes = 24, frameWords = 8;
// Enough that some outlast a nursery, and so lie in each of its regions.
constexpr size_t allPassingPins = 4096;

// A block is an array, whose head comes before the program's struct.
constexpr size_t arrayBytes = headerBytes + sizeof(Bytes), blockHeadBytes = sizeof(Bytes);

size_t plainNodeBytes(const Recipe &recipe) {
    return nodeBytes + (hasBlocks(recipe.step) ? blockHeadBytes : 0);
}

size_t bodyBytes(const Recipe &recipe, const Phase &phase) {
    size_t payload = (phase.payload.least + phase.payload.most) / 2;
    if (phase.appendBytes) payload += payload / 4; // it grows by half, and fills half of that
    if (payload) payload += arrayBytes + (hasBlocks(recipe.step) ? blockHeadBytes : 0);
    return (phase.nodes - 1) * plainNodeBytes(recipe) + payload;
}

size_t itemBytes(const Recipe &recipe, const Phase &phase) {
    size_t head = recipe.step == Step::blocks ? plainNodeBytes(recipe) : nodeBytes;
    size_t value = hasValues(recipe.weak) ? plainNodeBytes(recipe) : 0;
    return head + recipe.sideBytes + bodyBytes(recipe, phase) + value;
}

bool hasPlaceForEach(const Phase &phase) {
    return phase.shape == Shape::table || phase.shape == Shape::graph;
}

size_t placeBytes(const Recipe &recipe) {
    Hold hold = recipe.hold;
    if (isChain(hold))
        return 2 * plainNodeBytes(recipe) + (hold == Hold::dependents ? handleBytes : 2 * wordBytes);
    if (hold == Hold::handles || hold == Hold::pinned) return handleBytes;
    if (hold == Hold::tagByte) return 2 * wordBytes;
    if (hold == Hold::vector || hold == Hold::vectors) return wordBytes * 3 / 2;
    if (hold == Hold::stacks) return (wordBytes + arrayBytes + stackLength * wordBytes) / placesPerStack;
    return isRoot(hold) ? 0 : wordBytes;
}

size_t weakEntryBytes(Weak weak) {
    switch (weak) {
    case Weak::none:
    case Weak::intern: return 0;
    case Weak::slots:
    case Weak::longSlots: return wordBytes;
    case Weak::hashed:
    case Weak::ephemerons: return 2 * wordBytes;
    case Weak::entries: return 3 * wordBytes;
    default: return handleBytes;
    }
}

size_t typeBytes(Type type) {
    if (type == Type::aligned) return 16; // the padding to a multiple of 32
    if (type == Type::weakField || type == Type::tagByte) return wordBytes;
    return type == Type::finalizer || type == Type::release ? handleBytes : 0;
}

// All that the heap must keep for an item that is held.
size_t heldBytes(const Recipe &recipe, const Phase &phase) {
    size_t deadNeighbour = phase.shape == Shape::graph ? plainNodeBytes(recipe) + recipe.sideBytes : 0;
    size_t keptByEntries = recipe.weak == Weak::entries ? 2 * itemBytes(recipe, phase) / entryTables : 0;
    size_t place = hasPlaceForEach(phase) ? placeBytes(recipe) : 0;
    return itemBytes(recipe, phase) + deadNeighbour + keptByEntries + place + weakEntryBytes(recipe.weak) +
           typeBytes(recipe.type);
}

PhasePlan planPhase(const Recipe &recipe, const Phase &phase) {
    double share = double(MB) / 10 / recipe.threads,
           allocation = recipe.allocMb * share / recipe.phases.size();
    size_t items = std::lround(recipe.liveMb * share / heldBytes(recipe, phase));
    double kept = itemBytes(recipe, phase) + bodyBytes(recipe, phase) * phase.mutatePercent / 100.0;
    double garbage = kept * phase.garbage;
    if (phase.life == Life::grow && items) garbage = std::max(garbage, allocation / items - kept);
    size_t garbageNodes = std::lround(garbage / plainNodeBytes(recipe));
    size_t stepBytes = kept + garbageNodes * plainNodeBytes(recipe);
    // Garbage during the filling would use up the allocation before any item had died.
    size_t filling = phase.life == Life::grow ? 0 : items;
    size_t later = std::max({1.0, double(items - filling), (allocation - filling * kept) / stepBytes});

    size_t scale = recipe.tenths, allocated = filling * kept + later * stepBytes;
    size_t places = hasPlaceForEach(phase) ? std::max<size_t>(scale * items, 1) : 2;
    return {phase,           scale * items, places,    scale * (filling + later),
            scale * filling, garbageNodes,  stepBytes, scale * allocated};
}

// With the item that each thread is making, and over three deviations of the sum of random sizes.
size_t mostAlive(const Recipe &recipe, const PhasePlan &phase) {
    size_t items = (phase.items + 1) * recipe.threads;
    return items * heldBytes(recipe, phase) + (phase.payload.most - phase.payload.least) * std::sqrt(items);
}

size_t rootWordsOf(const Recipe &recipe, const PhasePlan &phase) {
    bool holdsOutside = isRoot(recipe.hold) || recipe.hold == Hold::dependents;
    return recipe.threads * ((holdsOutside ? phase.places : 0) + (isOutside(recipe.weak) ? phase.items : 0));
}

// No heap works in a few regions, whatever share of them is alive.
size_t leastHeadroom(const Recipe &recipe) { return 4 * MB + recipe.threads * 128 * KB; }

} // namespace

Plan::Plan(const Recipe &recipe)
    : recipe(recipe), depth(recipe.depth / 10 / recipe.threads * recipe.tenths),
      nulls(size_t(recipe.nullsMb * MB / wordBytes / 10 / recipe.threads) * recipe.tenths) {
    for (const Phase &each : recipe.phases) {
        const PhasePlan &phase = phases.emplace_back(planPhase(recipe, each));
        mostPlaces = std::max(mostPlaces, phase.places);
        allocatedBytes += recipe.threads * phase.allocatedBytes;
        liveBytes = std::max(liveBytes, mostAlive(recipe, phase));
        rootWords = std::max(rootWords, rootWordsOf(recipe, phase));
    }
    if (isPassing(recipe.pin)) passingPins = allPassingPins / recipe.threads + 1;
    size_t pins = passingPins * recipe.threads, frames = depth * recipe.threads;
    allocatedBytes += frames * (1 + garbageNodesPerFrame) * plainNodeBytes(recipe);
    liveBytes += (frames + pins) * plainNodeBytes(recipe);
    size_t nullBytes = nulls * recipe.threads * wordBytes;
    allocatedBytes += nullBytes * phases.size();
    liveBytes += nullBytes;
    rootWords += frames * frameWords + pins;
    if (recipe.limit)
        limitBytes = std::max<size_t>(recipe.limit * liveBytes, liveBytes + leastHeadroom(recipe));
}

} // namespace cliffs
