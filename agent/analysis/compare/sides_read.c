#include "agent/analysis/compare/sides_read.h"

#include "agent/analysis/commits_read.h"
#include "agent/analysis/git_history_read.h"
#include "agent/analysis/stored_cases.h"
#include "proto/base/text.h"
#include "storage/curation.h"

#include <stdlib.h>

struct resolver {
    struct view *view;
    const struct filter *filter;
    struct arena *arena;
    struct error *err;
    const struct condition *reporters;
    bool has_all;
    version_list all; /* under the question's filter, probes too */
};

static bool gather_versions(struct resolver *r, struct filter filter, version_list *versions)
{
    filter.without_probes = false;
    return commits_read(r->view, &filter, r->reporters, r->arena, versions, r->err);
}

static bool gather_all(struct resolver *r)
{
    bool had = r->has_all;
    r->has_all = true;
    return had || gather_versions(r, *r->filter, &r->all);
}

static bool select_default_branch(struct resolver *r, struct side_spec *spec)
{
    const char *branch = NULL;
    for (size_t i = 0; i < r->all.count; i++) {
        const struct version *version = &r->all.items[i];
        if (version->on_default_branch && branch && !text_equal(branch, version->branch))
            return error_set(
                r->err, ERROR_INPUT,
                "the suites have different default branches, %.100s and %.100s; name one", branch,
                version->branch);
        branch = version->on_default_branch ? version->branch : branch;
    }
    if (!branch)
        return error_set(r->err, ERROR_NOT_FOUND,
                         "the default branch has no results under these filters");
    side_spec_set(r->arena, spec, "branch", branch);
    return true;
}

static bool resolve_word(struct resolver *r, struct side_spec *spec)
{
    const char *word = spec->word, *commit;
    if (!gather_all(r))
        return false;
    bool is_commit = false, is_branch = false;
    for (size_t i = 0; i < r->all.count; i++) {
        is_commit |= text_equal(r->all.items[i].commit, word);
        is_branch |= text_equal(r->all.items[i].branch, word);
    }
    if (!is_commit && !is_branch && text_equal(word, DEFAULT_BRANCH_WORD))
        return select_default_branch(r, spec);
    int64_t first_ms, last_ms;
    const char *key = is_commit                                           ? "commit"
                      : is_branch                                         ? "branch"
                      : view_run_span(r->view, word, &first_ms, &last_ms) ? "run"
                                                                          : "commit";
    side_spec_set(r->arena, spec, key, word);
    if (!text_equal(key, "commit") || versions_find_commit(&r->all, word, &commit, r->err))
        return true;
    return r->err->kind == ERROR_NOT_FOUND &&
           error_set(r->err, ERROR_NOT_FOUND,
                     "no commit, branch or run \"%.100s\" has results under these filters", word);
}

static bool refuse_empty(struct resolver *r, const struct side *side)
{
    return error_set(r->err, ERROR_NOT_FOUND, "\"%.300s\" has no results under these filters",
                     side->text);
}

/* A spec's label is wanted as well as the filter's, not instead of it. */
static bool narrow_filter(struct resolver *r, struct side *side)
{
    side->filter = filter_copy(r->arena, r->filter);
    for (size_t i = 0; i < side->spec.wanted.count; i++) {
        struct label wanted = side->spec.wanted.items[i];
        if (text_equal(wanted.key, "commit"))
            continue;
        struct condition *earlier = (struct condition *)filter_condition(&side->filter, wanted.key);
        if (earlier && !condition_accepts(earlier, wanted.value))
            return refuse_empty(r, side);
        if (earlier)
            *earlier = (struct condition){earlier->key};
        if (!filter_add(r->arena, &side->filter, wanted.key, wanted.value, false))
            return error_set(r->err, ERROR_INPUT, "more than the limit of %d keys",
                             FILTER_MAX_KEYS);
    }
    filter_prefer_results(&side->filter);
    if (side_spec_get(&side->spec, "commit") || side_spec_get(&side->spec, "run") ||
        side_spec_get(&side->spec, "run.kind"))
        side->filter.without_probes = false;
    return true;
}

