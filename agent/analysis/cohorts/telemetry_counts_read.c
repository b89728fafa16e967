#include "agent/analysis/cohorts/telemetry_counts_read.h"

#include "agent/analysis/cohorts/kept_findings.h"
#include "agent/analysis/keys.h"
#include "proto/base/text.h"

#include <stdlib.h>

enum {
    USUAL_SPAN_RECORDS = 4000000, /* about an hour of 10,000 GPUs */
    PAGE_WEIGHT = 1024 * 1024,
    MOST_WEIGHT = 256 * PAGE_WEIGHT, /* of the journal; with more, it counts afresh */
};

struct span_count {
    uint64_t records;
    int64_t last_ms;
};

/* It lasts until the next one starts. */
struct counted_span {
    int64_t from_ms;
    struct span_count all;
    ARRAY(struct span_count) groups; /* may lack the last ones */
};

static uint64_t span_records(const struct telemetry_counts *counts)
{
    return counts->span_records ? counts->span_records : USUAL_SPAN_RECORDS;
}

static size_t find_group(struct telemetry_counts *counts, const struct labels *labels)
{
    static const char *const keys[] = {"host", "hardware", "suite"};
    struct hash key = {0};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        key = hash_join_text(key, labels_get(labels, keys[i]));
    size_t at = hash_map_intern(&counts->positions, key, counts->groups.count);
    if (at == counts->groups.count) {
        struct labels *group = array_push(&counts->groups);
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            labels_set(&counts->arena, group, keys[i], labels_get(labels, keys[i]));
    }
    return at;
}

static void add_count(struct span_count *sum, struct span_count more)
{
    sum->records += more.records;
    sum->last_ms = MAX(sum->last_ms, more.last_ms);
}

static void add_to_span(struct counted_span *span, size_t group, struct span_count count)
{
    while (span->groups.count <= group)
        array_push(&span->groups);
    add_count(&span->groups.items[group], count);
    add_count(&span->all, count);
}

static bool is_telemetry(const struct labels *labels)
{
    return text_equal(labels_get(labels, "suite"), TELEMETRY_SUITE);
}

static struct selection select_telemetry(struct view *view, const struct value *shapes,
                                         struct arena *arena)
{
    struct filter filter = FILTER_ALL;
    filter.shapes = shapes;
    filter_add(arena, &filter, "suite", TELEMETRY_SUITE, false);
    struct selection selection = view_select(view, &filter);
    size_t kept = 0;
    for (size_t i = 0; i < selection.cases.count; i++)
        if (is_telemetry(&selection.cases.items[i].stored->labels))
            selection.cases.items[kept++] = selection.cases.items[i];
    selection.cases.count = kept;
    return selection;
}

/* Adds the spans of this time, or none if it has no records. Returns how many records it has. */
static uint64_t count_time(struct telemetry_counts *counts, struct selection selection,
                           int64_t from_ms, int64_t to_ms)
{
    struct arena scratch = {0};
    struct counted_span span = {from_ms};
    int64_t first_ms = INT64_MAX;
    selection.filter.from_ms = from_ms;
    selection.filter.to_ms = to_ms;
    const struct extent *extents =
        selection.cases.count ? view_extents(&selection, &scratch) : NULL;
    for (size_t i = 0; i < selection.cases.count; i++) {
        if (!extents[i].records)
            continue;
        add_to_span(&span, find_group(counts, &selection.cases.items[i].stored->labels),
                    (struct span_count){extents[i].records, extents[i].last_ms});
        first_ms = MIN(first_ms, extents[i].first_ms);
    }
    arena_free(&scratch);
    counts->counted += span.all.records;
    int64_t parts = (int64_t)(span.all.records / span_records(counts));
    if (parts > 1 && first_ms < span.all.last_ms) {
        free(span.groups.items);
        int64_t width_ms = (span.all.last_ms - first_ms) / parts + 1;
        for (int64_t start_ms = first_ms; start_ms <= span.all.last_ms; start_ms += width_ms)
            count_time(counts, selection, start_ms, MIN(start_ms + width_ms, to_ms));
    } else if (span.all.records) {
        *array_push(&counts->spans) = span;
    }
    return span.all.records;
}

/* Spans can only have lost records, so the others are right once `lost` are found missing. */
static void count_again(struct telemetry_counts *counts, struct view *view,
                        const struct value *shapes, uint64_t lost)
{
    struct arena scratch = {0};
    struct selection selection = select_telemetry(view, shapes, &scratch);
    __auto_type old = counts->spans;
    memset(&counts->spans, 0, sizeof counts->spans);
    for (size_t i = 0; i < old.count; i++) {
        if (!lost) {
            *array_push(&counts->spans) = old.items[i];
            continue;
        }
        int64_t to_ms = i + 1 < old.count ? old.items[i + 1].from_ms : FILTER_ALL.to_ms;
        lost -= old.items[i].all.records;
        lost += count_time(counts, selection, old.items[i].from_ms, to_ms);
        free(old.items[i].groups.items);
    }
    if (!counts->spans.count)
        array_push(&counts->spans);
    counts->spans.items[0].from_ms = 0;
    free(old.items);
    arena_free(&scratch);
}

