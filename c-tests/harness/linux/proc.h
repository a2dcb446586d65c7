/* Reading /proc. */
#ifndef PROC_H
#define PROC_H

#include <stdint.h>

/* The number that follows `key`. */
int64_t read_figure(const char *path, const char *key);

#endif
