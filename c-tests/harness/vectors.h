/* Arrays that grow, and stacks with a count of the elements in use. */
#ifndef VECTORS_H
#define VECTORS_H

#include "cycles.h"

/* Lengths at which an array of references takes a run, and counts as large. */
enum { IN_RUN = 40000 / WORD_BYTES, LARGE = 160000 / WORD_BYTES };

static inline void *grown(ClrThread *thread, void *array, int32_t length) {
    ClrObject *result = ClrGrowArray(thread, array, length);
    if (!result) FAIL("%s", ClrLastErrorMessage());
    CHECK_GE(ClrLength(result), length);
    return result;
}

static inline void check_bytes_then_zeros(ClrObject *array, uint8_t fill, int32_t count) {
    CHECK_BYTES(ClrElements(array), fill, (size_t)count);
    CHECK_BYTES((char *)ClrElements(array) + count, 0, (size_t)(ClrLength(array) - count));
}

#define LAST(array) (array)->items[(array)->head.length - 1]

/* The count follows the length, and so is in the head's padding where there is any. */
typedef struct Stack {
    union {
        ClrArrayHead head;
        struct {
            const ClrType *type;
            int32_t length;
            uint32_t used;
        };
    };
    Node *items[];
} Stack;

static inline const ClrType *define_stack(void) {
    return define_slot_array("Stack", CLR_SLOT_REFERENCE, offsetof(Stack, used));
}

static inline Stack *new_stack(ClrThread *thread, int32_t length) {
    static const ClrType *type;
    if (!type) type = define_stack();
    Stack *stack = (Stack *)ClrNewArray(thread, type, length);
    CHECK(stack);
    return stack;
}

#endif
