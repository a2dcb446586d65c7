#include "vectors.hpp"

#include <mutex>
#include <set>

#include "holders.hpp"

namespace cliffs {
namespace {

using Stack = Array<Node *>;

const ClrType *defineStack() { return defineArray("Stack", 8, slots(1), offsetof(Stack, used)); }

Node *read(Stack *stack, size_t index) { return index < stack->used ? stack->elements()[index] : nullptr; }

// Sets the count for a store of `node`, and returns whether that is still to be done. NULL at the top only
// pops, which leaves a stale reference for the collector to ignore.
bool prepareStore(Stack *stack, size_t index, Node *node) {
    if (!node && index + 1 >= stack->used) {
        stack->used = std::min<size_t>(stack->used, index);
        return false;
    }
    while (stack->used <= index) stack->elements()[stack->used++] = nullptr;
    return true;
}

// Arrays that are held by the address of their elements.
class ArrayVectors : public Places {
  public:
    ArrayVectors(Thread &thread, size_t count, size_t each)
        : thread(thread), each(each), type(defineStack()),
          vectors(thread, defineArray("Vectors", 8, slots(1, CLR_SLOT_ELEMENTS)), count / each + 1) {}

    Node *get(size_t index) override { return read(vectorOf(index), index % each); }
    void set(size_t index, Node *node) override {
        if (prepareStore(vectorOf(index), index % each, node))
            thread.storeWord(&vectors[index / each][index % each], reinterpret_cast<uintptr_t>(node));
    }
    void reserve(size_t index) override {
        ClrObject *array = index % each ? asObject(thread.growArray(vectorOf(index), index % each + 1))
                                        : thread.newArray(type, 1);
        thread.storeWord(&vectors[index / each], reinterpret_cast<uintptr_t>(ClrElements(array)));
    }

  private:
    Stack *vectorOf(size_t index) { return reinterpret_cast<Stack *>(vectors[index / each]) - 1; }

    Thread &thread;
    const size_t each;
    const ClrType *const type;
    HeapArray<Node **> vectors;
};

// Blocks that are reallocated for each new place.
class BlockVectors : public Places {
  public:
    BlockVectors(Thread &thread, size_t count, size_t each)
        : thread(thread), each(each), vectors(thread, count / each + 1) {}

    Node *get(size_t index) override { return vectors[index / each][index % each]; }
    void set(size_t index, Node *node) override { vectors[index / each][index % each] = node; }
    void reserve(size_t index) override {
        vectors[index / each] =
            thread.resizeBlock(vectors[index / each], (index % each + 1) * sizeof(Node *));
    }

  private:
    Thread &thread;
    const size_t each;
    HeapBlock<Node **> vectors;
};

std::mutex openRootsLock;
std::set<Stack **> openRoots;

// A store resumes the coroutine whose stack it goes to, and then needs no barrier.
class CoroutineStacks : public Places {
  public:
    CoroutineStacks(Thread &thread, size_t count)
        : thread(thread), type(defineStack()),
          stacks(thread, defineArray("Coroutines", 8, slots(1)), count / placesPerStack + 1) {
        ClrRootRange range{sizeof range, &running, slots(1, CLR_SLOT_REFERENCE + CLR_SLOT_OPEN), nullptr};
        requireOk(ClrAddRootRange(thread.clr, &range));
        std::lock_guard<std::mutex> lock(openRootsLock);
        openRoots.insert(&running);
    }
    ~CoroutineStacks() override {
        requireOk(ClrRemoveRoots(thread.clr, &running));
        std::lock_guard<std::mutex> lock(openRootsLock);
        openRoots.erase(&running);
    }

    Node *get(size_t index) override { return read(stacks[index / placesPerStack], index % placesPerStack); }
    void set(size_t index, Node *node) override {
        Stack *stack = resume(index / placesPerStack);
        if (prepareStore(stack, index % placesPerStack, node))
            stack->elements()[index % placesPerStack] = node;
    }
    void reserve(size_t index) override {
        if (index % placesPerStack) return;
        ClrObject *stack = thread.newArray(type, stackLength);
        thread.storeWord(&stacks[index / placesPerStack], reinterpret_cast<uintptr_t>(stack));
    }

  private:
    Stack *resume(size_t coroutine) {
        if (thread.barriers && stacks[coroutine] != running) ClrObjectBarrier(thread.clr, asObject(running));
        return running = stacks[coroutine];
    }

    Thread &thread;
    const ClrType *const type;
    HeapArray<Stack *> stacks;
    Stack *running = nullptr;
};

} // namespace

std::unique_ptr<Places> makeVectors(Thread &thread, size_t count, size_t each) {
    if (thread.step == Step::blocks) return std::make_unique<BlockVectors>(thread, count, each);
    return std::make_unique<ArrayVectors>(thread, count, each);
}

std::unique_ptr<Places> makeCoroutineStacks(Thread &thread, size_t count) {
    return std::make_unique<CoroutineStacks>(thread, count);
}

int64_t countOpenCards() {
    constexpr uintptr_t cardBytes = 256;
    auto cardOf = [](const void *address) { return reinterpret_cast<uintptr_t>(address) / cardBytes; };
    std::lock_guard<std::mutex> lock(openRootsLock);
    std::set<uintptr_t> cards;
    for (Stack **root : openRoots) {
        Stack *stack = *root;
        if (!stack) continue;
        for (uintptr_t card = cardOf(stack); card <= cardOf(stack->elements() + stack->used - 1); card++)
            cards.insert(card);
    }
    return cards.size();
}

} // namespace cliffs
