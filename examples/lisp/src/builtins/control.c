/* Equality, errors and the collector. */
#include "../eval.h"
#include "../port.h"
#include "../print.h"
#include "../symbol.h"
#include "../table.h"
#include "../text.h"
#include "builtins.h"

static bool equal(Value a, Value b) {
    checkStack(0);
    for (; a != b && kindOf(a) == KIND_PAIR && kindOf(b) == KIND_PAIR; a = cdr(a), b = cdr(b))
        if (!equal(car(a), car(b))) return false;
    if (a == b || kindOf(a) != KIND_VECTOR || kindOf(b) != KIND_VECTOR) return sameKey(a, b);
    if (lengthOf(a) != lengthOf(b)) return false;
    for (int32_t i = 0; i < lengthOf(a); i++)
        if (!equal(asVector(a)->items[i], asVector(b)->items[i])) return false;
    return true;
}

PRIMITIVE(isEqual) { return boolean(equal(args[0], args[1])); }

/* Integers compare by value, so that programs cannot tell how they are represented. */
PRIMITIVE(isSame) {
    return boolean(kindOf(args[0]) == KIND_INTEGER ? sameKey(args[0], args[1]) : args[0] == args[1]);
}

PRIMITIVE(isFalse) { return boolean(args[0] == FALSE); }

PRIMITIVE(raiseError) {
    char message[1024];
    ClrStringToUtf8(expect("error", KIND_STRING, args[0]), message, sizeof message);
    fail("%s", message);
}

PRIMITIVE(assertEqual) {
    if (equal(args[0], args[1])) return UNSPECIFIED;
    fputs("     got ", stderr);
    print(stderr, args[0], STYLE_QUOTED);
    fputs("\nexpected ", stderr);
    print(stderr, args[1], STYLE_QUOTED);
    fputc('\n', stderr);
    fail("assert-equal: the values differ");
}

/* Replaces a procedure with its result. */
static void callInPlace(void *context) {
    Value *place = context;
    *place = call(*place, place, 0);
}

/* (try (lambda () ...) (lambda (message) ...)) */
PRIMITIVE(tryCall) {
    Value outcome = args[0];
    ROOT(outcome);
    if (protect(callInPlace, &outcome)) return outcome;
    outcome = stringFromUtf8(errorMessage());
    return call(args[1], &outcome, 1);
}

PRIMITIVE(collect) {
    checkStatus(ClrCollect(thread, expectBetween("collect", args[0], 0, 2), CLR_COLLECT_BLOCKING));
    closeDeadPorts();
    return UNSPECIFIED;
}

PRIMITIVE(liveBytes) { return newInteger(ClrGetTotalMemory(thread, true)); }
PRIMITIVE(wordSize) { return newInteger(sizeof(Value)); }
PRIMITIVE(countSymbols) { return newInteger((int64_t)symbolCount()); }
PRIMITIVE(countOpenPorts) { return newInteger((int64_t)openPortCount()); }
PRIMITIVE(hasExactRoots) { return boolean(exactRoots); }

const Primitive controlPrimitives[] = {
    {"equal?", isEqual, 2, 2},
    {"eq?", isSame, 2, 2},
    {"not", isFalse, 1, 1},
    {"error", raiseError, 1, 1},
    {"assert-equal", assertEqual, 2, 2},
    {"try", tryCall, 2, 2},
    {"collect", collect, 1, 1},
    {"live-bytes", liveBytes, 0, 0},
    {"word-size", wordSize, 0, 0},
    {"symbol-count", countSymbols, 0, 0},
    {"open-port-count", countOpenPorts, 0, 0},
    {"exact-roots?", hasExactRoots, 0, 0},
    {0},
};
