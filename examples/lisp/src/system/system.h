/* What systems do differently. All text is UTF-8, file names and arguments included. */
#ifndef LISP_SYSTEM_H
#define LISP_SYSTEM_H

#include <stdio.h>

/* With its terminator. */
enum { LONGEST_PATH = 4096 };

/* The program, which each system's entry point calls. */
int runCommandLine(int argc, char **argv);

/* For reading bytes. Returns NULL, with errno set, on failure. */
FILE *openForReading(const char *path);

/* How far the main thread's stack may grow, or SIZE_MAX. */
size_t stackSize(void);

#endif
