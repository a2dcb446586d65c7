/* Reading the files that a case has the library write. */
#ifndef FILES_H
#define FILES_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fixtures.h"

/* Up to 1 MiB of it, which lasts until the next call. */
static inline const char *read_file(const char *path) {
    static char text[MIB];
    FILE *file = open_file(path, "r");
    if (!file) FAIL("%s is missing", path);
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    return text;
}

static inline int occurrences(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

#endif
