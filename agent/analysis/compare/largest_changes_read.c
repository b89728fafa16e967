#include "agent/analysis/compare/largest_changes_read.h"

#include "agent/analysis/cohorts/kept_findings.h"
#include "agent/analysis/cohorts/shelf.h"
#include "agent/analysis/compare/pairs_walk_read.h"
#include "agent/analysis/keys.h"
#include "proto/base/text.h"

#include <math.h>
#include <stdlib.h>

/* Of one cohort, or of all of a fleet that is not wide. */
struct compared_part {
    struct largest_changes found;
    struct version latest; /* of a cohort's suite there; without `records` for a whole fleet */
    version_list undated;  /* the cohort's commits that are only as old as their first record */
    struct arena arena;
};

/* A zeroed one has read nothing. */
struct store_comparisons {
    int64_t to_ms;
    struct condition branches; /* without a key for all */
    struct arena arena;        /* of the branches */
    struct shelf shelf;
    ARRAY(const struct compared_part *) parts;
};

/* Doubling and halving weigh the same. */
static double size_of(const struct large_change *change)
{
    return fmax(fabs(log1p(change_pct(change->base, change->next) / 100)), 0);
}

static bool is_larger(const struct large_change *a, const struct large_change *b)
{
    int order = COMPARE(size_of(b), size_of(a));
    order = order ? order : labels_compare(&a->labels, &b->labels);
    return (order ? order : strcmp(a->metric, b->metric)) < 0;
}

static bool share_benchmark(const struct large_change *a, const struct large_change *b)
{
    for (const char *const *key = TEXTS("suite", "case", "name"); *key; key++)
        if (!text_equal(labels_get(&a->labels, *key), labels_get(&b->labels, *key)))
            return false;
    return a->verdict == b->verdict;
}

/* Returns its place in the top, which still has the caller's texts, or NULL if it has none. */
static struct large_change *enter(struct largest_changes *found, const struct large_change *change)
{
    struct change_top *top =
        change->verdict == VERDICT_REGRESSED ? &found->regressed : &found->others;
    size_t at = 0;
    while (at < top->count && !share_benchmark(&top->items[at], change))
        at++;
    at = MIN(at, LARGEST_CHANGES - 1);
    if (at == top->count)
        top->count++;
    else if (!is_larger(change, &top->items[at]))
        return NULL;
    for (; at > 0 && is_larger(change, &top->items[at - 1]); at--)
        top->items[at] = top->items[at - 1];
    top->items[at] = *change;
    return &top->items[at];
}

static void copy_texts(struct arena *arena, struct large_change *change)
{
    change->labels = labels_copy(arena, &change->labels);
    change->metric = arena_text(arena, change->metric);
    change->unit = arena_text(arena, change->unit);
    change->run = arena_text(arena, change->run);
}

static void add_unmatched(struct arena *arena, unmatched_list *all, struct unmatched_hardware one)
{
    for (size_t i = 0; i < all->count; i++)
        if (!unmatched_compare(&all->items[i], &one))
            return;
    *arena_push(arena, all) =
        (struct unmatched_hardware){arena_text(arena, one.suite), arena_text(arena, one.hardware)};
}

/* What it takes is copied into the arena. */
static void merge(struct arena *arena, struct largest_changes *all,
                  const struct largest_changes *part)
{
    const struct change_top *tops[] = {&part->regressed, &part->others};
    for (size_t i = 0; i < COUNT_OF(tops); i++) {
        for (size_t j = 0; j < tops[i]->count; j++) {
            struct large_change *place = enter(all, &tops[i]->items[j]);
            if (place)
                copy_texts(arena, place);
        }
    }
    for (enum side_name side = SIDE_BASE; side < SIDE_COUNT; side++)
        for (size_t i = 0; i < part->commits[side].count; i++)
            labels_default(arena, &all->commits[side], part->commits[side].items[i].key, "chosen");
    for (size_t i = 0; i < part->unmatched.count; i++)
        add_unmatched(arena, &all->unmatched, part->unmatched.items[i]);
    all->compared += part->compared;
    all->too_noisy += part->too_noisy;
}

struct top_taker {
    struct largest_changes found;
    struct arena arena;
};

