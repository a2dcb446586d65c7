/* Tables of keys and values as Lua has them, in each mode of weakness. */
#ifndef ENTRIES_H
#define ENTRIES_H

#include "cycles.h"

/* Tags as Lua has them. Those with OBJECT set are of references. */
enum { NIL = 0, NUMBER = 3, DEAD_KEY = 11, EMPTY = 16, OBJECT = 64, STRING = OBJECT | 4, TABLE = OBJECT | 5 };
enum { TOMBSTONE = 0xDEAD1, STRONG = 0, WEAK = CLR_SLOT_WEAK, LONG = CLR_SLOT_WEAK_LONG };

typedef struct Pair {
    Node *value;
    uint8_t value_tag, key_tag;
    Node *key;
} Pair;

typedef struct Table {
    ClrArrayHead head;
    Pair pairs[];
} Table;

typedef struct Mode {
    uint32_t key, value;
    bool has_tags;
} Mode;

typedef struct Columns {
    ClrSlots slots[2];
} Columns;

static inline ClrSlots column(uint32_t offset, uint32_t kind, bool has_tags, int32_t tag, uint8_t cleared) {
    if (!has_tags) return (ClrSlots){.offset = offset, .count = 1, .kind = kind, .tombstone = TOMBSTONE};
    uint32_t keeps = kind & (WEAK | LONG) ? CLR_SLOT_KEEPS(15, STRING & 15) : 0;
    return (ClrSlots){.offset = offset,
                      .count = 1,
                      .kind = kind + keeps + CLR_SLOT_TAG_TOMBSTONE,
                      .tagOffset = tag - (int32_t)offset,
                      .tagMask = OBJECT,
                      .tagBits = OBJECT,
                      .tombstone = cleared};
}

static inline Columns columns_of(Mode mode) {
    return (Columns){
        {column(offsetof(Pair, key), mode.key + CLR_SLOT_KEY, mode.has_tags, offsetof(Pair, key_tag),
                DEAD_KEY),
         column(offsetof(Pair, value), mode.value, mode.has_tags, offsetof(Pair, value_tag), EMPTY)}};
}

static inline ClrTypeDescriptor table_of(const Columns *columns) {
    return (ClrTypeDescriptor){.size = sizeof(ClrTypeDescriptor),
                               .name = "Table",
                               .instanceSize = sizeof(Table),
                               .elementSize = sizeof(Pair),
                               .elementSlots = columns->slots,
                               .elementSlotCount = 2};
}

static inline const ClrType *define_table(Mode mode) {
    Columns columns = columns_of(mode);
    return define_type(table_of(&columns));
}

static inline const ClrType *define_weak_array(void) { return define_slot_array("References", WEAK, 0); }

/* It is old from its birth, and never moves. */
static inline void *new_table(const ClrType *type, int32_t length) {
    void *table = AllocateNewArray(type, length, CLR_ALLOC_PINNED_OBJECT_HEAP);
    CHECK(table);
    return table;
}

static inline void put(ClrThread *thread, Pair *pair, Node *key, Node *value) {
    CLR_STORE(thread, pair->key, key);
    CLR_STORE(thread, pair->value, value);
    pair->key_tag = pair->value_tag = TABLE;
}

/* An old list that nothing keeps, with all that would show if a cycle took it for dead. */
typedef struct Doomed {
    Node *list;
    ClrHandle *witness;
} Doomed;

static inline Doomed new_doomed(ClrThread *thread) {
    Node *list = new_list(thread, 100);
    ClrPushRoot(thread, &list);
    make_old(thread);
    ClrPopRoots(thread, 1);
    CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)list->next, NULL));
    return (Doomed){list, new_handle(thread, list, CLR_HANDLE_WEAK)};
}

static inline void check_spared(ClrThread *thread, Doomed doomed, Node *const *slot) {
    finish_cycle(thread);
    CHECK_LIST(*slot, 100);
    CHECK_EQ(target_of(thread, doomed.witness), *slot);
    CHECK_EQ(ClrNextFinalizable(thread, NULL), NULL);
}

#endif
