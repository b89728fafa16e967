/* Order statistics in linear time, where sorting would be most of the work. Each reorders the
 * values, of which there must be at least one. */
#pragma once

#include <stddef.h>

/* Moves the values below the limit to the front, and returns how many they are. */
size_t select_below(double *values, size_t count, double limit);
/* The value that sorting would put at `rank`. It is put there, with no greater one before it and
 * no smaller one after it. */
double select_rank(double *values, size_t count, size_t rank);
double select_median(double *values, size_t count);
