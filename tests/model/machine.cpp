// Decoding and generating programs, and the operations that choose where they run.
#include "machine.hpp"

#include <algorithm>

void ModelRun(const uint8_t *bytes, size_t size) {
    model::Program program(size / sizeof(model::Instruction));
    std::copy_n(bytes, program.size() * sizeof(model::Instruction),
                reinterpret_cast<uint8_t *>(program.data()));
    model::Totals totals{};
    model::Machine(totals).run(program);
}

namespace model {

#define OPERATION(name, weight)                                                                              \
    { #name, &Machine::name, weight }

// Programs begin with the first.
const std::vector<Machine::Operation> Machine::operations = {
    OPERATION(openHeap, 1),
    OPERATION(switchHeap, 3),
    OPERATION(replaceType, 10),
    OPERATION(onThread, 8),
    OPERATION(onFiber, 15),
    OPERATION(raceThreads, 2),
    OPERATION(allocate, 600),
    OPERATION(grow, 15),
    OPERATION(chainEphemerons, 5),
    OPERATION(churn, 17),
    OPERATION(churnReleased, 3),
    OPERATION(fillUp, 2),
    OPERATION(resize, 15),
    OPERATION(growArray, 20),
    OPERATION(moveUsed, 40),
    OPERATION(changeType, 40),
    OPERATION(allocateBlock, 10),
    OPERATION(reallocBlock, 60),
    OPERATION(freeBlock, 30),
    OPERATION(cutString, 30),
    OPERATION(store, 500),
    OPERATION(storeRoot, 200),
    OPERATION(moveReferences, 100),
    OPERATION(copyElements, 30),
    OPERATION(changeRoots, 20),
    OPERATION(moveTop, 20),
    OPERATION(createHandle, 50),
    OPERATION(changeHandle, 30),
    OPERATION(freeHandle, 45),
    OPERATION(runCoroutine, 40),
    OPERATION(pin, 12),
    OPERATION(unpin, 12),
    OPERATION(hash, 20),
    OPERATION(registerFinalizer, 20),
    OPERATION(suppressFinalizer, 20),
    OPERATION(finalize, 20),
    OPERATION(collect, 35),
    OPERATION(collectFully, 8),
    OPERATION(startCycle, 12),
    OPERATION(idle, 25),
    OPERATION(outrunSweep, 3),
    OPERATION(readCounters, 10),
    OPERATION(defer, 2),
    OPERATION(noGcRegion, 1),
    OPERATION(tune, 6),
    OPERATION(walkHeap, 4),
    OPERATION(explain, 12),
    OPERATION(sample, 3),
    OPERATION(forkAndCompare, 1),
};

namespace {

const Machine::Operation &decode(Instruction instruction) {
    return Machine::operations[uint8_t(instruction) % Machine::operations.size()];
}

// Random settings and missing barriers draw warnings on purpose.
void printCorruption(void *, const char *message) {
    if (strstr(message, "corrupt")) std::fprintf(stderr, "%s\n", message);
}

} // namespace

const char *nameOf(Instruction instruction) { return decode(instruction).name; }

Program generate(uint64_t seed) {
    Dice dice(seed);
    // Each program lacks some operations and is rich in others, since one often hides the faults of another.
    std::vector<uint8_t> urn;
    for (size_t code = 0; code < Machine::operations.size(); code++)
        urn.insert(urn.end(), Machine::operations[code].weight * dice.among({0, 1, 1, 1, 4}), uint8_t(code));
    Program program{dice.word() << 8};
    for (size_t count = 100 + dice.below(2000); count; count--) {
        Instruction choices = dice.word() << 8;
        program.push_back(choices | dice.in(urn));
    }
    return program;
}

Machine::Machine(Totals &totals)
    : totals(totals), node(defineNodeType(log)),
      vector(defineVectorType(log)), tables{defineTableType(Pairing::Ephemerons, log),
                                            defineTableType(Pairing::Entries, log)} {
    isHostThread = true;
    ClrSetLogCallback(printCorruption, nullptr);
    worlds[0] = std::make_unique<World>(Settings{}, variables[0], log, totals);
    enter(0);
}

Machine::~Machine() {
    for (Type *type : {node, vector, tables[0], tables[1]}) type->release();
    worlds[0].reset();
    EXPECT_EQUAL(log.unfreed, 0);
}

void Machine::run(const Program &program) {
    size_t lastingTypes = log.unfreed;
    Dice dice(program.empty() ? 0 : ~program[0]);
    for (Type *&type : types) type = defineRandomType(dice, log);
    next = program.data();
    end = next + program.size();
    runNext(program.size());

    for (Type *type : types) type->release();
    for (size_t i = 1; i < HEAP_COUNT; i++) worlds[i].reset();
    enter(0);
    world->empty();
    EXPECT_EQUAL(log.unfreed, lastingTypes);
}

void Machine::runNext(size_t count) {
    for (; count && next != end; count--) {
        Instruction instruction = *next++;
        Dice dice(instruction);
        uint64_t before = totals.operations;
        (this->*decode(instruction).run)(dice);
        totals.operations += totals.operations == before;
        if (!world->isCostly()) continue;
        world->shed();
        if (world != worlds[0].get()) world->settings.bulk = Settings::SMALL_BULK;
        world->drainFinalizers();
    }
}

void Machine::runNested(Dice &dice) {
    nesting++;
    runNext(nesting < 4 ? 1 + dice.below(40) : 0);
    nesting--;
}

void Machine::enter(size_t index) {
    world = worlds[index].get();
    EXPECT(ClrAttachThread(world->heap) == world->thread(), "attaching again gave another record");
    EXPECT(ClrHeapOf(ClrCurrentThread()) == world->heap, "the thread runs in the wrong heap");
    EXPECT(ClrFindThread(world->heap) == world->thread(), "the thread's record cannot be found");
    // The home heap outlasts the others, so its addresses never become theirs.
    if (index && !worlds[0]->objects.empty()) world->foreignAddress = worlds[0]->objects.back()->address;
}

void Machine::openHeap(Dice &dice) {
    if (nesting) return;
    size_t index = 1 + dice.below(HEAP_COUNT - 1);
    worlds[index].reset();
    worlds[index] = std::make_unique<World>(Settings::random(dice), variables[index], log, totals);
    enter(index);
}

void Machine::switchHeap(Dice &dice) {
    size_t index = dice.below(HEAP_COUNT);
    if (!nesting && worlds[index]) enter(index);
}

void Machine::replaceType(Dice &dice) {
    Type *&type = dice.in(types);
    type->release();
    type = defineRandomType(dice, log);
}

void Machine::onThread(Dice &dice) {
    if (nesting) return;
    auto &helper = world->helpers[dice.below(std::size(world->helpers))];
    if (dice.oneIn(8)) return helper.reset();
    if (!helper) helper = std::make_unique<Helper>(*world, dice.oneIn(2));
    helper->run([&] { runNested(dice); });
}

void Machine::onFiber(Dice &dice) {
    if (world->actor->fiber) return;
    auto &fiber = world->fibers[dice.below(std::size(world->fibers))];
    if (dice.oneIn(8)) return fiber.reset();
    if (!fiber) fiber = std::make_unique<Fiber>(*world);
    fiber->run([&] { runNested(dice); });
}

void Machine::raceThreads(Dice &dice) {
    bool usesBlocks = world->settings.allowsBlocks() && dice.oneIn(2);
    race(*world, dice, usesBlocks ? scannedBlock : dice.oneIn(3) ? *world->countedNode : *node, *vector);
}

} // namespace model
