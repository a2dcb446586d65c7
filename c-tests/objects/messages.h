/* Parts of messages that have a size or an offset of the target's in them. */
#ifndef MESSAGES_H
#define MESSAGES_H

#include <stdio.h>

/* The text lasts as long as the block that this is used in. */
#define WITH_NUMBER(words, number) with_number((char[64]){0}, words, number)

static inline const char *with_number(char text[64], const char *words, size_t number) {
    snprintf(text, 64, "%s %zu", words, number);
    return text;
}

#endif
