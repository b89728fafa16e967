#include "agent/analysis/changes/peer_groups_read.h"

#include "agent/analysis/cohorts/survey_read.h"
#include "agent/analysis/proofs_read.h"
#include "agent/analysis/stored_cases.h"
#include "proto/base/text.h"
#include "proto/formats/false_readings.h"
#include "proto/rounding.h"

#include <stdlib.h>

enum {
    /* Each scan passes over the blocks of the other cases, and may be a request to a server. So a
     * scan takes as many series as should have this many points, or 16 MB. */
    POINTS_A_SCAN = 500000,
    LEAST_SERIES_A_SCAN = 512,
    MOST_SERIES_A_SCAN = 64 * LEAST_SERIES_A_SCAN,
    SAMPLED_CASES = 8,
    LEAST_GROWTH = 16, /* in points, since a wide fleet's rows come one at a time */
    DAY_WORDS = 4,
};

struct group_member {
    struct hash peer_group;
    const char *location[3]; /* the model, the host and the device */
    struct selected_case selected;
    size_t rank; /* in the order of these */
};

/* A case's points in its own unit. Several of these can make up one series. */
struct series_piece {
    struct hash peer_group; /* with the metric */
    const struct group_member *member;
    const struct stored_case *stored;
    const struct stored_metric *metric;
    struct hash metric_identity;
    point_list points;
    int64_t oldest_ms, newest_ms;
};

struct group_reader {
    struct view *view;
    const struct filter *filter;
    struct filter picks; /* the conditions that only pick */
    struct window window;
    struct run_table *run_table;
    struct proof_marks marks;
    struct arena arena, peer_group_arena;

    /* Of the scan under way. */
    ARRAY(struct series_piece) pieces;
    size_t *first_piece; /* of each selected case */
    ARRAY(struct record_ref) details;
    const struct stored_metric *metrics;  /* of the last case */
    ARRAY(struct hash) metric_identities; /* of those */
    point_list points;                    /* of the last rows, without values */
    uint64_t timeline;                    /* of those rows */
    bool is_shared;                       /* the points serve other rows with that timeline */
};

static bool is_location(const char *key)
{
    return proof_label_is_location(key);
}

static int compare_hashes(struct hash a, struct hash b)
{
    return a.high != b.high ? COMPARE(a.high, b.high) : COMPARE(a.low, b.low);
}

static int compare_members(const void *left, const void *right)
{
    const struct group_member *a = left, *b = right;
    int order = compare_hashes(a->peer_group, b->peer_group);
    for (size_t i = 0; i < COUNT_OF(a->location) && !order; i++)
        if (a->location[i] != b->location[i])
            order =
                strcmp(a->location[i] ? a->location[i] : "", b->location[i] ? b->location[i] : "");
    return order ? order
                 : compare_hashes(a->selected.stored->labels_hash, b->selected.stored->labels_hash);
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(((const struct group_member *)a)->selected.stored->id,
                   ((const struct group_member *)b)->selected.stored->id);
}

/* In an order that does not depend on which cases share a scan. */
static int compare_pieces(const void *left, const void *right)
{
    const struct series_piece *a = left, *b = right;
    int order = compare_hashes(a->member->peer_group, b->member->peer_group);
    order = order ? order : compare_hashes(a->peer_group, b->peer_group);
    return order ? order : COMPARE(a->member->rank, b->member->rank);
}

static struct hash peer_group_of(const struct labels *labels)
{
    struct hash hash = {0};
    for (size_t i = 0; i < labels->count; i++)
        if (!is_location(labels->items[i].key))
            hash =
                hash_join_text(hash_join_text(hash, labels->items[i].key), labels->items[i].value);
    return hash;
}

static bool location_is_picked(const struct group_reader *reading, const struct stored_case *stored)
{
    for (size_t i = 0; i < reading->picks.conditions.count; i++) {
        const struct condition *condition = &reading->picks.conditions.items[i];
        if (is_location(condition->key) && !case_passes(stored, condition))
            return false;
    }
    return true;
}

static bool row_is_picked(const struct group_reader *reading, const struct rows *rows, size_t row)
{
    for (size_t i = 0; i < reading->picks.conditions.count; i++) {
        const struct condition *condition = &reading->picks.conditions.items[i];
        char scratch[RUN_ID_BYTES];
        if (!condition_accepts(condition, rows_label(rows, row, condition->key, scratch)))
            return false;
    }
    return rows->time_ms[row] >= reading->filter->from_ms;
}

