#include "agent/analysis/cohorts/host_index_read.h"

#include "agent/analysis/proof.h"
#include "proto/base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    SERIES_A_SHARE = 32 * 1024,
    PAGE_WEIGHT = 1024 * 1024,
    /* Reading more of the journal than this, and than a part of it, is slower than a new start. */
    MOST_WEIGHT = 64 * PAGE_WEIGHT,
    MOST_JOURNAL_PART = 8,
};

static const char *const place_keys[] = {"device", "host", "suite", "branch", "hardware"};

/* Results come run by run, so most have the place of the one before. */
struct place_finder {
    struct host_index *host_index;
    struct host_index_place place;
    const char *values[COUNT_OF(place_keys)];
    bool has_place;
};

/* The labels must last as long as the finder. */
static struct host_index_place find_place(struct place_finder *finder, const struct labels *labels)
{
    bool is_same = finder->has_place;
    for (size_t i = 0; i < COUNT_OF(place_keys); i++) {
        const char *value = labels_get(labels, place_keys[i]);
        is_same = is_same && text_equal(value, finder->values[i]);
        finder->values[i] = value;
    }
    finder->has_place = true;
    return finder->place =
               is_same ? finder->place : host_index_place_of(finder->host_index, labels);
}

struct host_index_scan {
    struct place_finder finder;
    struct {
        struct host_index_place place;
        bool has_place;
    } * cases;
    struct host_index_place place; /* where this timeline was noted last */
    uint64_t timeline;
};

static bool take_rows(void *context, struct rows *rows, struct error *err)
{
    (void)err;
    struct host_index_scan *scan = context;
    __auto_type known = &scan->cases[rows->position];
    if (!known->has_place)
        known->place = find_place(&scan->finder, &rows->stored->labels);
    known->has_place = true;
    if (rows->timeline == scan->timeline &&
        !memcmp(&known->place, &scan->place, sizeof scan->place))
        return true;
    scan->timeline = rows->timeline;
    scan->place = known->place;
    for (size_t row = 0; row < rows->count; row++)
        host_index_note(scan->finder.host_index, scan->place, rows->time_ms[row],
                        row_status(rows->flags[row]), rows->flags[row] & ROW_HAS_REPORT);
    return true;
}

bool host_index_read(struct host_index *host_index, struct view_relay *relay,
                     const struct filter *scope, struct error *err)
{
    struct filter filter = *scope;
    struct arena arena = {0};
    view_plan_shares(relay->view, &filter, SERIES_A_SHARE, &arena);
    bool ok = view_ok(relay->view, err);
    for (filter.share = 0; ok && filter.share < filter.shares; filter.share++) {
        struct view *view = view_relay_next(relay);
        struct selection selection = view_select(view, &filter);
        struct host_index_scan scan = {{host_index}, .timeline = UINT64_MAX};
        scan.cases = memory_new(selection.cases.count + 1, sizeof *scan.cases);
        ok = view_scan(&selection, take_rows, &scan, err) && view_ok(view, err);
        free(scan.cases);
    }
    arena_free(&arena);
    return ok;
}

struct arrivals {
    struct host_index *host_index;
    uint32_t stamp; /* that it gets if there are any */
};

/* Of probes, only a proof matters to a cohort: it may say that a result was noise. */
static bool take_batch(void *context, const struct batch *batch, struct error *err)
{
    (void)err;
    const struct arrivals *arrivals = context;
    struct host_index *host_index = arrivals->host_index;
    struct place_finder finder = {host_index};
    for (size_t i = 0; i < batch->records.count; i++) {
        const struct record *record = &batch->records.items[i];
        host_index->stamp = arrivals->stamp;
        host_index_note_sender(host_index, labels_get(&record->labels, "host"));
        if (record->run.kind != RUN_PROBE)
            host_index_note(host_index, find_place(&finder, &record->labels), record->time_ms,
                            record->status, record->run.report != NULL);
        else if (labels_get(&record->labels, PROOF_LABEL))
            host_index_touch(host_index, &record->labels, record->time_ms);
    }
    return true;
}

static bool read_arrivals(struct store_host_index *all, struct view_relay *relay, uint64_t until,
                          struct filter results, struct error *err)
{
    struct arrivals arrivals = {&all->host_index, all->host_index.stamp + 1};
    struct journal_page page = {all->cursor.batch_number, until, PAGE_WEIGHT, take_batch,
                                &arrivals};
    bool ok = true;
    while (ok && page.after < page.until)
        ok = journal_read(view_relay_next(relay), &results, &page, err);
    return ok;
}

static bool is_of_history(const struct store_host_index *all, struct view *view)
{
    return all->is_read && all->revision == view_revision(view) && journal_has(view, all->cursor);
}

static bool is_near_end(const struct store_host_index *all, struct view *view, struct cursor end)
{
    uint64_t after = all->cursor.batch_number;
    return end.batch_number - after <= after / MOST_JOURNAL_PART ||
           journal_is_light_after(view, after, MOST_WEIGHT);
}

bool store_host_index_update(struct store_host_index *all, struct view_relay *relay,
                             const struct value *shapes, struct error *err)
{
    bool follows = is_of_history(all, relay->view);
    /* Another thread may have moved on with a later view while this one waited. */
    if (all->is_read && !follows && view_ok(relay->view, err)) {
        view_relay_renew(relay);
        follows = is_of_history(all, relay->view);
    }
    struct cursor end = journal_end(relay->view);
    uint64_t revision = view_revision(relay->view);
    follows = follows && is_near_end(all, relay->view, end);
    if (!view_ok(relay->view, err))
        return false;
    struct filter results = FILTER_ALL;
    results.without_telemetry = true;
    results.without_probes = !follows;
    results.shapes = shapes;
    if (!follows) {
        host_index_clear(&all->host_index);
        all->host_index.first_stamp = ++all->host_index.stamp;
        all->is_read = false;
    }
    if (!(follows ? read_arrivals(all, relay, end.batch_number, results, err)
                  : host_index_read(&all->host_index, relay, &results, err)))
        return false;
    *all = (struct store_host_index){all->host_index, true, end, revision};
    return true;
}
