/* Makes the library's calls of the system fail, in a program that links that system's refusals.c. */
#ifndef REFUSALS_H
#define REFUSALS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* On Linux, RESERVE is mmap, COMMIT is mprotect, and ALLOCATE is malloc with its kin. */
typedef enum Service { RESERVE, COMMIT, ADVISE, START_THREAD, ALLOCATE } Service;

#define FOR_GOOD INT64_MAX

/* Grants `granted` more calls of `service`, on whatever threads, and then refuses `count` in a row. Skips the
 * case under a tool that has its own malloc. */
void refuse(Service service, int64_t granted, int64_t count);

/* Without overcommit, a heap commits each region as it comes to use it. This has that always granted. */
void grant_regions(uintptr_t start, size_t size);

void stop_refusing(void);

/* In this process so far. */
int64_t refusal_count(void);

/* For the calls that stand in for the system's: counts one, and says whether it is to fail. */
bool is_refused(Service service);

#endif
