// A class for each way to refer to an object weakly.
#include "holders.hpp"
#include "places.hpp"

namespace cliffs {
namespace {

class WeakSlots : public WeakTable {
  public:
    WeakSlots(Thread &thread, uint32_t kind, size_t count)
        : thread(thread), array(thread, defineArray("WeakSlots", 8, slots(1, kind)), count) {}

    Node *get(size_t index) override { return array[index]; }
    void set(size_t index, Node *key, Node *) override {
        thread.storeWord(&array[index], reinterpret_cast<uintptr_t>(key));
    }

  private:
    Thread &thread;
    HeapArray<Node *> array;
};

// An intern table in the heap: it is half full, and each new entry lands far from the last.
class HashedSlots : public WeakTable {
  public:
    HashedSlots(Thread &thread, size_t count)
        : thread(thread), length(2 * count), array(thread, defineType(), length) {}

    Node *get(size_t index) override {
        return at(index) == tombstone ? nullptr : reinterpret_cast<Node *>(at(index));
    }
    void set(size_t index, Node *key, Node *) override {
        thread.storeWord(&at(index), reinterpret_cast<uintptr_t>(key));
    }

  private:
    static constexpr uintptr_t tombstone = 1;
    // A prime above any length, so no two indices collide.
    static constexpr uint64_t scatter = 2654435761;

    static const ClrType *defineType() {
        ClrSlots slot = slots(1, CLR_SLOT_WEAK);
        slot.tombstone = tombstone;
        return defineArray("HashedSlots", 8, slot);
    }

    uintptr_t &at(size_t index) { return array[index * scatter % length]; }

    Thread &thread;
    const size_t length;
    HeapArray<uintptr_t> array;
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

// Tables as Lua has them. They pass their modes on to each other, so that just one is strong at any time.
class TaggedEntries : public WeakTable {
  public:
    TaggedEntries(Thread &thread, size_t count)
        : thread(thread), tableLength(count / entryTables + 1),
          strongType(defineType(false, false)), weakTypes{defineType(true, false), defineType(false, true),
                                                          defineType(true, true)},
          tables(thread, defineArray("Tables", 8, slots(1)), entryTables) {
        for (size_t index = 0; index < entryTables; index++) {
            ClrObject *table = thread.newArray(typeOfTable(index), tableLength);
            thread.storeWord(&tables[index], reinterpret_cast<uintptr_t>(table));
        }
    }

    Node *get(size_t index) override {
        const Entry &entry = at(index);
        if (bool(entry.key) != bool(entry.keyTag & object) ||
            bool(entry.value) != bool(entry.valueTag & object))
            stop(Exit::broken, "an entry's tag is wrong");
        if (entry.value && entry.value->left != entry.key) stop(Exit::broken, "an entry has lost its key");
        return entry.key;
    }

    void set(size_t index, Node *key, Node *value) override {
        Entry &entry = at(index);
        entry.keyTag = entry.valueTag = index % entryTables ? object : string;
        thread.storeWord(&entry.key, reinterpret_cast<uintptr_t>(key));
        thread.storeWord(&entry.value, reinterpret_cast<uintptr_t>(value));
        if (++stores % tableLength == 0) changeModes();
    }

  private:
    enum Tag : uint8_t { nil = 0, deadKey = 1, object = 0x40, string = object | 4 };

    struct Entry {
        Node *key, *value;
        uint8_t keyTag, valueTag;
    };

    static ClrSlots column(uint32_t offset, uint32_t tagOffset, bool isWeak, Tag tombstone) {
        uint32_t weakness = isWeak ? CLR_SLOT_WEAK | CLR_SLOT_KEEPS(0xFF, string) : 0;
        ClrSlots result = slots(1, CLR_SLOT_TAG_TOMBSTONE | weakness, offset);
        result.tagOffset = tagOffset - offset;
        result.tagMask = result.tagBits = object;
        result.tombstone = tombstone;
        return result;
    }

    static const ClrType *defineType(bool weakKeys, bool weakValues) {
        ClrSlots columns[] = {column(offsetof(Entry, key), offsetof(Entry, keyTag), weakKeys, deadKey),
                              column(offsetof(Entry, value), offsetof(Entry, valueTag), weakValues, nil)};
        columns[0].kind |= CLR_SLOT_KEY;
        ClrTypeDescriptor descriptor = describe("Entries", sizeof(ClrArrayHead));
        descriptor.elementSize = sizeof(Entry);
        descriptor.elementSlots = columns;
        descriptor.elementSlotCount = std::size(columns);
        return define(descriptor);
    }

    const ClrType *typeOfTable(size_t index) const {
        size_t mode = (index + stores / tableLength) % entryTables;
        return mode ? weakTypes[mode % std::size(weakTypes)] : strongType;
    }

    void changeModes() {
        for (size_t index = 0; index < entryTables; index++)
            requireOk(ClrChangeType(thread.clr, asObject(tables[index]), typeOfTable(index)));
    }

    Entry &at(size_t index) { return tables[index / tableLength]->elements()[index % tableLength]; }

    Thread &thread;
    const size_t tableLength;
    const ClrType *const strongType, *const weakTypes[3];
    HeapArray<Array<Entry> *> tables;
    size_t stores = 0;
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
    case Weak::slots: return make_unique<WeakSlots>(thread, CLR_SLOT_WEAK, count);
    case Weak::longSlots: return make_unique<WeakSlots>(thread, CLR_SLOT_WEAK_LONG, count);
    case Weak::hashed: return make_unique<HashedSlots>(thread, count);
    case Weak::entries: return make_unique<TaggedEntries>(thread, count);
    case Weak::ephemerons: return make_unique<Ephemerons>(thread, count);
    case Weak::shortHandles: return make_unique<WeakHandles>(thread, CLR_HANDLE_WEAK, count);
    case Weak::longHandles: return make_unique<WeakHandles>(thread, CLR_HANDLE_WEAK_LONG, count);
    case Weak::dependent: return make_unique<WeakHandles>(thread, CLR_HANDLE_DEPENDENT, count);
    case Weak::intern: return make_unique<InternTable>(thread, count);
    }
    return nullptr;
}

} // namespace cliffs
