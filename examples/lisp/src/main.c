/* The command line. */
#include <stdlib.h>

#include "builtins/builtins.h"
#include "calls.h"
#include "eval.h"
#include "port.h"
#include "print.h"
#include "read.h"
#include "resolve.h"
#include "stats.h"
#include "symbol.h"
#include "system/system.h"
#include "text.h"

enum { EXIT_USAGE = 2 };

static const char usage[] = "usage: clrlisp [--stats] [--conservative] program.lisp [argument...]\n";

typedef struct {
    const char *path;
    char **arguments;
    int argumentCount;
    Reader reader;
} Program;

static void defineArguments(const Program *program) {
    Value list = NIL;
    ROOT(list);
    for (int i = program->argumentCount - 1; i >= 0; i--) {
        Value argument = stringFromUtf8(program->arguments[i]);
        /* Replacing invalid bytes would turn a path into another. */
        char again[strlen(program->arguments[i]) + 1];
        ClrStringToUtf8(argument, again, sizeof again);
        if (strcmp(again, program->arguments[i]) != 0) fail("argument %d is not UTF-8", i + 1);
        list = cons(argument, list);
    }
    defineGlobal("arguments", list);
}

static void run(void *context) {
    Program *program = context;
    defineTypes();
    reportCallsToProfile();
    startSymbols();
    defineBuiltins();
    defineArguments(program);
    program->reader.source = readWholeFile(program->path);
    for (Value form; (form = readForm(&program->reader)) != ABSENT;) eval(resolveTopLevel(form), NIL);
}

static bool runAndReport(Program *program) {
    ROOT(program->reader.source);
    limitStack();
    if (protect(run, program)) return true;
    fflush(stdout);
    fprintf(stderr, "clrlisp: %s\n", errorMessage());
    if (program->reader.source != ABSENT)
        fprintf(stderr, "  in the form at %s:%d\n", program->path, formLine(&program->reader));
    return false;
}

int runCommandLine(int argc, char **argv) {
    bool stats = false, conservative = false;
    int next = 1;
    for (; next < argc && argv[next][0] == '-'; next++) {
        if (strcmp(argv[next], "--stats") == 0) {
            stats = true;
        } else if (strcmp(argv[next], "--conservative") == 0) {
            conservative = true;
        } else if (strcmp(argv[next], "--help") == 0) {
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        } else {
            fprintf(stderr, "clrlisp: unknown option %s\n%s", argv[next], usage);
            return EXIT_USAGE;
        }
    }
    if (next >= argc) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    if (!startHeap(!conservative)) {
        fprintf(stderr, "clrlisp: cannot start the heap: %s\n", ClrLastErrorMessage());
        return EXIT_FAILURE;
    }

    Program program = {.path = argv[next], .arguments = argv + next + 1, .argumentCount = argc - next - 1};
    if (!runAndReport(&program)) return EXIT_FAILURE;
    if (stats) printStats();
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("clrlisp: cannot write the output");
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
