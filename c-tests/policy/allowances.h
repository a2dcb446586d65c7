/* What a process has resident besides its heap. */
#ifndef ALLOWANCES_H
#define ALLOWANCES_H

#include "harness.h"

#if IS_LINUX
/* The pages of code and stack that a first collection touches. */
#define CODE_BYTES MIB
/* What the system has resident from the start, beyond what Linux has. */
#define SYSTEM_BYTES 0
/* For the end of a list of settings. Wine keeps a resident byte for each page that is reserved. */
#define MODEST_RANGE ""
#else
#define CODE_BYTES (3 * MIB)
#define SYSTEM_BYTES (8 * MIB)
#define MODEST_RANGE " GCRegionRange=4G"
#endif

#endif
