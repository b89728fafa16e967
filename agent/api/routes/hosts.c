/* The fleet: what each host's records show, and what its agent last said of itself. */
#include "agent/analysis/cohorts/telemetry_counts_read.h"
#include "agent/analysis/proof.h"
#include "agent/api/kept_answers.h"
#include "agent/api/parameters.h"
#include "agent/api/routes.h"
#include "agent/api/tabulate.h"
#include "agent/status/heartbeat.h"
#include "proto/base/json.h"
#include "proto/base/text.h"
#include "proto/record_json.h"

#include <stdlib.h>

typedef ARRAY(const char *) text_set;

struct host {
    const char *name;
    uint64_t records;
    int64_t last_ms, last_result_ms;
    uint64_t last_result_origin;
    const struct labels *counted_environment; /* of that result, if the kept counts have it */
    const struct value *environment;          /* of that result, or NULL */
    text_set hardware, suites;
    const struct heartbeat *heartbeat; /* or NULL */
};

struct fleet {
    struct arena *arena;
    struct hash_map positions, members; /* the second of the hosts' sets */
    ARRAY(struct host) hosts;
};

static struct host *find_host(struct fleet *fleet, const char *name)
{
    size_t position = hash_map_intern(&fleet->positions, hash_text(name), fleet->hosts.count);
    if (position == fleet->hosts.count)
        *array_push(&fleet->hosts) =
            (struct host){.name = name, .last_ms = TIME_UNKNOWN, .last_result_ms = TIME_UNKNOWN};
    return &fleet->hosts.items[position];
}

static void add_to_set(struct fleet *fleet, const struct host *host, text_set *set,
                       const char *item)
{
    if (!item || (set->count && set->items[set->count - 1] == item))
        return;
    size_t count = fleet->members.count;
    struct hash place = hash_of_ids((uint64_t)(host - fleet->hosts.items), set == &host->suites);
    if (hash_map_intern(&fleet->members, hash_sum(hash_text(item), place), count) == count)
        *arena_push(fleet->arena, set) = item;
}

static void fleet_free(struct fleet *fleet)
{
    hash_map_free(&fleet->positions);
    hash_map_free(&fleet->members);
    free(fleet->hosts.items);
}

static void count_case(struct fleet *fleet, const struct labels *labels, struct extent extent,
                       const struct labels *environment)
{
    const char *name = labels_get(labels, "host"), *suite = labels_get(labels, "suite");
    if (!name || extent.records == 0)
        return;
    struct host *host = find_host(fleet, name);
    host->records += extent.records;
    host->last_ms = MAX(host->last_ms, extent.last_ms);
    bool is_later = extent.last_ms != host->last_result_ms
                        ? extent.last_ms > host->last_result_ms
                        : extent.last_origin > host->last_result_origin;
    if (is_later && !labels_get(labels, PROOF_LABEL) && !text_equal(suite, TELEMETRY_SUITE)) {
        host->last_result_ms = extent.last_ms;
        host->last_result_origin = extent.last_origin;
        host->counted_environment = environment;
    }
    add_to_set(fleet, host, &host->hardware, labels_get(labels, "hardware"));
    add_to_set(fleet, host, &host->suites, suite);
}

static void count_cases(struct fleet *fleet, const struct selection *selection)
{
    struct arena scratch = {0};
    const struct extent *extents = view_extents(selection, &scratch);
    for (size_t i = 0; i < selection->cases.count; i++)
        count_case(fleet, &selection->cases.items[i].stored->labels, extents[i], NULL);
    arena_free(&scratch);
}

static void count_groups(struct fleet *fleet, group_list groups)
{
    for (size_t i = 0; i < groups.count; i++) {
        const struct case_group *group = &groups.items[i];
        count_case(fleet, &group->labels, group->all, &group->environment);
    }
}

static bool is_kept(const struct call *call, const struct filter *filter)
{
    return !filter->without_probes && host_counts_covers(&call->api->analysis, filter);
}

static bool count_results(struct fleet *fleet, struct call *call, struct view *view,
                          struct error *err)
{
    struct filter filter;
    if (!call_filter(call, true, &filter, err))
        return false;
    filter.without_telemetry = true;
    if (!is_kept(call, &filter)) {
        struct selection selection = view_select(view, &filter);
        count_cases(fleet, &selection);
        return true;
    }
    group_list groups;
    if (!host_counts_read(view, &call->api->analysis, &call->arena, &groups, err))
        return false;
    count_groups(fleet, groups);
    return true;
}

/* The results' part of the answer, which a server can keep while telemetry goes on arriving. */
static bool emit_results(struct call *call, struct view *view, struct emitter *e, struct error *err)
{
    struct fleet fleet = {.arena = &call->arena};
    if (!count_results(&fleet, call, view, err))
        return false;
    emit_list(e, "hosts");
    for (size_t i = 0; i < fleet.hosts.count; i++) {
        const struct host *host = &fleet.hosts.items[i];
        emit_map(e, NULL);
        emit_text(e, "host", host->name);
        emit_integer(e, "records", (int64_t)host->records);
        emit_integer(e, "last_ms", host->last_ms);
        if (host->counted_environment)
            labels_emit(e, "environment", host->counted_environment);
        else if (host->last_result_origin)
            labels_emit(e, "environment", &view_run(view, host->last_result_origin)->environment);
        emit_texts(e, "hardware", host->hardware.items, host->hardware.count);
        emit_texts(e, "suites", host->suites.items, host->suites.count);
        emit_end(e);
    }
    emit_end(e);
    fleet_free(&fleet);
    return view_ok(view, err);
}

