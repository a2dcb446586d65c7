#include "mutator.hpp"

#include <alloca.h>

#include "items.hpp"
#include "shapes.hpp"

namespace cliffs {
namespace {

constexpr size_t batchBytes = 64 * KB, itemsPerPin = 16, watchedPerThread = 8;
// Reading every item as it dies would hide the collector behind the program's own cache misses.
constexpr size_t deathsPerGlance = 8;

Hold holdFor(Pin pin) {
    if (pin == Pin::undone) return Hold::pins;
    return pin == Pin::handles ? Hold::pinned : Hold::locals;
}

// Lives on the stack, where its references are locals.
class PhaseRun {
  public:
    PhaseRun(Thread &thread, const Share &share, const PhasePlan &phase, const Rooted<Node> &sharedClass,
             Node **variables, Node **pinningLocals)
        : thread(thread), recipe(share.plan.recipe), phase(phase), passingPins(share.plan.passingPins),
          dice(share.index + 1), items(thread, phase, dice, sharedClass),
          places(makePlaces(thread, recipe.hold, phase.places, variables)),
          pins(makePlaces(thread, holdFor(recipe.pin), passingPins, pinningLocals)),
          nulls(share.plan.nulls ? makePlaces(thread, Hold::array, share.plan.nulls) : nullptr),
          weakTable(phase.items ? makeWeakTable(thread, recipe.weak, phase.items) : nullptr),
          structure(makeStructure(thread, phase, *places, dice)) {}

    void run() {
        size_t batch = std::max<size_t>(1, batchBytes / phase.stepBytes);
        while (made < phase.steps) {
            wipeStack();
            runUntil(std::min(made + batch, phase.steps));
        }
    }

    [[gnu::noinline]] uint64_t readBack(bool watch) {
        size_t seen = 0, stride = held / watchedPerThread + 1;
        structure->forEach([&](Node *item) {
            note(items.read(item));
            if (watch && seen % stride == 0) thread.watch(item);
            seen++;
        });
        if (seen != held) stop(Exit::broken, "items are missing");
        return checksum;
    }

  private:
    [[gnu::noinline]] void runUntil(size_t steps) {
        for (; made < steps; made++) {
            while (reserved < std::min(held + 2, phase.places)) places->reserve(reserved++);
            if (made >= phase.firstGarbage)
                for (size_t count = phase.garbageNodes; count; count--) items.makeNode(count);
            if (phase.mutatePercent && held && dice.below(100) < phase.mutatePercent) mutate();
            for (size_t count = held ? phase.swaps : 0; count; count--) swap();
            Pin pin = made % itemsPerPin ? Pin::none : recipe.pin;
            if (isPassing(pin)) pins->set(made / itemsPerPin % passingPins, items.makeNode(made));
            Node *item = items.make(made, pin == Pin::heap);
            if (pin == Pin::call) thread.pin(item);
            keep(weakTable ? enterWeakly(item) : item);
        }
        thread.runFinalizers();
    }

    // One old item gets a new body, and another gets the body that it had.
    void mutate() {
        void *fresh = items.makeBody(made);
        Node *one = structure->pick(), *other = structure->pick();
        thread.store(other, other->data, one->data);
        thread.store(one, one->data, fresh);
    }

    // Two old items exchange their bodies, which takes no allocation and dirties no card.
    void swap() {
        Node *one = structure->pick(), *other = structure->pick();
        void *body = one->data;
        thread.store(one, one->data, other->data);
        thread.store(other, other->data, body);
    }

    Node *enterWeakly(Node *newItem) {
        Rooted<Node> item(thread, newItem);
        Node *value = nullptr;
        if (hasValues(recipe.weak)) {
            value = items.makeNode(made);
            value->left = item;
        }
        // When an entry is cleared is the collector's choice, so the checksum leaves it out.
        Node *earlier = weakTable->get(weakIndex);
        if (earlier && earlier->id + phase.items != made) stop(Exit::broken, "a weak entry is wrong");
        weakTable->set(weakIndex, item, value);
        if (++weakIndex == phase.items) weakIndex = 0;
        return item;
    }

