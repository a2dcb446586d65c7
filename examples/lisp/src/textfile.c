#include "textfile.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "system/system.h"

enum { CHUNK_BYTES = 16384, BYTE_ORDER_MARK = 0xFEFF };

struct TextFile {
    FILE *stream;
    size_t offset; /* in the file, of bytes[0] */
    size_t held;   /* bytes read but not decoded: the start of a character that the last chunk split */
    char bytes[CHUNK_BYTES];
    uint16_t units[CHUNK_BYTES];
    char path[LONGEST_PATH];
    char problem[LONGEST_PATH + 200];
};

const int64_t textFileSize = sizeof(TextFile);

TextFile *openTextFile(const char *path) {
    TextFile *file = calloc(1, sizeof *file);
    if (!file) return NULL;
    snprintf(file->path, sizeof file->path, "%s", path);
    file->stream = openForReading(path);
    if (file->stream) return file;
    int reason = errno;
    closeTextFile(file);
    errno = reason;
    return NULL;
}

void closeTextFile(TextFile *file) {
    if (file->stream) fclose(file->stream);
    free(file);
}

const char *textFileProblem(const TextFile *file) { return file->problem; }

static int32_t refuse(TextFile *file, const char *byte, const char *cause) {
    snprintf(file->problem, sizeof file->problem, "%s is not UTF-8 text: byte 0x%02X at offset %zu %s",
             file->path, (unsigned char)*byte, file->offset + (size_t)(byte - file->bytes), cause);
    return -1;
}

enum { INVALID = -1, CUT_SHORT = 0 };

/* Returns the size of the character that starts `bytes`, or one of the above. */
static int decode(const unsigned char *bytes, size_t available, uint32_t *point) {
    unsigned char first = bytes[0];
    *point = first;
    if (first < 0x80) return 1;
    if (first < 0xC2 || first > 0xF4) return INVALID;
    int size = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
    /* These bounds on the second byte rule out overlong forms, surrogates and what lies past U+10FFFF. */
    unsigned char least = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
    unsigned char most = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
    *point &= 0x7Fu >> size;
    for (int i = 1; i < size; i++, least = 0x80, most = 0xBF) {
        if ((size_t)i == available) return CUT_SHORT;
        if (bytes[i] < least || bytes[i] > most) return INVALID;
        *point = *point << 6 | (bytes[i] & 0x3F);
    }
    return size;
}

int32_t readTextFile(TextFile *file, const uint16_t **units) {
    if (file->problem[0]) return -1;
    size_t size = file->held + fread(file->bytes + file->held, 1, CHUNK_BYTES - file->held, file->stream);
    if (ferror(file->stream)) {
        snprintf(file->problem, sizeof file->problem, "cannot read %s: %s", file->path, strerror(errno));
        return -1;
    }

    const char *in = file->bytes;
    size_t left = size;
    int32_t length = 0;
    while (left > 0) {
        uint32_t point;
        int taken = decode((const unsigned char *)in, left, &point);
        if (taken == INVALID)
            return refuse(file, in, "is invalid; if the file is UTF-16 or in a code page, save it as UTF-8");
        if (taken == CUT_SHORT && feof(file->stream))
            return refuse(file, in, "starts a character that the file cuts short");
        if (taken == CUT_SHORT) break;
        if (point > 0xFFFF) file->units[length++] = (uint16_t)(0xD800 + ((point - 0x10000) >> 10));
        file->units[length++] = (uint16_t)(point > 0xFFFF ? 0xDC00 + (point & 0x3FF) : point);
        in += taken;
        left -= (size_t)taken;
    }
    /* Without this, UTF-16 that has no byte order mark would pass for UTF-8. */
    const char *nul = memchr(file->bytes, 0, size);
    if (nul) return refuse(file, nul, "is a NUL, as in binary data or UTF-16; save the text as UTF-8");

    bool marked = file->offset == 0 && length > 0 && file->units[0] == BYTE_ORDER_MARK;
    memmove(file->bytes, in, left);
    file->held = left;
    file->offset += size - left;
    *units = file->units + marked;
    return length - marked;
}
