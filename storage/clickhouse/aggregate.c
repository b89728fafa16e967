/* A floating-point sum in SQL would depend on the order of its terms. So each term is taken apart
 * into an integer and a power of two, the integers are summed for each power, and those exact sums
 * are added up here. Powers go in steps of 2^8, so that a bucket has one or two. */
#include "storage/clickhouse/aggregate.h"

#include "storage/clickhouse/run_rows.h"
#include "storage/clickhouse/where.h"

#include <math.h>
#include <stdlib.h>

enum {
    LIMB_BITS = 30,
    POWER_STEP = 8,
    LOWEST_POWER = -1075, /* of a double's integer, whose exponent field counts from 1 */
    MAX_PARTS = 20000000,
};

static void add_from(struct ch_query *query, const struct selection *selection, bool of_summaries,
                     const char *joins)
{
    ch_sql(query, " FROM %s%s", of_summaries ? "summaries" : "records", joins);
    if (!of_summaries) {
        ch_where_selected(query, selection);
        return;
    }
    ch_where_summaries(query, ch_view_of(selection->view), selection->filter.from_ms,
                       selection->filter.to_ms);
    ch_and_cases(query, selection->cases.items, selection->cases.count);
}

static void survey(const struct selection *selection, bool of_summaries, struct extent *extents)
{
    if (selection->cases.count == 0)
        return;
    struct ch_session *session = &ch_view_of(selection->view)->session;
    struct hash_map positions = {0};
    for (size_t i = 0; i < selection->cases.count; i++)
        hash_map_intern(&positions,
                        hash_of_ids(ch_case_of(selection->cases.items[i].stored)->id, 0), i);
    struct ch_query query = {0};
    ch_sql(&query, "SELECT case_id, count(), min(time_ms), max(time_ms), %s",
           of_summaries ? "toUInt64(0)" : "argMax(" CH_ORIGIN ", (time_ms, batch, position))");
    add_from(&query, selection, of_summaries, "");
    ch_sql(&query, " GROUP BY case_id");
    struct ch_answer answer;
    for (ch_ask(session, &query, &answer); ch_more(&answer);) {
        size_t position = 0;
        if (!hash_map_get(&positions, hash_of_ids(read_fixed(&answer.in), 0), &position))
            bytes_fail(&answer.in);
        extents[position].records = read_fixed(&answer.in);
        extents[position].first_ms = take_time(&answer.in);
        extents[position].last_ms = take_time(&answer.in);
        extents[position].last_origin = read_fixed(&answer.in);
        if (!of_summaries)
            ch_meet_origin(ch_view_of(selection->view), extents[position].last_origin,
                           selection->cases.items[position].stored);
    }
    ch_answer_end(session, &answer);
    hash_map_free(&positions);
}

bool ch_extents(const struct selection *selection, struct extent *extents, struct error *err)
{
    survey(selection, false, extents);
    return view_ok(selection->view, err);
}

void ch_summary_extents(const struct selection *selection, struct extent *extents)
{
    survey(selection, true, extents);
}

/* A number that is the same for the times of one bucket. Date types end too soon for every year. */
static void add_bucket(struct ch_query *query, enum granularity granularity)
{
    if (granularity < GRANULARITY_MONTH) {
        struct bucket first = granularity_bucket(granularity, 0);
        ch_sql(query, "intDiv(time_ms + %" PRId64 ", %" PRId64 ")", -first.start_ms,
               first.end_ms - first.start_ms);
        return;
    }
    /* Quarter days since 1 March of the year 0, and then within the century. */
    ch_sql(query,
           "intDiv(intDiv((intDiv(time_ms, 86400000) * 4 + 2877875) AS quarters, 146097) * 1200 + "
           "intDiv(bitOr(quarters %% 146097, 3) AS in_century, 1461) * 12 + "
           "intDiv(intDiv(in_century %% 1461, 4) * 5 + 2, 153) + 2, %d)",
           granularity == GRANULARITY_MONTH ? 1 : 12);
}

static void add_plans(struct ch_query *query, const struct ch_aggregation *job)
{
    struct buffer *rows = ch_table(query, "plans",
                                   "case_id UInt64, slot UInt32, group_id UInt32, metric UInt16, "
                                   "labels_hash UInt64, factor Float64, divisor Float64");
    for (size_t i = 0; i < job->selection->cases.count; i++) {
        const struct stored_case *stored = job->selection->cases.items[i].stored;
        write_fixed(rows, ch_case_of(stored)->id);
        put_narrow(rows, 4, i);
        put_narrow(rows, 4, job->plans[i].group);
        put_narrow(rows, 2, job->plans[i].metric + 1);
        write_fixed(rows, stored->labels_hash.low);
        put_double(rows, job->plans[i].conversion.times);
        put_double(rows, job->plans[i].conversion.over);
    }
}

