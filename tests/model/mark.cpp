// Reachability in the shadow, written to be obviously right.
#include <unordered_map>

#include "world.hpp"

namespace model {

namespace {

class Marker {
  public:
    // What is marked from now on gets this.
    Reach reach = Reach::Strong;
    // Strong keys whose values have been cleared since the last comparison, and so were held for some of that
    // time.
    std::vector<Object *> keysJustEmptied;

    void mark(Object *object) {
        if (!object || object->reach != Reach::None) return;
        object->reach = reach;
        unscanned.push_back(object);
    }

    // A key that is no object of this heap never dies.
    void markIfAlive(Object *key, Object *dependent) {
        if (!key || key->reach != Reach::None) return mark(dependent);
        waiting.emplace(key, dependent);
    }

    void scan(const Object &holder) {
        for (size_t i = 0; i < holder.targets.size(); i++) {
            Object *target = holder.targets[i];
            if (!target || target->reach != Reach::None || holder.strength(i) != Strength::Strong) continue;
            Object *condition = holder.condition(i);
            Role role = holder.role(i);
            // A short weak slot may be cleared though its target lives on. The comparison judges whether
            // rightly.
            size_t other = i + role.partner;
            if (!role.partner || !holder.targets[other] || !holder.isClearedInHeap(other)) {
                markIfAlive(condition, target);
            } else if (role.isKey && !condition && target->address) {
                reach == Reach::Strong ? keysJustEmptied.push_back(target) : mark(target);
            }
        }
    }

    void finish() {
        while (!unscanned.empty()) {
            Object *object = unscanned.back();
            unscanned.pop_back();
            scan(*object);
            for (auto [entry, end] = waiting.equal_range(object); entry != end; ++entry) mark(entry->second);
        }
    }

  private:
    std::vector<Object *> unscanned;
    std::unordered_multimap<Object *, Object *> waiting;
};

} // namespace

void markShadow(World &world) {
    Marker marker;
    for (auto &object : world.objects) object->reach = Reach::None;
    for (auto &block : world.roots) marker.scan(*block);
    for (Object *argument : world.arguments) marker.mark(argument);
    for (const Handle &handle : world.handles) {
        if (handle.isStrong()) marker.mark(handle.target);
        if (handle.dependent) marker.markIfAlive(handle.target, handle.dependent);
    }
    marker.finish();

    for (Reach reach : {Reach::Perhaps, Reach::Finalizable}) {
        marker.reach = reach;
        for (Object *key : marker.keysJustEmptied) marker.mark(key);
        for (auto &object : world.objects)
            if (object->owedFinalizations && (object->mayBeQueued || reach == Reach::Finalizable))
                marker.mark(object.get());
        marker.finish();
    }
}

} // namespace model
