/* For each bucket, the ratios by which the metrics of one case moved there. Pure. */
#pragma once

#include "proto/units.h"
#include "storage/rollup.h"

/* Columns, one row a bucket. A zeroed one is empty. */
struct gains {
    size_t count, capacity;
    double *products;   /* of the ratios near 1, which saves a logarithm for each */
    double *logarithms; /* the sum for the others */
    double *counts;
    struct mean **totals;
};

/* Empties it, and makes room for so many buckets. */
void gains_reset(struct gains *, size_t capacity);
void gains_free(struct gains *);

/* Adds a bucket, whose logarithms will go to `total`. */
static inline void gains_open(struct gains *gains, struct mean *total)
{
    size_t at = gains->count++;
    gains->products[at] = 1;
    gains->logarithms[at] = gains->counts[at] = 0;
    gains->totals[at] = total;
}

/* Takes a metric's values in the last `count` buckets, and the one that it had before. A ratio
 * counts if both its values are above 0, and is turned so that above 1 is better. */
void gains_add(struct gains *, enum direction, double before, const double *values, size_t count);
/* Adds each bucket to its total. */
void gains_settle(struct gains *);
