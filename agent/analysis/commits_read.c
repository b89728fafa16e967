#include "agent/analysis/commits_read.h"

#include "agent/analysis/git_history_read.h"
#include "agent/analysis/stored_cases.h"

#include <stdlib.h>

struct counted_row {
    size_t version;
    uint64_t origin, flags;
};

struct commit_lister {
    struct arena *arena;
    version_list *versions;
    struct hash *contexts; /* of each case: its suite and branch */
    struct hash_map positions;

    /* The timeline under way, and how many cases have shared it. */
    uint64_t timeline, case_count;
    struct hash context;
    ARRAY(struct counted_row) counted;
};

static void end_timeline(struct commit_lister *lister)
{
    for (size_t i = 0; i < lister->counted.count; i++) {
        struct counted_row row = lister->counted.items[i];
        struct version *version = &lister->versions->items[row.version];
        enum status status = row_status(row.flags);
        version->records += lister->case_count;
        version->failures +=
            status == STATUS_OK || status == STATUS_SKIPPED ? 0 : lister->case_count;
        version->tainted += row.flags & ROW_TAINTED ? lister->case_count : 0;
    }
    lister->counted.count = lister->case_count = 0;
}

static void note_row(struct commit_lister *lister, const struct rows *rows, size_t row)
{
    const struct run *run = view_glance_at_run(rows->view, rows->origin[row]);
    struct version seen = {.commit = run->commit,
                           .repo = run->repo,
                           .commit_time_ms = run->commit_time_ms,
                           .first_ms = rows->time_ms[row],
                           .last_ms = rows->time_ms[row],
                           .only_probes = rows->flags[row] & ROW_PROBE,
                           .has_report = rows->flags[row] & ROW_HAS_REPORT};
    version_list *versions = lister->versions;
    struct hash key = hash_of_ids(lister->context.low + (uintptr_t)run->commit,
                                  lister->context.high + seen.only_probes);
    size_t position = hash_map_intern(&lister->positions, key, versions->count);
    if (position == versions->count) {
        seen.suite = case_label(rows->stored, "suite");
        seen.branch = case_label(rows->stored, "branch");
        *arena_push(lister->arena, versions) = seen;
    } else {
        version_merge(&versions->items[position], &seen);
    }
    *array_push(&lister->counted) =
        (struct counted_row){position, rows->origin[row], rows->flags[row]};
}

/* The cases of a run are often measured one after the other, and differ only in their times. */
static bool has_same_runs(const struct commit_lister *lister, const struct rows *rows)
{
    bool same = rows->count == lister->counted.count;
    for (size_t row = 0; same && row < rows->count; row++)
        same = rows->origin[row] == lister->counted.items[row].origin &&
               rows->flags[row] == lister->counted.items[row].flags;
    return same;
}

static void widen_versions(struct commit_lister *lister, const struct rows *rows)
{
    for (size_t row = 0; row < rows->count; row++) {
        struct version *version = &lister->versions->items[lister->counted.items[row].version];
        version->first_ms = MIN(version->first_ms, rows->time_ms[row]);
        version->last_ms = MAX(version->last_ms, rows->time_ms[row]);
    }
}

static bool count_rows(void *context, struct rows *rows, struct error *err)
{
    (void)err;
    struct commit_lister *lister = context;
    bool is_new_timeline = rows->timeline != lister->timeline;
    lister->timeline = rows->timeline;
    if (!hash_equal(lister->contexts[rows->position], lister->context) ||
        (is_new_timeline && !has_same_runs(lister, rows))) {
        end_timeline(lister);
        lister->context = lister->contexts[rows->position];
        for (size_t row = 0; row < rows->count; row++)
            note_row(lister, rows, row);
    } else if (is_new_timeline) {
        widen_versions(lister, rows);
    }
    lister->case_count++;
    return true;
}

bool commits_read(struct view *view, const struct filter *filter, const struct condition *reporters,
                  struct arena *arena, version_list *versions, struct error *err)
{
    struct selection selection = view_select(view, filter);
    struct commit_lister lister = {.arena = arena, .versions = versions};
    lister.contexts = memory_new(selection.cases.count, sizeof *lister.contexts);
    for (size_t i = 0; i < selection.cases.count; i++)
        lister.contexts[i] = case_hash_keys(selection.cases.items[i].stored,
                                            (const char *const[]){"suite", "branch"}, 2);
    bool ok = view_scan(&selection, count_rows, &lister, err);
    end_timeline(&lister);
    hash_map_free(&lister.positions);
    free(lister.contexts);
    selection_release(&selection);
    free(lister.counted.items);
    for (size_t i = 0; i < versions->count; i++)
        versions->items[i].hosts = reporters;
    if (ok)
        git_history_apply(view, arena, versions);
    return ok && view_ok(view, err);
}
