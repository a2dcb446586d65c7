// The interpreter. Any bytes are a program: eight make an instruction, of which the first names the operation
// and all seed its choices. So an instruction does much the same when others are taken out.
#pragma once

#include <array>

#include "world.hpp"

// Runs a program on a new machine, and aborts if the library differs from the model. No other heap may exist.
extern "C" void ModelRun(const uint8_t *bytes, size_t size);

namespace model {

using Instruction = uint64_t;
using Program = std::vector<Instruction>;

Program generate(uint64_t seed);
const char *nameOf(Instruction instruction);

// It must live on the stack of the thread that uses it.
class Machine {
  public:
    explicit Machine(Totals &totals);
    ~Machine();
    // Leaves only the home heap, empty. That one lasts as long as the machine, so that a soak ages it.
    void run(const Program &program);

    struct Operation {
        const char *name;
        void (Machine::*run)(Dice &);
        unsigned weight;
    };
    static const std::vector<Operation> operations;

  private:
    static constexpr size_t HEAP_COUNT = 4;

    void runNext(size_t count);
    // The same, inside an operation that must end in the heap and on the stack where it began.
    void runNested(Dice &dice);
    void enter(size_t index);

    // machine.cpp
    void openHeap(Dice &), switchHeap(Dice &), replaceType(Dice &);
    void onThread(Dice &), onFiber(Dice &), raceThreads(Dice &);

    // graph.cpp
    size_t randomLength(Dice &dice, const Type &type, bool mayBeBig);
    bool mayGrow(const Object &object) const;
    Object *allocateAny(Dice &dice, bool mayBeBig);
    void keep(Dice &dice, Object *object);
    void allocate(Dice &), grow(Dice &), chainEphemerons(Dice &), cutString(Dice &);
    void churn(Dice &), churnReleased(Dice &), fillUp(Dice &);
    void store(Dice &), storeRoot(Dice &), moveReferences(Dice &), changeType(Dice &);

    // arrays.cpp
    void resize(Dice &), growArray(Dice &), moveUsed(Dice &), copyElements(Dice &);

    // blocks.cpp
    Object *newBlock(Dice &dice, bool mayBeBig);
    Object *resizeBlock(Dice &dice, Object &old, size_t size);
    void allocateBlock(Dice &), reallocBlock(Dice &), freeBlock(Dice &);

    // lifetimes.cpp
    void addHandle(uint32_t kind, Object *target, Object *dependent);
    void changeRoots(Dice &), moveTop(Dice &), createHandle(Dice &), changeHandle(Dice &), freeHandle(Dice &);
    void runCoroutine(Dice &), pin(Dice &), unpin(Dice &), hash(Dice &);
    void registerFinalizer(Dice &), suppressFinalizer(Dice &), finalize(Dice &);

    // steering.cpp
    void collect(Dice &), collectFully(Dice &), startCycle(Dice &), idle(Dice &), readCounters(Dice &);
    void defer(Dice &), noGcRegion(Dice &), tune(Dice &);

    // sweeping.cpp
    void outrunSweep(Dice &);

    // inspection.cpp
    void walkHeap(Dice &), explain(Dice &), sample(Dice &), forkAndCompare(Dice &);

    Totals &totals;
    TypeLog log;
    Type string = stringType(), scannedBlock = blockType(true), dataBlock = blockType(false);
    Type *node, *vector;
    std::array<Type *, 2> tables;
    std::array<Type *, 10> types{};
    Variables variables[HEAP_COUNT];
    std::unique_ptr<World> worlds[HEAP_COUNT];
    World *world = nullptr;
    const Instruction *next = nullptr, *end = nullptr;
    size_t nesting = 0;
};

} // namespace model
