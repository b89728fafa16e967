/* One query finds a page's runs, and a second one sums them up. */
#include "storage/clickhouse/runs.h"

#include "proto/base/text.h"
#include "storage/clickhouse/cases.h"
#include "storage/clickhouse/details.h"
#include "storage/clickhouse/run_rows.h"
#include "storage/clickhouse/where.h"

#include <stdlib.h>

/* A run with an id of its own starts with its first record, matching or not. */
static void find_page(const struct selection *selection, const struct run_query *question,
                      struct run_list *list)
{
    struct ch_view *view = ch_view_of(selection->view);
    struct ch_query query = {0};
    ch_sql(&query, "SELECT run, if(listed = 1, run_ms, matching_ms) AS start_ms FROM ("
                   "SELECT run, min(time_ms) AS matching_ms FROM records");
    ch_where_selected(&query, selection);
    ch_sql(&query, " GROUP BY run) AS matching ALL LEFT JOIN ("
                   "SELECT run, min(first_ms) AS run_ms, toUInt8(1) AS listed FROM runs");
    ch_where_committed(&query, view);
    ch_sql(&query, " AND run != ''");
    const struct condition *named = filter_condition(&selection->filter, "run");
    if (named) {
        ch_sql(&query, " AND ");
        ch_sql_accepts(&query, "run", named);
    }
    ch_sql(&query, " GROUP BY run) AS spans USING run");
    if (question->after_id) {
        ch_sql(&query, " WHERE start_ms < %" PRId64 " OR (start_ms = %" PRId64 " AND run < ",
               question->after_start_ms, question->after_start_ms);
        ch_sql_texts(&query, &question->after_id, 1);
        ch_sql(&query, ")");
    }
    ch_sql(&query, " ORDER BY start_ms DESC, run DESC LIMIT %zu", question->limit + 1);
    struct ch_answer answer;
    for (ch_ask(&view->session, &query, &answer); ch_more(&answer);) {
        struct run_summary run = {.id = take_text(&answer.in, &list->arena)};
        run.start_ms = take_time(&answer.in);
        list->more = list->runs.count == question->limit;
        if (run.id && !list->more)
            *array_push(&list->runs) = run;
    }
    ch_answer_end(&view->session, &answer);
}

static struct labels take_shared_labels(struct ch_view *view, struct bytes *in)
{
    struct labels shared = {0};
    size_t cases = take_length(in);
    for (size_t i = 0; i < cases; i++) {
        const struct labels *labels = &ch_case(view, read_fixed(in))->labels;
        if (i == 0)
            shared = (struct labels){
                arena_copy(&view->arena, labels->items, labels->count * sizeof *labels->items),
                labels->count};
        size_t kept = 0;
        for (size_t j = 0; j < shared.count; j++)
            if (text_equal(shared.items[j].value, labels_get(labels, shared.items[j].key)))
                shared.items[kept++] = shared.items[j];
        shared.count = shared.capacity = kept;
    }
    return shared;
}

/* Returns the origin of its latest record. */
static uint64_t take_summary(struct ch_view *view, struct bytes *in, struct run_summary *run)
{
    run->tainted = read_fixed(in);
    for (enum status status = STATUS_OK; status < STATUS_COUNT; status++)
        run->records += run->by_status[status] = read_fixed(in);
    run->last_ms = take_time(in);
    uint64_t last_origin = read_fixed(in);
    ch_meet_origin(view, last_origin, NULL);
    bool has_report = take_byte(in, 2);
    uint64_t origin = read_fixed(in);
    int64_t time_ms = take_time(in);
    uint64_t case_id = read_fixed(in), id = read_fixed(in);
    if (has_report)
        run->report = ch_details_ref(view, ch_case(view, case_id), time_ms, origin, id, 0);
    run->labels = take_shared_labels(view, in);
    return last_origin;
}

static void sum_up(struct selection selection, struct run_list *list)
{
    struct ch_view *view = ch_view_of(selection.view);
    size_t count = list->runs.count;
    const char **ids = arena_new(&list->arena, count, sizeof *ids);
    uint64_t *origins = arena_new(&list->arena, count, sizeof *origins);
    struct hash_map positions = {0};
    for (size_t i = 0; i < count; i++)
        hash_map_intern(&positions, hash_text(ids[i] = list->runs.items[i].id), i);
    struct ch_query query = {0};
    ch_sql(&query, "SELECT run, sum(tainted)");
    for (enum status status = STATUS_OK; status < STATUS_COUNT; status++)
        ch_sql(&query, ", countIf(status = '%s')", status_name(status));
    ch_sql(&query,
           ", max((time_ms, " CH_ORIGIN ")), max((bitAnd(contents, %d) > 0, " CH_ORIGIN
           ", time_ms, case_id, id)), groupUniqArray(case_id) FROM records",
           CH_HAS_REPORT);
    selection.filter.from_ms = MAX(selection.filter.from_ms, list->runs.items[count - 1].start_ms);
    ch_where_selected(&query, &selection);
    ch_sql(&query, " AND run IN ");
    ch_sql_texts(&query, ids, count);
    ch_sql(&query, " GROUP BY run");
    struct ch_answer answer;
    for (ch_ask(&view->session, &query, &answer); ch_more(&answer);) {
        struct bytes id = read_sized(&answer.in);
        size_t position;
        if (hash_map_get(&positions, hash_bytes(id.at, bytes_left(&id)), &position))
            origins[position] = take_summary(view, &answer.in, &list->runs.items[position]);
        else
            bytes_fail(&answer.in);
    }
    ch_answer_end(&view->session, &answer);
    hash_map_free(&positions);
    list->runs.count = 0;
    for (size_t i = 0; i < count; i++) {
        list->runs.items[i].run = ch_run(selection.view, origins[i]);
        if (origins[i]) /* else it was deleted between the two queries */
            list->runs.items[list->runs.count++] = list->runs.items[i];
    }
    list->more &= list->runs.count > 0;
}

bool ch_run_has_host(struct view *public, const struct filter *times, const char *id,
                     const char *host, bool of_others)
{
    struct ch_view *view = ch_view_of(public);
    struct ch_query query = {0};
    ch_sql(&query, "SELECT toUInt8(1) FROM records");
    ch_where_records(&query, view, times->from_ms, times->to_ms);
    ch_sql(&query, " AND run IN ");
    ch_sql_texts(&query, &id, 1);
    ch_sql(&query, " AND host %s ", of_others ? "NOT IN" : "IN");
    ch_sql_texts(&query, &host, 1);
    ch_sql(&query, " LIMIT 1");
    struct ch_answer answer;
    bool found = false;
    for (ch_ask(&view->session, &query, &answer); ch_more(&answer);)
        found = take_byte(&answer.in, 2);
    ch_answer_end(&view->session, &answer);
    return found;
}

bool ch_runs(struct view *view, const struct run_query *question, struct run_list *list,
             struct error *err)
{
    *list = (struct run_list){0};
    struct selection selection = view_select(view, &question->filter);
    if (selection.cases.count)
        find_page(&selection, question, list);
    if (list->runs.count)
        sum_up(selection, list);
    return view_ok(view, err);
}
