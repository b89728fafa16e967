#include "storage/clickhouse/run_rows.h"

#include "storage/clickhouse/where.h"

#include <stdlib.h>

enum {
    WIDE_SERIES =
        32 * 1024 /* a smaller store is read in few pieces, which may each read all runs */
};

static void want_origin(struct ch_view *view, uint64_t origin, const struct stored_case *stored)
{
    size_t count = view->wanted_cases.count;
    *array_push(&view->wanted_origins) = origin;
    view->wants_origin_without_case |= !stored;
    if (stored && (!count || view->wanted_cases.items[count - 1].stored != stored))
        *array_push(&view->wanted_cases) = (struct selected_case){.stored = stored};
}

void ch_meet_origin(struct ch_view *view, uint64_t origin, const struct stored_case *stored)
{
    size_t fresh = view->met_origins.count;
    if (hash_map_intern(&view->met_origins, hash_of_ids(origin, 0), fresh) == fresh)
        want_origin(view, origin, stored);
}

static struct labels take_environment(struct ch_view *view, struct bytes *in)
{
    struct bytes bytes = *in;
    for (int array = 0; array < 2; array++)
        for (size_t left = take_length(in); left > 0; left--)
            read_sized(in);
    struct hash key = hash_bytes(bytes.at, (size_t)(in->at - bytes.at));
    struct labels *known = ch_cache_get(&view->environments, key);
    if (!known) {
        known = arena_new(&view->arena, 1, sizeof *known);
        *known = ch_take_labels(view, &bytes);
        ch_cache_put(&view->environments, key, known);
    }
    if (bytes.failed)
        bytes_fail(in);
    return *known;
}

/* The table is sorted by id, and the batches of one host's history span those of the whole fleet.
 * The ids take a query of their own, since 18.16 uses no index for GLOBAL IN. */
static void and_ids_of_wanted_cases(struct ch_query *query, struct ch_view *view,
                                    uint64_t first_batch, uint64_t last_batch)
{
    struct ch_query of_records = {0};
    ch_sql(&of_records,
           "SELECT DISTINCT run FROM records WHERE batch >= %" PRIu64 " AND batch <= %" PRIu64,
           first_batch, last_batch);
    ch_and_cases(&of_records, view->wanted_cases.items, view->wanted_cases.count);
    of_records.may_take_long = true;
    struct arena arena = {0};
    ARRAY(const char *) ids = {0};
    *arena_push(&arena, &ids) = ""; /* of a run whose records have a derived one */
    struct ch_answer answer;
    for (ch_ask(&view->session, &of_records, &answer); ch_more(&answer);) {
        const char *id = take_text(&answer.in, &arena);
        *arena_push(&arena, &ids) = id;
    }
    ch_answer_end(&view->session, &answer);
    ch_sql(query, " AND run IN ");
    ch_sql_texts(query, ids.items, ids.count);
    arena_free(&arena);
}

static void read_wanted_runs(struct ch_view *view)
{
    struct ch_query query = {0};
    struct buffer *wanted = ch_table(&query, "wanted", "wanted_origin UInt64");
    uint64_t first = UINT64_MAX, last = 0;
    for (size_t i = 0; i < view->wanted_origins.count; i++) {
        uint64_t origin = view->wanted_origins.items[i];
        write_fixed(wanted, origin);
        first = MIN(first, origin_batch(origin));
        last = MAX(last, origin_batch(origin));
    }
    ch_sql(&query,
           "SELECT " CH_ORIGIN ", run, run_kind, commit, repo, commit_time_ms, `environment.key`, "
           "`environment.value` FROM runs WHERE batch >= %" PRIu64 " AND batch <= %" PRIu64
           " AND batch IN (SELECT intDiv(wanted_origin, %d) FROM wanted) AND " CH_ORIGIN
           " IN (SELECT wanted_origin FROM wanted)",
           first, last, 1 << ORIGIN_RUN_BITS);
    if (!view->wants_origin_without_case && ch_horizon(view)->state[CH_SERIES_COUNT] >= WIDE_SERIES)
        and_ids_of_wanted_cases(&query, view, first, last);
    view->wanted_origins.count = view->wanted_cases.count = 0;
    view->wants_origin_without_case = false;
    struct ch_answer answer;
    struct bytes *in = &answer.in;
    for (ch_ask(&view->session, &query, &answer); ch_more(&answer);) {
        struct run *run = arena_new(&view->arena, 1, sizeof *run);
        ch_cache_put(&view->runs, hash_of_ids(read_fixed(in), 0), run);
        run->id = ch_take_text(view, in);
        run->kind = take_byte(in, RUN_KIND_COUNT);
        run->commit = ch_take_text(view, in);
        run->repo = ch_take_text(view, in);
        run->commit_time_ms = take_time(in);
        run->environment = take_environment(view, in);
    }
    ch_answer_end(&view->session, &answer);
}