#define CONVERTED(column) "(`metrics." column "`[metric] * factor / divisor)"
#define JOIN_PLANS " ALL INNER JOIN plans USING case_id"

static void build_query(struct ch_query *query, const struct ch_aggregation *job)
{
    static const struct ch_source {
        const char *term, *count, *tainted, *min, *max, *last, *joins;
    } records = {CONVERTED("value"),
                 "count()",
                 "sum(tainted)",
                 "term",
                 "term",
                 "batch, position, run_position, slot, term",
                 JOIN_PLANS},
      summaries = {"(if(half = 0, `metrics.sum`[metric], `metrics.sum_low`[metric]) * factor / "
                   "divisor)",
                   "sum(readings * (half = 0))",
                   "toUInt64(0)",
                   CONVERTED("min"),
                   CONVERTED("max"),
                   "toUInt64(0), toUInt16(0), toUInt16(0), slot, " CONVERTED("last"),
                   " ARRAY JOIN [0, 1] AS half" JOIN_PLANS};
    const struct ch_source *source = job->of_summaries ? &summaries : &records;
    ch_sql(query,
           "SELECT toUInt64(intDiv(greatest(bitAnd(bitShiftRight("
           "reinterpretAsUInt64(reinterpretAsString(%s AS term)) AS bits, 52), 2047) AS field, 1) "
           "AS exponent, %d)) AS power, "
           "sum(toInt64(bitShiftRight(bitShiftLeft(bitAnd(bits, 4503599627370495) + "
           "(field > 0) * 4503599627370496, exponent %% %d) AS whole, %d)) * "
           "(if(term < 0, -1, 1) AS polarity)), sum(toInt64(bitAnd(whole, %d)) * polarity), "
           "%s, %s, min(%s), max(%s), max((time_ms, labels_hash, %s)) AS latest%s",
           source->term, POWER_STEP, POWER_STEP, LIMB_BITS, (1 << LIMB_BITS) - 1, source->count,
           source->tainted, source->min, source->max, source->last,
           job->keep_values ? ", groupArray(term)" : "");
    add_from(query, job->selection, job->of_summaries, source->joins);
    add_plans(query, job);
    ch_sql(query, " GROUP BY group_id, power%s, ", job->apart);
    add_bucket(query, job->granularity);
    ch_sql(query, " ORDER BY tupleElement(latest, 4) LIMIT %d", MAX_PARTS + 1);
}

static void add_limb(struct exact_sum *sum, int64_t limb, int power)
{
    int64_t low = limb % (INT64_C(1) << LIMB_BITS); /* so that each half fits a double */
    exact_sum_add(sum, ldexp((double)(limb - low), power));
    exact_sum_add(sum, ldexp((double)low, power));
}

static void take_part(struct bytes *in, struct ch_part *part)
{
    int power = (int)(read_fixed(in) & 0xff) * POWER_STEP + LOWEST_POWER;
    add_limb(&part->sum, (int64_t)read_fixed(in), power + LIMB_BITS);
    add_limb(&part->sum, (int64_t)read_fixed(in), power);
    part->count = read_fixed(in);
    part->tainted = read_fixed(in);
    part->min = take_double(in);
    part->max = take_double(in);
    part->last_ms = take_time(in);
    read_fixed(in);
    uint64_t batch = read_fixed(in), places = read_fixed(in); /* of 16, 16 and 32 bits */
    part->origin = origin_of(batch, places >> 16 & 0xffff);
    part->position = places >> 32;
    part->last = take_double(in);
}

void ch_aggregate(const struct ch_aggregation *job)
{
    struct ch_view *view = ch_view_of(job->selection->view);
    struct ch_query query = {0};
    struct ch_answer answer;
    struct bytes *in = &answer.in;
    build_query(&query, job);
    ch_ask(&view->session, &query, &answer);
    size_t parts = 0;
    for (struct bytes ahead = *in; bytes_left(&ahead); parts++) {
        struct ch_part part = {0};
        take_part(&ahead, &part);
        read_bytes(&ahead, job->keep_values ? take_length(&ahead) * sizeof(double) : 0);
        if (part.origin)
            ch_meet_origin(view, part.origin, NULL);
        if (ahead.failed || part.position >= job->selection->cases.count)
            bytes_fail(in);
    }
    if (parts > MAX_PARTS)
        ch_fail(&view->session, ERROR_LIMIT,
                "the answer would have too many buckets; choose a coarser granularity, a shorter "
                "range, fewer groups or more filters");
    double *values = NULL;
    for (bool more = !ch_failed(&view->session); more && ch_more(&answer);) {
        struct ch_part part = {0};
        take_part(in, &part);
        if (job->keep_values) {
            expect_length(in, part.count);
            part.values = values = memory_resize(values, part.count, sizeof *values);
            for (size_t i = 0; i < part.count; i++)
                values[i] = take_double(in);
        }
        more = job->take(job->context, &part);
    }
    free(values);
    ch_answer_end(&view->session, &answer);
}
