// Working in a heap that a cycle has left unswept, and proving that it was.
//
// No call says whether a sweep is under way, but its end amends the cycle's report. So events are counted
// only once a report has changed that still stood after them.
#include <algorithm>

#include "machine.hpp"

namespace model {

bool World::maySweep() {
    ClrMemoryInfo report = lastCollection(thread(), CLR_COLLECTION_BACKGROUND);
    if (report.index != cycleReport.index) {
        cycleReport = report;
        sinceCycle = Events{};
    } else if (sinceCycle && memcmp(report.generations, cycleReport.generations, sizeof report.generations)) {
        for (size_t i = 0; i < EVENT_KINDS; i++) totals.beforeSweepEnded[i] += (*sinceCycle)[i];
        sinceCycle.reset();
    }
    return sinceCycle.has_value();
}

void World::note(Event event) {
    if (maySweep()) (*sinceCycle)[event]++;
}

void World::noteCollection(const ClrMemoryInfo &info) {
    if (!maySweep() || info.generation == 2) return;
    note(YOUNG_COLLECTION);
    auto isSweptLazily = [&](const Object *object) {
        return object && object->size() < 8 << 10 && ClrGetGeneration(thread(), object->real()) == 2;
    };
    for (auto &block : roots) {
        for (size_t i = 0; i < block->targets.size(); i++) {
            uint32_t form = block->role(i).form;
            if ((form == CLR_SLOT_INTERIOR || form == CLR_SLOT_CONSERVATIVE) &&
                isSweptLazily(block->targets[i]))
                note(LOOKUP);
        }
    }
    for (Handle &handle : handles)
        if (handle.kind <= CLR_HANDLE_WEAK_LONG && isSweptLazily(handle.target)) note(WEAK_HANDLE);
}

// Idle time would sweep at once, so allocation ends the cycle.
void Machine::outrunSweep(Dice &dice) {
    if (world->isDeferred || world->isInNoGcRegion || world->settings.isStressed) return;
    ClrThread *thread = world->thread();
    // A sweep goes down from the highest region, and would be through a small heap in one step.
    size_t length = std::min<size_t>(4 << 20, world->isLimited() ? world->settings.hardLimit / 4 : SIZE_MAX);
    world->accept(ClrNewUninitializedString(thread, int32_t(length)), string, length);
    startCycle(dice);
    for (length = 4000; thread->writeWatch && !world->isCostly();)
        if (!world->accept(ClrNewUninitializedString(thread, int32_t(length)), string, length)) return;

    for (size_t count = dice.below(12); count; count--) {
        switch (dice.below(EVENT_KINDS)) {
        case YOUNG_COLLECTION: collect(dice); break;
        case LOOKUP: world->store(dice, world->local(2 + 3 * dice.below(2)), world->pick(dice)); break;
        case WEAK_HANDLE:
            addHandle(dice.among({CLR_HANDLE_WEAK, CLR_HANDLE_WEAK_LONG}), world->pick(dice), nullptr);
            break;
        case PINNED_ALLOCATION: keep(dice, world->allocate(dice, *vector, dice.skewed(500), true)); break;
        case WALK: walkHeap(dice); break;
        }
    }
}

} // namespace model
