/* Reading files and printing. */
#include "../port.h"
#include "../print.h"
#include "../system/system.h"
#include "builtins.h"

static const char *expectPath(const char *who, Value string, char path[LONGEST_PATH]) {
    int64_t size = ClrStringToUtf8(expect(who, KIND_STRING, string), path, LONGEST_PATH);
    if ((size_t)size != strlen(path)) fail("%s: the path is too long or holds a NUL", who);
    return path;
}

PRIMITIVE(openInputFile) {
    char path[LONGEST_PATH];
    return openPort(expectPath("open-input-file", args[0], path));
}

PRIMITIVE(readFile) {
    char path[LONGEST_PATH];
    return readWholeFile(expectPath("read-file", args[0], path));
}

PRIMITIVE(nextChunk) { return readChunk(expect("read-chunk", KIND_PORT, args[0])); }

PRIMITIVE(closeInput) {
    closePort(expect("close-port", KIND_PORT, args[0]));
    return UNSPECIFIED;
}

static Value printEach(const Value *values, int32_t count, Style style) {
    for (int32_t i = 0; i < count; i++) print(stdout, values[i], style);
    return UNSPECIFIED;
}

PRIMITIVE(display) { return printEach(args, count, STYLE_PLAIN); }
PRIMITIVE(displayEscaped) { return printEach(args, count, STYLE_ESCAPED); }
PRIMITIVE(writeQuoted) { return printEach(args, count, STYLE_QUOTED); }

PRIMITIVE(newline) {
    putchar('\n');
    return UNSPECIFIED;
}

const Primitive ioPrimitives[] = {
    {"open-input-file", openInputFile, 1, 1},
    {"read-chunk", nextChunk, 1, 1},
    {"close-port", closeInput, 1, 1},
    {"read-file", readFile, 1, 1},
    {"display", display, 1, UNLIMITED},
    {"display-escaped", displayEscaped, 1, UNLIMITED},
    {"write", writeQuoted, 1, 1},
    {"newline", newline, 0, 0},
    {0},
};
