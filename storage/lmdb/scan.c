/* Walks the chunks of a selection and hands out the rows that match. */
#include "storage/interruption.h"
#include "storage/lmdb/catalog.h"
#include "storage/lmdb/matching.h"
#include "storage/lmdb/summaries.h"

#include <stdlib.h>

enum {
    CHUNKS_A_CHECK = 256,
    CASES_AHEAD = 8,
};

struct visitor {
    bool (*visit)(void *, struct rows *, struct error *);
    void *context;
    struct error *err;
};

struct scan {
    struct rows rows; /* first, so that the rows lead to their scan */
    const struct selection *selection;
    struct visitor visitor;
    struct chunk_matcher matcher;
    bool summaries;

    const struct chunk *chunk;
    const struct matching *matching;
    ARRAY(double) values;       /* chunk->count for each column */
    ARRAY(uint64_t) decoded_at; /* for each column, the visit whose values it holds */
    uint64_t visits, chunks;
};

static const double *decode_values(struct rows *rows, size_t metric)
{
    struct scan *scan = (struct scan *)rows;
    double *values = scan->values.items + metric * scan->chunk->count;
    if (scan->decoded_at.items[metric] == scan->visits)
        return values;
    scan->decoded_at.items[metric] = scan->visits;
    if (!matching_read_values(scan->matching, scan->chunk, metric, values))
        txn_damaged(&rows->view->txn, "a chunk cannot be decoded");
    return values;
}

static void make_room_for_columns(struct scan *scan)
{
    size_t metrics = scan->rows.stored->metric_count;
    size_t columns = scan->summaries ? summary_column_count(metrics) : metrics;
    scan->rows.column_count = columns;
    while (scan->decoded_at.count < columns)
        *array_push(&scan->decoded_at) = 0;
    if (scan->values.capacity < columns * scan->chunk->count) {
        scan->values.capacity = columns * scan->chunk->count;
        scan->values.items =
            memory_resize(scan->values.items, scan->values.capacity, sizeof(double));
    }
}

/* If the case is not given, it is looked up only if some row matches. */
static bool visit_chunk(struct scan *scan, const struct chunk *chunk,
                        const struct selected_case *selected)
{
    struct error err;
    if (scan->chunks++ % CHUNKS_A_CHECK == 0 && !interruption_check(&err))
        return txn_fail(&scan->rows.view->txn, &err);
    const struct matching *matching = matcher_repeat(&scan->matcher, chunk, selected);
    if (!matching && matcher_may_match(&scan->matcher, bounds_of_chunk(chunk)))
        matching = matcher_match(&scan->matcher, chunk, selected);
    if (!matching || matching->count == 0)
        return true;
    struct rows *rows = &scan->rows;
    struct txn *txn = &rows->view->txn;
    rows->stored = selected->stored ? selected->stored : catalog_case(rows->view, chunk->case_id);
    if (rows->stored->metric_count > RECORD_MAX_METRICS)
        txn_damaged(txn, "a case has too many metrics");
    if (txn->failed)
        return false;
    rows->count = matching->count;
    rows->time_ms = matching->time_ms;
    rows->origin = matching->origin;
    rows->flags = matching->flags;
    rows->timeline = matching->number;
    scan->chunk = chunk;
    scan->matching = matching;
    scan->visits++;
    make_room_for_columns(scan);
    return scan->visitor.visit(scan->visitor.context, rows, scan->visitor.err);
}

/* The position of the first selected case from `from` on whose id is at least `id`. */
static size_t skip_to_case(const struct selection *selection, size_t from, uint32_t id)
{
    const struct selected_case *cases = selection->cases.items;
    size_t end = selection->cases.count;
    if (from + 1 < end && cases[from + 1].stored->id >= id)
        end = from + 1;
    while (from < end) {
        size_t middle = (from + end) / 2;
        if (cases[middle].stored->id < id)
            from = middle + 1;
        else
            end = middle;
    }
    return from;
}

static bool scan_selected(struct scan *scan, struct segment_reader *reader, uint32_t first_case)
{
    const struct selection *selection = scan->selection;
    size_t position = skip_to_case(selection, 0, first_case);
    while (position < selection->cases.count) {
        const struct selected_case *selected = &selection->cases.items[position];
        if (position + CASES_AHEAD < selection->cases.count) { /* a fleet's are in no cache */
            __builtin_prefetch(&selected[CASES_AHEAD].stored->id);
            __builtin_prefetch(&selected[CASES_AHEAD].stored->metric_count);
        }
        const struct chunk *chunk = segment_seek(reader, selected->stored->id);
        scan->rows.position = position;
        for (; chunk && chunk->case_id == selected->stored->id; chunk = segment_next(reader))
            if (!visit_chunk(scan, chunk, selected))
                return false;
        if (!chunk)
            break;
        position = skip_to_case(selection, position, chunk->case_id);
    }
    return true;
}

