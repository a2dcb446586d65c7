#include "value.h"

const ClrType *types[KIND_COUNT];

/* `number` values in a row, starting at `member`. */
#define VALUES(Struct, member, number)                                                                       \
    { .offset = offsetof(Struct, member), .count = (number), .kind = CLR_SLOT_VALUE }

/* Each of these objects keeps its values together, so one run describes its fields and one its elements.
 * Whatever is not named, such as a port's C pointer, is just bytes to the heap. */
static const struct Layout {
    const char *name;
    uint32_t instanceSize, alignment, flags;
    ClrSlots fields;
    uint32_t elementSize;
    ClrSlots elements;
} layouts[KIND_COUNT] = {
    /* Some 32-bit targets align its number more strictly than a pointer. */
    [KIND_INTEGER] = {.name = "Integer",
                      .instanceSize = sizeof(BoxedInteger),
                      .alignment = _Alignof(BoxedInteger)},
    [KIND_BUILTIN] = {.name = "Builtin", .instanceSize = sizeof(Builtin)},
    [KIND_PORT] = {.name = "Port", .instanceSize = sizeof(Port), .flags = CLR_TYPE_FINALIZABLE},
    [KIND_SYMBOL] = {.name = "Symbol", .instanceSize = sizeof(Symbol), .fields = VALUES(Symbol, name, 2)},
    [KIND_PAIR] = {.name = "Pair", .instanceSize = sizeof(Pair), .fields = VALUES(Pair, car, 2)},
    [KIND_TABLE] = {.name = "Table", .instanceSize = sizeof(Table), .fields = VALUES(Table, entries, 1)},
    [KIND_CLOSURE] = {.name = "Closure",
                      .instanceSize = sizeof(Closure),
                      .fields = VALUES(Closure, lambda, 2)},
    [KIND_VECTOR] = {.name = "Vector",
                     .instanceSize = offsetof(Vector, items),
                     .elementSize = sizeof(Value),
                     .elements = {.count = 1, .kind = CLR_SLOT_VALUE}},
    [KIND_ENTRIES] = {.name = "Entries",
                      .instanceSize = offsetof(Entries, items),
                      .elementSize = sizeof(Entry),
                      .elements = VALUES(Entry, key, 2)},
    /* A key keeps its value alive, and nothing here keeps the key alive. */
    [KIND_WEAK_ENTRIES] = {.name = "WeakEntries",
                           .instanceSize = offsetof(Entries, items),
                           .elementSize = sizeof(Entry),
                           .elements = {.offset = offsetof(Entry, key),
                                        .count = 1,
                                        .kind = CLR_SLOT_VALUE + CLR_SLOT_EPHEMERON,
                                        .valueOffset = offsetof(Entry, value) - offsetof(Entry, key),
                                        .tombstone = (uintptr_t)CLEARED}},
    [KIND_FRAME] = {.name = "Frame",
                    .instanceSize = offsetof(Frame, slots),
                    .fields = VALUES(Frame, parent, 1),
                    .elementSize = sizeof(Value),
                    .elements = {.count = 1, .kind = CLR_SLOT_VALUE}},
    [KIND_NODE] = {.name = "Node",
                   .instanceSize = offsetof(Node, children),
                   .elementSize = sizeof(Value),
                   .elements = {.count = 1, .kind = CLR_SLOT_VALUE}},
};

static const ClrType *defineType(Kind kind) {
    const struct Layout *layout = &layouts[kind];
    ClrTypeDescriptor descriptor = {
        .size = sizeof descriptor,
        .name = layout->name,
        .instanceSize = layout->instanceSize,
        .fields = &layout->fields,
        .fieldCount = layout->fields.count ? 1 : 0,
        .elementSize = layout->elementSize,
        .elementSlots = &layout->elements,
        .elementSlotCount = layout->elements.count ? 1 : 0,
        .flags = layout->flags,
        .alignment = layout->alignment,
        .hostWord = (void *)(uintptr_t)kind,
    };
    return ClrDefineType(&descriptor);
}

void defineTypes(void) {
    for (Kind kind = 0; kind < KIND_CONSTANT; kind++) {
        types[kind] = kind == KIND_STRING ? ClrStringType() : defineType(kind);
        if (!types[kind]) failWithHeapError();
    }
}
