/* How values are represented. The low two bits tell:
 *
 *     x1  an integer of 63 bits, or 31 on a 32-bit target. Bigger ones are boxed.
 *     10  a constant
 *     00  a reference, as it stands */
#ifndef LISP_VALUE_H
#define LISP_VALUE_H

#include "error.h"

typedef ClrObject *Value;

enum { TAG_BITS = 2, TAG_MASK = 3, TAG_REFERENCE = 0, TAG_INTEGER = 1, TAG_CONSTANT = 2 };

/* A type's host word. The heap defines the string type, and leaves its word zero. */
typedef enum {
    KIND_STRING,
    KIND_INTEGER,
    KIND_SYMBOL,
    KIND_PAIR,
    KIND_VECTOR,
    KIND_TABLE,
    KIND_CLOSURE,
    KIND_BUILTIN,
    KIND_PORT,
    /* Programs never see these. */
    KIND_ENTRIES,
    KIND_WEAK_ENTRIES,
    KIND_FRAME,
    KIND_NODE,
    /* This has no type. */
    KIND_CONSTANT,
    KIND_COUNT
} Kind;

/* ---- Layouts. value.c describes each to the heap. ---- */

typedef struct {
    ClrObjectHead head;
    int64_t number;
} BoxedInteger;

typedef struct {
    ClrObjectHead head;
    Value name, global;
} Symbol;

/* Pairs are immutable, so every list ends. */
typedef struct {
    ClrObjectHead head;
    Value car, cdr;
} Pair;

typedef struct {
    ClrArrayHead head;
    Value items[];
} Vector;

typedef struct {
    Value key, value;
    size_t hash;
} Entry;

typedef struct {
    ClrArrayHead head;
    Entry items[];
} Entries;

typedef struct {
    ClrObjectHead head;
    Value entries;
    int32_t used; /* entries that are not free, cleared ones included */
} Table;

typedef struct {
    ClrObjectHead head;
    Value lambda, frame;
} Closure;

/* A procedure written in C. The caller has rooted each of `args`, so they stay current. */
typedef struct {
    const char *name;
    Value (*run)(Value *args, int32_t count);
    int32_t fewest, most;
} Primitive;

enum { UNLIMITED = INT32_MAX };

typedef struct {
    ClrObjectHead head;
    const Primitive *primitive;
} Builtin;

typedef struct {
    ClrObjectHead head;
    struct TextFile *file; /* NULL once closed */
} Port;

/* The variables of one call. */
typedef struct {
    ClrArrayHead head;
    Value parent;
    Value slots[];
} Frame;

/* A resolved expression: see resolve.h. */
typedef struct {
    ClrArrayHead head;
    int32_t op;
    union {
        struct {
            int32_t depth, index;
        } local;
        struct {
            int32_t required, slotCount;
            bool hasRest;
            uint16_t procedure; /* see calls.h */
        } lambda;
    };
    Value children[];
} Node;

/* ---- Looking at values. None of these collects or checks a kind. ---- */

#define CONSTANT(number) ((Value)((uintptr_t)(number) << TAG_BITS | TAG_CONSTANT))
#define NIL CONSTANT(0)
#define FALSE CONSTANT(1)
#define TRUE CONSTANT(2)
#define UNSPECIFIED CONSTANT(3)
/* What the heap leaves in a weak entry whose key has died. Programs never see it. */
#define CLEARED CONSTANT(4)
/* What a fresh slot holds: an unset variable or a free entry. Programs never see it. */
#define ABSENT ((Value)0)

static inline bool isSmallInteger(Value value) { return (uintptr_t)value & TAG_INTEGER; }

static inline Kind kindOf(Value value) {
    if (((uintptr_t)value & TAG_MASK) == TAG_REFERENCE) return (Kind)(uintptr_t)ClrTypeOf(value)->hostWord;
    return isSmallInteger(value) ? KIND_INTEGER : KIND_CONSTANT;
}

static inline int64_t integerOf(Value value) {
    return isSmallInteger(value) ? (intptr_t)value >> 1 : ((BoxedInteger *)value)->number;
}

static inline Value boolean(bool truth) { return truth ? TRUE : FALSE; }
/* Of a string, or of anything that begins with a ClrArrayHead. */
static inline int32_t lengthOf(Value value) { return ClrLength(value); }
static inline uint16_t *charsOf(Value string) { return ClrChars(string); }
static inline Value car(Value pair) { return ((Pair *)pair)->car; }
static inline Value cdr(Value pair) { return ((Pair *)pair)->cdr; }
static inline Symbol *asSymbol(Value value) { return (Symbol *)value; }
static inline Vector *asVector(Value value) { return (Vector *)value; }
static inline Entries *asEntries(Value value) { return (Entries *)value; }
static inline Table *asTable(Value value) { return (Table *)value; }
static inline Closure *asClosure(Value value) { return (Closure *)value; }
static inline Builtin *asBuiltin(Value value) { return (Builtin *)value; }
static inline Port *asPort(Value value) { return (Port *)value; }
static inline Frame *asFrame(Value value) { return (Frame *)value; }
static inline Node *asNode(Value value) { return (Node *)value; }

/* ---- Making values. Each of these may collect, and fails if the heap is full. ---- */

extern const ClrType *types[KIND_COUNT];

/* Call once, before any value is made. */
void defineTypes(void);

/* A zeroed object; `size` is that of its struct. */
static inline Value newObject(Kind kind, size_t size) {
    return checked(ClrNewSizedObject(thread, types[kind], size));
}

/* A zeroed object with `length` elements. */
static inline Value newArray(Kind kind, int32_t length) {
    return checked(ClrNewArray(thread, types[kind], length));
}

static inline Value newInteger(int64_t number) {
    Value small = (Value)((uintptr_t)number << 1 | TAG_INTEGER);
    if (integerOf(small) == number) return small;
    Value box = newObject(KIND_INTEGER, sizeof(BoxedInteger));
    ((BoxedInteger *)box)->number = number;
    return box;
}

static inline Value cons(Value first, Value rest) {
    ROOT(first);
    ROOT(rest);
    Value pair = newObject(KIND_PAIR, sizeof(Pair));
    /* No barrier: nothing has collected since the pair was allocated. */
    ((Pair *)pair)->car = first;
    ((Pair *)pair)->cdr = rest;
    return pair;
}

#endif
