#include "storage/codec/chunk.h"
#include "tests/unit/unit.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* An exact copy, so that a sanitizer sees any read past the end. */
static struct bytes tight_copy(const struct buffer *bytes, size_t length)
{
    return bytes_of(memcpy(memory_new(length, 1), bytes->data, length), length);
}

static size_t round_trip_by(void (*write)(struct buffer *, const double *, size_t),
                            const double *values, size_t count)
{
    struct buffer bytes = {0};
    write(&bytes, values, count);
    struct bytes in = tight_copy(&bytes, bytes.length);
    void *copy = (void *)in.at;
    double back[COLUMN_MAX_ROWS];
    column_read_doubles(&in, count, (struct row_range){0, count}, back);
    ck_assert(!in.failed && bytes_left(&in) == 0);
    ck_assert(memcmp((const char *)back, (const char *)values, count * sizeof *values) == 0);
    size_t size = bytes.length;
    free(copy);
    buffer_free(&bytes);
    return size;
}

static size_t round_trip(const double *values, size_t count)
{
    round_trip_by(column_write_plain, values, count);
    return round_trip_by(column_write_doubles, values, count);
}

static double any_double(uint64_t *rng, unsigned style, double previous)
{
    static const double edges[] = {
        0.0,    -0.0,    DBL_MAX, -DBL_MAX,   DBL_MIN,     5e-324,
        0x1p53, -0x1p53, 0.1,     1e22,       1e-22,       0.1 + 0.2,
        0x1p63, 0x1p51,  -0x1p51, 0x1p51 - 1, -0x1p51 - 1, 9007199254740991.0};
    uint64_t bits = rng_next(rng);
    double value;
    switch (style) {
    case 0:
        return (double)(bits % 1000000) / 1000;
    case 1:
        return edges[bits % COUNT_OF(edges)];
    case 2:
        return bits % 20 ? previous : (double)(bits % 977) / 8;
    case 3:
        return previous + (double)(bits % 5) * 15;
    case 4:
        return (double)((int64_t)(bits % 2001) - 1000) / pow(10, (double)rng_below(rng, 12));
    default:
        memcpy(&value, &bits, sizeof value);
        return isfinite(value) ? value : 1;
    }
}

START_TEST(doubles_come_back_bit_for_bit)
{
    uint64_t rng = 1;
    for (unsigned round = 0; round < 3000; round++) {
        double values[COLUMN_MAX_ROWS], previous = 7;
        size_t count = 1 + rng_below(&rng, round % 50 ? 40 : COLUMN_MAX_ROWS);
        bool mixed = round % 7 == 0;
        for (size_t i = 0; i < count; i++)
            previous = values[i] =
                any_double(&rng, mixed ? rng_below(&rng, 6) : round % 6, previous);
        round_trip(values, count);
    }
}
END_TEST

START_TEST(decimals_of_every_scale_and_size_come_back)
{
    uint64_t rng = 4;
    double values[COLUMN_MAX_ROWS], divisor = 1;
    for (unsigned decimals = 0; decimals <= 22; decimals++, divisor *= 10) {
        for (unsigned width = 1; width <= 51; width++) {
            for (size_t i = 0; i < COLUMN_MAX_ROWS; i++)
                values[i] = (double)((int64_t)rng_next(&rng) >> (64 - width)) / divisor;
            round_trip(values, COLUMN_MAX_ROWS);
        }
    }
}
END_TEST

START_TEST(integers_of_every_width_come_back)
{
    uint64_t rng = 2;
    for (unsigned width = 1; width <= 64; width++) {
        for (size_t count = 1; count < 70; count += 3) {
            int64_t numbers[70], back[70];
            uint64_t base = rng_next(&rng);
            for (size_t i = 0; i < count; i++)
                numbers[i] = (int64_t)(base + (rng_next(&rng) >> (64 - width)));
            struct buffer bytes = {0};
            column_write_integers(&bytes, numbers, count);
            struct bytes in = tight_copy(&bytes, bytes.length);
            void *copy = (void *)in.at;
            column_read_integers(&in, count, (struct row_range){0, count}, back);
            ck_assert(!in.failed);
            ck_assert(memcmp(back, numbers, count * sizeof *back) == 0);
            free(copy);
            buffer_free(&bytes);
        }
    }
}
END_TEST

START_TEST(short_decimals_and_constants_are_small)
{
    uint64_t rng = 3;
    double values[1000];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = (double)(170000 + rng_below(&rng, 4096)) / 1000;
    ck_assert_uint_le(round_trip(values, 1000), 1000 * 12 / 8 + 16);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = i < 600 ? 0.1 + 0.2 : M_PI;
    ck_assert_uint_le(round_trip(values, 1000), 40);
}
END_TEST

/* Noise of some width around a level, both of which change now and then. */
static void fill_with_levels(uint64_t *rng, int64_t *numbers, size_t count)
{
    uint64_t level = 0, noise = 1, step = 1 + rng_below(rng, 3) * 7;
    uint64_t hold = rng_below(rng, 3) * 5, drift = rng_below(rng, 2) << rng_below(rng, 30);
    for (size_t i = 0; i < count; i++, level += drift) {
        if (rng_below(rng, 150) == 0) {
            level = rng_next(rng) >> rng_below(rng, 64);
            noise = UINT64_C(1) << rng_below(rng, rng_below(rng, 8) ? 12 : 64);
        }
        bool held = i > 0 && rng_below(rng, hold + 1) > 0;
        numbers[i] = held ? numbers[i - 1] : (int64_t)(step * (level + rng_below(rng, noise)));
    }
}

