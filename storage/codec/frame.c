/*   frame = 0, base
 *         | width, base, step, bits
 *         | 65, base, step, pieces, frames of their groups, widths and lows, bits
 */
#include "storage/codec/frame.h"

#include "proto/base/memory.h"
#include "proto/base/vectors.h"

#include <assert.h>
#include <endian.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))

enum {
    IN_PIECES = 65,
    PIECE_BITS = 16,     /* its length and width, and something for the time it takes to read */
    CUT_MIN_ROWS = 64,   /* fewer do not repay the tables of pieces */
    CUT_TABLE_BITS = 96, /* the headers of those tables */
    ONE_LOAD_WIDTH = 57, /* at any bit of a byte, this many lie within eight bytes */
    PAIR_WIDTH = 28,     /* likewise for two numbers */
};

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static size_t bits_of(struct frame_piece piece)
{
    return piece.rows * frame_width(piece.high - piece.low);
}

static struct frame_piece joined(struct frame_piece a, struct frame_piece b)
{
    return (struct frame_piece){a.rows + b.rows, MIN(a.low, b.low), MAX(a.high, b.high)};
}

static uint64_t multiple_of(const struct frame_plan *plan, int64_t number)
{
    uint64_t distance = (uint64_t)number - (uint64_t)plan->base;
    return plan->step > 1 ? distance / plan->step : distance;
}

struct extremes {
    int64_t low, high;
};

static inline struct extremes extremes_of(const int64_t *numbers, size_t count)
{
    int64_t low = numbers[0], high = numbers[0];
    for (size_t i = 1; i < count; i++) {
        low = MIN(low, numbers[i]);
        high = MAX(high, numbers[i]);
    }
    return (struct extremes){low, high};
}

WIDE_VECTORS static void plan_whole(struct frame_plan *plan, const int64_t *numbers, size_t count)
{
    struct extremes all = extremes_of(numbers, count);
    uint64_t step = (uint64_t)all.high - (uint64_t)all.low;
    for (size_t i = 0; i < count && step > 1; i++)
        if (i == 0 || numbers[i] != numbers[i - 1])
            step = common_divisor((uint64_t)numbers[i] - (uint64_t)all.low, step);
    plan->numbers = numbers;
    plan->base = all.low;
    plan->step = step;
    plan->piece_count = 1;
    plan->pieces[0] = (struct frame_piece){count, 0, multiple_of(plan, all.high)};
    plan->bits = FRAME_HEADER_BITS + bits_of(plan->pieces[0]);
}

static struct frame_piece group_at(const struct frame_plan *plan, size_t first, size_t count)
{
    size_t rows = MIN(count - first, FRAME_GROUP_ROWS);
    struct extremes group = rows == FRAME_GROUP_ROWS /* a constant, so that the loop is unrolled */
                                ? extremes_of(plan->numbers + first, FRAME_GROUP_ROWS)
                                : extremes_of(plan->numbers + first, rows);
    return (struct frame_piece){rows, multiple_of(plan, group.low), multiple_of(plan, group.high)};
}

/* Finds the cheapest pieces that halving the rows again and again can give, working upwards from
 * the groups. `piece_bits` is what a piece costs besides its rows. */
static void cut(struct frame_plan *plan, size_t count, size_t piece_bits)
{
    struct node {
        struct frame_piece whole;
        size_t cost;
    } nodes[FRAME_MAX_PIECES];
    uint16_t spans[FRAME_MAX_PIECES]; /* in groups, of the largest uncut node that starts here */
    size_t groups = (count + FRAME_GROUP_ROWS - 1) / FRAME_GROUP_ROWS;
    for (size_t i = 0; i < groups; i++) {
        plan->pieces[i] = group_at(plan, i * FRAME_GROUP_ROWS, count);
        nodes[i] = (struct node){plan->pieces[i], bits_of(plan->pieces[i]) + piece_bits};
        spans[i] = 1;
    }
    for (size_t half = 1; half < groups; half *= 2) {
        for (size_t i = 0; i + half < groups; i += 2 * half) {
            struct frame_piece whole = joined(nodes[i].whole, nodes[i + half].whole);
            size_t uncut = bits_of(whole) + piece_bits,
                   halves = nodes[i].cost + nodes[i + half].cost;
            nodes[i] = (struct node){whole, MIN(uncut, halves)};
            spans[i] = uncut <= halves ? (uint16_t)(2 * half) : spans[i];
        }
    }
    plan->piece_count = 0;
    for (size_t i = 0; i < groups; i += spans[i]) {
        struct frame_piece piece = plan->pieces[i];
        for (size_t group = i + 1; group < MIN(i + spans[i], groups); group++)
            piece = joined(piece, plan->pieces[group]);
        plan->pieces[plan->piece_count++] = piece;
    }
}

