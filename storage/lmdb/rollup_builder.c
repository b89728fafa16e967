#include "storage/lmdb/rollup_builder.h"

#include "proto/base/number.h"
#include "proto/base/text.h"
#include "storage/codec/column.h"
#include "storage/lmdb/summaries.h"

#include <math.h>
#include <stdlib.h>

enum {
    CASES_WORTH_A_PILE = 8
};

static const struct group_plan *plan_of(const struct builder *b, const struct rows *rows)
{
    return &b->groups.plans[rows->position];
}

static const struct stored_metric *metric_of(const struct builder *b, const struct rows *rows)
{
    return &rows->stored->metrics[plan_of(b, rows)->metric];
}

static size_t series_of(struct builder *b, const struct rows *rows, uint32_t variant)
{
    size_t position = groups_series(&b->groups, rows, variant, &b->rollup);
    if (position < b->progress.count)
        return position;
    if (position == b->progress.capacity) {
        b->progress.capacity = b->rollup.series.capacity;
        b->progress.items =
            memory_resize(b->progress.items, b->progress.capacity, sizeof *b->progress.items);
    }
    b->progress.items[b->progress.count++] = (struct series_progress){.newest_ms = -1};
    return position;
}

bool rollup_check_size(size_t buckets, size_t kept_values, struct error *err)
{
    if (kept_values > ROLLUP_MAX_KEPT_VALUES)
        return error_set(err, ERROR_LIMIT,
                         "percentiles, stddev and geomean take at most %d points; choose a shorter "
                         "range or more filters",
                         ROLLUP_MAX_KEPT_VALUES);
    return buckets <= ROLLUP_MAX_BUCKETS ||
           error_set(err, ERROR_LIMIT,
                     "the answer would have more than %d buckets; choose a coarser granularity, a "
                     "shorter range, fewer groups or more filters",
                     ROLLUP_MAX_BUCKETS);
}

static bool survey(void *context, struct rows *rows, struct error *err)
{
    struct builder *b = context;
    const struct stored_metric *metric = metric_of(b, rows);
    b->first_ms = MIN(b->first_ms, rows->time_ms[0]);
    b->last_ms = MAX(b->last_ms, rows->time_ms[rows->count - 1]);
    for (size_t row = plan_of(b, rows)->row_part ? 0 : rows->count - 1; row < rows->count; row++) {
        size_t position = series_of(b, rows, groups_variant(&b->groups, rows, row));
        struct rollup_series *series = &b->rollup.series.items[position];
        int64_t *newest_ms = &b->progress.items[position].newest_ms;
        bool wins_tie = metric->unit && series->unit && strcmp(metric->unit, series->unit) > 0;
        if (rows->time_ms[row] > *newest_ms || (rows->time_ms[row] == *newest_ms && wins_tie)) {
            *newest_ms = rows->time_ms[row];
            series->unit = metric->unit;
            series->direction = metric->direction;
        }
    }
    return rollup_check_size(b->rollup.series.count, 0, err);
}

static struct bucket_stretch stretch_from(struct builder *b, const struct rows *rows, size_t first)
{
    struct bucket bucket = granularity_bucket(b->rollup.granularity, rows->time_ms[first]);
    size_t end = first + 1;
    if (b->rollup.granularity != GRANULARITY_RAW && !plan_of(b, rows)->row_part)
        end = times_reach(rows->time_ms, end, rows->count, bucket.end_ms);
    struct bucket_stretch stretch = stretch_of_rows(rows, first, end);
    stretch.start_ms = bucket.start_ms;
    stretch.variant = groups_variant(&b->groups, rows, first);
    return stretch;
}

static const struct stretches *find_stretches(struct builder *b, const struct rows *rows)
{
    struct stretches *found = &b->stretches[rows->timeline % BUILDER_TIMELINES];
    bool shared = plan_of(b, rows)->row_part != ROW_PART_OWN;
    if (shared && found->timeline == rows->timeline)
        return found;
    found->timeline = shared ? rows->timeline : 0;
    found->list.count = 0;
    for (size_t row = 0; row < rows->count;) {
        struct bucket_stretch stretch = stretch_from(b, rows, row);
        *array_push(&found->list) = stretch;
        row = stretch.end;
    }
    return found;
}

