#include "storage/codec/column.h"

#include "proto/base/memory.h"
#include "proto/base/number.h"
#include "proto/base/vectors.h"

#include <endian.h>
#include <math.h>

/* Arithmetic on a column's integers is unsigned, and wraps the same way in both directions. */

enum {
    ENCODING_OFFSETS = 0,
    ENCODING_DELTAS = 1,
    ENCODING_RUNS = 2,
    SCALE_PLAIN = 126, /* these two stand in place of a number of decimals */
    SCALE_BIT_PATTERNS = 127,
    FIRST_NUMBER_BITS = 24,
    CHOICE_MIN_ROWS = 8, /* with fewer, runs and deltas seldom repay the trying */
    DELTA_SAMPLES = 16,
};

WIDE_VECTORS static size_t count_runs(const int64_t *numbers, size_t count)
{
    size_t runs = 1;
    for (size_t i = 1; i < count; i++)
        runs += numbers[i] != numbers[i - 1];
    return runs;
}

static void find_runs(const int64_t *numbers, size_t count, int64_t *values, int64_t *lengths)
{
    size_t run = 0;
    int64_t length = 0;
    for (size_t i = 0; i < count; i++) { /* without a branch, which no processor could predict */
        bool goes_on = i + 1 < count && numbers[i + 1] == numbers[i];
        values[run] = numbers[i];
        lengths[run] = ++length;
        length *= goes_on;
        run += !goes_on;
    }
}

static bool write_runs_if_few(struct buffer *out, const int64_t *numbers, size_t count,
                              const struct frame_plan *offsets)
{
    size_t runs = count_runs(numbers, count);
    if (runs > count / 3)
        return false;
    int64_t values[COLUMN_MAX_ROWS], lengths[COLUMN_MAX_ROWS];
    struct frame_plan of_values, of_lengths;
    find_runs(numbers, count, values, lengths);
    frame_plan(&of_values, values, runs);
    frame_plan(&of_lengths, lengths, runs);
    if (of_values.bits + of_lengths.bits + 8 >= offsets->bits)
        return false;
    write_varint(out, ENCODING_RUNS);
    write_varint(out, runs);
    frame_write(out, &of_values);
    frame_write(out, &of_lengths);
    return true;
}

/* A low guess from a few rows, which spares noise a second plan. */
static size_t guess_delta_bits(const int64_t *numbers, size_t count, uint64_t step)
{
    size_t bits = 0, samples = 0;
    for (size_t i = 2; i < count; i += count / DELTA_SAMPLES + 1, samples++) {
        uint64_t bend =
            (uint64_t)numbers[i] - 2 * (uint64_t)numbers[i - 1] + (uint64_t)numbers[i - 2];
        bits += frame_width(zigzag((int64_t)bend) >> (frame_width(step) - 1));
    }
    return FRAME_HEADER_BITS + (samples ? bits * count / samples + count / 2 : 0);
}

/* Deltas are read from the first row on, so they must save an eighth to be worth it. */
static bool write_deltas_if_small(struct buffer *out, const int64_t *numbers, size_t count,
                                  const struct frame_plan *offsets)
{
    size_t most_bits = offsets->bits - offsets->bits / 8;
    if (guess_delta_bits(numbers, count, offsets->step) + FIRST_NUMBER_BITS >= most_bits)
        return false;
    int64_t deltas[COLUMN_MAX_ROWS];
    for (size_t i = 1; i < count; i++)
        deltas[i - 1] = (int64_t)((uint64_t)numbers[i] - (uint64_t)numbers[i - 1]);
    struct frame_plan plan;
    frame_plan(&plan, deltas, count - 1);
    if (plan.bits + FIRST_NUMBER_BITS >= most_bits)
        return false;
    write_varint(out, ENCODING_DELTAS);
    write_signed(out, numbers[0]);
    frame_write(out, &plan);
    return true;
}

static void write_several(struct buffer *out, const int64_t *numbers, size_t count)
{
    struct frame_plan offsets;
    frame_plan(&offsets, numbers, count);
    bool has_choice = offsets.step != 0 && count >= CHOICE_MIN_ROWS;
    if (has_choice && (write_runs_if_few(out, numbers, count, &offsets) ||
                       write_deltas_if_small(out, numbers, count, &offsets)))
        return;
    write_varint(out, ENCODING_OFFSETS);
    frame_write(out, &offsets);
}

void column_write_integers(struct buffer *out, const int64_t *numbers, size_t count)
{
    if (count <= 1)
        write_signed(out, numbers[0]);
    else
        write_several(out, numbers, count);
}