static struct counted_span *span_at(struct telemetry_counts *counts, int64_t time_ms)
{
    struct counted_span *span = &counts->spans.items[counts->spans.count - 1];
    if (span->all.records >= span_records(counts) && time_ms > span->all.last_ms)
        *(span = array_push(&counts->spans)) = (struct counted_span){time_ms};
    while (span > counts->spans.items && span->from_ms > time_ms)
        span--;
    return span;
}

static bool take_batch(void *context, const struct batch *batch, struct error *err)
{
    (void)err;
    struct telemetry_counts *counts = context;
    counts->store_records += batch->records.count;
    for (size_t i = 0; i < batch->records.count; i++) {
        const struct record *record = &batch->records.items[i];
        if (is_telemetry(&record->labels))
            add_to_span(span_at(counts, record->time_ms), find_group(counts, &record->labels),
                        (struct span_count){1, record->time_ms});
    }
    return true;
}

static bool can_follow(const struct telemetry_counts *counts, struct view *view)
{
    return counts->is_read && counts->revision == view_revision(view) &&
           journal_has(view, counts->cursor);
}

/* Reads up to the end of the relay's last view, or until it must start again. */
static bool read_arrivals(struct telemetry_counts *counts, struct view_relay *relay,
                          const struct value *shapes, struct error *err)
{
    struct filter all = FILTER_ALL;
    all.shapes = shapes;
    struct view *view = view_relay_next(relay);
    counts->is_read =
        counts->is_read && journal_is_light_after(view, counts->cursor.batch_number, MOST_WEIGHT);
    for (;; view = view_relay_next(relay)) {
        struct journal_page page = {counts->cursor.batch_number, journal_end(view).batch_number,
                                    PAGE_WEIGHT, take_batch, counts};
        counts->is_read = can_follow(counts, view);
        if (!counts->is_read || page.after == page.until)
            return true;
        if (!journal_read(view, &all, &page, err))
            return false;
        if (page.after == page.until)
            return true;
        counts->cursor = journal_cursor(view, page.after);
    }
}

bool telemetry_counts_update(struct telemetry_counts *counts, struct view_relay *relay,
                             const struct value *shapes, struct error *err)
{
    bool ok = read_arrivals(counts, relay, shapes, err);
    struct view *view = relay->view;
    uint64_t records = view_totals(view).records, lost = counts->store_records - records;
    if (!counts->is_read) {
        telemetry_counts_clear(counts);
        array_push(&counts->spans);
    }
    if (ok && (lost || !counts->is_read))
        count_again(counts, view, shapes, counts->is_read ? lost : UINT64_MAX);
    counts->cursor = journal_end(view);
    counts->revision = view_revision(view);
    counts->store_records = records;
    return counts->is_read = ok && view_ok(view, err);
}

group_list telemetry_counts_list(const struct telemetry_counts *counts, struct arena *arena)
{
    struct span_count *sums = arena_new(arena, counts->groups.count, sizeof *sums);
    for (size_t i = 0; i < counts->spans.count; i++)
        for (size_t j = 0; j < counts->spans.items[i].groups.count; j++)
            add_count(&sums[j], counts->spans.items[i].groups.items[j]);
    group_list groups = {0};
    for (size_t i = 0; i < counts->groups.count; i++)
        if (sums[i].records)
            *arena_push(arena, &groups) =
                (struct case_group){labels_copy(arena, &counts->groups.items[i]),
                                    {sums[i].records, .last_ms = sums[i].last_ms}};
    return groups;
}

void telemetry_counts_clear(struct telemetry_counts *counts)
{
    for (size_t i = 0; i < counts->spans.count; i++)
        free(counts->spans.items[i].groups.items);
    free(counts->spans.items);
    free(counts->groups.items);
    hash_map_free(&counts->positions);
    arena_free(&counts->arena);
    *counts = (struct telemetry_counts){counts->span_records, counts->counted};
}

static bool update(void *state, struct store_survey *survey, struct error *err)
{
    return telemetry_counts_update(state, &survey->relay, survey->config->shapes, err);
}

static void clear(void *state)
{
    telemetry_counts_clear(state);
}

static const struct kept_subject subject = {sizeof(struct telemetry_counts), .all_branches = true,
                                            .update = update, .clear = clear};

bool telemetry_counts_read(struct view *view, const struct analysis_config *config,
                           struct arena *arena, group_list *groups, struct error *err)
{
    struct kept_state taken;
    if (!kept_findings_take(&subject, view, config, &taken, err))
        return false;
    bool ok = kept_state_update(&taken, err);
    *groups = ok ? telemetry_counts_list(taken.state, arena) : (group_list){0};
    kept_findings_release(&taken);
    return ok;
}