static bool names_only_versions(const struct side_spec *spec)
{
    return spec->wanted.count == (size_t)(side_spec_get(spec, "commit") != NULL) +
                                     (side_spec_get(spec, "branch") != NULL);
}

static bool has_only_probes(const version_list *versions, const struct condition *branches)
{
    for (size_t i = 0; i < versions->count; i++)
        if (!versions->items[i].only_probes &&
            condition_accepts(branches, versions->items[i].branch))
            return false;
    return true;
}

/* The versions that pass the side's filter and have its commit. */
static bool find_candidates(struct resolver *r, struct side *side, enum side_name name)
{
    version_list own = {0}, *candidates = &side->candidates;
    bool shared = names_only_versions(&side->spec);
    if (!narrow_filter(r, side) ||
        !(shared ? gather_all(r) : gather_versions(r, side->filter, &own)))
        return false;
    const version_list *found = shared ? &r->all : &own;
    const struct condition *branches = filter_condition(&side->filter, "branch");
    /* A pull request's branch has nothing but probes. */
    if (name == SIDE_NEW && side_spec_get(&side->spec, "branch") &&
        has_only_probes(found, branches))
        side->filter.without_probes = false;
    version_list passing = {arena_new(r->arena, found->count, sizeof *passing.items)};
    for (size_t i = 0; i < found->count; i++)
        if (!(found->items[i].only_probes && side->filter.without_probes) &&
            (!shared || !branches || condition_accepts(branches, found->items[i].branch)))
            passing.items[passing.count++] = found->items[i];
    const char *commit = side_spec_get(&side->spec, "commit");
    if (commit && !versions_find_commit(&passing, commit, &commit, r->err))
        return false;
    candidates->items = passing.items;
    for (size_t i = 0; i < passing.count; i++)
        if (!commit || text_equal(passing.items[i].commit, commit))
            candidates->items[candidates->count++] = passing.items[i];
    return candidates->count || !side->text || refuse_empty(r, side);
}

static bool resolve_side(struct resolver *r, struct side *side, enum side_name name)
{
    if (side->text && !side_spec_parse(r->arena, side->text, &side->spec, r->err))
        return false;
    return (!side->spec.word || resolve_word(r, &side->spec)) && find_candidates(r, side, name);
}

/* For a side that was not found. It leaves the view with the excluded runs' rows. */
static bool is_excluded(const struct resolver *r, const char *text, enum side_name name)
{
    if (!text || !view_curation(r->view)->exclusions.count)
        return false;
    view_show_excluded(r->view);
    struct resolver again = {r->view, r->filter, r->arena, &(struct error){0}};
    return resolve_side(&again, &(struct side){text}, name);
}

static bool find_side(struct resolver *r, struct side *side, enum side_name name)
{
    if (resolve_side(r, side, name))
        return true;
    return r->err->kind == ERROR_NOT_FOUND && is_excluded(r, side->text, name) &&
           error_set(r->err, ERROR_NOT_FOUND,
                     "\"%.300s\" has only results of excluded runs; \"benchd curation\" lists them",
                     side->text);
}

static struct hash suite_key(const char *suite)
{
    return hash_text(suite ? suite : "");
}

static struct hash version_key_of(const struct version *version)
{
    return hash_join_text(suite_key(version->suite), version->commit);
}

static void choose(struct arena *arena, struct side *side, const struct version *version)
{
    hash_map_intern(&side->chosen_suites, suite_key(version->suite), side->chosen.count);
    *arena_push(arena, &side->chosen) = *version;
}

const struct version *side_chosen_for(const struct side *side, const char *suite)
{
    size_t position;
    return hash_map_get(&side->chosen_suites, suite_key(suite), &position)
               ? &side->chosen.items[position]
               : NULL;
}

void side_free(struct side *side)
{
    hash_map_free(&side->chosen_suites);
}

