#include "agent/analysis/commits_read.h"
#include "agent/analysis/stored_cases.h"
#include "agent/api/paging.h"
#include "agent/api/parameters.h"
#include "agent/api/routes.h"
#include "agent/api/tabulate.h"
#include "proto/record_json.h"

struct branch {
    const char *name;
    const struct version *latest; /* NULL if it has only probes */
    size_t commits;
    int64_t last_ms;
    bool is_default; /* of some suite */
};

static int compare_branches(const void *a, const void *b)
{
    const struct branch *x = a, *y = b;
    return x->is_default != y->is_default ? y->is_default - x->is_default
                                          : strcmp(x->name, y->name);
}

static void emit_branch(struct emitter *e, const struct branch *branch)
{
    emit_map(e, NULL);
    emit_text(e, "branch", branch->name);
    emit_bool(e, "default", branch->is_default);
    emit_text(e, "latest", branch->latest ? branch->latest->commit : NULL);
    emit_integer(e, "commits", (int64_t)branch->commits);
    emit_time(e, "last_date", branch->last_ms);
    emit_end(e);
}

static void emit_branches(struct emitter *e, struct arena *arena, const version_list *versions)
{
    ARRAY(struct branch) branches = {0};
    struct hash_map positions = {0};
    for (size_t i = 0; i < versions->count; i++) {
        const struct version *version = &versions->items[i];
        if (!version->branch)
            continue;
        size_t position = hash_map_intern(&positions, hash_text(version->branch), branches.count);
        struct branch *branch =
            position < branches.count ? &branches.items[position] : arena_push(arena, &branches);
        branch->name = version->branch;
        branch->is_default |= version->on_default_branch;
        if (!branch->latest && version->commit && !version->only_probes)
            branch->latest = version;
        branch->commits += version->commit != NULL;
        branch->last_ms = MAX(branch->last_ms, version->last_ms);
    }
    hash_map_free(&positions);
    array_sort(branches.items, branches.count, sizeof *branches.items, compare_branches);
    emit_list(e, "branches");
    for (size_t i = 0; i < branches.count; i++)
        emit_branch(e, &branches.items[i]);
    emit_end(e);
}

static void emit_commit(struct emitter *e, const struct version *version)
{
    emit_map(e, NULL);
    emit_text(e, "commit", version->commit);
    emit_text(e, "branch", version->branch);
    emit_text(e, "repo", version->repo);
    emit_time(e, "commit_time", version->commit_time_ms ? version->commit_time_ms : TIME_UNKNOWN);
    emit_time(e, "first_date", version->first_ms);
    emit_time(e, "last_date", version->last_ms);
    emit_integer(e, "records", (int64_t)version->records);
    emit_integer(e, "failures", (int64_t)version->failures);
    emit_integer(e, "tainted", (int64_t)version->tainted);
    emit_bool(e, "probe", version->only_probes);
    emit_bool(e, "dropped", version->is_dropped);
    emit_end(e);
}

static bool ask(struct call *call, struct view *view, struct emitter *e, struct error *err)
{
    struct filter filter;
    struct page page;
    version_list found = {0};
    if (!call_filter(call, false, &filter, err) || !page_read(call, &page, err))
        return false;
    filter_prefer_results(&filter);
    if (!commits_read(view, &filter, NULL, &call->arena, &found, err))
        return false;
    version_list versions = versions_merged(&call->arena, &found, VERSION_BY_BRANCH);
    emit_branches(e, &call->arena, &versions);
    emit_list(e, "commits");
    size_t total = 0;
    for (size_t i = 0; i < versions.count; i++) {
        if (!versions.items[i].commit)
            continue;
        if (total >= page.offset && total < page.offset + page.limit)
            emit_commit(e, &versions.items[i]);
        total++;
    }
    emit_end(e);
    page_emit(e, page, total);
    return true;
}

static void tabulate(const struct value *answer, struct table *table)
{
    tabulate_rows(table, value_get(answer, "commits"),
                  TEXTS("branch", "commit", "commit_time", "first_date", "last_date", "records",
                        "failures", "tainted"));
}

const struct route route_commits = {
    .method = "GET",
    .path = "commits",
    .filtered = true,
    .paged = true,
    .ask = ask,
    .tabulate = tabulate,
};