static struct point *extend(point_list *points, size_t count)
{
    if (points->count + count > points->capacity) {
        points->capacity = points->count + MAX(MAX(count, LEAST_GROWTH), points->count / 2);
        points->items = memory_resize(points->items, points->capacity, sizeof *points->items);
    }
    points->count += count;
    return points->items + points->count - count;
}

/* The rows as points without values. Cases that ran together share them, unless they have details,
 * or labels that conditions ask about. */
static const struct point *read_points(struct group_reader *reading, struct rows *rows)
{
    if (reading->is_shared && rows->timeline == reading->timeline)
        return reading->points.items;
    reading->timeline = rows->timeline;
    reading->is_shared = !reading->picks.conditions.count;
    reading->points.count = 0;
    struct point *points = extend(&reading->points, rows->count);
    for (size_t row = 0; row < rows->count; row++) {
        points[row] =
            (struct point){.time_ms = rows->time_ms[row],
                           .run = run_table_add(reading->run_table, rows->view, rows->origin[row]),
                           .tainted = (rows->flags[row] & ROW_TAINTED) != 0,
                           .picked = row_is_picked(reading, rows, row)};
        if (!(rows->flags[row] & ROW_HAS_DETAILS))
            continue;
        points[row].details = reading->details.count;
        *array_push(&reading->details) = rows_ref(rows, row);
        reading->is_shared = false;
    }
    return points;
}

static bool take_rows(void *context, struct rows *rows, struct error *err)
{
    (void)err;
    struct group_reader *reading = context;
    struct metric_range range = case_metric_range(rows->stored, reading->filter);
    struct series_piece *piece = &reading->pieces.items[reading->first_piece[rows->position]];
    const struct point *model = range.first < range.end ? read_points(reading, rows) : NULL;
    for (size_t metric = range.first; metric < range.end; metric++, piece++) {
        struct point *points = extend(&piece->points, rows->count);
        const double *values = rows_values(rows, metric);
        for (size_t row = 0; row < rows->count; row++) {
            points[row] = model[row];
            points[row].value = values[row];
        }
        piece->oldest_ms = MIN(piece->oldest_ms, rows->time_ms[0]);
        piece->newest_ms = MAX(piece->newest_ms, rows->time_ms[rows->count - 1]);
    }
    return true;
}

static bool scan_points(struct group_reader *reading, const struct selection *selection,
                        struct error *err)
{
    reading->is_shared = false;
    return view_scan(selection, take_rows, reading, err);
}

/* Whether a tool printed too few digits for its times. Details are slow to read, so the newest 0
 * that has some speaks for the others. */
static bool zeros_are_rounded(struct group_reader *reading, const struct series_piece *piece)
{
    const struct point *newest = NULL;
    for (size_t i = 0; i < piece->points.count; i++) {
        const struct point *point = &piece->points.items[i];
        if (point->value == 0 && point->details && (!newest || point->time_ms > newest->time_ms))
            newest = point;
    }
    if (!newest)
        return false;
    struct record record = RECORD_INIT;
    view_read_details(reading->view, reading->details.items[newest->details],
                      &reading->peer_group_arena, &record);
    return rounding_get(record.conditions, piece->metric->name) > 0;
}

/* A record in benchd's own form is stored as it stands, also with a time that is none. */
static void drop_false_times(struct group_reader *reading, struct series_piece *piece)
{
    point_list *points = &piece->points;
    size_t kept = 0;
    while (kept < points->count && points->items[kept].value > 0)
        kept++;
    struct metric metric = {.name = piece->metric->name,
                            .unit = piece->metric->unit,
                            .direction = piece->metric->direction};
    if (kept == points->count || !false_readings_is_no_time(&metric))
        return;
    bool keeps_zeros = zeros_are_rounded(reading, piece);
    for (size_t i = kept; i < points->count; i++) {
        struct point point = points->items[i];
        metric.value = point.value;
        if (!false_readings_is_no_time(&metric) ||
            (keeps_zeros && point.value == 0 && point.details))
            points->items[kept++] = point;
    }
    points->count = kept;
}