static const struct version *find_commit(const version_list *list, const char *commit)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i].commit, commit))
            return &list->items[i];
    return NULL;
}

/* `versions` are the latest first. Suites that have a choice keep it. */
static void choose_latest(struct arena *arena, struct side *side, const version_list *versions)
{
    bool every = side_spec_get(&side->spec, "run");
    for (size_t i = 0; i < versions->count; i++)
        if (every || !side_chosen_for(side, versions->items[i].suite))
            choose(arena, side, &versions->items[i]);
}

/* Two drivers or two GPU models are compared at one commit, if they have any in common. */
static void choose_common(struct arena *arena, struct side sides[SIDE_COUNT],
                          const version_list versions[SIDE_COUNT])
{
    const struct side_spec *base = &sides[SIDE_BASE].spec, *next = &sides[SIDE_NEW].spec;
    if (!text_equal(side_spec_get(base, "branch"), side_spec_get(next, "branch")) ||
        side_spec_get(base, "run") || side_spec_get(next, "run") || names_only_versions(base) ||
        names_only_versions(next))
        return;
    struct hash_map twins = {0};
    for (size_t i = 0; i < versions[SIDE_BASE].count; i++)
        hash_map_intern(&twins, version_key_of(&versions[SIDE_BASE].items[i]), i);
    for (size_t i = 0, twin; i < versions[SIDE_NEW].count; i++) {
        const struct version *version = &versions[SIDE_NEW].items[i];
        if (side_chosen_for(&sides[SIDE_NEW], version->suite) ||
            !hash_map_get(&twins, version_key_of(version), &twin))
            continue;
        choose(arena, &sides[SIDE_NEW], version);
        choose(arena, &sides[SIDE_BASE], &versions[SIDE_BASE].items[twin]);
    }
    hash_map_free(&twins);
}

static int compare_suite(const struct version *version, const char *suite)
{
    return strcmp(version->suite ? version->suite : "", suite ? suite : "");
}

/* The candidates are in order of suite. */
static version_list of_suite(const struct side *side, const char *suite)
{
    const version_list *all = &side->candidates;
    size_t first = 0, count = 0;
    for (size_t end = all->count; first < end;)
        if (compare_suite(&all->items[(first + end) / 2], suite) < 0)
            first = (first + end) / 2 + 1;
        else
            end = (first + end) / 2;
    while (first + count < all->count && compare_suite(&all->items[first + count], suite) == 0)
        count++;
    return (version_list){count ? all->items + first : NULL, count, count};
}

version_list side_versions_on(const struct side *side, struct arena *arena, const char *suite,
                              const char *branch)
{
    version_list all = of_suite(side, suite), found = {0};
    for (size_t i = 0; i < all.count; i++)
        if (text_equal(all.items[i].branch, branch))
            *array_push(&found) = all.items[i];
    version_list merged = versions_merged(arena, &found, VERSION_BY_SUITE);
    free(found.items);
    return merged;
}

/* Of the versions of another branch, the one from which `next` left it, or the nearest before. */
static const struct version *fork_point(struct resolver *r, const version_list *branch,
                                        const struct version *next)
{
    if (!branch->count || !next->commit || !next->repo)
        return NULL;
    struct git_history history = git_history_read(r->view, next, r->arena);
    return git_history_nearest(&history, branch);
}

/* A branch is not to answer for what its base did after it left. Two branches that last, such as
 * releases, are compared as they stand. */
static void choose_fork_points(struct resolver *r, struct side *base, const struct side *next)
{
    const char *name = side_spec_get(&base->spec, "branch");
    if (!name || side_spec_get(&base->spec, "commit") || side_spec_get(&base->spec, "run"))
        return;
    for (size_t i = 0; i < next->chosen.count; i++) {
        const struct version *version = &next->chosen.items[i];
        if (text_equal(version->branch, name) || side_chosen_for(base, version->suite))
            continue;
        version_list branch = side_versions_on(base, r->arena, version->suite, name);
        bool is_its_base =
            branch.count && (branch.items->on_default_branch || version->only_probes);
        const struct version *fork = is_its_base ? fork_point(r, &branch, version) : NULL;
        if (fork)
            choose(r->arena, base, fork);
    }
}

