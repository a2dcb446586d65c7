// A class for each kind of slot, root and strong handle.
#include "places.hpp"

#include "fibers.hpp"
#include "holders.hpp"
#include "rooted.hpp"
#include "vectors.hpp"

namespace cliffs {
namespace {

// Slots that hold a reference plus `offset`: a tag, or the way to a field.
class Slots : public Places {
  public:
    Slots(Thread &thread, size_t count, uint32_t kind, uintptr_t offset)
        : thread(thread), offset(offset), array(thread, defineArray("Slots", 8, slots(1, kind)), count) {}

    Node *get(size_t index) override {
        return array[index] ? reinterpret_cast<Node *>(array[index] - offset) : nullptr;
    }
    void set(size_t index, Node *node) override {
        thread.storeWord(&array[index], node ? reinterpret_cast<uintptr_t>(node) + offset : 0);
    }

  private:
    Thread &thread;
    const uintptr_t offset;
    HeapArray<uintptr_t> array;
};

// Each node is pinned for as long as it is here.
class PinningSlots : public Slots {
  public:
    PinningSlots(Thread &thread, size_t count)
        : Slots(thread, count, CLR_SLOT_REFERENCE, 0), clr(thread.clr) {}

    void set(size_t index, Node *node) override {
        if (node) requireOk(ClrPinObject(clr, asObject(node)));
        if (Node *earlier = get(index)) requireOk(ClrUnpinObject(clr, asObject(earlier)));
        Slots::set(index, node);
    }

  private:
    ClrThread *const clr;
};

class BlockWords : public Places {
  public:
    BlockWords(Thread &thread, size_t count) : block(thread, count) {}
    Node *get(size_t index) override { return block[index]; }
    void set(size_t index, Node *node) override { block[index] = node; }

  private:
    HeapBlock<Node *> block;
};

class SlotsWithTagBytes : public Places {
  public:
    SlotsWithTagBytes(Thread &thread, size_t count) : thread(thread), array(thread, defineType(), count) {}

    Node *get(size_t index) override { return array[index].node; }
    void set(size_t index, Node *node) override {
        array[index].isReference = node;
        thread.storeWord(&array[index].node, reinterpret_cast<uintptr_t>(node));
    }

  private:
    struct Value {
        Node *node;
        bool isReference;
    };

    static const ClrType *defineType() {
        ClrSlots value = slots(1);
        value.tagOffset = offsetof(Value, isReference);
        value.tagMask = value.tagBits = 1;
        return defineArray("Values", sizeof(Value), value);
    }

    Thread &thread;
    HeapArray<Value> array;
};

// An array of pages whose slots a trace callback reports. A store has its whole page traced again.
class TracedPages : public Places {
  public:
    TracedPages(Thread &thread, size_t count)
        : thread(thread), pages(thread, defineArray("Pages", 8, slots(1)), count / pageSlots + 1) {
        ClrTypeDescriptor descriptor = describe("Page", sizeof(Bytes));
        descriptor.elementSize = sizeof(Node *);
        descriptor.trace = [](ClrObject *page, ClrVisitor *visitor) {
            ClrSlots all = slots(pageSlots);
            ClrVisitSlots(visitor, ClrElements(page), &all);
        };
        const ClrType *type = define(descriptor);
        for (size_t index = 0; index <= count / pageSlots; index++) {
            ClrObject *page = thread.newArray(type, pageSlots);
            thread.storeWord(&pages[index], reinterpret_cast<uintptr_t>(page));
        }
    }

    Node *get(size_t index) override { return pages[index / pageSlots]->elements()[index % pageSlots]; }
    void set(size_t index, Node *node) override {
        pages[index / pageSlots]->elements()[index % pageSlots] = node;
        thread.objectBarrier(pages[index / pageSlots]);
    }

  private:
    static constexpr size_t pageSlots = 64;
    Thread &thread;
    HeapArray<Array<Node *> *> pages;
};

class Locals : public Variables {
  public:
    Locals(Thread &thread, Node **first, size_t count) : Variables(first, count), thread(thread) {
        for (size_t index = 0; index < count; index++) thread.pushRoot(first + index);
    }
    ~Locals() override {
        for (size_t index = 0; index < count; index++) thread.popRoot();
    }

  private:
    Thread &thread;
};

// Variables that are registered in ranges of `each`.
class Registered : public Variables {
  public:
    Registered(Thread &thread, Node **first, size_t count, size_t each, uint32_t kind = CLR_SLOT_REFERENCE)
        : Variables(first, count), clr(thread.clr), each(each) {
        for (size_t index = 0; index < count; index += each) {
            ClrRootRange range{sizeof range, first + index, slots(each, kind), nullptr};
            requireOk(ClrAddRootRange(clr, &range));
        }
    }
    ~Registered() override {
        for (size_t index = 0; index < count; index += each) requireOk(ClrRemoveRoots(clr, first + index));
    }

