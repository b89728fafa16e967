#include "agent/analysis/git_history_read.h"

#include "proto/base/text.h"

#include <stdlib.h>

enum {
    /* Some of the latest runs may be of older agents, or imported without a repository. */
    MAX_TRIES = 4
};

struct report_place {
    int64_t time_ms;
    struct record_ref ref;
};

/* Keeps the latest MAX_TRIES, the latest first. */
static bool note_reports(void *context, struct rows *rows, struct error *err)
{
    (void)err;
    struct report_place *latest = context;
    for (size_t row = rows->count; row-- > 0;) {
        if (!(rows->flags[row] & ROW_HAS_REPORT))
            continue;
        size_t at = MAX_TRIES;
        while (at > 0 &&
               (!latest[at - 1].ref.stored || latest[at - 1].time_ms < rows->time_ms[row]))
            at--;
        if (at == MAX_TRIES)
            break;
        memmove(latest + at + 1, latest + at, (MAX_TRIES - at - 1) * sizeof *latest);
        latest[at] = (struct report_place){rows->time_ms[row], rows_ref(rows, row)};
    }
    return true;
}

struct git_history git_history_read(struct view *view, const struct version *version,
                                    struct arena *arena)
{
    struct filter filter = FILTER_ALL;
    filter.without_probes = !version->only_probes;
    filter_add(arena, &filter, "suite", version->suite ? version->suite : "", false);
    filter_add(arena, &filter, "branch", version->branch ? version->branch : "", false);
    if (version->commit)
        filter_add(arena, &filter, "commit", version->commit, false);
    if (version->hosts)
        *arena_push(arena, &filter.conditions) = *version->hosts;
    struct selection selection = view_select(view, &filter);
    struct report_place latest[MAX_TRIES] = {0};
    struct git_history history = {0};
    if (!view_scan(&selection, note_reports, latest, &(struct error){0}))
        return history;
    for (size_t i = 0; i < MAX_TRIES && latest[i].ref.stored; i++) {
        struct record record = RECORD_INIT;
        view_read_details(view, latest[i].ref, arena, &record);
        history = git_history_of_report(record.run.report);
        if (history.ancestors || history.default_branch)
            break;
    }
    return history;
}

/* The parts of one suite's versions, or of one of its branches. */
struct parts {
    struct version *items;
    size_t count;
};

static int compare_names(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

static int compare_parts(const void *a, const void *b)
{
    const struct version *x = a, *y = b;
    int order = compare_names(x->suite, y->suite);
    return order ? order : compare_names(x->branch, y->branch);
}

static int compare_last_records(const void *a, const void *b)
{
    int order = COMPARE(((const struct version *)b)->last_ms, ((const struct version *)a)->last_ms);
    return order ? order : version_compare(a, b);
}

/* Reading every commit's history would take too long. The tip is the latest commit by date, the one
 * that came last, or the one that ran last. Where these are one, only a branch that is a base needs
 * its history: each costs a remote store some queries, and old pull requests pile up. */
static void order_branch(struct view *view, struct arena *arena, struct parts parts, bool is_base)
{
    struct arena scratch = {0};
    version_list results = {0};
    for (size_t i = 0; i < parts.count; i++)
        if (!parts.items[i].only_probes && parts.items[i].commit && parts.items[i].branch)
            *arena_push(&scratch, &results) = parts.items[i];
    version_list versions = versions_merged(&scratch, &results, VERSION_BY_SUITE);
    size_t came_last = 0, ran_last = 0, count = 0;
    for (size_t i = 1; i < versions.count; i++) {
        came_last = versions.items[i].first_ms > versions.items[came_last].first_ms ? i : came_last;
        ran_last = versions.items[i].last_ms > versions.items[ran_last].last_ms ? i : ran_last;
    }
    bool needs_history = versions.count > 1 && (is_base || came_last || ran_last);
    struct version_history histories[3];
    for (size_t i = versions.count; needs_history && i-- > 0;)
        if ((i == 0 || i == came_last || i == ran_last) && versions.items[i].repo)
            histories[count++] = (struct version_history){
                &versions.items[i], git_history_read(view, &versions.items[i], arena)};
    git_history_order(&versions, histories, count);
    struct hash_map positions = {0};
    for (size_t i = 0; count && i < versions.count; i++)
        hash_map_intern(&positions, hash_text(versions.items[i].commit), i);
    for (size_t i = 0, at; count && i < parts.count; i++) {
        struct version *part = &parts.items[i];
        if (part->commit && hash_map_get(&positions, hash_text(part->commit), &at)) {
            part->order_ms = versions.items[at].order_ms;
            part->is_dropped = versions.items[at].is_dropped;
        }
    }
    hash_map_free(&positions);
    arena_free(&scratch);
}

static bool has_results_on(struct parts suite, const char *branch)
{
    for (size_t i = 0; branch && i < suite.count; i++)
        if (!suite.items[i].only_probes && text_equal(suite.items[i].branch, branch))
            return true;
    return false;
}

static const char *recorded_default(struct view *view, struct arena *arena, struct parts suite)
{
    version_list latest = {0};
    for (size_t i = 0; i < suite.count; i++)
        if (suite.items[i].branch && (suite.items[i].repo || suite.items[i].has_report))
            *array_push(&latest) = suite.items[i];
    array_sort(latest.items, latest.count, sizeof *latest.items, compare_last_records);
    const char *branch = NULL;
    for (size_t i = 0; !branch && i < MIN(latest.count, MAX_TRIES); i++)
        branch = git_history_read(view, &latest.items[i], arena).default_branch;
    free(latest.items);
    return branch;
}

static const char *find_default_branch(struct view *view, struct arena *arena, struct parts suite)
{
    const char *branch = has_results_on(suite, "main")     ? "main"
                         : has_results_on(suite, "master") ? "master"
                                                           : NULL;
    bool is_alone = branch && !compare_parts(suite.items, &suite.items[suite.count - 1]);
    const char *recorded = is_alone ? NULL : recorded_default(view, arena, suite);
    return has_results_on(suite, recorded) ? recorded : branch;
}

static void apply_to_suite(struct view *view, struct arena *arena, struct parts suite)
{
    const char *usual = find_default_branch(view, arena, suite);
    for (size_t first = 0, end = 1; end <= suite.count; end++) {
        struct version *part = &suite.items[end - 1];
        part->on_default_branch = usual && text_equal(part->branch, usual);
        if (end < suite.count && text_equal(part->branch, part[1].branch))
            continue;
        order_branch(view, arena, (struct parts){suite.items + first, end - first},
                     !usual || part->on_default_branch);
        first = end;
    }
}

void git_history_apply(struct view *view, struct arena *arena, version_list *versions)
{
    struct version *all = versions->items;
    array_sort(all, versions->count, sizeof *all, compare_parts);
    for (size_t first = 0, end = 1; end <= versions->count; end++) {
        if (end < versions->count && text_equal(all[first].suite, all[end].suite))
            continue;
        apply_to_suite(view, arena, (struct parts){all + first, end - first});
        first = end;
    }
}
