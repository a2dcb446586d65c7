/* Step 0 of docs/embedding.md. */
#include "check.h"

typedef struct Word {
    struct Word *next;
    char *text;
} Word;

static Word *prepend(const char *text, Word *next) {
    Word *word = ClrMalloc(sizeof *word);
    CHECK(word && (word->text = ClrMallocData(strlen(text) + 1)));
    strcpy(word->text, text);
    word->next = next;
    return word;
}

enum { WORDS = 100, GARBAGE = 20 };

int main(void) {
    Word *words = NULL;
    for (int i = 0; i < WORDS; i++) {
        words = prepend("kept", words);
        for (int j = 0; j < GARBAGE; j++) prepend("dropped", words);
        if (i % 10 == 0) collectAll(ClrCurrentThread());
    }
    for (int i = 0; i < WORDS; i++, words = words->next) CHECK(words && strcmp(words->text, "kept") == 0);
    CHECK(!words);
    return 0;
}
