/* What harness.c asks of each system, to run a case or a part of one in a process. Tests do not use it. */
#ifndef PROCESSES_H
#define PROCESSES_H

#include "harness.h"

/* The time limit only turns a hang into a failure. */
enum { EXIT_SKIPPED = 77, TIME_LIMIT_SECONDS = 150 };

typedef struct Child {
    ProcessBody body;
    const void *argument;
    /* The descriptor that becomes its stderr. */
    int error_output;
    /* A variable whose last value in the child comes back. */
    void *result;
    size_t result_size;
} Child;

/* REPLAYED is for a child that has had its turn, in a process that is on its way to a later one. */
typedef enum Ending { PASSED, SKIPPED, FAILED, ABORTED, REPLAYED } Ending;

typedef struct Outcome {
    Ending ending;
    char text[64];
} Outcome;

void start_program(void);

/* Calls `run`, which does not return, on a thread that suits a case. */
void start_case(void *(*run)(void *), void *argument);

Outcome run_child(Child child);

/* ---- From harness.c ---- */

Outcome outcome_of_exit(int status);

#endif