const struct run *ch_run(struct view *public, uint64_t origin)
{
    static const struct run none;
    struct ch_view *view = ch_view_of(public);
    const struct run *run = origin ? ch_cache_get(&view->runs, hash_of_ids(origin, 0)) : &none;
    /* The second time it asks without a case, whose record a mutation may have removed. */
    for (int tries = 0; !run && !ch_failed(&view->session) && tries < 2; tries++) {
        if (tries || !view->wanted_origins.count)
            want_origin(view, origin, NULL);
        read_wanted_runs(view);
        run = ch_cache_get(&view->runs, hash_of_ids(origin, 0));
    }
    if (!run)
        ch_fail(&view->session, ERROR_DAMAGED, "the store is damaged: a record's run is missing");
    return run ? run : &none;
}

void ch_read_spans(struct ch_view *view, const char *const *ids, size_t count)
{
    ARRAY(const char *) unknown = {0};
    for (size_t i = 0; i < count; i++) {
        if (ch_cache_get(&view->spans, hash_text(ids[i])))
            continue;
        ch_cache_put(
            &view->spans, hash_text(ids[i]),
            arena_copy(&view->arena, &(struct ch_span){TIME_MAX_MS, -1}, sizeof(struct ch_span)));
        if (*ids[i])
            *array_push(&unknown) = ids[i];
    }
    if (unknown.count == 0)
        return;
    struct ch_query query = {0};
    ch_sql(&query, "SELECT run, min(first_ms), max(last_ms) FROM runs");
    ch_where_committed(&query, view);
    ch_sql(&query, " AND run IN ");
    ch_sql_texts(&query, unknown.items, unknown.count);
    ch_sql(&query, " GROUP BY run");
    free(unknown.items);
    struct ch_answer answer;
    for (ch_ask(&view->session, &query, &answer); ch_more(&answer);) {
        const char *id = ch_take_text(view, &answer.in);
        struct ch_span read, *span = id ? ch_cache_get(&view->spans, hash_text(id)) : NULL;
        read.first_ms = take_time(&answer.in);
        read.last_ms = take_time(&answer.in);
        if (span)
            *span = read;
    }
    ch_answer_end(&view->session, &answer);
}

struct ch_span *ch_span_of(struct ch_view *view, const char *id)
{
    ch_read_spans(view, &id, 1);
    return ch_cache_get(&view->spans, hash_text(id));
}

bool ch_run_span(struct view *view, const char *id, int64_t *first_ms, int64_t *last_ms)
{
    struct ch_span span = *ch_span_of(ch_view_of(view), id);
    if (span.last_ms < 0 && run_id_time(id, &span.first_ms))
        span.last_ms = span.first_ms;
    if (span.last_ms < 0)
        return false;
    *first_ms = span.first_ms;
    *last_ms = span.last_ms;
    return true;
}

bool ch_has_environment_key(struct view *public, const char *key)
{
    struct ch_view *view = ch_view_of(public);
    struct ch_cache *keys = &view->environment_keys;
    if (keys->items.count == 0) {
        ch_cache_put(keys, hash_of_ids(0, 0), view); /* says that they were read */
        struct ch_answer answer;
        ch_askf(&view->session, &answer, "SELECT DISTINCT name FROM environment_keys");
        while (ch_more(&answer)) {
            struct bytes name = read_sized(&answer.in);
            ch_cache_put(keys, hash_bytes(name.at, bytes_left(&name)), view);
        }
        ch_answer_end(&view->session, &answer);
    }
    return ch_cache_get(keys, hash_text(key)) != NULL;
}