static void take_pair(void *context, const struct compared_pair *pair)
{
    struct top_taker *taker = context;
    for (size_t i = 0; i < pair->rows.count; i++) {
        const struct compare_row *row = &pair->rows.items[i];
        taker->found.compared += compare_row_is_measured(row);
        taker->found.too_noisy += row->verdict == VERDICT_TOO_NOISY;
        if (!compare_row_is_change(row) || row->verdict == VERDICT_TOO_NOISY)
            continue;
        struct large_change *place =
            enter(&taker->found,
                  &(struct large_change){row->pair->labels, row->metric->name, row->metric->unit,
                                         NULL, row->direction, row->verdict, row->base, row->next});
        if (!place)
            continue;
        char scratch[RUN_ID_BYTES];
        place->run = observation_run_id(row->estimates[SIDE_NEW]->points->observation, scratch);
        copy_texts(&taker->arena, place);
    }
}

static void note_sides(struct top_taker *taker, const struct comparison_query *query)
{
    for (enum side_name side = SIDE_BASE; side < SIDE_COUNT; side++) {
        const version_list *chosen = &query->sides[side].chosen;
        for (size_t i = 0; i < chosen->count; i++)
            if (chosen->items[i].commit)
                labels_default(&taker->arena, &taker->found.commits[side], chosen->items[i].commit,
                               "chosen");
    }
    taker->found.unmatched = query->unmatched;
}

static struct version copy_version(struct arena *arena, struct version version)
{
    const char **texts[] = {&version.suite, &version.branch, &version.commit, &version.repo};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = arena_text(arena, *texts[i]);
    version.hosts = NULL;
    return version;
}

static void keep_versions(struct compared_part *part, const struct side *side)
{
    if (side->chosen.count)
        part->latest = copy_version(&part->arena, side->chosen.items[0]);
    for (size_t i = 0; i < side->candidates.count; i++) {
        const struct version *version = &side->candidates.items[i];
        if (version->commit && version_age_ms(version) == version->first_ms) {
            struct version copy = copy_version(&part->arena, *version);
            *arena_push(&part->arena, &part->undated) = copy;
        }
    }
}

static void free_part(void *part)
{
    arena_free(&((struct compared_part *)part)->arena);
    free(part);
}

/* Of the whole fleet if the cohort is NULL. Returns NULL after a failure. */
static struct compared_part *compare_part(const struct store_comparisons *all,
                                          struct store_survey *survey, const struct cohort *cohort,
                                          struct error *err)
{
    struct view *view = view_relay_next(&survey->relay);
    struct top_taker taker = {0};
    struct comparison_query query = {
        {.to_ms = all->to_ms, .without_probes = true, .without_telemetry = true},
        {survey->config, NAN},
        .is_gate = true};
    query.filter.shapes = survey->config->shapes;
    if (all->branches.key)
        *arena_push(&taker.arena, &query.filter.conditions) = all->branches;
    if (cohort)
        cohort_narrow(cohort, view, &taker.arena, &query.filter);
    query.sides[SIDE_NEW].reporters = filter_condition(&query.filter, "host");
    struct compared_part *part = NULL;
    if (comparison_read(view, &taker.arena, &query, err) &&
        pairs_walk(view, &taker.arena, &query, (struct pair_taker){take_pair, &taker}, err) &&
        view_ok(view, err)) {
        note_sides(&taker, &query);
        part = memory_new(1, sizeof *part);
        merge(&part->arena, &part->found, &taker.found);
        if (cohort)
            keep_versions(part, &query.sides[SIDE_NEW]);
    }
    comparison_query_free(&query);
    arena_free(&taker.arena);
    return part;
}

static bool add_part(struct store_comparisons *all, struct store_survey *survey,
                     const struct cohort *cohort, struct hash key, struct error *err)
{
    void **kept = shelf_place(&all->shelf, key);
    if (!*kept && !(*kept = compare_part(all, survey, cohort, err)))
        return false;
    *array_push(&all->parts) = *kept;
    return true;
}

/* Where runs have a suite or a host in their environment, no filter picks just a cohort. */
static bool goes_by_cohort(struct store_survey *survey)
{
    return survey_is_wide(survey) && !view_key_varies(survey->relay.view, "suite") &&
           !view_key_varies(survey->relay.view, "host");
}