/* The position of the bucket, or the count of the series' buckets if it is new. */
static size_t search_bucket(struct builder *b, size_t series_position, int64_t start_ms)
{
    const struct rollup_series *series = &b->rollup.series.items[series_position];
    const struct rollup_bucket *buckets = series->buckets.items;
    size_t *in_order = &b->progress.items[series_position].in_order, low = 0;
    if (*in_order == series->buckets.count &&
        (*in_order == 0 || buckets[*in_order - 1].start_ms < start_ms))
        return (*in_order)++;
    if (b->rollup.granularity == GRANULARITY_RAW)
        return series->buckets.count;
    for (size_t high = *in_order; low < high;)
        if (buckets[(low + high) / 2].start_ms < start_ms)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    if (low < *in_order && buckets[low].start_ms == start_ms)
        return low;
    return hash_map_intern(&b->stray_buckets, hash_of_ids(series_position, (uint64_t)start_ms),
                           series->buckets.count);
}

/* A lone bucket lies in the arena, and has no capacity to show for it. */
static void make_room_for_buckets(struct builder *b, struct rollup_series *series, size_t to_come)
{
    struct rollup_bucket *old = series->buckets.items;
    size_t count = series->buckets.count, capacity = count + MAX(to_come, count / 8);
    if (capacity == 1) {
        series->buckets.items = groups_take_room(&b->groups, sizeof *old);
        return;
    }
    series->buckets.items = memory_resize(count > 1 ? old : NULL, capacity, sizeof *old);
    if (count == 1)
        series->buckets.items[0] = *old;
    series->buckets.capacity = capacity;
}

static inline void begin_bucket(struct rollup_series *series, int64_t start_ms)
{
    static const struct rollup_bucket empty; /* a copy is quicker than zeroing */
    struct rollup_bucket *bucket =
        memcpy(&series->buckets.items[series->buckets.count], &empty, sizeof empty);
    bucket->start_ms = start_ms;
    bucket->position = series->buckets.count++;
}

/* `to_come` counts this bucket and those that the caller is about to ask the series for. */
static struct rollup_bucket *bucket_at(struct builder *b, size_t series_position, int64_t start_ms,
                                       size_t to_come)
{
    struct rollup_series *series = &b->rollup.series.items[series_position];
    size_t *next = &b->progress.items[series_position].next, count = series->buckets.count;
    if (*next >= count || series->buckets.items[*next].start_ms != start_ms ||
        b->rollup.granularity == GRANULARITY_RAW)
        *next = search_bucket(b, series_position, start_ms);
    if (*next == count) {
        if (count >= series->buckets.capacity)
            make_room_for_buckets(b, series, to_come);
        begin_bucket(series, start_ms);
        b->buckets++;
    }
    return &series->buckets.items[(*next)++];
}

/* After bucket_at() for the first stretch: for how many of them the buckets are that one and those
 * right behind it. It makes those for which there is room at the end. */
static size_t take_buckets_in_a_row(struct builder *b, size_t series_position,
                                    const struct bucket_stretch *stretches, size_t count)
{
    struct rollup_series *series = &b->rollup.series.items[series_position];
    struct series_progress *progress = &b->progress.items[series_position];
    const struct rollup_bucket *buckets = series->buckets.items;
    size_t first = progress->next - 1, taken = 1, known = series->buckets.count;
    while (taken < count && first + taken < known &&
           buckets[first + taken].start_ms == stretches[taken].start_ms)
        taken++;
    if (first + taken == known && progress->in_order == known) {
        while (taken < count && first + taken < series->buckets.capacity &&
               stretches[taken - 1].start_ms < stretches[taken].start_ms)
            begin_bucket(series, stretches[taken++].start_ms);
        progress->in_order = series->buckets.count;
        b->buckets += series->buckets.count - known;
    }
    progress->next = first + taken;
    return taken;
}

