#include "refusals.h"

#include <stdatomic.h>

#include "harness.h"

enum { NO_SERVICE = -1 };

static atomic_int refused_service = NO_SERVICE;
static _Atomic int64_t grants_left, refusals_left, refusals;

void refuse(Service service, int64_t granted, int64_t count) {
    skip_under(SANITIZERS | VALGRIND, "the tool has its own malloc");
    grants_left = granted;
    refusals_left = count;
    refused_service = (int)service;
}

void stop_refusing(void) { refused_service = NO_SERVICE; }

int64_t refusal_count(void) { return refusals; }

bool is_refused(Service service) {
    if (refused_service != (int)service || grants_left-- > 0 || refusals_left-- <= 0) return false;
    refusals++;
    return true;
}
