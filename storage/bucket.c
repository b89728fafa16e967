#include "storage/bucket.h"

#include "proto/base/number.h"
#include "proto/base/vectors.h"

#include <math.h>
#include <stdlib.h>

#define LANES ((size_t)4)

static const char *const stat_names[] = {"mean",    "min",    "max", "count", "sum", "last",
                                         "geomean", "stddev", "p50", "p90",   "p95", "p99"};

const char *stat_name(enum statistic stat)
{
    return stat_names[stat];
}

/* Among points at the same time, different series are ordered by their labels' hash, which every
 * store agrees on, and points of one series by their arrival. */
static int compare_last(int64_t time_ms, const struct stored_case *stored, uint64_t origin,
                        const struct rollup_bucket *other)
{
    if (time_ms != other->last_ms)
        return COMPARE(time_ms, other->last_ms);
    if (stored->labels_hash.low != other->last_case->labels_hash.low)
        return COMPARE(stored->labels_hash.low, other->last_case->labels_hash.low);
    return COMPARE(origin_batch(origin), origin_batch(other->last_origin));
}

int bucket_compare(const void *a, const void *b)
{
    const struct rollup_bucket *x = a, *y = b;
    int order = compare_last(x->last_ms, x->last_case, x->last_origin, y);
    return order ? order : COMPARE(x->position, y->position);
}

static size_t capacity_for(size_t count)
{
    return count <= 4 ? 4 : (size_t)1 << (64 - __builtin_clzll(count - 1));
}

struct sum_and_range {
    struct exact_sum sum;
    double min, max;
};

typedef double lanes __attribute__((vector_size(LANES * sizeof(double))));
typedef int64_t lane_bits __attribute__((vector_size(sizeof(lanes))));

#define CHOOSE(mask, yes, no) (lanes)(((mask) & (lane_bits)(yes)) | (~(mask) & (lane_bits)(no)))
#define OF_EACH(items, member)                                                                     \
    {                                                                                              \
        (items)[0].member, (items)[1].member, (items)[2].member, (items)[3].member                 \
    }

/* exact_sum_add() for several sums side by side. The count is a multiple of their number. */
static inline void add_in_lanes(struct sum_and_range *total, const double *values, size_t count)
{
    lanes high, low = {0}, term;
    memcpy(&high, values, sizeof high);
    lanes min = high, max = high;
    for (size_t i = LANES; i < count; i += LANES) {
        memcpy(&term, values + i, sizeof term);
        lanes sum = high + term, absorbed = sum - high;
        low += (high - (sum - absorbed)) + (term - absorbed);
        high = sum;
        min = CHOOSE(term < min, term, min);
        max = CHOOSE(term > max, term, max);
    }
    for (size_t lane = 0; lane < LANES; lane++) {
        exact_sum_add(&total->sum, high[lane]);
        total->sum.low += low[lane];
        total->min = MIN(total->min, min[lane]);
        total->max = MAX(total->max, max[lane]);
    }
}

static inline void add_values(struct rollup_bucket *bucket, const double *values, size_t count)
{
    struct sum_and_range total = {bucket->sum, bucket->count ? bucket->min : values[0],
                                  bucket->count ? bucket->max : values[0]};
    size_t in_lanes = count < 3 * LANES ? 0 : count - count % LANES;
    if (in_lanes)
        add_in_lanes(&total, values, in_lanes);
    for (size_t i = in_lanes; i < count; i++) {
        exact_sum_add(&total.sum, values[i]);
        total.min = MIN(total.min, values[i]);
        total.max = MAX(total.max, values[i]);
    }
    bucket->sum = total.sum;
    bucket->min = total.min;
    bucket->max = total.max;
}

struct bucket_stretch stretch_of_rows(const struct rows *rows, size_t first, size_t end)
{
    uint64_t tainted = 0;
    for (size_t row = first; row < end; row++)
        tainted += rows->flags[row] & ROW_TAINTED;
    return (struct bucket_stretch){
        .first = (uint32_t)first, (uint32_t)end, (uint32_t)(tainted / ROW_TAINTED)};
}

