#include "storage/clickhouse/cases.h"

#include "proto/base/text.h"
#include "storage/clickhouse/shares.h"
#include "storage/clickhouse/where.h"

#include <stdlib.h>

/* Cases with equal metrics share the array. */
static void take_metrics(struct ch_view *view, struct bytes *in, struct stored_case *stored)
{
    struct bytes bytes = *in;
    for (int array = 0; array < 3; array++)
        for (size_t left = take_length(in); left > 0; left--)
            read_sized(in);
    struct hash key = hash_bytes(bytes.at, (size_t)(in->at - bytes.at));
    size_t count = take_length(&bytes);
    count = stored->metric_count = count <= RECORD_MAX_METRICS ? count : bytes_fail(in);
    stored->metrics = ch_cache_get(&view->metric_lists, key);
    if (stored->metrics)
        return;
    struct stored_metric *metrics = arena_new(&view->arena, count, sizeof *metrics);
    for (size_t i = 0; i < count; i++)
        if (!(metrics[i].name = ch_take_text(view, &bytes)))
            bytes_fail(&bytes);
    expect_length(&bytes, count);
    for (size_t i = 0; i < count; i++)
        metrics[i].unit = ch_take_text(view, &bytes);
    expect_length(&bytes, count);
    for (size_t i = 0; i < count; i++) {
        const char *direction = ch_take_text(view, &bytes);
        if (direction)
            direction_parse(direction, &metrics[i].direction);
    }
    stored->metrics = metrics;
    if (bytes.failed)
        stored->metric_count = bytes_fail(in);
    else
        ch_cache_put(&view->metric_lists, key, metrics);
}

static void begin_query(struct ch_query *query, struct ch_view *view)
{
    ch_sql(query, "SELECT case_id, first_seen, `labels.key`, `labels.value`, `metrics.name`, "
                  "`metrics.unit`, `metrics.direction` FROM cases");
    query->may_take_long = true;
    ch_where_committed(query, view);
}

typedef ARRAY(const struct stored_case *) case_list;

/* A case has a row for each change of its directions, and the last one counts. */
static case_list finish_query(struct ch_query *query, struct ch_view *view)
{
    ch_sql(query, " ORDER BY first_seen, batch DESC LIMIT %d", CH_MAX_SELECTED_CASES + 1);
    case_list cases = {0};
    struct ch_answer answer;
    struct bytes *in = &answer.in;
    size_t rows = 0;
    for (ch_ask(&view->session, query, &answer); ch_more(&answer); rows++) {
        struct ch_case read = {.id = read_fixed(in)};
        read.first_seen = read_fixed(in);
        read.stored.labels = ch_take_labels(view, in);
        take_metrics(view, in, &read.stored);
        struct ch_case *known = ch_cache_get(&view->cases, hash_of_ids(read.id, 0));
        if (!known) {
            read.stored.id = (uint32_t)view->cases.items.count + 1;
            read.stored.labels_hash = labels_hash(&read.stored.labels);
            read.stored.shape = shape_read(&view->arena, &read.stored.labels, view->shapes);
            view_rename_case(ch_public(view), &read.stored, &view->arena, view->shapes);
            known = arena_copy(&view->arena, &read, sizeof read);
            ch_cache_put(&view->cases, hash_of_ids(read.id, 0), known);
        }
        if (cases.count == 0 || cases.items[cases.count - 1] != &known->stored)
            *array_push(&cases) = &known->stored;
    }
    ch_answer_end(&view->session, &answer);
    if (rows > CH_MAX_SELECTED_CASES)
        ch_fail(&view->session, ERROR_LIMIT,
                "the question is about more than %d cases; add filters, such as a suite or a host",
                CH_MAX_SELECTED_CASES);
    cases.count = ch_failed(&view->session) ? 0 : cases.count;
    return cases;
}

