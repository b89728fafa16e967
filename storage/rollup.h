/* Points of one metric, grouped and gathered into buckets. Results do not depend on the order in
 * which the points arrived, nor on how they are sealed. */
#pragma once

#include "proto/granularity.h"
#include "storage/view.h"

enum {
    ROLLUP_MAX_BUCKETS = 1000000,
    ROLLUP_MAX_KEPT_VALUES = 20000000,
    ROLLUP_DERIVED = 2,
};

enum statistic {
    STAT_MEAN,
    STAT_MIN,
    STAT_MAX,
    STAT_COUNT,
    STAT_SUM,
    STAT_LAST,
    /* These need every value of a bucket at once. */
    STAT_GEOMEAN,
    STAT_STDDEV,
    STAT_P50,
    STAT_P90,
    STAT_P95,
    STAT_P99,
    STAT_KINDS,
};

const char *stat_name(enum statistic);

struct rollup_query {
    struct filter filter;        /* with a metric; only records that are ok count */
    const char *const *group_by; /* NULL-terminated; NULL for every series by itself */
    enum granularity granularity;
    int64_t now_ms;   /* for auto */
    bool keep_values; /* for STAT_GEOMEAN and those after it */
    /* Optional. Gives each row further numbers, or NAN, whose means the buckets then have too. */
    void (*derive)(void *context, struct rows *, size_t metric, double (*derived)[ROLLUP_DERIVED]);
    void *derive_context;
};

/* Exact to about 106 bits, so that the order of the terms does not show in the result. */
struct exact_sum {
    double high, low;
};

/* Knuth's two-sum: `low` collects what each addition to `high` rounds away. */
static inline void exact_sum_add(struct exact_sum *sum, double term)
{
    double high = sum->high + term, absorbed = high - sum->high;
    sum->low += (sum->high - (high - absorbed)) + (term - absorbed);
    sum->high = high;
}

/* A zeroed one is empty. */
struct mean {
    struct exact_sum sum;
    uint64_t count;
};

static inline void mean_add(struct mean *mean, double term)
{
    exact_sum_add(&mean->sum, term);
    mean->count++;
}

/* NAN if it is empty. */
double mean_value(const struct mean *);

struct rollup_bucket {
    int64_t start_ms;
    uint64_t count, tainted;
    bool summarised; /* some of its points have expired, so their values are not known */
    size_t position; /* in the order of making */
    struct exact_sum sum;
    double min, max;
    double last;
    int64_t last_ms;
    uint64_t last_origin;
    const struct stored_case *last_case;
    double *values;       /* sorted; only with keep_values */
    struct mean *derived; /* ROLLUP_DERIVED of them; only with derive */
};

struct rollup_series {
    struct labels labels;
    const char *unit;                    /* of its newest point; the others are converted */
    enum direction direction;            /* likewise */
    ARRAY(struct rollup_bucket) buckets; /* by time; at raw granularity one for each point */
};

struct rollup {
    enum granularity granularity;       /* never auto */
    ARRAY(struct rollup_series) series; /* by labels */
    bool without_values;                /* no bucket has any to free */
    struct arena arena;
};

/* The result points into the view and at the query's keys. The caller frees it, also after a
 * failure. */
bool view_rollup(struct view *, const struct rollup_query *, struct rollup *, struct error *);
void rollup_free(struct rollup *);
/* What `auto` means for a filter whose records lie between these times. */
enum granularity rollup_auto_granularity(const struct filter *, int64_t first_ms, int64_t last_ms,
                                         int64_t now_ms);

/* NAN where it is not defined: the deviation of one point, or the geometric mean of points that
 * are not all positive. Those that need every value are NAN too if the bucket is summarised. The
 * deviation is that of a sample. */
double bucket_stat(const struct rollup_bucket *, enum statistic);