/* Halving also cuts where nothing changes. Returns the cost that is left. */
static size_t join_neighbours(struct frame_plan *plan, size_t piece_bits)
{
    struct frame_piece *last = plan->pieces;
    size_t cost = 0;
    for (size_t i = 1; i < plan->piece_count; i++) {
        struct frame_piece next = plan->pieces[i], both = joined(*last, next);
        if (bits_of(both) <= bits_of(*last) + bits_of(next) + piece_bits) {
            *last = both;
        } else {
            cost += bits_of(*last) + piece_bits;
            *++last = next;
        }
    }
    plan->piece_count = (size_t)(last - plan->pieces) + 1;
    return cost + bits_of(*last) + piece_bits;
}

void frame_plan(struct frame_plan *plan, const int64_t *numbers, size_t count)
{
    plan_whole(plan, numbers, count);
    struct frame_piece whole = plan->pieces[0];
    if (count < CUT_MIN_ROWS || whole.high == 0)
        return;
    size_t piece_bits = PIECE_BITS + frame_width(whole.high);
    cut(plan, count, piece_bits);
    size_t bits = FRAME_HEADER_BITS + CUT_TABLE_BITS + join_neighbours(plan, piece_bits);
    if (bits < plan->bits) {
        plan->bits = bits;
    } else {
        plan->piece_count = 1;
        plan->pieces[0] = whole;
    }
}

static void write_bits(struct buffer *out, const struct frame_plan *plan, size_t first,
                       struct frame_piece piece)
{
    unsigned width = frame_width(piece.high - piece.low), filled = 0;
    size_t bytes = (bits_of(piece) + 7) / 8;
    char *at = buffer_reserve(out, bytes + sizeof(uint64_t));
    uint64_t word = 0;
    for (size_t i = 0; width && i < piece.rows; i++) {
        uint64_t n = multiple_of(plan, plan->numbers[first + i]) - piece.low;
        word |= n << filled;
        filled += width;
        if (filled >= 64) {
            at = mempcpy(at, &(uint64_t){htole64(word)}, sizeof word);
            filled -= 64;
            word = filled ? n >> (width - filled) : 0;
        }
    }
    memcpy(at, &(uint64_t){htole64(word)}, sizeof word);
    out->length += bytes;
}

enum piece_table {
    TABLE_GROUPS,
    TABLE_WIDTHS,
    TABLE_LOWS,
    TABLE_COUNT,
};

static void write_tables(struct buffer *out, const struct frame_plan *plan)
{
    assert(plan->piece_count > 1);
    int64_t tables[TABLE_COUNT][FRAME_MAX_PIECES];
    for (size_t i = 0; i < plan->piece_count; i++) {
        struct frame_piece piece = plan->pieces[i];
        tables[TABLE_GROUPS][i] = (int64_t)(piece.rows + FRAME_GROUP_ROWS - 1) / FRAME_GROUP_ROWS;
        tables[TABLE_WIDTHS][i] = frame_width(piece.high - piece.low);
        tables[TABLE_LOWS][i] = (int64_t)piece.low;
    }
    write_varint(out, plan->piece_count);
    for (enum piece_table table = TABLE_GROUPS; table < TABLE_COUNT; table++) {
        struct frame_plan whole;
        plan_whole(&whole, tables[table], plan->piece_count);
        frame_write(out, &whole);
    }
}

void frame_write(struct buffer *out, const struct frame_plan *plan)
{
    write_varint(out, plan->piece_count > 1 ? IN_PIECES : frame_width(plan->pieces[0].high));
    write_signed(out, plan->base);
    if (plan->step == 0)
        return;
    write_varint(out, plan->step);
    if (plan->piece_count > 1)
        write_tables(out, plan);
    for (size_t i = 0, row = 0; i < plan->piece_count; row += plan->pieces[i++].rows)
        write_bits(out, plan, row, plan->pieces[i]);
}

/* A piece, or a whole frame, as it is read. */
struct bit_packing {
    uint64_t base, step, width;
};

static uint64_t bits_byte_by_byte(const uint8_t *bytes, size_t first_bit, uint64_t width)
{
    unsigned skip = first_bit % 8;
    bytes += first_bit / 8;
    uint64_t n = bytes[0] >> skip;
    for (unsigned have = 8 - skip; have < width; have += 8)
        n |= (uint64_t) * ++bytes << have;
    return n;
}