static const char *default_branch(const struct side *side, const char *suite)
{
    version_list all = of_suite(side, suite);
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].on_default_branch)
            return all.items[i].branch;
    return NULL;
}

static const struct version *default_base(struct resolver *r, const struct side *base,
                                          const struct version *next)
{
    struct arena *arena = r->arena;
    const char *name = default_branch(base, next->suite);
    if (name && !text_equal(next->branch, name)) {
        version_list trunk = side_versions_on(base, arena, next->suite, name);
        const struct version *fork = fork_point(r, &trunk, next);
        return fork ? fork : trunk.items;
    }
    version_list own = side_versions_on(base, arena, next->suite, next->branch);
    const struct version *itself = find_commit(&own, next->commit);
    for (size_t i = 0; i < own.count; i++)
        if (&own.items[i] != itself && (!own.items[i].is_dropped || next->is_dropped) &&
            version_compare(&own.items[i], itself ? itself : next) > 0)
            return &own.items[i];
    return next->commit ? NULL : itself; /* without commits, each case's record before its last */
}

static bool resolve_default_base(struct resolver *r, struct side *base, const struct side *next)
{
    static const char *const own_keys[] = {"commit", "branch", "run", "run.kind"};
    for (size_t i = 0; i < next->spec.wanted.count; i++)
        if (text_find(next->spec.wanted.items[i].key, own_keys, COUNT_OF(own_keys)) < 0)
            *arena_push(r->arena, &base->spec.wanted) = next->spec.wanted.items[i];
    if (!find_candidates(r, base, SIDE_BASE))
        return false;
    for (size_t i = 0; i < next->chosen.count; i++) {
        const struct version *version = default_base(r, base, &next->chosen.items[i]);
        if (version && !side_chosen_for(base, version->suite))
            choose(r->arena, base, version);
    }
    return true;
}

static bool is_beside_chosen(const struct version *version, const version_list *chosen)
{
    bool shares_branch = false;
    for (size_t i = 0; i < chosen->count; i++) {
        if (text_equal(chosen->items[i].commit, version->commit))
            return false;
        shares_branch |= text_equal(chosen->items[i].branch, version->branch);
    }
    return shares_branch;
}

static void exclude_dropped(struct resolver *r, struct side *base)
{
    const version_list *versions = r->has_all ? &r->all : &base->candidates;
    base->kept_commits.key = "commit";
    for (size_t i = 0; i < versions->count; i++)
        if (versions->items[i].is_dropped && is_beside_chosen(&versions->items[i], &base->chosen))
            *arena_push(r->arena, &base->kept_commits.none_of) = versions->items[i].commit;
}

bool sides_resolve(struct view *view, const struct filter *filter, struct arena *arena,
                   struct side sides[SIDE_COUNT], struct error *err)
{
    struct resolver r = {view, filter, arena, err, sides[SIDE_NEW].reporters};
    struct side *base = &sides[SIDE_BASE], *next = &sides[SIDE_NEW];
    if (base->text && !find_side(&r, base, SIDE_BASE))
        return error_prefix(err, "base");
    if (!find_side(&r, next, SIDE_NEW))
        return error_prefix(err, "new");
    version_list versions[SIDE_COUNT];
    for (enum side_name side = SIDE_BASE; side < SIDE_COUNT; side++)
        versions[side] = versions_merged(arena, &sides[side].candidates, VERSION_BY_SUITE);
    choose_common(arena, sides, versions);
    choose_latest(arena, next, &versions[SIDE_NEW]);
    choose_fork_points(&r, base, next);
    choose_latest(arena, base, &versions[SIDE_BASE]);
    if (!base->text && !resolve_default_base(&r, base, next))
        return error_prefix(err, "base");
    exclude_dropped(&r, base);
    return true;
}
