// What the words of an object mean. How firmly a slot holds may depend on its tag and on the rest of its
// entry.
#include "shadow.hpp"

namespace model {

void Object::setUsed(uint32_t count) {
    for (Word *body : {at(0), words.data()})
        memcpy(reinterpret_cast<char *>(body) + type->usedOffset, &count, sizeof count);
}

bool Object::isCopiedTo(const void *memory, size_t start, size_t end) const {
    std::vector<Word> contents = words;
    for (size_t i = 0; i < targets.size(); i++) contents[i] = expected(i);
    auto *bytes = reinterpret_cast<const char *>(contents.data());
    return std::equal(bytes + start, bytes + end, static_cast<const char *>(memory) + start);
}

bool Object::isTombstone(size_t i, const Word *slot) const {
    Role kind = role(i);
    const Word *tag = slot + kind.words();
    if (kind.hasTagTombstone) return uint8_t(*tag) == kind.tombstone;
    return *slot == kind.tombstone && !(isWide(i) && slot[1]) &&
           (!kind.isTagged || (*tag & TAG_MASK) == TAG_BITS);
}

bool Object::isCleared(size_t i) const { return !targets[i] && isTombstone(i, &words[i]); }

bool Object::isClearedInHeap(size_t i) const { return address && isTombstone(i, at(i)); }

void Object::clear(size_t i) {
    Role slot = role(i);
    targets[i] = nullptr;
    words[i] = slot.hasTagTombstone ? 0 : slot.tombstone;
    if (isWide(i)) words[i + 1] = 0;
    size_t tag = i + slot.words();
    if (slot.hasTagTombstone) words[tag] = (words[tag] & ~Word(0xFF)) | slot.tombstone;
}

void Object::forget(size_t i) {
    words[i] = expected(i);
    targets[i] = nullptr;
}

Strength Object::strength(size_t i) const {
    Role slot = role(i);
    bool isKept = slot.keepsSomeTags && (words[i + slot.words()] & KEPT_MASK) == KEPT_BITS;
    if (slot.strength != Strength::Strong && !isKept) return slot.strength;
    return slot.isKey && isCleared(i + slot.partner) ? Strength::WeakLong : Strength::Strong;
}

Object *Object::condition(size_t i) const {
    Role slot = role(i);
    if (!slot.partner || (slot.isKey && slot.strength == Strength::Strong)) return nullptr;
    return strength(i + slot.partner) == Strength::Strong ? nullptr : targets[i + slot.partner];
}

} // namespace model