  private:
    ClrThread *const clr;
    const size_t each;
};

struct RegisteredBlock : private std::vector<Node *>, public Registered {
    RegisteredBlock(Thread &thread, size_t length, size_t each, uint32_t kind = CLR_SLOT_REFERENCE)
        : vector(length), Registered(thread, data(), length, each, kind) {}
};

class HookRoots : public Places {
  public:
    HookRoots(Thread &thread, size_t count) : hooked(thread, count, hooks()) {}
    Node *get(size_t index) override { return hooked.row[index]; }
    void set(size_t index, Node *node) override { hooked.row[index] = node; }

  private:
    static ClrHooks hooks() {
        ClrHooks hooks{};
        hooks.scanRoots = [](void *context, ClrVisitor *visitor) {
            auto &row = *static_cast<HookedRow::Row *>(context);
            ClrSlots all = slots(row.size());
            ClrVisitSlots(visitor, row.data(), &all);
        };
        return hooks;
    }

    HookedRow hooked;
};

class StrongHandles : public Places {
  public:
    StrongHandles(Thread &thread, uint32_t kind, size_t count) : handles(thread, kind, count) {}
    Node *get(size_t index) override { return handles.get(index); }
    void set(size_t index, Node *node) override { handles.set(index, node); }

  private:
    Handles handles;
};

// Only the first key is held. Each key's value refers to the next key, which comes earlier in the table.
class ChainedKeys : public Places {
  public:
    ChainedKeys(Thread &thread, size_t count, Weak weak)
        : thread(thread), first(makePlaces(thread, Hold::array, 1)),
          table(makeWeakTable(thread, weak, count)) {
        Rooted<Node> key(thread, thread.newNode());
        first->set(0, key);
        while (count--) {
            Rooted<Node> next(thread, thread.newNode());
            Node *value = thread.newNode();
            value->left = key;
            value->right = next;
            table->set(count, key, value);
            key = value->right;
        }
    }

    Node *get(size_t index) override { return asNode(keyAt(index)->data); }
    void set(size_t index, Node *node) override {
        thread.storeWord(&keyAt(index)->data, reinterpret_cast<uintptr_t>(node));
    }

  private:
    Node *keyAt(size_t index) {
        Node *key = table->get(index);
        if (!key) stop(Exit::broken, "a chain of ephemerons has lost a key");
        return key;
    }

    Thread &thread;
    const std::unique_ptr<Places> first;
    const std::unique_ptr<WeakTable> table;
};

} // namespace

std::unique_ptr<Places> makePlaces(Thread &thread, Hold hold, size_t count, Node **variables) {
    using std::make_unique;
    switch (hold) {
    case Hold::array:
        if (thread.step == Step::blocks) return make_unique<BlockWords>(thread, count);
        return make_unique<Slots>(thread, count, CLR_SLOT_REFERENCE, 0);
    case Hold::tagged: return make_unique<Slots>(thread, count, CLR_SLOT_VALUE, referenceTag);
    case Hold::interior: return make_unique<Slots>(thread, count, CLR_SLOT_INTERIOR, offsetof(Node, id));
    case Hold::tagByte: return make_unique<SlotsWithTagBytes>(thread, count);
    case Hold::traced: return make_unique<TracedPages>(thread, count);
    case Hold::vector: return makeVectors(thread, count, count);
    case Hold::vectors: return makeVectors(thread, count, placesPerVector);
    case Hold::stacks: return makeCoroutineStacks(thread, count);
    case Hold::pins: return make_unique<PinningSlots>(thread, count);
    case Hold::ephemerons: return make_unique<ChainedKeys>(thread, count, Weak::ephemerons);
    case Hold::dependents: return make_unique<ChainedKeys>(thread, count, Weak::dependent);
    case Hold::locals: return make_unique<Locals>(thread, variables, count);
    case Hold::globals:
        if (thread.exactRoots) return make_unique<Registered>(thread, variables, count, count);
        return make_unique<Variables>(variables, count);
    case Hold::block: return make_unique<RegisteredBlock>(thread, count, count);
    case Hold::singles: return make_unique<RegisteredBlock>(thread, count, 1);
    case Hold::conservative: return make_unique<RegisteredBlock>(thread, count, count, CLR_SLOT_CONSERVATIVE);
    case Hold::hook: return make_unique<HookRoots>(thread, count);
    case Hold::fibers: return makeFiberLocals(thread, count);
    case Hold::handles: return make_unique<StrongHandles>(thread, CLR_HANDLE_STRONG, count);
    case Hold::pinned: return make_unique<StrongHandles>(thread, CLR_HANDLE_PINNED, count);
    }
    return nullptr;
}

} // namespace cliffs
