// What the words of an object mean. How firmly a slot holds may depend on its tag and on the rest of its
// entry.
#include "shadow.hpp"

namespace model {

namespace {

bool isTombstone(Role role, const uint64_t *slot) {
    if (role.hasTagTombstone) return uint8_t(slot[1]) == role.tombstone;
    return *slot == role.tombstone && (!role.isTagged || (slot[1] & TAG_MASK) == TAG_BITS);
}

} // namespace

void Object::setUsed(uint32_t count) {
    for (uint64_t *body : {at(0), words.data()})
        memcpy(reinterpret_cast<char *>(body) + type->usedOffset, &count, sizeof count);
}

bool Object::isCopiedTo(const void *memory, size_t start, size_t end) const {
    std::vector<uint64_t> contents = words;
    for (size_t i = 0; i < targets.size(); i++) contents[i] = expected(i);
    auto *bytes = reinterpret_cast<const char *>(contents.data());
    return std::equal(bytes + start, bytes + end, static_cast<const char *>(memory) + start);
}

bool Object::isCleared(size_t i) const { return !targets[i] && isTombstone(role(i), &words[i]); }

bool Object::isClearedInHeap(size_t i) const { return address && isTombstone(role(i), at(i)); }

void Object::clear(size_t i) {
    Role slot = role(i);
    targets[i] = nullptr;
    words[i] = slot.hasTagTombstone ? 0 : slot.tombstone;
    if (slot.hasTagTombstone) words[i + 1] = (words[i + 1] & ~uint64_t(0xFF)) | slot.tombstone;
}

void Object::forget(size_t i) {
    words[i] = expected(i);
    targets[i] = nullptr;
}

Strength Object::strength(size_t i) const {
    Role slot = role(i);
    bool isKept = slot.keepsSomeTags && (words[i + 1] & KEPT_MASK) == KEPT_BITS;
    if (slot.strength != Strength::Strong && !isKept) return slot.strength;
    return slot.isKey && isCleared(i + slot.partner) ? Strength::WeakLong : Strength::Strong;
}

Object *Object::condition(size_t i) const {
    Role slot = role(i);
    if (!slot.partner || (slot.isKey && slot.strength == Strength::Strong)) return nullptr;
    return strength(i + slot.partner) == Strength::Strong ? nullptr : targets[i + slot.partner];
}

} // namespace model
