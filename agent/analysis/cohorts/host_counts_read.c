#include "agent/analysis/cohorts/host_counts_read.h"

#include "agent/analysis/cohorts/kept_findings.h"
#include "agent/analysis/proof.h"
#include "agent/analysis/stored_cases.h"
#include "proto/base/text.h"

#include <stdlib.h>

enum {
    SERIES_A_SHARE = 64 * 1024,
    HOSTS_AT_ONCE = 8,
};

/* Those of `hosts`, and those that every page of the dashboard asks for. */
static const char *const keys[] = {"host", "suite", "hardware", "branch", "mode", "quantization"};

struct counted_host {
    group_list groups;
    struct hash_map positions;
    struct arena arena;
};

/* A zeroed one has read nothing. */
struct store_host_counts {
    uint32_t stamp; /* of the host index that it is up to date with, or 0 */
    ARRAY(struct counted_host) hosts;
    struct hash_map positions;
};

bool host_counts_covers(const struct analysis_config *config, const struct filter *filter)
{
    return config->kept && !filter->metric && !filter->conditions.count && filter->from_ms <= 0 &&
           filter->to_ms > TIME_MAX_MS && !filter->without_tainted && !filter->only_ok;
}

bool host_counts_has_key(const char *key)
{
    return text_find(key, keys, COUNT_OF(keys)) >= 0;
}

static struct counted_host *find_host(struct store_host_counts *host_counts, const char *name)
{
    size_t at = hash_map_intern(&host_counts->positions, hash_join_text((struct hash){0}, name),
                                host_counts->hosts.count);
    if (at == host_counts->hosts.count)
        *array_push(&host_counts->hosts) = (struct counted_host){0};
    return &host_counts->hosts.items[at];
}

static void forget_host(struct counted_host *host)
{
    hash_map_free(&host->positions);
    arena_free(&host->arena);
    *host = (struct counted_host){0};
}

static void clear(void *state)
{
    struct store_host_counts *host_counts = state;
    for (size_t i = 0; i < host_counts->hosts.count; i++)
        forget_host(&host_counts->hosts.items[i]);
    free(host_counts->hosts.items);
    hash_map_free(&host_counts->positions);
    *host_counts = (struct store_host_counts){0};
}

/* Cases come run by run, so most are of the group of the one before. */
struct group_finder {
    const char *values[COUNT_OF(keys) + 1];
    struct counted_host *host;
    struct case_group *group; /* or NULL */
};

static void find_group(struct store_host_counts *host_counts, struct group_finder *finder,
                       const struct labels *labels)
{
    const char *values[COUNT_OF(keys) + 1];
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        values[i] = labels_get(labels, keys[i]);
    values[COUNT_OF(keys)] = labels_get(labels, PROOF_LABEL) ? "yes" : NULL;
    if (finder->group && !memcmp(values, finder->values, sizeof values))
        return;
    memcpy(finder->values, values, sizeof values);
    struct hash key = {0};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        key = hash_join_text(key, values[i]);
    struct counted_host *host = finder->host = find_host(host_counts, labels_get(labels, "host"));
    size_t at = hash_map_intern(&host->positions, key, host->groups.count);
    if (at == host->groups.count) {
        struct case_group group = {0};
        for (size_t i = 0; i < COUNT_OF(values); i++)
            labels_set(&host->arena, &group.labels, i < COUNT_OF(keys) ? keys[i] : PROOF_LABEL,
                       values[i]);
        *arena_push(&host->arena, &host->groups) = group;
    }
    finder->group = &host->groups.items[at];
}

/* Whether that brought a later record. */
static bool widen(struct extent *sum, struct extent more)
{
    if (!more.records)
        return false;
    bool is_later = !sum->records || more.last_ms > sum->last_ms ||
                    (more.last_ms == sum->last_ms && more.last_origin > sum->last_origin);
    const struct extent *last = is_later ? &more : sum;
    *sum = (struct extent){sum->records + more.records,
                           sum->records ? MIN(sum->first_ms, more.first_ms) : more.first_ms,
                           last->last_ms, last->last_origin};
    return is_later;
}

