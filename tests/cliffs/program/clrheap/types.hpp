// Shorthands for describing types and slots.
#pragma once

#include "collector.hpp"

namespace cliffs {

inline ClrSlots slots(size_t count, uint32_t kind = CLR_SLOT_REFERENCE, uint32_t offset = 0) {
    ClrSlots result{};
    result.offset = offset;
    result.count = count;
    result.kind = kind;
    return result;
}

inline ClrTypeDescriptor describe(const char *name, uint32_t instanceSize) {
    ClrTypeDescriptor descriptor{};
    descriptor.size = sizeof descriptor;
    descriptor.name = name;
    descriptor.instanceSize = instanceSize;
    return descriptor;
}

inline const ClrType *define(const ClrTypeDescriptor &descriptor) {
    const ClrType *type = ClrDefineType(&descriptor);
    require(type);
    return type;
}

inline const ClrType *defineArray(const char *name, uint32_t elementSize, const ClrSlots &elementSlots,
                                  size_t usedOffset = 0) {
    ClrTypeDescriptor descriptor = describe(name, sizeof(ClrArrayHead));
    descriptor.elementSize = elementSize;
    descriptor.elementSlots = &elementSlots;
    descriptor.elementSlotCount = elementSlots.count ? 1 : 0;
    descriptor.usedOffset = usedOffset;
    return define(descriptor);
}

} // namespace cliffs