static void read_runs(struct bytes *in, size_t count, struct row_range range, int64_t *numbers)
{
    int64_t values[COLUMN_MAX_ROWS], lengths[COLUMN_MAX_ROWS];
    uint64_t runs = read_varint(in);
    if (runs > count)
        runs = bytes_fail(in);
    frame_read(in, runs, (struct row_range){0, runs}, values);
    frame_read(in, runs, (struct row_range){0, runs}, lengths);
    size_t row = 0;
    for (size_t i = 0; i < runs && (uint64_t)lengths[i] <= count - row; i++) {
        size_t end = row + (size_t)lengths[i];
        for (row = MAX(row, range.first); row < MIN(end, range.end); row++)
            numbers[row - range.first] = values[i];
        row = end;
    }
    if (row < count) {
        bytes_fail(in);
        memset(numbers, 0, (range.end - range.first) * sizeof *numbers);
    }
}

static void read_deltas(struct bytes *in, size_t count, struct row_range range, int64_t *numbers)
{
    int64_t steps[COLUMN_MAX_ROWS];
    steps[0] = read_signed(in);
    frame_read(in, count - 1, (struct row_range){0, range.end ? range.end - 1 : 0}, steps + 1);
    uint64_t sum = 0;
    for (size_t row = 0; row < range.first; row++)
        sum += (uint64_t)steps[row];
    for (size_t row = range.first; row < range.end; row++)
        *numbers++ = (int64_t)(sum += (uint64_t)steps[row]);
}

void column_read_integers(struct bytes *in, size_t count, struct row_range range, int64_t *numbers)
{
    if (count <= 1) {
        int64_t number = read_signed(in);
        if (range.first < range.end)
            numbers[0] = number;
        return;
    }
    uint64_t encoding = read_varint(in);
    if (encoding == ENCODING_RUNS) {
        read_runs(in, count, range, numbers);
    } else if (encoding == ENCODING_DELTAS) {
        read_deltas(in, count, range, numbers);
    } else {
        if (encoding != ENCODING_OFFSETS)
            bytes_fail(in);
        frame_read(in, count, range, numbers);
    }
}

/* Whether the value is `*scaled` / 10^decimals, bit for bit. */
static inline bool scale_exactly(double value, unsigned decimals, int64_t *scaled)
{
    double product = value * number_power_of_ten[decimals];
    if (!(fabs(product) < 0x1p53))
        return false;
    *scaled = (int64_t)(product + copysign(0.5, product));
    double back = (double)*scaled / number_power_of_ten[decimals];
    return back == value && !signbit(back) == !signbit(value);
}

/* The fewest decimals from `*decimals` on that hold the value exactly. */
static bool find_scale(double value, unsigned *decimals, int64_t *scaled)
{
    for (; *decimals < NUMBER_EXACT_POWERS; ++*decimals)
        if (scale_exactly(value, *decimals, scaled))
            return true;
    return false;
}

/* scale_exactly() for values whose integers are below 2^51, as a loop that vectorises. See
 * unscale_small(). */
WIDE_VECTORS static bool scale_small(const double *restrict values, int64_t *restrict scaled,
                                     size_t count, double factor)
{
    uint64_t faults = 0;
    for (size_t i = 0; i < count; i++) {
        double shifted = values[i] * factor + 0x1.8p52, back = (shifted - 0x1.8p52) / factor;
        uint64_t bits, value_bits, back_bits;
        memcpy(&bits, &shifted, sizeof bits);
        memcpy(&value_bits, &values[i], sizeof bits);
        memcpy(&back_bits, &back, sizeof bits);
        scaled[i] = (int64_t)(bits - UINT64_C(0x4338000000000000));
        faults |= ((bits >> 52) ^ 0x433) | (value_bits ^ back_bits);
    }
    return faults == 0;
}

static bool scale_all(const double *values, size_t count, int64_t *scaled, unsigned *decimals)
{
    *decimals = 0;
    bool has_scale = find_scale(values[0], decimals, scaled);
    if (count == 1)
        return has_scale;
    /* The first value may just happen to end in a zero. */
    if (!has_scale || !find_scale(values[count - 1], decimals, scaled))
        return false;
    if (scale_small(values, scaled, count, number_power_of_ten[*decimals]))
        return true;
    for (size_t i = 0; i < count; i++)
        if (!find_scale(values[i], decimals, scaled))
            return false;
    for (size_t i = 0; i < count; i++)
        if (!scale_exactly(values[i], *decimals, &scaled[i]))
            return false;
    return true;
}

