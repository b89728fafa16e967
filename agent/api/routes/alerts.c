/* What needs a look now: as a list, and as the overview of each suite on each host. */
#include "agent/alerts/standings.h"
#include "agent/api/alert_context.h"
#include "agent/api/paging.h"
#include "agent/api/parameters.h"
#include "agent/api/routes.h"
#include "agent/api/tabulate.h"
#include "proto/record_json.h"

enum {
    USUAL_OVERVIEW_ROWS = 50,
    MOST_OVERVIEW_ROWS = 100000,
};

/* "acknowledged" and "muted" are null where an alert has none, as they are in an incident. */
static void emit_alert(struct emitter *e, const struct value *alert)
{
    emit_map(e, NULL);
    value_each (member, alert)
        emit_value(e, member->key, member);
    for (const char *const *key = TEXTS("acknowledged", "muted"); *key; key++)
        if (!value_get(alert, *key))
            emit_null(e, *key);
    emit_end(e);
}

static bool list_alerts(struct call *call, struct view *view, struct emitter *e, struct error *err)
{
    unsigned kinds = ALL_ALERT_KINDS;
    struct page page;
    struct problem_search detector = call_detector(call, view);
    if (!call_choices(call, "kind", alert_kind_names, ALERT_CHOICE_COUNT, &kinds, err) ||
        !page_read(call, &page, err) || !detect_run(&detector, kinds, true, err))
        return false;
    emit_list(e, "alerts");
    for (size_t i = page.offset; i < page_end(page, detector.found.all.count); i++)
        emit_alert(e, detector.found.all.items[i].alert);
    emit_end(e);
    page_emit(e, page, detector.found.all.count);
    return true;
}

static void tabulate_alerts(const struct value *answer, struct table *table)
{
    tabulate_rows(table, value_get(answer, "alerts"),
                  TEXTS("kind", "id", "date", "acknowledged.date", "muted.until", "text"));
}

const struct route route_alerts = {
    .method = "GET",
    .path = "alerts",
    .lists = TEXTS("kind"),
    .paged = true,
    .ask = list_alerts,
    .tabulate = tabulate_alerts,
};

static void emit_alerts_before(struct emitter *e, const struct active_problems *found,
                               int64_t to_ms, size_t limit)
{
    size_t total = 0;
    emit_list(e, "alerts");
    for (size_t i = 0; i < found->all.count; i++)
        if (!alert_is_after(found->all.items[i].alert, to_ms) && total++ < limit)
            emit_alert(e, found->all.items[i].alert);
    emit_end(e);
    emit_integer(e, "total_alerts", (int64_t)total);
}

/* A suite that failed and then fell silent has two alerts, and counts as both. */
static void emit_counts(struct emitter *e, const struct standings *standings)
{
    int64_t counts[STANDING_COUNT] = {0};
    for (size_t i = 0; i < standings->suites.count; i++) {
        const struct suite_standing *suite = &standings->suites.items[i];
        counts[suite->standing]++;
        counts[STANDING_ABSENT] += suite->failing && suite->overdue;
    }
    emit_map(e, "counts");
    emit_integer(e, "total", (int64_t)standings->suites.count);
    for (enum standing standing = 0; standing < STANDING_COUNT; standing++)
        emit_integer(e, standing_names[standing], counts[standing]);
    emit_end(e);
}

static void emit_standing(struct emitter *e, const struct suite_standing *suite)
{
    emit_map(e, NULL);
    emit_text(e, "host", suite->host);
    emit_text(e, "suite", suite->suite);
    emit_text(e, "state", standing_names[suite->standing]);
    emit_text(e, "run", suite->run);
    emit_time(e, "date", suite->date_ms);
    emit_text(e, "text", member_text(suite->failing ? suite->failing : suite->overdue, "text"));
    emit_end(e);
}

static void emit_worst_hosts(struct emitter *e, const struct standings *standings, size_t limit)
{
    const struct suite_standing *all = standings->suites.items;
    size_t hosts = 0;
    emit_list(e, "suites");
    for (size_t i = 0; i < standings->suites.count; i++) {
        hosts += i == 0 || !text_equal(all[i].host, all[i - 1].host);
        if (hosts <= limit)
            emit_standing(e, &all[i]);
    }
    emit_end(e);
    emit_integer(e, "total_hosts", (int64_t)hosts);
}

static void emit_branches(struct emitter *e, const struct standings *standings)
{
    emit_list(e, "branches");
    for (size_t i = 0; i < standings->watched.count; i++)
        emit_text(e, NULL, standings->watched.items[i].key);
    emit_end(e);
    emit_integer(e, "other_branches", (int64_t)standings->unwatched.count);
}

static bool give_overview(struct call *call, struct view *view, struct emitter *e,
                          struct error *err)
{
    int64_t to_ms = FILTER_ALL.to_ms;
    size_t limit = USUAL_OVERVIEW_ROWS;
    struct problem_search detector = call_detector(call, view);
    struct standings standings;
    if (!call_time(call, "to", true, &to_ms, err) ||
        !call_count(call, "limit", MOST_OVERVIEW_ROWS, &limit, err) ||
        !detect_run(&detector, ALL_ALERT_KINDS & ~ALERT_KIND_BIT(ALERT_INCIDENT), true, err) ||
        !standings_read(&detector, to_ms, &standings, err))
        return false;
    emit_alerts_before(e, &detector.found, to_ms, limit);
    emit_counts(e, &standings);
    emit_worst_hosts(e, &standings, limit);
    emit_branches(e, &standings);
    return true;
}

const struct route route_overview = {
    .method = "GET",
    .path = "overview",
    .parameters = TEXTS("to", "limit"),
    .ask = give_overview,
};

static bool give_branches(struct call *call, struct view *view, struct emitter *e,
                          struct error *err)
{
    struct problem_search detector = call_detector(call, view);
    struct standings standings;
    if (!standings_read_branches(&detector, &standings, err))
        return false;
    emit_branches(e, &standings);
    return true;
}

const struct route route_overview_branches = {
    .method = "GET",
    .path = "overview/branches",
    .ask = give_branches,
};