static bool scan_ranges(struct scan *scan, struct segment_reader *reader, const case_ranges *ranges)
{
    for (const struct case_range *range = ranges->items; range < ranges->items + ranges->count;
         range++) {
        if (range->last < reader->first_case)
            continue;
        for (const struct chunk *chunk = segment_seek(reader, range->first);
             chunk && chunk->case_id <= range->last; chunk = segment_next(reader))
            if (!visit_chunk(scan, chunk, &(struct selected_case){0}))
                return false;
    }
    return true;
}

static bool scan_segments(const struct selection *selection, const case_ranges *ranges,
                          struct bounds bounds, const struct segment *segments, size_t count,
                          struct visitor visitor)
{
    struct view *view = selection->view;
    size_t cases = selection->cases.count;
    if (!ranges) {
        bounds.first_case = cases ? selection->cases.items[0].stored->id : UINT32_MAX;
        bounds.last_case = cases ? selection->cases.items[cases - 1].stored->id : 0;
    }
    struct scan scan = {{view, .values = decode_values}, selection, visitor};
    matcher_init(&scan.matcher, view, &selection->filter, bounds);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        const struct segment *segment = &segments[selection->newest_first ? count - 1 - i : i];
        if (!matcher_may_match(&scan.matcher, segment->bounds))
            continue;
        struct segment_reader reader;
        segment_reader_open(&reader, &view->txn, segment);
        scan.summaries = segment->lane >= LANE_MINUTES;
        ok = ranges ? scan_ranges(&scan, &reader, ranges)
                    : scan_selected(&scan, &reader, segment->bounds.first_case);
        segment_reader_close(&reader);
    }
    matcher_free(&scan.matcher);
    free(scan.values.items);
    free(scan.decoded_at.items);
    return txn_ok(&view->txn, visitor.err) && ok;
}

static bool scan_some_lanes(const struct selection *selection, const case_ranges *ranges,
                            struct bounds bounds, enum segment_lane first, enum segment_lane last,
                            struct visitor visitor)
{
    segment_list segments = {0};
    for (enum segment_lane lane = first; lane <= last; lane++)
        segments_read(&selection->view->txn, lane, &segments);
    bool ok = scan_segments(selection, ranges, bounds, segments.items, segments.count, visitor);
    free(segments.items);
    return ok;
}

bool scan_case_ranges(const struct selection *selection, const case_ranges *ranges,
                      struct bounds bounds, bool (*visit)(void *, struct rows *, struct error *),
                      void *context, struct error *err)
{
    enum segment_lane last = selection->filter.without_telemetry ? LANE_RESULTS : LANE_TELEMETRY;
    return scan_some_lanes(selection, ranges, bounds, LANE_RESULTS, last,
                           (struct visitor){visit, context, err});
}

bool scan_within(const struct selection *selection, struct bounds bounds,
                 bool (*visit)(void *, struct rows *, struct error *), void *context,
                 struct error *err)
{
    return scan_case_ranges(selection, NULL, bounds, visit, context, err);
}

bool scan_lanes(const struct selection *selection, enum segment_lane first, enum segment_lane last,
                bool (*visit)(void *, struct rows *, struct error *), void *context,
                struct error *err)
{
    return scan_some_lanes(selection, NULL, BOUNDS_ALL, first, last,
                           (struct visitor){visit, context, err});
}

bool scan_segment(struct view *view, const struct segment *segment,
                  bool (*visit)(void *, struct rows *, struct error *), void *context,
                  struct error *err)
{
    struct selection everything = {.view = view, .filter = FILTER_ALL};
    return scan_segments(&everything, EVERY_CASE, BOUNDS_ALL, segment, 1,
                         (struct visitor){visit, context, err});
}

bool lmdb_view_scan(const struct selection *selection,
                    bool (*visit)(void *, struct rows *, struct error *), void *context,
                    struct error *err)
{
    return scan_within(selection, BOUNDS_ALL, visit, context, err);
}