static bool update(void *state, struct store_survey *survey, struct error *err)
{
    struct store_comparisons *all = state;
    struct hash branches = {0};
    for (size_t i = 0; i < all->branches.any_of.count; i++)
        branches = hash_join_text(branches, all->branches.any_of.items[i]);
    all->parts.count = 0;
    bool by_cohort = goes_by_cohort(survey);
    bool ok = by_cohort ||
              add_part(all, survey, NULL, hash_join(branches, hash_of_ids(survey->stamp, 0)), err);
    for (size_t i = 0; ok && by_cohort && i < survey->cohorts.count; i++) {
        const struct cohort *cohort = &survey->cohorts.items[i];
        ok = add_part(all, survey, cohort, hash_join(branches, cohort_version(cohort, TIME_MAX_MS)),
                      err);
    }
    if (ok)
        shelf_sweep(&all->shelf, free_part);
    return ok;
}

static void clear(void *state)
{
    struct store_comparisons *all = state;
    shelf_free(&all->shelf, free_part);
    free(all->parts.items);
    arena_free(&all->arena);
}

static const struct kept_subject subject = {sizeof(struct store_comparisons), .all_branches = true,
                                            .update = update, .clear = clear};

static struct hash key_of(const struct version *version)
{
    return hash_join_text(hash_join_text((struct hash){0}, version->suite), version->commit);
}

/* Those that are some cohort's latest, the latest first. A cohort that lags behind does not make a
 * commit younger than the others' records of it show. */
static version_list list_latest(const struct store_comparisons *all, struct arena *arena)
{
    version_list versions = {0};
    struct hash_map listed = {0};
    for (size_t i = 0; i < all->parts.count; i++) {
        const struct version *latest = &all->parts.items[i]->latest;
        if (latest->records) {
            *arena_push(arena, &versions) = *latest;
            hash_map_intern(&listed, key_of(latest), 0);
        }
    }
    for (size_t i = 0; i < all->parts.count; i++) {
        const version_list *undated = &all->parts.items[i]->undated;
        for (size_t j = 0; j < undated->count; j++)
            if (hash_map_get(&listed, key_of(&undated->items[j]), &(size_t){0}))
                *arena_push(arena, &versions) = undated->items[j];
    }
    hash_map_free(&listed);
    return versions_merged(arena, &versions, VERSION_BY_SUITE);
}

/* A cohort that has not run its suite's latest commit has nothing to say about it. */
static void merge_parts(const struct store_comparisons *all, struct arena *arena,
                        struct largest_changes *found)
{
    struct arena scratch = {0};
    version_list versions = list_latest(all, &scratch);
    struct hash_map latest = {0};
    for (size_t i = 0; i < versions.count; i++)
        hash_map_intern(&latest, hash_join_text((struct hash){0}, versions.items[i].suite), i);
    for (size_t i = 0, at; i < all->parts.count; i++) {
        const struct version *own = &all->parts.items[i]->latest;
        if (!own->records ||
            (hash_map_get(&latest, hash_join_text((struct hash){0}, own->suite), &at) &&
             text_equal(own->commit, versions.items[at].commit)))
            merge(arena, found, &all->parts.items[i]->found);
    }
    array_sort(found->unmatched.items, found->unmatched.count, sizeof *found->unmatched.items,
               unmatched_compare);
    hash_map_free(&latest);
    arena_free(&scratch);
}

static bool read_store(struct store_comparisons *all, struct store_survey *survey,
                       const struct condition *branches, struct arena *arena,
                       struct largest_changes *found, struct error *err)
{
    arena_reset(&all->arena);
    all->branches = condition_copy(&all->arena, branches);
    if (!update(all, survey, err))
        return false;
    merge_parts(all, arena, found);
    return true;
}

bool largest_changes_read(struct view *view, const struct analysis_config *config,
                          const struct condition *branches, int64_t to_ms, struct arena *arena,
                          struct largest_changes *found, struct error *err)
{
    *found = (struct largest_changes){0};
    if (to_ms <= TIME_MAX_MS) { /* which must not displace what is kept about today */
        struct filter results = FILTER_ALL;
        results.without_probes = true;
        results.shapes = config->shapes;
        struct store_comparisons past = {to_ms};
        struct store_survey survey;
        bool ok = survey_begin(&survey, view, &results, config, true, err) &&
                  read_store(&past, &survey, branches, arena, found, err);
        survey_end(&survey);
        clear(&past);
        return ok;
    }
    struct kept_state taken;
    if (!kept_findings_take(&subject, view, config, &taken, err))
        return false;
    struct store_comparisons *all = taken.state;
    all->to_ms = to_ms;
    bool ok = read_store(all, taken.survey, branches, arena, found, err);
    kept_findings_release(&taken);
    return ok;
}