    void keep(Node *item) {
        if (held == phase.items) {
            if (!held || phase.life == Life::brief || phase.life == Life::grow)
                return note(items.glance(item));
            // A stack falls by an eighth, a quarter, a half and all of its height in turn.
            size_t dying = phase.life == Life::lifo ? std::max<size_t>(1, held >> (3 - falls++ % 4)) : 1;
            for (; dying; dying--, held--) {
                Node *dead = structure->remove();
                if (deaths++ % deathsPerGlance == 0) note(items.glance(dead));
                if (deaths % 100 < phase.freePercent) items.freeBody(dead);
                structure->retire(dead);
            }
        }
        structure->insert(item);
        held++;
    }

    void note(uint64_t value) { checksum = checksum * 31 + value; }

    Thread &thread;
    const Recipe &recipe;
    const PhasePlan phase;
    const size_t passingPins;
    Dice dice;
    Items items;
    const std::unique_ptr<Places> places, pins, nulls;
    const std::unique_ptr<WeakTable> weakTable;
    const std::unique_ptr<Structure> structure;
    size_t made = 0, held = 0, reserved = 0, deaths = 0, falls = 0, weakIndex = 0;
    uint64_t checksum = 0;
};

class Mutator {
  public:
    explicit Mutator(const Share &share) : share(share), recipe(share.plan.recipe), thread(recipe) {}

    // Runs the phases under `frames` frames, each of which keeps an object and makes a little garbage.
    [[gnu::noinline]] uint64_t descend(size_t frames) {
        if (!frames) return runPhases();
        Rooted<Node> local(thread, makeLocal(frames));
        uint64_t below = descend(frames - 1);
        return below * 31 + local->id;
    }

  private:
    [[gnu::noinline]] Node *makeLocal(size_t frames) {
        for (size_t count = 0; count < garbageNodesPerFrame; count++) thread.newNode();
        Node *node = thread.newNode();
        node->id = frames;
        if (frames == 1 || frames == share.plan.depth) thread.watch(node);
        return node;
    }

    [[gnu::noinline]] uint64_t runPhases() {
        Node *pinningLocal;
        auto classPin = makePlaces(thread, holdFor(recipe.classPin), 1, &pinningLocal);
        Rooted<Node> sharedClass(thread, makeClass());
        classPin->set(0, sharedClass);
        uint64_t checksum = 0;
        for (const PhasePlan &phase : share.plan.phases) {
            wipeStack();
            checksum = checksum * 31 + runPhase(phase, sharedClass);
        }
        return checksum;
    }

    Node *makeClass() {
        if (recipe.classPin == Pin::none) return nullptr;
        Node *node = thread.newHead(recipe.classPin == Pin::heap);
        if (recipe.classPin == Pin::call) thread.pin(node);
        thread.watch(node);
        return node;
    }

    [[gnu::noinline]] uint64_t runPhase(const PhasePlan &phase, const Rooted<Node> &sharedClass) {
        void *variables = recipe.hold == Hold::locals ? alloca(phase.places * sizeof(Node *)) : share.globals;
        void *pinningLocals = alloca(share.plan.passingPins * sizeof(Node *));
        bool last = &phase == &share.plan.phases.back();
        PhaseRun run(thread, share, phase, sharedClass, static_cast<Node **>(variables),
                     static_cast<Node **>(pinningLocals));
        run.run();
        uint64_t checksum = run.readBack(last);
        if (last) share.atEnd(thread);
        return checksum;
    }

    const Share &share;
    const Recipe &recipe;
    Thread thread;
};

} // namespace

uint64_t runMutator(const Share &share) { return Mutator(share).descend(share.plan.depth); }

} // namespace cliffs