static void take_host(struct fleet *fleet, const struct value *counted)
{
    struct host *host = find_host(fleet, value_text(value_get(counted, "host")));
    host->records = (uint64_t)value_get(counted, "records")->number;
    host->last_ms = (int64_t)value_get(counted, "last_ms")->number;
    host->environment = value_get(counted, "environment");
    value_each (item, value_get(counted, "hardware"))
        add_to_set(fleet, host, &host->hardware, value_text(item));
    value_each (item, value_get(counted, "suites"))
        add_to_set(fleet, host, &host->suites, value_text(item));
}

static bool add_results(struct fleet *fleet, struct call *call, struct view *view,
                        struct error *err)
{
    struct buffer text = {0};
    struct emitter e;
    emit_init(&e, EMIT_JSON, &text);
    emit_map(&e, NULL);
    bool ok = kept_answers_ask(call, view, &e, emit_results, err);
    emit_end(&e);
    const struct value *results = ok ? json_read_checked(fleet->arena, text.data, text.length,
                                                         SIZE_MAX, &(struct json_flaw){0}, err)
                                     : NULL;
    buffer_free(&text);
    value_each (counted, value_get(results, "hosts"))
        take_host(fleet, counted);
    return results != NULL;
}

static bool add_telemetry(struct fleet *fleet, struct call *call, struct view *view,
                          const struct filter *asked, struct error *err)
{
    if (is_kept(call, asked)) {
        group_list groups;
        if (!telemetry_counts_read(view, &call->api->analysis, &call->arena, &groups, err))
            return false;
        count_groups(fleet, groups);
        return true;
    }
    struct filter filter = filter_copy(fleet->arena, asked);
    if (!filter_condition(&filter, "suite"))
        filter_add(fleet->arena, &filter, "suite", TELEMETRY_SUITE, false);
    struct selection selection = view_select(view, &filter);
    size_t kept = 0;
    for (size_t i = 0; i < selection.cases.count; i++)
        if (text_equal(case_label(selection.cases.items[i].stored, "suite"), TELEMETRY_SUITE))
            selection.cases.items[kept++] = selection.cases.items[i];
    selection.cases.count = kept;
    if (kept)
        count_cases(fleet, &selection);
    return true;
}

/* A host with no matching records is listed unless the filter asks about more than its name. */
static void add_heartbeats(struct fleet *fleet, const struct filter *filter,
                           heartbeat_list heartbeats)
{
    const struct condition *by_name = filter_condition(filter, "host");
    bool only_by_name = !filter->metric && filter->conditions.count == (by_name ? 1 : 0);
    for (size_t i = 0; i < heartbeats.count; i++) {
        const struct heartbeat *heartbeat = &heartbeats.items[i];
        size_t position;
        if (hash_map_get(&fleet->positions, hash_text(heartbeat->host), &position) ||
            (only_by_name && (!by_name || condition_accepts(by_name, heartbeat->host))))
            find_host(fleet, heartbeat->host)->heartbeat = heartbeat;
    }
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void emit_set(struct emitter *e, const char *key, const text_set *set)
{
    array_sort(set->items, set->count, sizeof *set->items, compare_texts);
    emit_texts(e, key, set->items, set->count);
}

static void emit_host(struct emitter *e, const struct host *host)
{
    emit_map(e, NULL);
    emit_text(e, "host", host->name);
    emit_time(e, "last_seen", host->heartbeat ? host->heartbeat->received_ms : host->last_ms);
    emit_time(e, "last_date", host->last_ms);
    emit_integer(e, "records", (int64_t)host->records);
    emit_set(e, "hardware", &host->hardware);
    emit_set(e, "suites", &host->suites);
    emit_value(e, "environment",
               host->environment ? host->environment : &(struct value){VALUE_MAP});
    emit_value(e, "agent", host->heartbeat ? host->heartbeat->status : NULL);
    emit_end(e);
}

static int compare_hosts(const void *a, const void *b)
{
    return strcmp(((const struct host *)a)->name, ((const struct host *)b)->name);
}

static bool list_hosts(struct call *call, struct view *view, struct emitter *e, struct error *err)
{
    struct filter filter;
    if (!call_filter(call, true, &filter, err))
        return false;
    struct fleet fleet = {.arena = &call->arena};
    bool ok =
        add_results(&fleet, call, view, err) && add_telemetry(&fleet, call, view, &filter, err);
    add_heartbeats(&fleet, &filter, heartbeats_read(view, &call->arena));
    array_sort(fleet.hosts.items, fleet.hosts.count, sizeof(struct host), compare_hosts);
    emit_list(e, "hosts");
    for (size_t i = 0; i < fleet.hosts.count; i++)
        emit_host(e, &fleet.hosts.items[i]);
    emit_end(e);
    fleet_free(&fleet);
    return ok;
}

static void tabulate_hosts(const struct value *answer, struct table *table)
{
    tabulate_rows(table, value_get(answer, "hosts"),
                  TEXTS("host", "hardware", "environment.driver", "last_seen", "last_date",
                        "records", "agent.replication.backlog"));
}

const struct route route_hosts = {
    .method = "GET",
    .path = "hosts",
    .filtered = true,
    .ask = list_hosts,
    .tabulate = tabulate_hosts,
};
