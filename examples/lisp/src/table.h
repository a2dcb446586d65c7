/* Hash tables. An entry of a weak one lasts only while something other than its own value reaches its key. */
#ifndef LISP_TABLE_H
#define LISP_TABLE_H

#include "value.h"

/* These may collect. */
Value newTable(bool weak);
void tableSet(Value table, Value key, Value value);

/* These do not. tableGet returns ABSENT for a missing key. */
Value tableGet(Value table, Value key);
void tableRemove(Value table, Value key);
int32_t tableCount(Value table);

static inline bool isLive(const Entry *entry) { return entry->key != ABSENT && entry->key != CLEARED; }

/* Equal integers, equal strings, or one and the same object. */
bool sameKey(Value a, Value b);
size_t hashKey(Value key);

#endif
