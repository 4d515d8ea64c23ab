/* Each function gives NULL, or a message that lasts until the calling thread's next call. */

#ifndef LOOKUP_H
#define LOOKUP_H

#include <stddef.h>

/* With no device, the host's threads do the work. */
const char *lookup_count_devices(size_t *count);

/* Replaces each position by the table's value there. A position past the table is an error. */
const char *lookup_interpolate(const float *table, size_t table_length, float *positions, size_t count);

#endif