static void add_derived(struct builder *b, struct rollup_bucket *bucket, size_t first, size_t end)
{
    if (!bucket->derived)
        bucket->derived = arena_new(&b->rollup.arena, ROLLUP_DERIVED, sizeof *bucket->derived);
    for (size_t kind = 0; kind < ROLLUP_DERIVED; kind++)
        for (size_t row = first; row < end; row++)
            if (isfinite(b->derived[row][kind]))
                mean_add(&bucket->derived[kind], b->derived[row][kind]);
}

/* The stretches follow each other, and belong to one series. */
static void add_stretches(struct builder *b, struct rows *rows,
                          const struct bucket_stretch *stretches, size_t count)
{
    size_t position = series_of(b, rows, stretches->variant);
    const double *values = rows_values(rows, plan_of(b, rows)->metric);
    const char *from = metric_of(b, rows)->unit, *to = b->rollup.series.items[position].unit;
    struct conversion conversion;
    if (!text_equal(from, to) && unit_conversion(from, to, &conversion)) {
        for (size_t row = stretches->first; row < stretches[count - 1].end; row++)
            b->converted[row] = unit_convert(conversion, values[row]);
        values = b->converted;
    }
    bool is_plain = !b->query->keep_values && !b->query->derive;
    for (size_t i = 0, taken = 1; i < count; i += taken) {
        struct rollup_bucket *bucket = bucket_at(b, position, stretches[i].start_ms, count - i);
        if (is_plain && count > 1) {
            taken = take_buckets_in_a_row(b, position, stretches + i, count - i);
            bucket_add_stretches(bucket, rows, values, stretches + i, taken);
            continue;
        }
        bucket_add_stretch(bucket, rows, values, &stretches[i], b->query->keep_values);
        if (b->query->derive)
            add_derived(b, bucket, stretches[i].first, stretches[i].end);
    }
}

static void use_pile(struct builder *b)
{
    for (size_t i = 0; b->pile->cases && i < b->pile_stretches.count; i++) {
        const struct bucket_stretch *stretch = &b->pile_stretches.items[i];
        bucket_add_pile(bucket_at(b, b->pile_series, stretch->start_ms, 1), b->pile, stretch);
    }
    b->pile->cases = 0;
}

/* False if the rows need more than a pile keeps, or if too few cases could follow them. */
static bool start_pile(struct builder *b, const struct rows *rows)
{
    size_t ahead = rows->position + CASES_WORTH_A_PILE;
    if (b->query->keep_values || b->query->derive || b->rollup.granularity == GRANULARITY_RAW ||
        ahead >= b->selection.cases.count || b->groups.plans[ahead].group != b->latest.group)
        return false;
    b->pile_series = series_of(b, rows, 0);
    if (!text_equal(metric_of(b, rows)->unit, b->rollup.series.items[b->pile_series].unit))
        return false;
    const struct stretches *found = find_stretches(b, rows);
    b->pile_stretches.count = 0;
    for (size_t i = 0; i < found->list.count; i++)
        *array_push(&b->pile_stretches) = found->list.items[i];
    return true;
}

/* Whether the rows went onto the pile. It starts with the second case of a kind. */
static bool gather_on_pile(struct builder *b, struct rows *rows)
{
    const struct group_plan *plan = plan_of(b, rows);
    if (plan->row_part || rows->timeline != b->latest.timeline || plan->group != b->latest.group ||
        rows->stored->metrics != b->latest.metrics) {
        use_pile(b);
        b->latest = (struct pile_key){rows->timeline, plan->group, rows->stored->metrics};
        return false;
    }
    if (!b->pile->cases && !start_pile(b, rows))
        return false;
    pile_add(b->pile, rows, rows_values(rows, plan->metric));
    return true;
}