/* The series takes over the points of the newest piece. */
static struct series join_pieces(struct series_piece *pieces, size_t count)
{
    struct series_piece *newest = pieces;
    int64_t oldest_ms = INT64_MAX;
    for (struct series_piece *piece = pieces; piece < pieces + count; piece++) {
        oldest_ms = MIN(oldest_ms, piece->oldest_ms);
        if (point_is_newer(piece->newest_ms, piece->metric->unit, newest->newest_ms,
                           newest->metric->unit))
            newest = piece;
    }
    for (struct series_piece *piece = pieces; piece < pieces + count; piece++) {
        struct conversion conversion;
        if (piece == newest || piece->points.count == 0 ||
            !unit_conversion(piece->metric->unit, newest->metric->unit, &conversion))
            continue;
        for (size_t i = 0; i < piece->points.count; i++) {
            struct point point = piece->points.items[i];
            point.value = unit_convert(conversion, point.value);
            if (__builtin_isfinite(point.value))
                *extend(&newest->points, 1) = point;
        }
    }
    const char *const *location = newest->member->location;
    return (struct series){&newest->stored->labels,
                           location[1],
                           location[2],
                           location[0],
                           *newest->metric,
                           newest->points,
                           .labels_hash = newest->stored->labels_hash,
                           .key = series_key(newest->stored->labels_hash, newest->metric_identity),
                           .oldest_ms = oldest_ms,
                           .newest_ms = newest->newest_ms};
}

/* A result that did not repeat when its agent ran it again is no part of the series. */
static void drop_noise(const struct proof_marks *marks, struct hash case_hash, point_list *points)
{
    if (!proof_marks_have_case(marks, case_hash))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < points->count; i++)
        if (!proof_marks_say_noise(proof_marks_at(marks, case_hash, points->items[i].time_ms)))
            points->items[kept++] = points->items[i];
    points->count = kept;
}

static void note_commits(struct run_table *run_table, const point_list *points, size_t peer_group,
                         uint32_t *some_commit)
{
    for (const struct point *point = points->items; point < points->items + points->count;
         point++) {
        uint32_t number = run_table->runs.items[point->run].commit;
        struct known_commit *commit = &run_table->commits.items[number];
        if (number && commit->peer_group != peer_group) {
            commit->peer_group = peer_group;
            commit->peer_group_first_ms = INT64_MAX;
            commit->peer_group_origin = UINT64_MAX;
            *some_commit = *some_commit ? *some_commit : number;
            run_table_join(run_table, number, *some_commit);
        }
        commit->peer_group_first_ms = MIN(commit->peer_group_first_ms, point->time_ms);
        commit->peer_group_origin =
            MIN(commit->peer_group_origin, run_table->runs.items[point->run].origin);
        commit->first_ms = MIN(commit->first_ms, point->time_ms);
    }
}

static void order_points(const struct run_table *run_table, point_list *points)
{
    int64_t order_ms = 0;
    for (size_t i = 0; i < points->count; i++) {
        struct point *point = &points->items[i];
        uint32_t commit = run_table->runs.items[point->run].commit;
        order_ms = MAX(order_ms, commit ? run_table->commits.items[commit].peer_group_first_ms
                                        : point->time_ms);
        point->order_ms = order_ms;
    }
}

static struct peer_group make_peer_group(struct group_reader *reading, struct series_piece *pieces,
                                         size_t count)
{
    struct peer_group peer_group = {pieces->peer_group.low, .details = reading->details.items,
                                    .arena = &reading->peer_group_arena};
    arena_reset(peer_group.arena);
    peer_group.all_series = arena_new(peer_group.arena, count, sizeof *peer_group.all_series);
    for (size_t i = 0; i < count; i++)
        drop_false_times(reading, &pieces[i]);
    uint32_t some_commit = 0;
    size_t number = ++reading->run_table->peer_groups;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               hash_equal(pieces[end].stored->labels_hash, pieces[first].stored->labels_hash))
            end++;
        struct series series = join_pieces(pieces + first, end - first);
        note_commits(reading->run_table, &series.points, number, &some_commit);
        drop_noise(&reading->marks, series.labels_hash, &series.points);
        if (series.newest_ms == TIME_UNKNOWN)
            continue;
        series_settle(&series, reading->run_table, peer_group.arena);
        peer_group.all_series[peer_group.count++] = series;
    }
    for (size_t i = 0; i < peer_group.count; i++)
        order_points(reading->run_table, &peer_group.all_series[i].points);
    return peer_group;
}

static void add_pieces(struct group_reader *reading, const struct group_member *member)
{
    const struct stored_case *stored = member->selected.stored;
    struct metric_range range = case_metric_range(stored, reading->filter);
    if (reading->metrics != stored->metrics) {
        reading->metrics = stored->metrics;
        reading->metric_identities.count = 0;
        for (size_t i = range.first; i < range.end; i++)
            *array_push(&reading->metric_identities) = metric_identity(&stored->metrics[i]);
    }
    for (size_t i = range.first; i < range.end; i++) {
        struct hash identity = reading->metric_identities.items[i - range.first];
        *array_push(&reading->pieces) =
            (struct series_piece){hash_join(member->peer_group, identity),
                                  member,
                                  stored,
                                  &stored->metrics[i],
                                  identity,
                                  .oldest_ms = INT64_MAX,
                                  .newest_ms = TIME_UNKNOWN};
    }
}