START_TEST(any_range_of_rows_reads_as_in_the_whole_column)
{
    uint64_t rng = 4;
    for (unsigned round = 0; round < 600; round++) {
        int64_t numbers[COLUMN_MAX_ROWS];
        size_t count = round % 10 ? 1 + rng_below(&rng, COLUMN_MAX_ROWS) : COLUMN_MAX_ROWS;
        fill_with_levels(&rng, numbers, count);
        struct buffer bytes = {0};
        column_write_integers(&bytes, numbers, count);
        struct bytes whole = tight_copy(&bytes, bytes.length);
        for (int try = 0; try < 8; try++) {
            size_t first = try ? rng_below(&rng, count + 1) : 0;
            size_t rows = try ? rng_below(&rng, count - first + 1) : count;
            int64_t *back = memory_new(rows, sizeof *back);
            struct bytes in = whole;
            column_read_integers(&in, count, (struct row_range){first, first + rows}, back);
            ck_assert(!in.failed && bytes_left(&in) == 0);
            ck_assert(memcmp(back, numbers + first, rows * sizeof *back) == 0);
            free(back);
        }
        free((void *)whole.at);
        buffer_free(&bytes);
    }
}
END_TEST

START_TEST(a_change_of_level_does_not_widen_the_other_rows)
{
    uint64_t rng = 5;
    double values[COLUMN_MAX_ROWS];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = (double)((i / 300 % 2 ? 600000 : 70000) + rng_below(&rng, 256)) / 1000;
    ck_assert_uint_le(round_trip(values, COLUMN_MAX_ROWS), COLUMN_MAX_ROWS + 150);
}
END_TEST

START_TEST(a_column_cut_short_fails)
{
    double values[100], back[100];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = (double)(i * i % 97 + (i < 50 ? 0 : 100000)) / 4;
    struct buffer bytes = {0};
    column_write_doubles(&bytes, values, 100);
    for (size_t length = 1; length < bytes.length; length++) {
        struct bytes in = tight_copy(&bytes, length);
        void *copy = (void *)in.at;
        column_read_doubles(&in, 100, (struct row_range){0, 100}, back);
        ck_assert(in.failed);
        free(copy);
    }
    buffer_free(&bytes);
}
END_TEST

static void add_chunk(struct block_writer *block, struct chunk_draft *draft, uint32_t case_id)
{
    static const int64_t times[] = {3000, 1000, 3000, 2000};
    draft_begin(draft, case_id, 2);
    for (size_t row = 0; row < COUNT_OF(times); row++) {
        draft->timeline.time_ms[row] = times[row];
        draft->timeline.origin[row] = origin_of(10 + row, row % 2);
        draft->timeline.flags[row] = row == 3 ? ROW_TAINTED : 0;
        draft_values(draft, 0)[row] = (double)row;
        draft_values(draft, 1)[row] = case_id + (double)row / 4;
    }
    draft->timeline.count = COUNT_OF(times);
    block_prepare(block, draft);
    block_add(block);
}

START_TEST(chunks_are_sorted_by_time_and_share_a_timeline)
{
    static struct chunk_draft draft;
    static struct chunk_timeline timeline;
    struct block_writer block = {0};
    add_chunk(&block, &draft, 5);
    add_chunk(&block, &draft, 300);

    struct block_reader reader;
    block_open(&reader, bytes_of(block.bytes.data, block.bytes.length));
    ck_assert(block_next(&reader));
    const uint8_t *first_timeline = reader.chunk.timeline.at;
    ck_assert(block_next(&reader));
    ck_assert_uint_eq(reader.chunk.case_id, 300);
    ck_assert_ptr_eq(reader.chunk.timeline.at, first_timeline);
    double values[4];
    struct row_range rows = chunk_rows(&reader.chunk);
    ck_assert(chunk_read_times(&reader.chunk, timeline.time_ms));
    ck_assert(chunk_read_origins(&reader.chunk, rows, timeline.origin));
    ck_assert(chunk_read_flags(&reader.chunk, rows, timeline.flags));
    struct bytes column = chunk_column(&reader.chunk, 1);
    column_read_doubles(&column, reader.chunk.count, rows, values);
    ck_assert(!column.failed);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        ck_assert_int_eq(timeline.time_ms[i], ((int64_t[]){1000, 2000, 3000, 3000})[i]);
        ck_assert_double_eq(values[i], ((double[]){300.25, 300.75, 300, 300.5})[i]);
    }
    ck_assert_uint_eq(timeline.origin[1], origin_of(13, 1));
    ck_assert_uint_eq(timeline.flags[1], ROW_TAINTED);
    ck_assert(!block_next(&reader) && !reader.rest.failed);
    block_writer_free(&block);
    free(draft.values);
}
END_TEST

UNIT_SUITE("chunks", doubles_come_back_bit_for_bit, decimals_of_every_scale_and_size_come_back,
           integers_of_every_width_come_back, any_range_of_rows_reads_as_in_the_whole_column,
           a_change_of_level_does_not_widen_the_other_rows, short_decimals_and_constants_are_small,
           a_column_cut_short_fails, chunks_are_sorted_by_time_and_share_a_timeline)
