// A class for each way to refer to an object weakly.
#include "holders.hpp"
#include "places.hpp"

namespace cliffs {
namespace {

class WeakSlots : public WeakTable {
  public:
    WeakSlots(Thread &thread, size_t count)
        : thread(thread), array(thread, defineArray("WeakSlots", 8, slots(1, CLR_SLOT_WEAK)), count) {}

    Node *get(size_t index) override { return array[index]; }
    void set(size_t index, Node *key, Node *) override {
        thread.storeWord(&array[index], reinterpret_cast<uintptr_t>(key));
    }

  private:
    Thread &thread;
    HeapArray<Node *> array;
};

class Ephemerons : public WeakTable {
  public:
    Ephemerons(Thread &thread, size_t count) : thread(thread), array(thread, defineType(), count) {}

    Node *get(size_t index) override {
        auto [key, value] = array[index];
        if (key && value->left != key) stop(Exit::broken, "an ephemeron has lost its value");
        return key;
    }

    void set(size_t index, Node *key, Node *value) override {
        thread.storeWord(&array[index].key, reinterpret_cast<uintptr_t>(key));
        thread.storeWord(&array[index].value, reinterpret_cast<uintptr_t>(value));
    }

  private:
    struct Entry {
        Node *key, *value;
    };

    static const ClrType *defineType() {
        ClrSlots key = slots(1, CLR_SLOT_EPHEMERON);
        key.valueOffset = offsetof(Entry, value);
        return defineArray("Ephemerons", sizeof(Entry), key);
    }

    Thread &thread;
    HeapArray<Entry> array;
};

class WeakHandles : public WeakTable {
  public:
    WeakHandles(Thread &thread, uint32_t kind, size_t count) : handles(thread, kind, count) {}

    Node *get(size_t index) override { return handles.get(index); }
    void set(size_t index, Node *key, Node *value) override {
        handles.set(index, key);
        if (value) handles.setDependent(index, value);
    }

  private:
    Handles handles;
};

class InternTable : public WeakTable {
  public:
    InternTable(Thread &thread, size_t count) : hooked(thread, count, hooks()) {}
    Node *get(size_t index) override { return hooked.row[index]; }
    void set(size_t index, Node *key, Node *) override { hooked.row[index] = key; }

  private:
    static ClrHooks hooks() {
        ClrHooks hooks{};
        hooks.sweepWeakTables = [](void *context, int32_t, ClrSweep *sweep) {
            for (Node *&entry : *static_cast<HookedRow::Row *>(context))
                if (entry) entry = asNode(ClrSurvivorOf(sweep, asObject(entry)));
        };
        return hooks;
    }

    HookedRow hooked;
};

} // namespace

std::unique_ptr<WeakTable> makeWeakTable(Thread &thread, Weak weak, size_t count) {
    using std::make_unique;
    switch (weak) {
    case Weak::none: break;
    case Weak::slots: return make_unique<WeakSlots>(thread, count);
    case Weak::ephemerons: return make_unique<Ephemerons>(thread, count);
    case Weak::shortHandles: return make_unique<WeakHandles>(thread, CLR_HANDLE_WEAK, count);
    case Weak::longHandles: return make_unique<WeakHandles>(thread, CLR_HANDLE_WEAK_LONG, count);
    case Weak::dependent: return make_unique<WeakHandles>(thread, CLR_HANDLE_DEPENDENT, count);
    case Weak::intern: return make_unique<InternTable>(thread, count);
    }
    return nullptr;
}

} // namespace cliffs
