#include "agent/analysis/versions.h"

#include "agent/analysis/keys.h"
#include "proto/base/text.h"

static int64_t age_of(const struct version *version)
{
    if (!version->commit)
        return version->last_ms;
    return version->commit_time_ms ? version->commit_time_ms : version->first_ms;
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

int branch_compare(const char *a, const char *b)
{
    int order = text_equal(b, MAIN_BRANCH) - text_equal(a, MAIN_BRANCH);
    return order ? order : strcmp(or_empty(a), or_empty(b));
}

int version_compare(const void *a, const void *b)
{
    const struct version *x = a, *y = b;
    int order = COMPARE(age_of(y), age_of(x));
    order = order ? order : COMPARE(y->first_ms, x->first_ms);
    order = order ? order : strcmp(or_empty(y->commit), or_empty(x->commit));
    order = order ? order : branch_compare(x->branch, y->branch);
    return order ? order : strcmp(or_empty(x->suite), or_empty(y->suite));
}

void version_merge(struct version *version, const struct version *other)
{
    if (other->repo != version->repo && strcmp(or_empty(other->repo), or_empty(version->repo)) > 0)
        version->repo = other->repo;
    version->commit_time_ms = MAX(version->commit_time_ms, other->commit_time_ms);
    version->first_ms = MIN(version->first_ms, other->first_ms);
    version->last_ms = MAX(version->last_ms, other->last_ms);
    version->records += other->records;
    version->failures += other->failures;
    version->tainted += other->tainted;
    version->only_probes &= other->only_probes;
}

version_list versions_merged(struct arena *arena, const version_list *all, enum version_key key)
{
    version_list merged = {0};
    struct hash_map positions = {0};
    for (size_t i = 0; i < all->count; i++) {
        const struct version *version = &all->items[i];
        const char *name = key == VERSION_BY_SUITE ? version->suite : version->branch;
        struct hash hash = hash_join_text(hash_text(or_empty(name)), version->commit);
        size_t position = hash_map_intern(&positions, hash, merged.count);
        if (position >= merged.count) {
            *arena_push(arena, &merged) = *version;
            continue;
        }
        struct version *kept = &merged.items[position];
        if (branch_compare(version->branch, kept->branch) < 0)
            kept->branch = version->branch;
        version_merge(kept, version);
    }
    hash_map_free(&positions);
    array_sort(merged.items, merged.count, sizeof *merged.items, version_compare);
    return merged;
}