static inline void offer_last(struct rollup_bucket *bucket, const struct rows *rows,
                              const double *values, size_t row)
{
    int64_t time_ms = rows->time_ms[row];
    if (time_ms <= bucket->last_ms && bucket->count &&
        (time_ms < bucket->last_ms ||
         compare_last(time_ms, rows->stored, rows->origin[row], bucket) < 0))
        return;
    bucket->last = values[row];
    bucket->last_ms = time_ms;
    bucket->last_origin = rows->origin[row];
    bucket->last_case = rows->stored;
}

WIDE_VECTORS void bucket_add_stretch(struct rollup_bucket *bucket, const struct rows *rows,
                                     const double *values, const struct bucket_stretch *stretch,
                                     bool keep_values)
{
    size_t more = stretch->end - stretch->first;
    offer_last(bucket, rows, values, stretch->end - 1);
    add_values(bucket, values + stretch->first, more);
    if (keep_values) {
        size_t count = bucket->count + more;
        if (!bucket->values || count > capacity_for(bucket->count))
            bucket->values = memory_resize(bucket->values, capacity_for(count), sizeof(double));
        memcpy(bucket->values + bucket->count, values + stretch->first, more * sizeof(double));
    }
    bucket->tainted += stretch->tainted;
    bucket->count += more;
}

/* add_values() for as many buckets as there are lanes, since a week is too short for lanes of its
 * own. The rows follow each other. */
static inline void add_side_by_side(struct rollup_bucket *buckets, const double *values,
                                    size_t each)
{
    lanes high = OF_EACH(buckets, sum.high), low = OF_EACH(buckets, sum.low);
    lanes first = {values[0], values[each], values[2 * each], values[3 * each]};
    lane_bits is_empty = (lane_bits){!buckets[0].count, !buckets[1].count, !buckets[2].count,
                                     !buckets[3].count} != 0;
    lanes min = CHOOSE(is_empty, first, (lanes)OF_EACH(buckets, min));
    lanes max = CHOOSE(is_empty, first, (lanes)OF_EACH(buckets, max));
    for (const double *at = values; at < values + each; at++) {
        lanes term = {at[0], at[each], at[2 * each], at[3 * each]};
        lanes sum = high + term, absorbed = sum - high;
        low += (high - (sum - absorbed)) + (term - absorbed);
        high = sum;
        min = CHOOSE(min < term, min, term);
        max = CHOOSE(max > term, max, term);
    }
    for (size_t lane = 0; lane < LANES; lane++) {
        buckets[lane].sum = (struct exact_sum){high[lane], low[lane]};
        buckets[lane].min = min[lane];
        buckets[lane].max = max[lane];
    }
}

static inline bool fit_side_by_side(const struct bucket_stretch *stretches)
{
    size_t each = stretches->end - stretches->first;
    bool fit = each > 1 && each < 3 * LANES;
    for (size_t lane = 1; lane < LANES; lane++)
        fit &= stretches[lane].end == stretches->end + lane * each;
    return fit;
}

static inline void count_in(struct rollup_bucket *bucket, const struct rows *rows,
                            const double *values, const struct bucket_stretch *stretch)
{
    offer_last(bucket, rows, values, stretch->end - 1);
    bucket->tainted += stretch->tainted;
    bucket->count += stretch->end - stretch->first;
}

WIDE_VECTORS void bucket_add_stretches(struct rollup_bucket *buckets, const struct rows *rows,
                                       const double *values, const struct bucket_stretch *stretches,
                                       size_t count)
{
    const struct rows own = {.stored = rows->stored, .time_ms = rows->time_ms, rows->origin};
    for (const struct bucket_stretch *at = stretches, *end = at + count; at < end;) {
        if ((size_t)(end - at) < LANES || !fit_side_by_side(at)) {
            add_values(buckets, values + at->first, at->end - at->first);
            count_in(buckets++, &own, values, at++);
            continue;
        }
        add_side_by_side(buckets, values + at->first, at->end - at->first);
        for (size_t lane = 0; lane < LANES; lane++)
            count_in(buckets++, &own, values, at++);
    }
}