/* Whether a case has new results, but too few untainted ones in the overlap to judge them by. */
static bool lacks_past(const struct series_piece *piece, struct window window)
{
    uint64_t days[DAY_WORDS] = {0}; /* a bit for each, which need not be its own */
    int count = 0;
    if (piece->newest_ms < window.new_ms)
        return false;
    for (size_t i = 0; i < piece->points.count && count < WINDOW_LEAST_OVERLAP_DAYS; i++) {
        int64_t time_ms = piece->points.items[i].time_ms;
        uint64_t day = (uint64_t)(time_ms / DAY_MS), *word = &days[day / 64 % DAY_WORDS];
        uint64_t bit = (uint64_t)(time_ms < window.new_ms && !piece->points.items[i].tainted)
                       << day % 64;
        count += (bit & ~*word) != 0;
        *word |= bit;
    }
    return count < WINDOW_LEAST_OVERLAP_DAYS;
}

/* Adds the earlier points of such cases, and of the others with their labels. */
static bool scan_pasts(struct group_reader *reading, struct selection selection, struct error *err)
{
    struct hash_map lacking = {0};
    size_t kept = 0;
    for (size_t i = 0; i < selection.cases.count; i++) {
        const struct series_piece *piece = &reading->pieces.items[reading->first_piece[i]];
        if (lacks_past(piece, reading->window))
            hash_map_intern(&lacking, piece->stored->labels_hash, 0);
    }
    for (size_t i = 0; i < selection.cases.count; i++) {
        if (hash_map_get(&lacking, selection.cases.items[i].stored->labels_hash, &(size_t){0})) {
            reading->first_piece[kept] = reading->first_piece[i];
            selection.cases.items[kept++] = selection.cases.items[i];
        }
    }
    hash_map_free(&lacking);
    selection.cases.count = kept;
    selection.filter.from_ms = 0;
    selection.filter.to_ms = reading->window.from_ms;
    return !kept || scan_points(reading, &selection, err);
}

/* Leaves the pieces of these cases, by peer group. */
static bool scan_members(struct group_reader *reading, struct selection *selection,
                         struct group_member *members, size_t count, struct error *err)
{
    array_sort(members, count, sizeof *members, compare_ids);
    reading->pieces.count = reading->details.count = 0;
    array_push(&reading->details);
    selection->cases.count = count;
    for (size_t i = 0; i < count; i++) {
        selection->cases.items[i] = members[i].selected;
        reading->first_piece[i] = reading->pieces.count;
        add_pieces(reading, &members[i]);
    }
    bool ok = scan_points(reading, selection, err) &&
              (!reading->window.new_ms || scan_pasts(reading, *selection, err));
    array_sort(reading->pieces.items, reading->pieces.count, sizeof(struct series_piece),
               compare_pieces);
    return ok;
}

static size_t size_scan(size_t series, size_t points)
{
    size_t count = POINTS_A_SCAN * series / (points + 1);
    return MAX(LEAST_SERIES_A_SCAN, MIN(count, MOST_SERIES_A_SCAN));
}

/* By the longest of a few cases. */
static size_t size_first_scan(struct group_reader *reading, struct selection selection,
                              const struct group_member *members, size_t count)
{
    if (count * SAMPLED_CASES < LEAST_SERIES_A_SCAN)
        return LEAST_SERIES_A_SCAN;
    struct group_member sample[SAMPLED_CASES];
    for (size_t i = 0; i < SAMPLED_CASES; i++)
        sample[i] = members[i * (count - 1) / (SAMPLED_CASES - 1)];
    array_sort(sample, SAMPLED_CASES, sizeof *sample, compare_ids);
    selection.cases.count = SAMPLED_CASES;
    for (size_t i = 0; i < SAMPLED_CASES; i++)
        selection.cases.items[i] = sample[i].selected;
    const struct extent *extents = view_extents(&selection, &reading->arena);
    size_t points = 0;
    for (size_t i = 0; i < SAMPLED_CASES; i++)
        points = MAX(points, extents[i].records);
    return points ? size_scan(1, points) : LEAST_SERIES_A_SCAN;
}

static size_t size_next_scan(const struct group_reader *reading)
{
    size_t points = 0;
    for (size_t i = 0; i < reading->pieces.count; i++)
        points += reading->pieces.items[i].points.count;
    return size_scan(reading->pieces.count, points);
}