static bool gather(void *context, struct rows *rows, struct error *err)
{
    struct builder *b = context;
    if (gather_on_pile(b, rows))
        return true;
    const struct stretches *found = find_stretches(b, rows);
    const struct bucket_stretch *list = found->list.items;
    if (b->query->derive)
        b->query->derive(b->query->derive_context, rows, plan_of(b, rows)->metric, b->derived);
    for (size_t first = 0, end; first < found->list.count; first = end) {
        end = plan_of(b, rows)->row_part ? first + 1 : found->list.count;
        while (end < found->list.count && list[end].variant == list[first].variant)
            end++;
        add_stretches(b, rows, list + first, end - first);
    }
    b->kept_values += b->query->keep_values ? rows->count : 0;
    return rollup_check_size(b->buckets, b->kept_values, err);
}

/* Runs after gather(), since a bucket that has a summary keeps no values. */
static bool gather_summaries(void *context, struct rows *rows, struct error *err)
{
    struct builder *b = context;
    for (size_t row = 0; row < rows->count; row++) {
        size_t position = series_of(b, rows, groups_variant(&b->groups, rows, row));
        struct summary summary = summary_of_row(rows, row, plan_of(b, rows)->metric);
        struct conversion conversion;
        unit_conversion(metric_of(b, rows)->unit, b->rollup.series.items[position].unit,
                        &conversion);
        double *values[] = {&summary.sum.high, &summary.sum.low, &summary.min, &summary.max,
                            &summary.last};
        for (size_t i = 0; i < COUNT_OF(values); i++)
            *values[i] = unit_convert(conversion, *values[i]);
        int64_t start_ms = granularity_bucket(b->rollup.granularity, rows->time_ms[row]).start_ms;
        bucket_add_summary(bucket_at(b, position, start_ms, 1), rows, row, summary);
    }
    return rollup_check_size(b->buckets, 0, err);
}

int builder_compare_series(const void *a, const void *b)
{
    const struct rollup_series *x = a, *y = b;
    int order = labels_compare(&x->labels, &y->labels);
    return order ? order : strcmp(unit_family(x->unit), unit_family(y->unit));
}

static void put_in_order(const struct builder *b)
{
    for (size_t i = 0; i < b->rollup.series.count; i++) {
        struct rollup_bucket *buckets = b->rollup.series.items[i].buckets.items;
        size_t count = b->rollup.series.items[i].buckets.count;
        for (size_t j = 0; b->query->keep_values && j < count; j++)
            if (buckets[j].values)
                number_sort(buckets[j].values, buckets[j].count);
        if (b->progress.items[i].in_order < count)
            array_sort(buckets, count, sizeof *buckets, bucket_compare);
    }
    labels_sort(b->rollup.series.items, b->rollup.series.count, sizeof *b->rollup.series.items,
                builder_compare_series);
}

/* A summary is not a point, so a raw rollup has none. */
static void scan(struct builder *b, rows_visitor *of_records, rows_visitor *of_summaries)
{
    struct pile pile;
    pile.cases = 0;
    b->pile = &pile;
    b->failed = !view_scan(&b->selection, of_records, b, &b->err);
    use_pile(b);
    b->pile = NULL;
    if (!b->failed && b->rollup.granularity != GRANULARITY_RAW)
        b->failed = !view_scan_summaries(&b->selection, of_summaries, b, &b->err);
}

void builder_survey(void *builder)
{
    scan(builder, survey, survey);
}

void builder_gather(void *builder)
{
    struct builder *b = builder;
    b->converted = memory_resize(NULL, COLUMN_MAX_ROWS, sizeof *b->converted);
    b->derived = b->query->derive ? memory_new(COLUMN_MAX_ROWS, sizeof *b->derived) : NULL;
    scan(b, gather, gather_summaries);
    if (!b->failed)
        put_in_order(b);
}

void builder_free(struct builder *b)
{
    groups_free(&b->groups);
    hash_map_free(&b->stray_buckets);
    free(b->progress.items);
    for (size_t i = 0; i < BUILDER_TIMELINES; i++)
        free(b->stretches[i].list.items);
    free(b->converted);
    free(b->pile_stretches.items);
    free(b->derived);
}