void column_write_plain(struct buffer *out, const double *values, size_t count)
{
    char *at = buffer_reserve(out, 1 + count * sizeof *values);
    *at++ = SCALE_PLAIN;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        at = mempcpy(at, &(uint64_t){htole64(bits)}, sizeof bits);
    }
    out->length += 1 + count * sizeof *values;
}

bool column_is_plain(struct bytes column)
{
    return read_varint(&column) == SCALE_PLAIN;
}

/* Stores each value's bits. */
static void read_plain(struct bytes *in, size_t count, struct row_range range, void *values)
{
    const uint8_t *bytes = read_bytes(in, count * sizeof(uint64_t)).at;
    for (size_t row = range.first; row < range.end; row++) {
        uint64_t bits = 0;
        if (!in->failed)
            memcpy(&bits, bytes + row * sizeof bits, sizeof bits);
        values = mempcpy(values, &(uint64_t){le64toh(bits)}, sizeof bits);
    }
}

void column_write_doubles(struct buffer *out, const double *values, size_t count)
{
    int64_t numbers[COLUMN_MAX_ROWS];
    unsigned decimals;
    numbers[0] = 0;
    if (!scale_all(values, count, numbers, &decimals)) {
        if (count == 1) {
            column_write_plain(out, values, count);
            return;
        }
        decimals = SCALE_BIT_PATTERNS;
        memcpy(numbers, values, count * sizeof *values);
    }
    write_varint(out, decimals);
    column_write_integers(out, numbers, count);
}

/* Most processors cannot convert integers to doubles several at a time. But an integer below 2^51,
 * added to the bits of 1.5 * 2^52, is that double plus the integer, and this loop vectorises.
 * False if some number is too large for that. */
WIDE_VECTORS static bool unscale_small(const int64_t *restrict numbers, double *restrict values,
                                       size_t count, double divisor)
{
    uint64_t excess = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = (uint64_t)numbers[i] + UINT64_C(0x4338000000000000);
        double shifted;
        memcpy(&shifted, &bits, sizeof shifted);
        values[i] = (shifted - 0x1.8p52) / divisor;
        excess |= (bits >> 52) ^ 0x433;
    }
    return excess == 0;
}

#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)
/* unscale_small() without its slow division, and with the same result for divisors up to 10^15. The
 * product is within two units in the last place, so fma() gives its remainder exactly, and the
 * corrected sum is off by under 2^-51 of a unit before it is rounded. The true quotient is at least
 * 2^-36 of a unit from any point at which rounding changes. */
__attribute__((target("avx2,fma"))) static bool unscale_by_products(const int64_t *restrict numbers,
                                                                    double *restrict values,
                                                                    size_t count, double divisor)
{
    double reciprocal = 1 / divisor;
    uint64_t excess = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = (uint64_t)numbers[i] + UINT64_C(0x4338000000000000);
        double shifted;
        memcpy(&shifted, &bits, sizeof shifted);
        double number = shifted - 0x1.8p52, product = number * reciprocal;
        values[i] = fma(fma(-product, divisor, number), reciprocal, product);
        excess |= (bits >> 52) ^ 0x433;
    }
    return excess == 0;
}

static bool can_use_products(double divisor)
{
    return divisor <= 1e15 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
#else
#define unscale_by_products unscale_small
#define can_use_products(divisor) false
#endif

static void unscale(const int64_t *numbers, size_t count, unsigned decimals, double *values)
{
    if (decimals == SCALE_BIT_PATTERNS) {
        memcpy(values, numbers, count * sizeof *values);
        return;
    }
    double divisor = number_power_of_ten[decimals];
    if (count > 1 && (can_use_products(divisor) ? unscale_by_products
                                                : unscale_small)(numbers, values, count, divisor))
        return;
    for (size_t i = 0; i < count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): ranges ascend */
        values[i] = (double)numbers[i] / divisor;
}

void column_read_doubles(struct bytes *in, size_t count, struct row_range range, double *values)
{
    uint64_t decimals = read_varint(in);
    if (decimals == SCALE_PLAIN) {
        read_plain(in, count, range, values);
        return;
    }
    if (decimals >= NUMBER_EXACT_POWERS && decimals != SCALE_BIT_PATTERNS)
        decimals = bytes_fail(in);
    int64_t numbers[COLUMN_MAX_ROWS];
    column_read_integers(in, count, range, numbers);
    unscale(numbers, range.end - range.first, (unsigned)decimals, values);
}
