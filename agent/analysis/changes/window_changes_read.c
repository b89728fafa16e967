#include "agent/analysis/changes/window_changes_read.h"

#include "agent/analysis/changes/cause.h"
#include "agent/analysis/changes/conditions_read.h"
#include "agent/analysis/changes/detector.h"
#include "agent/analysis/changes/handover.h"
#include "agent/analysis/changes/runner_pools.h"

#include <stdlib.h>

struct window_reader {
    const struct window_question *question;
    const struct window_changes *earlier;
    struct window_changes *result;
    struct run_table met; /* the runs of its points */
    struct detector detector;
    change_list found, inherited; /* the second has a place for each earlier change */
    bool *is_outgrown;            /* for each earlier short series */
    struct runner_pools pools;
    bool pools_are_judged;
};

static int compare_keys(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static const uint64_t *find_short(const struct window_changes *changes, uint64_t key)
{
    return changes->short_series.count
               ? bsearch(&key, changes->short_series.items, changes->short_series.count, sizeof key,
                         compare_keys)
               : NULL;
}

bool window_changes_judged(const struct window_changes *changes, uint64_t key)
{
    return !find_short(changes, key);
}

/* The others are there only as peers: the earlier window has seen all of their points. */
static bool is_active(const struct window_reader *reader, const struct series *series)
{
    return series->newest_ms >= reader->result->window.new_ms;
}

static void count_series(struct window_reader *reader, const struct series *series)
{
    struct window_changes *result = reader->result;
    const uint64_t *was_short = find_short(reader->earlier, series->key);
    if (was_short)
        reader->is_outgrown[was_short - reader->earlier->short_series.items] = true;
    bool is_new = series->oldest_ms >= result->window.new_ms;
    result->series += is_new;
    result->active++;
    result->all_active_ms = MIN(result->all_active_ms, series->newest_ms);
    if ((is_new || was_short) && series->points.count < STEP_MIN_POINTS)
        *array_push(&result->short_series) = series->key;
    else
        result->active_judged++;
}

static struct stepped_series *find_steps(struct window_reader *reader,
                                         struct peer_group *peer_group)
{
    struct arena *arena = peer_group->arena;
    struct stepped_series *stepped_list = arena_new(arena, peer_group->count, sizeof *stepped_list);
    for (size_t i = 0; i < peer_group->count; i++) {
        struct series *series = &peer_group->all_series[i];
        double known_spike = 0;
        series->past = past_noise_get(&reader->earlier->noise, series->key);
        if (reader->pools_are_judged)
            known_spike = runner_pools_drop_bad_nights(&reader->pools, series, &reader->met);
        else if (is_active(reader, series))
            count_series(reader, series);
        stepped_list[i] = stepped_series_of(arena, series, &reader->met, known_spike);
    }
    stepped_series_doubt_lone_jumps(arena, stepped_list, peer_group->count, &reader->met);
    for (size_t i = 0; i < peer_group->count; i++) {
        if (reader->pools_are_judged)
            runner_pools_add_steps(&reader->pools, arena, &stepped_list[i], &reader->met);
        else
            runner_pools_add(&reader->pools, &stepped_list[i], &reader->met);
    }
    return stepped_list;
}

static void keep_runs(struct window_reader *reader, struct change_place *place)
{
    struct run_table *kept = reader->question->run_table;
    place->before_run = run_table_keep(kept, &reader->met, place->before_run);
    place->after_run = run_table_keep(kept, &reader->met, place->after_run);
}

static struct change_run inherited_by(const struct window_reader *reader, uint64_t key)
{
    const change_list *earlier = &reader->earlier->changes;
    size_t first = 0, end = earlier->count;
    while (first < end) {
        size_t middle = (first + end) / 2;
        if (earlier->items[middle]->evidence->series_key < key)
            first = middle + 1;
        else
            end = middle;
    }
    while (end < earlier->count && earlier->items[end]->evidence->series_key == key)
        end++;
    return (struct change_run){end > first ? reader->inherited.items + first : NULL, end - first};
}

static void drop_gaps(change_list *changes, size_t first)
{
    size_t kept = first;
    for (size_t i = first; i < changes->count; i++)
        if (changes->items[i] && !changes->items[i]->evidence->is_rounding)
            changes->items[kept++] = changes->items[i];
    changes->count = kept;
}

static void take_series(struct window_reader *reader, const struct peer_group *peer_group,
                        const struct stepped_series *stepped_list, size_t own)
{
    const struct series *series = &peer_group->all_series[own];
    change_list *found = &reader->found;
    size_t first = found->count;
    detect_changes(&reader->detector, peer_group, stepped_list, own);
    for (size_t i = first; i < found->count; i++) {
        struct change_evidence *evidence = found->items[i]->evidence;
        evidence->peer_group_key = peer_group->key;
        evidence->cohort_key = reader->question->cohort->key.low;
        evidence->own_place = evidence->chosen;
        for (size_t j = 0; j < evidence->place_count; j++)
            keep_runs(reader, &evidence->places[j]);
        if (evidence->upgrade)
            keep_runs(reader, &evidence->upgrade->place);
    }
    if (!reader->question->earlier)
        return;
    struct change_run later = {first < found->count ? found->items + first : NULL,
                               found->count - first};
    hand_over(&reader->result->arena, reader->result->window, series,
              inherited_by(reader, series->key), later);
    drop_gaps(found, first);
}

static void take_peer_group(void *context, struct peer_group *peer_group)
{
    struct window_reader *reader = context;
    const struct stepped_series *stepped_list = find_steps(reader, peer_group);
    for (size_t i = 0; i < peer_group->count; i++) {
        if (reader->result->window.to_ms != WINDOW_OPEN_MS)
            past_noise_add(&reader->result->noise, stepped_list[i].series->key,
                           signal_past_noise(&stepped_list[i].signal));
        if (is_active(reader, stepped_list[i].series))
            take_series(reader, peer_group, stepped_list, i);
    }
}

static bool read_once(struct view *view, struct window_reader *reader, struct error *err)
{
    const struct window_question *question = reader->question;
    reader->found.count = reader->inherited.count = reader->result->noise.count = 0;
    detector_forget_texts(&reader->detector);
    arena_free(&reader->result->arena);
    for (size_t i = 0; i < reader->earlier->changes.count; i++)
        *array_push(&reader->inherited) = reader->earlier->changes.items[i];
    return peer_groups_read(view, question->scope, question->cohort, question->window, &reader->met,
                            take_peer_group, reader, err);
}

struct numbered_change {
    uint64_t series_key, number;
    struct change *change;
};

static int compare_numbered(const void *left, const void *right)
{
    const struct numbered_change *a = left, *b = right;
    return a->series_key != b->series_key ? COMPARE(a->series_key, b->series_key)
                                          : COMPARE(a->number, b->number);
}

static void join_changes(struct window_reader *reader)
{
    const change_list *inherited = &reader->inherited, *found = &reader->found;
    struct numbered_change *later = memory_new(found->count + 1, sizeof *later);
    for (size_t i = 0; i < found->count; i++)
        later[i] =
            (struct numbered_change){found->items[i]->evidence->series_key, i, found->items[i]};
    array_sort(later, found->count, sizeof *later, compare_numbered);
    for (size_t i = 0, j = 0; i < inherited->count || j < found->count;) {
        bool is_earlier =
            j == found->count || (i < inherited->count &&
                                  inherited->items[i]->evidence->series_key <= later[j].series_key);
        *array_push(&reader->result->changes) =
            is_earlier ? inherited->items[i++] : later[j++].change;
    }
    free(later);
}

static void finish(struct view *view, struct window_reader *reader)
{
    struct window_changes *result = reader->result;
    struct run_table *kept = reader->question->run_table;
    conditions_read(view, &reader->found, &result->arena);
    drop_gaps(&reader->found, 0);
    drop_gaps(&reader->inherited, 0);
    for (size_t i = 0; i < reader->found.count; i++)
        cause_decide(reader->found.items[i], kept);
    join_changes(reader);
    for (size_t i = 0; i < reader->earlier->short_series.count; i++)
        if (!reader->is_outgrown[i])
            *array_push(&result->short_series) = reader->earlier->short_series.items[i];
    array_sort(result->short_series.items, result->short_series.count, sizeof(uint64_t),
               compare_keys);
    if (result->window.to_ms != WINDOW_OPEN_MS)
        runner_pools_tell_noise(&reader->pools, &result->noise);
    past_noise_sort(&result->noise);
    result->commits = run_table_keep_order(kept, &reader->met, &result->arena);
}

struct window_changes *
window_changes_read(struct view *view, const struct window_question *question, struct error *err)
{
    static const struct window_changes none;
    const struct window_changes *earlier = question->earlier ? question->earlier : &none;
    struct window_changes *result = memory_new(1, sizeof *result);
    *result = (struct window_changes){question->window, .series = earlier->series,
                                      .all_active_ms = INT64_MAX};
    struct window_reader reader = {question, earlier, result};
    reader.detector =
        (struct detector){question->config, &reader.met, &result->arena, &reader.found};
    reader.is_outgrown = memory_new(earlier->short_series.count + 1, sizeof(bool));
    bool ok = read_once(view, &reader, err);
    reader.pools_are_judged = true;
    if (ok && runner_pools_judge(&reader.pools, &earlier->noise))
        ok = read_once(view, &reader, err);
    if (ok)
        finish(view, &reader);
    detector_forget_texts(&reader.detector);
    runner_pools_free(&reader.pools);
    run_table_free(&reader.met);
    free(reader.found.items);
    free(reader.inherited.items);
    free(reader.is_outgrown);
    if (ok && view_ok(view, err))
        return result;
    window_changes_free(result);
    return NULL;
}

void window_changes_free(void *window_changes)
{
    struct window_changes *changes = window_changes;
    free(changes->changes.items);
    free(changes->short_series.items);
    free(changes->noise.items);
    arena_free(&changes->arena);
    free(changes);
}
