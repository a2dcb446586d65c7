#include "plan.hpp"

#include <algorithm>
#include <cmath>

#include "objects.hpp"

namespace cliffs {
namespace {

constexpr size_t wordBytes = 8, handleBytes = 24, frameWords = 8;
// Enough that some outlast a nursery, and so lie in each of its regions.
constexpr size_t allPassingPins = 4096;

size_t bodyBytes(const Phase &phase) {
    size_t payload = (phase.payload.least + phase.payload.most) / 2;
    return (phase.nodes - 1) * nodeBytes + (payload ? headerBytes + sizeof(Bytes) + payload : 0);
}

size_t itemBytes(const Recipe &recipe, const Phase &phase) {
    bool hasValue = recipe.weak == Weak::ephemerons || recipe.weak == Weak::dependent;
    return nodeBytes + bodyBytes(phase) + (hasValue ? nodeBytes : 0);
}

bool hasPlaceForEach(const Phase &phase) {
    return phase.shape == Shape::table || phase.shape == Shape::graph;
}

size_t placeBytes(Hold hold) {
    if (isChain(hold)) return 2 * nodeBytes + (hold == Hold::dependents ? handleBytes : 2 * wordBytes);
    if (hold == Hold::handles || hold == Hold::pinned) return handleBytes;
    if (hold == Hold::tagByte) return 2 * wordBytes;
    return isRoot(hold) ? 0 : wordBytes;
}

size_t weakEntryBytes(Weak weak) {
    switch (weak) {
    case Weak::none:
    case Weak::intern: return 0;
    case Weak::slots: return wordBytes;
    case Weak::ephemerons: return 2 * wordBytes;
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
    size_t deadNeighbour = phase.shape == Shape::graph ? nodeBytes : 0;
    size_t place = hasPlaceForEach(phase) ? placeBytes(recipe.hold) : 0;
    return itemBytes(recipe, phase) + deadNeighbour + place + weakEntryBytes(recipe.weak) +
           typeBytes(recipe.type);
}

PhasePlan planPhase(const Recipe &recipe, const Phase &phase) {
    double share = double(MB) / 10 / recipe.threads,
           allocation = recipe.allocMb * share / recipe.phases.size();
    size_t items = std::lround(recipe.liveMb * share / heldBytes(recipe, phase));
    double kept = itemBytes(recipe, phase) + bodyBytes(phase) * phase.mutatePercent / 100.0;
    double garbage = kept * phase.garbage;
    if (phase.life == Life::grow && items) garbage = std::max(garbage, allocation / items - kept);
    size_t garbageNodes = std::lround(garbage / nodeBytes), stepBytes = kept + garbageNodes * nodeBytes;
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
    bool weakOutside =
        recipe.weak != Weak::none && recipe.weak != Weak::slots && recipe.weak != Weak::ephemerons;
    bool holdsOutside = isRoot(recipe.hold) || recipe.hold == Hold::dependents;
    return recipe.threads * ((holdsOutside ? phase.places : 0) + (weakOutside ? phase.items : 0));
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
    if (recipe.pin == Pin::locals || recipe.pin == Pin::handles)
        passingPins = allPassingPins / recipe.threads + 1;
    size_t pins = passingPins * recipe.threads, frames = depth * recipe.threads;
    allocatedBytes += frames * (1 + garbageNodesPerFrame) * nodeBytes;
    liveBytes += (frames + pins) * nodeBytes;
    size_t nullBytes = nulls * recipe.threads * wordBytes;
    allocatedBytes += nullBytes * phases.size();
    liveBytes += nullBytes;
    rootWords += frames * frameWords + pins;
    if (recipe.limit)
        limitBytes = std::max<size_t>(recipe.limit * liveBytes, liveBytes + leastHeadroom(recipe));
}

} // namespace cliffs