static void visit_pieces(struct group_reader *reading, void (*visit)(void *, struct peer_group *),
                         void *context)
{
    struct series_piece *pieces = reading->pieces.items;
    for (size_t first = 0, end = 0; first < reading->pieces.count; first = end) {
        while (end < reading->pieces.count &&
               hash_equal(pieces[end].peer_group, pieces[first].peer_group))
            end++;
        struct peer_group peer_group = make_peer_group(reading, pieces + first, end - first);
        if (peer_group.count)
            visit(context, &peer_group);
    }
}

static struct selection select_widely(struct group_reader *reading, struct view *view,
                                      const struct cohort *cohort)
{
    const struct filter *filter = reading->filter;
    const struct condition *kinds = filter_condition(filter, "run.kind");
    struct filter wide = *filter;
    memset(&wide.conditions, 0, sizeof wide.conditions);
    for (size_t i = 0; i < filter->conditions.count; i++) {
        const struct condition *condition = &filter->conditions.items[i];
        bool picks = is_location(condition->key) || view_key_varies(view, condition->key);
        struct filter *to = picks ? &reading->picks : &wide;
        *arena_push(&reading->arena, &to->conditions) = *condition;
    }
    wide.from_ms = reading->window.from_ms;
    wide.to_ms = MIN(wide.to_ms, reading->window.to_ms);
    wide.only_ok = true;
    wide.without_probes =
        filter->without_probes || !kinds ||
        text_find(run_kind_name(RUN_PROBE), kinds->any_of.items, kinds->any_of.count) < 0;
    filter_prefer_results(&wide);
    return cohort_select(cohort, view, &wide, &reading->arena);
}

/* The cases of the peer groups that have a picked location, by peer group. Returns how many. */
static size_t list_members(const struct group_reader *reading, const struct selection *selection,
                           struct group_member *members)
{
    struct hash_map wanted = {0};
    size_t count = 0, ignored;
    for (size_t i = 0; i < selection->cases.count; i++) {
        struct selected_case selected = selection->cases.items[i];
        const struct labels *labels = &selected.stored->labels;
        members[i] =
            (struct group_member){peer_group_of(labels),
                                  {labels_get(labels, "hardware"), labels_get(labels, "host"),
                                   labels_get(labels, "device")},
                                  selected};
        if (location_is_picked(reading, selected.stored))
            hash_map_intern(&wanted, members[i].peer_group, 0);
    }
    for (size_t i = 0; i < selection->cases.count; i++)
        if (members[i].selected.stored->metric_count &&
            hash_map_get(&wanted, members[i].peer_group, &ignored))
            members[count++] = members[i];
    hash_map_free(&wanted);
    array_sort(members, count, sizeof *members, compare_members);
    for (size_t i = 0; i < count; i++)
        members[i].rank = i;
    return count;
}

bool peer_groups_read(struct view *view, const struct filter *filter, const struct cohort *cohort,
                      struct window window, struct run_table *run_table,
                      void (*visit)(void *, struct peer_group *), void *context, struct error *err)
{
    struct group_reader reading = {view, filter, .window = window, .run_table = run_table};
    struct selection selection = select_widely(&reading, view, cohort);
    struct filter proofs = {.to_ms = selection.filter.to_ms, .shapes = filter->shapes};
    cohort_narrow(cohort, view, &reading.arena, &proofs);
    reading.marks = proof_marks_read(view, &proofs);
    struct group_member *members =
        arena_new(&reading.arena, selection.cases.count, sizeof *members);
    reading.first_piece = arena_new(&reading.arena, selection.cases.count, sizeof(size_t));
    size_t count = list_members(&reading, &selection, members);
    bool ok = true;
    size_t series_a_scan = size_first_scan(&reading, selection, members, count);
    for (size_t first = 0, end = 0; ok && first < count; first = end) {
        for (size_t series_count = 0;
             end < count && (series_count < series_a_scan ||
                             hash_equal(members[end - 1].peer_group, members[end].peer_group));
             end++)
            series_count += filter->metric ? 1 : members[end].selected.stored->metric_count;
        ok = scan_members(&reading, &selection, members + first, end - first, err);
        series_a_scan = size_next_scan(&reading);
        if (ok)
            visit_pieces(&reading, visit, context);
        for (size_t i = 0; i < reading.pieces.count; i++)
            free(reading.pieces.items[i].points.items);
    }
    free(reading.pieces.items);
    free(reading.details.items);
    free(reading.points.items);
    free(reading.metric_identities.items);
    proof_marks_free(&reading.marks);
    arena_free(&reading.peer_group_arena);
    arena_free(&reading.arena);
    return ok && view_ok(view, err);
}