static bool count_cases(struct store_host_counts *host_counts, struct view *view,
                        const struct filter *filter, struct error *err)
{
    struct arena scratch = {0};
    struct selection selection = view_select(view, filter);
    const struct extent *all = view_extents(&selection, &scratch);
    selection.filter.without_probes = true;
    const struct extent *without_probes = view_extents(&selection, &scratch);
    struct group_finder finder = {0};
    for (size_t i = 0; i < selection.cases.count; i++) {
        if (!all[i].records)
            continue;
        find_group(host_counts, &finder, &selection.cases.items[i].stored->labels);
        struct case_group *group = finder.group;
        widen(&group->without_probes, without_probes[i]);
        if (!widen(&group->all, all[i]))
            continue;
        const struct labels *environment =
            &view_glance_at_run(view, all[i].last_origin)->environment;
        if (!labels_equal(environment, &group->environment))
            group->environment = labels_copy(&finder.host->arena, environment);
    }
    arena_free(&scratch);
    return view_ok(view, err);
}

static struct filter all_results(const struct store_survey *survey)
{
    struct filter filter = FILTER_ALL;
    filter.without_telemetry = true;
    filter.shapes = survey->config->shapes;
    return filter;
}

static bool count_store(struct store_host_counts *host_counts, struct store_survey *survey,
                        struct error *err)
{
    clear(host_counts);
    struct filter filter = all_results(survey);
    struct arena arena = {0};
    view_plan_shares(survey->relay.view, &filter, SERIES_A_SHARE, &arena);
    bool ok = view_ok(survey->relay.view, err);
    for (; ok && filter.share < filter.shares; filter.share++)
        ok = count_cases(host_counts, view_relay_next(&survey->relay), &filter, err);
    arena_free(&arena);
    return ok;
}

static bool count_hosts(struct store_host_counts *host_counts, struct store_survey *survey,
                        const char *const *names, size_t count, struct error *err)
{
    struct arena arena = {0};
    struct filter filter = all_results(survey);
    for (size_t i = 0; i < count; i++) {
        forget_host(find_host(host_counts, names[i]));
        filter_add(&arena, &filter, "host", names[i], false);
    }
    bool ok = count_cases(host_counts, view_relay_next(&survey->relay), &filter, err);
    arena_free(&arena);
    return ok;
}

static bool update(void *state, struct store_survey *survey, struct error *err)
{
    struct store_host_counts *host_counts = state;
    ARRAY(const char *) senders = {0};
    for (size_t i = 0; i < survey->senders.count; i++)
        if (survey->senders.items[i].stamp > host_counts->stamp)
            *array_push(&senders) = survey->senders.items[i].host;
    /* Where runs have a host in their environment, a filter cannot pick cases by their own. */
    bool anew = host_counts->stamp < survey->first_stamp ||
                (senders.count && view_key_varies(survey->relay.view, "host"));
    bool ok = !anew || count_store(host_counts, survey, err);
    for (size_t i = 0; ok && !anew && i < senders.count; i += HOSTS_AT_ONCE)
        ok = count_hosts(host_counts, survey, senders.items + i,
                         MIN(HOSTS_AT_ONCE, senders.count - i), err);
    if (ok)
        host_counts->stamp = survey->stamp;
    free(senders.items);
    return ok;
}

static const struct kept_subject subject = {sizeof(struct store_host_counts), .all_branches = true,
                                            .update = update, .clear = clear};

bool host_counts_read(struct view *view, const struct analysis_config *config, struct arena *arena,
                      group_list *groups, struct error *err)
{
    struct kept_state taken;
    if (!kept_findings_take(&subject, view, config, &taken, err))
        return false;
    bool ok = kept_state_update(&taken, err);
    const struct store_host_counts *host_counts = taken.state;
    *groups = (group_list){0};
    for (size_t i = 0; ok && i < host_counts->hosts.count; i++) {
        for (size_t j = 0; j < host_counts->hosts.items[i].groups.count; j++) {
            struct case_group group = host_counts->hosts.items[i].groups.items[j];
            group.labels = labels_copy(arena, &group.labels);
            group.environment = labels_copy(arena, &group.environment);
            *arena_push(arena, groups) = group;
        }
    }
    kept_findings_release(&taken);
    return ok;
}
