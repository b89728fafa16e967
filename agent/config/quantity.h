/* Durations and sizes, spelled in one way in flags, the configuration and suites. Pure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For messages. */
#define A_DURATION "a duration such as 90s, 20m or 1h30m"

/* As duration_parse(), and 0 needs no unit. */
bool quantity_parse_duration(const char *text, int64_t *duration_ms);
/* As GNU tools read sizes: K, M, G and T are powers of 1024, also with "iB", and with "B" they are
 * powers of 1000. Without one of them it is bytes. */
bool quantity_parse_size(const char *text, uint64_t *bytes);
