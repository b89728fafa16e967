/* Lossless codecs for a column of integers or doubles. The count is kept elsewhere.
 * docs/store-format.md describes the bytes. */
#pragma once

#include "storage/codec/frame.h"

enum {
    COLUMN_MAX_ROWS = FRAME_MAX_ROWS,
};

/* All require 0 < count <= COLUMN_MAX_ROWS. Reads move past the whole column, and store the rows
 * of a range, which lies within the count, from position 0 on. A damaged column sets `failed`.
 */
void column_write_integers(struct buffer *, const int64_t *numbers, size_t count);
void column_read_integers(struct bytes *, size_t count, struct row_range, int64_t *numbers);
void column_write_doubles(struct buffer *, const double *values, size_t count);
/* The same quickly, in eight bytes a value. */
void column_write_plain(struct buffer *, const double *values, size_t count);
bool column_is_plain(struct bytes column);
void column_read_doubles(struct bytes *, size_t count, struct row_range, double *values);
