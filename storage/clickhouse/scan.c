/* One query answers a scan. Its rows come by case, and are handed out in the selection's order. */
#include "storage/clickhouse/scan.h"

#include "storage/clickhouse/details.h"
#include "storage/clickhouse/run_rows.h"
#include "storage/clickhouse/where.h"
#include "storage/codec/column.h"
#include "storage/interruption.h"

#include <stdlib.h>

enum {
    MAX_VALUES = 1024 * 1024, /* in one visit */
    FIELD_BYTES = sizeof(uint64_t),
};

struct ch_scanner {
    struct rows rows; /* first, so that the rows lead to their scan */
    int64_t time_ms[COLUMN_MAX_ROWS];
    uint64_t origin[COLUMN_MAX_ROWS], flags[COLUMN_MAX_ROWS], id[COLUMN_MAX_ROWS];
    double *values; /* `stride` for each metric */
    size_t stride, values_capacity;
};

static const double *values_of(struct rows *rows, size_t metric)
{
    struct ch_scanner *scan = (struct ch_scanner *)rows;
    return scan->values + metric * scan->stride;
}

struct record_ref ch_ref(struct rows *rows, size_t row)
{
    return ch_details_ref(ch_view_of(rows->view), rows->stored, rows->time_ms[row],
                          rows->origin[row], ((struct ch_scanner *)rows)->id[row],
                          rows->flags[row]);
}

/* Finds each case's rows among the answer's, and checks their sizes. */
static struct bytes *index_answer(const struct selection *selection, struct bytes *in)
{
    struct bytes *stretches = memory_new(selection->cases.count, sizeof *stretches);
    struct hash_map positions = {0};
    for (size_t i = 0; i < selection->cases.count; i++)
        hash_map_intern(&positions,
                        hash_of_ids(ch_case_of(selection->cases.items[i].stored)->id, 0), i);
    for (size_t position; bytes_left(in);) {
        const uint8_t *start = in->at;
        if (!hash_map_get(&positions, hash_of_ids(read_fixed(in), 0), &position)) {
            bytes_fail(in);
            break;
        }
        const struct stored_case *stored = selection->cases.items[position].stored;
        size_t metric_count = stored->metric_count;
        ch_meet_origin(ch_view_of(selection->view), read_fixed(in), stored);
        read_bytes(in, UINT64_C(3) * FIELD_BYTES);
        expect_length(in, metric_count);
        read_bytes(in, metric_count * FIELD_BYTES);
        struct bytes *stretch = &stretches[position];
        if (stretch->at && stretch->end != start)
            bytes_fail(in);
        *stretch = (struct bytes){stretch->at ? stretch->at : start, in->at};
    }
    hash_map_free(&positions);
    return stretches;
}

static void take_rows(struct ch_scanner *scan, struct bytes *in)
{
    struct rows *rows = &scan->rows;
    size_t metrics = rows->column_count = rows->stored->metric_count, count = 0;
    scan->stride = MIN((size_t)COLUMN_MAX_ROWS, MAX_VALUES / MAX(metrics, 1));
    if (scan->values_capacity < metrics * scan->stride) {
        scan->values_capacity = metrics * scan->stride;
        scan->values = memory_resize(scan->values, scan->values_capacity, sizeof *scan->values);
    }
    bool same = true;
    for (; bytes_left(in) && count < scan->stride; count++) {
        read_fixed(in);
        uint64_t origin = read_fixed(in), flags = read_fixed(in);
        int64_t time_ms = take_time(in);
        same &= origin == scan->origin[count] && flags == scan->flags[count] &&
                time_ms == scan->time_ms[count];
        scan->origin[count] = origin;
        scan->flags[count] = flags;
        scan->time_ms[count] = time_ms;
        scan->id[count] = read_fixed(in);
        read_varint(in);
        for (size_t metric = 0; metric < metrics; metric++)
            scan->values[metric * scan->stride + count] = take_double(in);
    }
    if (!same || count != rows->count)
        rows->timeline = ++ch_view_of(rows->view)->timelines;
    rows->count = count;
}

static bool visit_cases(const struct selection *selection, struct bytes *stretches,
                        rows_visitor *visit, void *context, struct error *err)
{
    struct ch_scanner *scan = memory_new(1, sizeof *scan);
    scan->rows = (struct rows){.view = selection->view,
                               .time_ms = scan->time_ms,
                               .origin = scan->origin,
                               .flags = scan->flags,
                               .values = values_of};
    bool ok = true;
    for (size_t i = 0; i < selection->cases.count; i++) {
        scan->rows.stored = selection->cases.items[i].stored;
        scan->rows.position = i;
        while (ok && stretches[i].at != stretches[i].end) {
            take_rows(scan, &stretches[i]);
            ok = view_ok(selection->view, err) &&
                 interruption_check(&ch_view_of(selection->view)->session.failure) &&
                 visit(context, &scan->rows, err);
        }
    }
    free(scan->values);
    free(scan);
    return ok;
}

bool ch_scan(const struct selection *selection, rows_visitor *visit, void *context,
             struct error *err)
{
    struct ch_session *session = &ch_view_of(selection->view)->session;
    if (selection->cases.count == 0)
        return ch_ok(session, err);
    struct ch_query query = {0};
    ch_sql(&query, "SELECT case_id, " CH_ORIGIN ", ");
    ch_sql_flags(&query);
    ch_sql(&query, ", time_ms, id, `metrics.value` FROM records");
    ch_where_selected(&query, selection);
    ch_sql(&query, " ORDER BY case_id, time_ms, batch, position");
    struct ch_answer answer;
    ch_ask(session, &query, &answer);
    struct bytes *stretches = index_answer(selection, &answer.in);
    bool ok = answer.in.failed || visit_cases(selection, stretches, visit, context, err);
    free(stretches);
    ch_answer_end(session, &answer);
    return ch_ok(session, err) && ok;
}