void bucket_add(struct rollup_bucket *bucket, const struct rows *rows, const double *values,
                size_t first, size_t end, bool keep_values)
{
    struct bucket_stretch stretch = stretch_of_rows(rows, first, end);
    bucket_add_stretch(bucket, rows, values, &stretch, keep_values);
}

void bucket_add_pile(struct rollup_bucket *bucket, const struct pile *pile,
                     const struct bucket_stretch *stretch)
{
    offer_last(bucket, &pile->last, pile->last_values, stretch->end - 1);
    for (size_t row = stretch->first; row < stretch->end; row++) {
        exact_sum_add(&bucket->sum, pile->high[row]);
        bucket->sum.low += pile->low[row];
        bucket->min = bucket->count ? MIN(bucket->min, pile->min[row]) : pile->min[row];
        bucket->max = bucket->count ? MAX(bucket->max, pile->max[row]) : pile->max[row];
        bucket->count += pile->cases;
    }
    bucket->tainted += stretch->tainted * pile->cases;
}

void bucket_add_summary(struct rollup_bucket *bucket, const struct rows *rows, size_t row,
                        struct summary summary)
{
    if (!bucket->count || compare_last(rows->time_ms[row], rows->stored, 0, bucket) >= 0) {
        bucket->last = summary.last;
        bucket->last_ms = rows->time_ms[row];
        bucket->last_origin = 0;
        bucket->last_case = rows->stored;
    }
    bucket->min = bucket->count ? MIN(bucket->min, summary.min) : summary.min;
    bucket->max = bucket->count ? MAX(bucket->max, summary.max) : summary.max;
    exact_sum_add(&bucket->sum, summary.sum.high);
    exact_sum_add(&bucket->sum, summary.sum.low);
    bucket->count += summary.count;
    bucket->summarised = true;
    free(bucket->values);
    bucket->values = NULL;
}

double mean_value(const struct mean *mean)
{
    /* Normalised first, so that equal sums give equal means however they were split. */
    struct exact_sum sum = {mean->sum.high, 0};
    exact_sum_add(&sum, mean->sum.low);
    return mean->count ? (double)(((long double)sum.high + sum.low) / mean->count) : NAN;
}

static double mean_of(const struct rollup_bucket *bucket)
{
    return bucket->min == bucket->max ? bucket->last
                                      : mean_value(&(struct mean){bucket->sum, bucket->count});
}

static double geometric_mean_of(const struct rollup_bucket *bucket)
{
    if (bucket->min <= 0)
        return NAN;
    if (bucket->min == bucket->max)
        return bucket->min;
    long double logarithms = 0;
    for (size_t i = 0; i < bucket->count; i++)
        logarithms += logl(bucket->values[i]);
    return (double)expl(logarithms / bucket->count);
}

static double deviation_of(const struct rollup_bucket *bucket)
{
    if (bucket->count < 2)
        return NAN;
    long double mean = 0, squares = 0;
    for (size_t i = 0; i < bucket->count; i++)
        mean += (long double)bucket->values[i] - bucket->min;
    mean /= bucket->count;
    for (size_t i = 0; i < bucket->count; i++) {
        long double distance = (long double)bucket->values[i] - bucket->min - mean;
        squares += distance * distance;
    }
    return (double)sqrtl(squares / (bucket->count - 1));
}

double bucket_stat(const struct rollup_bucket *bucket, enum statistic stat)
{
    static const double fractions[] = {0.5, 0.9, 0.95, 0.99};
    if (stat >= STAT_GEOMEAN && bucket->summarised)
        return NAN;
    switch (stat) {
    case STAT_MEAN:
        return mean_of(bucket);
    case STAT_MIN:
        return bucket->min;
    case STAT_MAX:
        return bucket->max;
    case STAT_COUNT:
        return (double)bucket->count;
    case STAT_SUM:
        return bucket->count == 1 ? bucket->last : bucket->sum.high + bucket->sum.low;
    case STAT_LAST:
        return bucket->last;
    case STAT_GEOMEAN:
        return geometric_mean_of(bucket);
    case STAT_STDDEV:
        return deviation_of(bucket);
    default:
        return number_percentile(bucket->values, bucket->count, fractions[stat - STAT_P50]);
    }
}