void ch_and_hosts(struct ch_query *query, const struct labels *hosts)
{
    const char **names = memory_new(hosts->count, sizeof *names);
    for (size_t i = 0; i < hosts->count; i++)
        names[i] = hosts->items[i].key;
    ch_sql(query, " AND host IN ");
    ch_sql_texts(query, names, hosts->count);
    free(names);
}

/* SQL knows labels as they were stored, not what a shape implies: case_judge() has the last word.
 */
static void and_label_accepted(struct ch_query *query, struct ch_view *view,
                               const struct condition *condition, bool varies)
{
    const char *value = text_equal(condition->key, "host")    ? "host"
                        : text_equal(condition->key, "suite") ? "suite"
                                                              : NULL;
    if (text_equal(condition->key, "shape") || text_starts(condition->key, SHAPE_PREFIX))
        return;
    ch_sql(query, " AND (");
    if (!value) {
        size_t start = query->sql.length;
        ch_sql_lookup(query, "labels", condition->key);
        value = ch_sql_cut(query, start, &view->arena);
    }
    if (varies)
        ch_sql(query, "%s = '' OR ", value);
    ch_sql_accepts(query, value, condition);
    ch_sql(query, ")");
}

struct selection ch_select_on_hosts(struct ch_view *view, const struct filter *filter,
                                    const struct labels *hosts)
{
    if (!view->shapes)
        view->shapes = filter->shapes;
    struct ch_query query = {0};
    begin_query(&query, view);
    uint64_t varying = 0;
    for (size_t i = 0; i < filter->conditions.count; i++) {
        bool varies = view_key_varies(ch_public(view), filter->conditions.items[i].key);
        varying |= (uint64_t)varies << i;
        and_label_accepted(&query, view, &filter->conditions.items[i], varies);
    }
    if (filter->metric) {
        ch_sql(&query, " AND has(`metrics.name`, ");
        ch_sql_texts(&query, &filter->metric, 1);
        ch_sql(&query, ")");
    }
    ch_and_switches(&query, &(struct filter){.without_telemetry = filter->without_telemetry});
    ch_and_share(&query, filter);
    if (hosts)
        ch_and_hosts(&query, hosts);

    case_list cases = finish_query(&query, view);
    struct selection selection = {.view = ch_public(view), .filter = *filter};
    selection.cases.items = arena_new(&view->arena, cases.count, sizeof *selection.cases.items);
    selection.cases.capacity = cases.count;
    for (size_t i = 0; i < cases.count; i++) {
        struct selected_case selected = {.stored = cases.items[i]};
        if (case_judge(filter, varying, &selected))
            selection.cases.items[selection.cases.count++] = selected;
    }
    free(cases.items);
    return selection;
}

struct selection ch_select(struct view *view, const struct filter *filter)
{
    return ch_select_on_hosts(ch_view_of(view), filter, NULL);
}

void ch_read_cases(struct ch_view *view, const uint64_t *ids, size_t count,
                   const struct labels *hosts)
{
    struct ch_query query = {0};
    struct buffer *wanted = ch_table(&query, "wanted", "wanted_id UInt64");
    for (size_t i = 0; i < count; i++)
        if (!ch_cache_get(&view->cases, hash_of_ids(ids[i], 0)))
            write_fixed(wanted, ids[i]);
    if (wanted->length == 0)
        return;
    begin_query(&query, view);
    ch_and_hosts(&query, hosts);
    ch_sql(&query, " AND case_id IN (SELECT wanted_id FROM wanted)");
    free(finish_query(&query, view).items);
}

const struct stored_case *ch_case(struct ch_view *view, uint64_t id)
{
    static const struct ch_case none;
    const struct ch_case *known = ch_cache_get(&view->cases, hash_of_ids(id, 0));
    if (!known)
        ch_fail(&view->session, ERROR_DAMAGED, "the store is damaged: a record's case is missing");
    return known ? &known->stored : &none.stored;
}
