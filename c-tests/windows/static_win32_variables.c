/* The static library shares the executable's TLS section, and its callbacks. */
#include "variables.h"
