/* Filling the buckets of a rollup. Pure. */
#pragma once

#include "storage/pile.h"
#include "storage/summary.h"

/* Rows of a timeline that fall into one bucket of one series. */
struct bucket_stretch {
    int64_t start_ms;
    uint32_t first, end, tainted;
    uint32_t variant; /* see groups.h */
};

struct bucket_stretch stretch_of_rows(const struct rows *, size_t first, size_t end);

/* Both add some of the rows, whose values are given for all the rows. */
void bucket_add_stretch(struct rollup_bucket *, const struct rows *, const double *values,
                        const struct bucket_stretch *, bool keep_values);
void bucket_add(struct rollup_bucket *, const struct rows *, const double *values, size_t first,
                size_t end, bool keep_values);
/* Adds stretches that follow each other, each to a bucket of its own, and keeps no values. */
void bucket_add_stretches(struct rollup_bucket *, const struct rows *, const double *values,
                          const struct bucket_stretch *, size_t count);
/* Adds those rows of every case in the pile. */
void bucket_add_pile(struct rollup_bucket *, const struct pile *, const struct bucket_stretch *);
/* Adds a row that summarises expired telemetry. */
void bucket_add_summary(struct rollup_bucket *, const struct rows *, size_t row, struct summary);
/* Orders buckets by time, and raw ones at the same time as `last` would choose among them. */
int bucket_compare(const void *a, const void *b);
