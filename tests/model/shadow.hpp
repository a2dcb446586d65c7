// The model's copy of objects, roots and handles.
#pragma once

#include "types.hpp"

namespace model {

struct Actor;

// The first kind of root that reaches an object. `Perhaps` is for what the model cannot tell from a root: an
// object that may be queued for finalization, and the key of an entry that has just become empty.
enum class Reach : uint8_t { Strong, Perhaps, Finalizable, None };

// An object, a block, or a set of roots outside the heap. Word i should hold `words[i]`, plus the address of
// `targets[i]` if there is one. So a tag or an interior offset needs no case of its own.
struct Object {
    Type *type = nullptr;
    // Kept current by the sweep hook, and 0 once that has been told of the object's death.
    uintptr_t address = 0;
    // Where it lay when it died.
    uintptr_t grave = 0;
    // Copied from its heap.
    bool hasWideValues = false;
    // The words of the body, then those of the side table.
    std::vector<Word> words;
    // Empty if the type has no slots.
    std::vector<Object *> targets;
    std::unique_ptr<Word[]> side;
    uint32_t bodyWords = 0, length = 0, serial = 0;
    int32_t hash = 0;

    // How often it must yet come out of the finalization queue.
    uint32_t owedFinalizations = 0;
    bool isSuppressed = false, mayBeQueued = false, mustBeQueued = false;
    // Copied from the type, which may be freed as soon as the object is dead.
    bool expectsRelease = false;
    // Immovable is for life, whatever `pins` says.
    bool isImmovable = false, isBornPinned = false, wasUnpinned = false, hasMoved = false;
    uint8_t pins = 0;
    // A freed block or an outgrown array. Others may still point to it, but its contents are not used.
    bool isGivenUp = false;
    uint32_t openRoots = 0;
    Reach reach = Reach::None;

    ClrObject *real() const { return reinterpret_cast<ClrObject *>(address); }
    size_t size() const { return WORD + WORD * bodyWords; }

    Word *at(size_t i) const {
        return i < bodyWords ? reinterpret_cast<Word *>(address) + i : &side[i - bodyWords];
    }

    Word expected(size_t i) const { return words[i] + (targets[i] ? targets[i]->address : 0); }

    Role role(size_t i) const {
        const std::vector<Role> &fields = type->fields.roles, &element = type->element.roles;
        if (i < fields.size()) return fields[i];
        if (i >= bodyWords) return type->side.roles[i - bodyWords];
        if (element.empty() || WORD * (i + 1) > type->extent(usedLength())) return {};
        return element[(i - fields.size()) % element.size()];
    }

    // Whether the word after slot i is the upper half of its value.
    bool isWide(size_t i) const { return hasWideValues && role(i).isRoomy; }

    size_t usedLength() const {
        if (!type->usedOffset) return length;
        return std::min(length, uint32_t(words[type->usedOffset / WORD] >> 8 * (type->usedOffset % WORD)));
    }

    // shadow.cpp

    // Changes the heap too.
    void setUsed(uint32_t count);
    // Whether `memory` has what this should hold, from the byte `start` to `end`.
    bool isCopiedTo(const void *memory, size_t start, size_t end) const;
    // Makes word i a number, which no collection changes.
    void forget(size_t i);

    // What the tag and the entry of slot i make of its role at present.
    Strength strength(size_t i) const;
    // Null, or the object that a strong slot holds for no longer than: its weak key's or, for a kept key, its
    // weak value's.
    Object *condition(size_t i) const;
    bool isCleared(size_t i) const;
    bool isClearedInHeap(size_t i) const;
    void clear(size_t i);

  private:
    bool isTombstone(size_t i, const Word *slot) const;
};

struct Roots : Object {
    enum class Kind { Locals, Range, Stack, Hook, Open };

    Kind kind;
    Type layout;
    // For locals: whose they are. The other kinds own their memory.
    Actor *actor = nullptr;
    std::vector<Word> memory;
    // For a value stack: the words from here on are not roots.
    Word *top = nullptr;

    Roots(Kind kind, Layout slots, Word *variables = nullptr) : kind(kind) {
        type = &layout;
        hasWideValues = slots.isRoomy;
        layout.fields = std::move(slots);
        bodyWords = uint32_t(layout.fields.roles.size());
        words.resize(bodyWords);
        targets.resize(bodyWords);
        if (!variables) memory.resize(bodyWords), variables = memory.data();
        address = reinterpret_cast<uintptr_t>(variables);
        top = variables + bodyWords;
        reach = Reach::Strong;
    }

    size_t depth() const { return size_t(top - at(0)); }
};

struct Handle {
    ClrHandle *real;
    uint32_t kind;
    Object *target = nullptr, *dependent = nullptr;

    bool pins() const { return kind == CLR_HANDLE_PINNED; }
    bool isStrong() const { return kind == CLR_HANDLE_STRONG || pins(); }
};

} // namespace model