static uint64_t load(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

typedef uint64_t four_numbers __attribute__((vector_size(4 * sizeof(uint64_t))));

/* Every group's numbers lie at the same places in its bytes, of which it has `width`. */
WIDE_VECTORS static void unpack_groups(const uint8_t *bytes, const struct bit_packing *p,
                                       size_t groups, int64_t *numbers)
{
    uint64_t w = p->width, base = p->base, step = p->step, mask = UINT64_MAX >> (64 - w);
    for (uint64_t bit = 0; bit < FRAME_GROUP_ROWS * w; bit += 4 * w, numbers += 4) {
        uint64_t next = bit + 2 * w;
        four_numbers shifts = {bit % 8, bit % 8 + w, next % 8, next % 8 + w};
        for (size_t i = 0; i < groups; i++) {
            uint64_t first = load(bytes + i * w + bit / 8), second = load(bytes + i * w + next / 8);
            four_numbers four = (four_numbers){first, first, second, second} >> shifts & mask;
            four = base + (step == 1 ? four : step * four);
            memcpy(numbers + i * FRAME_GROUP_ROWS, &four, sizeof four);
        }
    }
}

/* `bytes` start with the bits, and may go on after them. */
static void unpack(const uint8_t *bytes, size_t size, const struct bit_packing *packing,
                   size_t first, size_t rows, int64_t *numbers)
{
    const struct bit_packing p = {packing->base, packing->step, packing->width};
    if (p.width == 0) {
        for (size_t i = 0; i < rows; i++)
            numbers[i] = (int64_t)p.base;
        return;
    }
    uint64_t mask = UINT64_MAX >> (64 - p.width);
    size_t bit = first * p.width, end = bit + rows * p.width;
    if (p.width > ONE_LOAD_WIDTH || size < 8) {
        for (; bit < end; bit += p.width)
            *numbers++ =
                (int64_t)(p.base + p.step * (bits_byte_by_byte(bytes, bit, p.width) & mask));
        return;
    }
    /* No load may pass the end, so the last rows all come out of the last eight bytes. */
    size_t last_load = (size - 8) * 8;
    if (p.width <= PAIR_WIDTH && bit % 8 == 0 &&
        bit + FRAME_GROUP_ROWS * p.width <= MIN(end, last_load)) {
        size_t groups =
            (uint32_t)(MIN(end, last_load) - bit) / (uint32_t)(FRAME_GROUP_ROWS * p.width);
        unpack_groups(bytes + bit / 8, packing, groups, numbers);
        numbers += groups * FRAME_GROUP_ROWS;
        bit += groups * FRAME_GROUP_ROWS * p.width;
    }
    for (size_t stop = MIN(end, last_load); bit < stop; bit += p.width)
        *numbers++ = (int64_t)(p.base + p.step * (load(bytes + bit / 8) >> bit % 8 & mask));
    for (uint64_t word = load(bytes + size - 8); bit < end; bit += p.width)
        *numbers++ = (int64_t)(p.base + p.step * (word >> (bit - last_load) & mask));
}

/* These two are inlined, since a struct that is passed through memory just after its fields were
 * written stalls the processor for longer than reading a row takes. */
static ALWAYS_INLINE void read_bits(struct bytes *in, struct bit_packing p, size_t rows,
                                    struct row_range range, int64_t *numbers)
{
    const uint8_t *bytes = in->at;
    size_t size = bytes_left(in), bit = range.first * p.width;
    read_bytes(in, p.width <= 64 ? (rows * p.width + 7) / 8 : UINT64_MAX);
    if (in->failed || range.first >= range.end)
        return;
    if (range.end - range.first == 1 && p.width <= ONE_LOAD_WIDTH && bit / 8 + 8 <= size) {
        uint64_t mask = (UINT64_C(1) << p.width) - 1;
        numbers[0] = (int64_t)(p.base + p.step * (load(bytes + bit / 8) >> bit % 8 & mask));
        return;
    }
    unpack(bytes, size, &p, range.first, range.end - range.first, numbers);
}

static ALWAYS_INLINE struct bit_packing read_header(struct bytes *in)
{
    struct bit_packing packing = {.width = read_varint(in)};
    packing.base = (uint64_t)read_signed(in);
    packing.step = packing.width ? read_varint(in) : 0;
    return packing;
}

__attribute__((noinline)) static void read_pieces(struct bytes *in, uint64_t base, uint64_t step,
                                                  size_t count, struct row_range range,
                                                  int64_t *numbers)
{
    int64_t tables[TABLE_COUNT][FRAME_MAX_PIECES];
    uint64_t piece_count = read_varint(in);
    if (piece_count > FRAME_MAX_PIECES)
        piece_count = bytes_fail(in);
    for (enum piece_table table = TABLE_GROUPS; table < TABLE_COUNT; table++)
        read_bits(in, read_header(in), piece_count, (struct row_range){0, piece_count},
                  tables[table]);
    size_t row = 0;
    for (size_t i = 0; i < piece_count && !in->failed; i++) {
        size_t groups = MIN((uint64_t)tables[TABLE_GROUPS][i], FRAME_MAX_PIECES);
        size_t end = MIN(row + groups * FRAME_GROUP_ROWS, count);
        size_t from = MAX(row, range.first), to = MAX(from, MIN(end, range.end));
        struct bit_packing piece = {base + step * (uint64_t)tables[TABLE_LOWS][i], step,
                                    (uint64_t)tables[TABLE_WIDTHS][i]};
        read_bits(in, piece, end - row, (struct row_range){from - row, to - row},
                  numbers + (MIN(from, range.end) - range.first));
        row = end;
    }
    if (row < count)
        bytes_fail(in);
}

void frame_read(struct bytes *in, size_t count, struct row_range range, int64_t *numbers)
{
    struct bit_packing packing = read_header(in);
    if (packing.width == IN_PIECES)
        read_pieces(in, packing.base, packing.step, count, range, numbers);
    else
        read_bits(in, packing, count, range, numbers);
    if (in->failed)
        memset(numbers, 0, (range.end - range.first) * sizeof *numbers);
}
