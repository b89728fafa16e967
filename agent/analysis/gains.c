#include "agent/analysis/gains.h"

#include "proto/base/vectors.h"

#include <math.h>
#include <stdlib.h>

enum {
    LANES = 4,
    MAX_FACTORS = 512, /* each from a half to two, so their product is a normal number */
};

typedef double lanes __attribute__((vector_size(LANES * sizeof(double)), aligned(8), may_alias));

void gains_reset(struct gains *gains, size_t capacity)
{
    gains->count = 0;
    if (capacity <= gains->capacity)
        return;
    gains->capacity = capacity;
    gains->products = memory_resize(gains->products, 3 * capacity, sizeof(double));
    gains->logarithms = gains->products + capacity;
    gains->counts = gains->logarithms + capacity;
    gains->totals = memory_resize(gains->totals, capacity, sizeof(struct mean *));
}

void gains_free(struct gains *gains)
{
    free(gains->products);
    free(gains->totals);
}

static void add_ratio(struct gains *gains, size_t at, bool higher, double from, double to)
{
    if (from <= 0 || to <= 0)
        return;
    double ratio = higher ? to / from : from / to;
    if (ratio > 0.5 && ratio < 2 && gains->counts[at] < MAX_FACTORS)
        gains->products[at] *= ratio;
    else if (isnormal(ratio))
        gains->logarithms[at] += log(ratio);
    else
        return;
    gains->counts[at]++;
}

/* add_ratio() for whole lanes, as long as it only multiplies. `values[-1]` is the one before.
 * Returns how many it took. */
WIDE_VECTORS static size_t add_usual_ratios(double *products, double *counts, bool higher,
                                            const double *values, size_t count)
{
    const double *above = values - !higher, *below = values - higher;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        lanes divisor = *(const lanes *)(below + i), counted = *(lanes *)(counts + i);
        lanes ratio = *(const lanes *)(above + i) / divisor;
        __auto_type usual =
            (ratio > 0.5) & (ratio < 2) & (divisor > 0) & (counted < (double)MAX_FACTORS);
        if (!(usual[0] & usual[1] & usual[2] & usual[3]))
            break;
        *(lanes *)(products + i) *= ratio;
        *(lanes *)(counts + i) = counted + 1;
    }
    return i;
}

void gains_add(struct gains *gains, enum direction direction, double before, const double *values,
               size_t count)
{
    bool higher = direction == DIRECTION_HIGHER;
    size_t first = gains->count - count;
    for (size_t i = 0; direction != DIRECTION_UNKNOWN && i < count;) {
        add_ratio(gains, first + i, higher, i ? values[i - 1] : before, values[i]);
        if (++i + LANES <= count)
            i += add_usual_ratios(gains->products + first + i, gains->counts + first + i, higher,
                                  values + i, count - i);
    }
}

/* In loops of their own, the processor works on several logarithms at once. */
void gains_settle(struct gains *gains)
{
    for (size_t i = 0; i < gains->count; i++)
        gains->logarithms[i] += log(gains->products[i]);
    for (size_t i = 0; i < gains->count; i++) {
        exact_sum_add(&gains->totals[i]->sum, gains->logarithms[i]);
        gains->totals[i]->count += (uint32_t)gains->counts[i];
    }
}
