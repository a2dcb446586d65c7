// Random slots, described twice: as ClrSlots for the library, and word by word for the model.
#pragma once

#include <vector>

#include "dice.hpp"
#include "expect.hpp"

namespace model {

// Each is also what a kind of slot gets added.
enum class Strength : uint8_t { Strong = 0, Weak = CLR_SLOT_WEAK, WeakLong = CLR_SLOT_WEAK_LONG, None = 255 };

// The tag of a tagged slot is the first byte of the word after it.
constexpr uint8_t TAG_MASK = 0x41, TAG_BITS = 0x40, KEPT_MASK = 0x06, KEPT_BITS = 0x02;

// What one word is for.
struct Role {
    Strength strength = Strength::None;
    uint8_t form = CLR_SLOT_REFERENCE;
    // To the other half of an entry, in words. An ephemeron is an entry with a long weak key.
    int8_t partner = 0;
    uint8_t tombstone = 0;
    bool isKey = false, isTraced = false;
    bool isTagged = false, hasTagTombstone = false, keepsSomeTags = false;
    // A value with a second word, for short words. That is data in a heap whose values are not wide.
    bool isRoomy = false;

    // From the slot to the word after it.
    size_t words() const { return 1 + isRoomy; }
};

// Layouts whose `shape` dice have the same seed differ only in what `ClrChangeType` allows.
struct LayoutDice {
    Dice &shape, &firmness;
};

// Who tells the library of the slots. A range has room for one ClrSlots only.
enum class Teller { Descriptor, Trace, Range };

// How two columns of slots belong together.
enum class Pairing { Apart, Entries, Ephemerons };

struct Layout {
    std::vector<Role> roles;
    std::vector<ClrSlots> runs, tracedRuns;
    // Whether the values that are added get 64 bits.
    bool isRoomy = false;

    explicit Layout(bool hasWideValues = false) : isRoomy(hasWideValues) {}
    bool fitsWideValues() const;
    void addData(size_t words) { roles.resize(roles.size() + words); }
    void addRun(uint32_t form, size_t count, Strength strength = Strength::Strong);
    void addPairs(Role key, Role value, size_t count, Pairing pairing, bool isKeyLast, size_t gap = 0);
    void addRandomRun(LayoutDice dice, size_t count, Teller teller = Teller::Descriptor);
    uint32_t bytes() const { return uint32_t(WORD * roles.size()); }

  private:
    Role roleOf(uint32_t form) const;
    Role randomShape(Dice &dice, Teller teller) const;
    void repeat(const std::vector<Role> &unit, size_t count);
};

void visitRuns(ClrVisitor *visitor, void *base, const std::vector<ClrSlots> &runs);

} // namespace model
