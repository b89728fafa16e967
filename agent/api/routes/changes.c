/* Changes and incidents: two lists from the same findings. */
#include "agent/alerts/triage.h"
#include "agent/analysis/display.h"
#include "agent/api/paging.h"
#include "agent/api/parameters.h"
#include "agent/api/routes.h"
#include "agent/api/tabulate.h"
#include "proto/base/text.h"
#include "proto/record_json.h"

enum {
    WORST_CHANGES = 5,
    MOST_MEMO_BYTES = 32 * 1024 * 1024,
    EITHER = 2, /* of a choice between two that was not made */
};

struct change_listing {
    struct page page;
    unsigned verdicts, causes; /* a bit for each that is wanted */
    size_t confirmed, undone;  /* 0, 1 or EITHER */
    size_t by_priority;
    const char *id;

    struct findings findings;
    struct triage triage;
    size_t total, open_regressions;
    struct arena scratch;
};

static bool read_choices(struct call *call, struct change_listing *listing, struct error *err)
{
    const char *verdicts[VERDICT_COUNT] = {0};
    static const enum verdict possible[] = {VERDICT_REGRESSED, VERDICT_IMPROVED, VERDICT_CHANGED,
                                            VERDICT_INCONCLUSIVE};
    for (size_t i = 0; i < COUNT_OF(possible); i++)
        verdicts[possible[i]] = verdict_name(possible[i]);
    listing->verdicts = listing->causes = ~0U;
    listing->confirmed = listing->undone = EITHER;
    return page_read(call, &listing->page, err) &&
           call_choices(call, "verdict", verdicts, VERDICT_COUNT, &listing->verdicts, err) &&
           call_choices(call, "cause", cause_names, CAUSE_COUNT, &listing->causes, err) &&
           call_choice(call, "confirmed", TEXTS("false", "true"), &listing->confirmed, err) &&
           call_choice(call, "status", TEXTS("open", "undone"), &listing->undone, err) &&
           call_choice(call, "order", TEXTS("newest", "priority"), &listing->by_priority, err);
}

static bool gather(struct call *call, struct view *view, struct change_listing *listing,
                   struct error *err)
{
    struct filter filter;
    if (!call_filter(call, false, &filter, err) || !read_choices(call, listing, err))
        return false;
    if (!filter.without_probes && !filter_condition(&filter, "run.kind"))
        for (enum run_kind kind = 0; kind < RUN_KIND_COUNT; kind++)
            filter_add(&call->arena, &filter, "run.kind", run_kind_name(kind), false);
    return findings_read(view, &filter, &call->api->analysis, &listing->findings, err);
}

/* What changes and incidents are both chosen by. */
struct incident_state {
    enum verdict verdict;
    enum cause cause;
    bool confirmed;
    int64_t undone_ms;
};

/* Counts a row that is wanted, and says whether it is on the page. */
static bool admit(struct change_listing *listing, struct incident_state state,
                  const struct incident *incident)
{
    bool undone = state.undone_ms != TIME_UNKNOWN;
    if (!(listing->verdicts >> state.verdict & 1) || !(listing->causes >> state.cause & 1) ||
        listing->confirmed == !state.confirmed || listing->undone == !undone)
        return false;
    listing->open_regressions += state.verdict == VERDICT_REGRESSED && !undone && incident;
    size_t position = listing->total++;
    return position >= listing->page.offset && position < page_end(listing->page, listing->total);
}

static void end_listing(struct emitter *e, const struct change_listing *listing)
{
    const struct findings *findings = &listing->findings;
    emit_end(e);
    emit_map(e, "summary");
    emit_text(e, "result",
              listing->open_regressions ? "regressed"
              : findings->judged        ? "fine"
                                        : "too_little_data");
    emit_integer(e, "series", (int64_t)findings->series);
    emit_integer(e, "judged", (int64_t)findings->judged);
    emit_integer(e, "open_regressions", (int64_t)listing->open_regressions);
    emit_end(e);
    page_emit(e, listing->page, listing->total);
}

/* An empty list would read as "fine". */
static bool check_id(const struct change_listing *listing, struct error *err)
{
    for (size_t i = 0; listing->id && i < listing->findings.incidents.count; i++)
        if (incident_answers_to(listing->findings.incidents.items[i], listing->id))
            return true;
    return !listing->id ||
           error_set(err, ERROR_NOT_FOUND, "there is no incident \"%.100s\" under these filters",
                     listing->id);
}

static bool answer(struct call *call, struct view *view, struct emitter *e, struct error *err,
                   const char *id_key, void (*list)(struct emitter *, struct change_listing *))
{
    struct change_listing listing = {.id = call_text(call, id_key)};
    bool ok = gather(call, view, &listing, err) && check_id(&listing, err);
    if (ok) {
        listing.triage = triage_read(view, call->now_ms, &call->arena);
        emit_list(e, call->route->path);
        list(e, &listing);
        end_listing(e, &listing);
    }
    findings_free(&listing.findings);
    arena_free(&listing.scratch);
    return ok;
}

static void emit_state(struct emitter *e, enum verdict verdict, bool confirmed, int64_t undone_ms)
{
    emit_text(e, "verdict", verdict_name(verdict));
    emit_bool(e, "confirmed", confirmed);
    emit_text(e, "status", undone_ms == TIME_UNKNOWN ? "open" : "undone");
    emit_time(e, "undone_date", undone_ms);
}

static void emit_drift(struct emitter *e, const struct change *change)
{
    emit_time(e, "end_date", change->kind == CHANGE_DRIFT ? change->end_ms : TIME_UNKNOWN);
    emit_number(e, "rate_pct_per_day", change_rate_pct(change));
}

static void emit_change(struct emitter *e, struct change_listing *listing,
                        const struct change *change)
{
    arena_reset(&listing->scratch);
    emit_map(e, NULL);
    labels_emit(e, "labels", change->labels);
    emit_text(e, "name", display_series(&listing->scratch, change->labels, NULL, change->metric));
    emit_text(e, "metric", change->metric);
    emit_text(e, "unit", change->unit);
    emit_text(e, "direction", direction_name(change->direction));
    emit_text(e, "kind", change_kind_names[change->kind]);
    emit_integer(e, "t", change->time_ms);
    emit_time(e, "date", change->time_ms);
    emit_time(e, "date_before", change->before_ms);
    emit_drift(e, change);
    emit_number(e, "before", change->before);
    emit_number(e, "after", change->after);
    emit_number(e, "change_pct", change_pct(change->before, change->after));
    emit_text(e, "commit_before", change->commit_before);
    emit_text(e, "commit_after", change->commit_after);
    emit_state(e, change->verdict, change->confirmed, change->undone_ms);
    emit_bool(e, "tainted", change->kind == CHANGE_TAINT);
    emit_text(e, "cause", cause_name(change->cause));
    emit_text(e, "evidence", change_explain(&listing->scratch, change));
    emit_text(e, "incident", change->incident ? change->incident->id.text : NULL);
    emit_end(e);
}

static void list_changes(struct emitter *e, struct change_listing *listing)
{
    findings_sort_changes(&listing->findings);
    for (size_t i = 0; i < listing->findings.changes.count; i++) {
        const struct change *change = listing->findings.changes.items[i];
        const struct incident *incident = change->incident;
        if ((!listing->id || (incident && incident_answers_to(incident, listing->id))) &&
            admit(listing,
                  (struct incident_state){change->verdict, change->cause, change->confirmed,
                                          change->undone_ms},
                  incident))
            emit_change(e, listing, change);
    }
}

static void emit_sizes(struct emitter *e, const struct incident *incident)
{
    const struct change *typical = incident_typical_change(incident);
    const struct change *worst = incident->changes.items[0];
    emit_number(e, "change_pct", change_pct(typical->before, typical->after));
    emit_number(e, "worst_pct", change_pct(worst->before, worst->after));
    emit_text(e, "kind", change_kind_names[typical->kind]);
    emit_drift(e, typical);
    emit_number(e, "priority", incident->priority);
}

static void emit_environment(struct emitter *e, const struct incident *incident)
{
    emit_list(e, "environment");
    for (size_t i = 0; i < incident->environment.count; i++) {
        emit_map(e, NULL);
        emit_text(e, "key", incident->environment.items[i].key);
        emit_text(e, "before", incident->environment.items[i].before);
        emit_text(e, "after", incident->environment.items[i].after);
        emit_end(e);
    }
    emit_end(e);
}

/* These are most of a long answer, so their JSON is kept for as long as the incident is. */
static void emit_worst_changes(struct emitter *e, struct change_listing *listing,
                               const struct incident *incident)
{
    struct arena *memos = listing->findings.memos;
    struct incident_memo *memo = memos && e->syntax == EMIT_JSON ? incident->memo : NULL;
    size_t count = MIN(incident->changes.count, WORST_CHANGES), start = e->out->length;
    if (memo && memo->text) {
        emit_written_items(e, &(struct buffer){.data = (void *)memo->text, .length = memo->length},
                           count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        emit_change(e, listing, incident->changes.items[i]);
    size_t length = e->out->length - start;
    if (memo && memos->total + length <= MOST_MEMO_BYTES)
        *memo = (struct incident_memo){arena_copy(memos, e->out->data + start, length), length};
}

static void emit_incident(struct emitter *e, struct change_listing *listing,
                          const struct incident *incident)
{
    emit_map(e, NULL);
    emit_text(e, "id", incident->id.text);
    if (listing->id) {
        emit_list(e, "aliases");
        for (size_t i = 0; i < incident->aliases.count; i++)
            emit_text(e, NULL, incident->aliases.items[i].text);
        emit_end(e);
    }
    arena_reset(&listing->scratch);
    emit_value(e, "proof",
               incident->proof ? proof_describe(&listing->scratch, incident->proof) : NULL);
    emit_text(e, "cause", cause_name(incident->cause));
    emit_text(e, "title", incident->title);
    emit_text(e, "evidence", incident->evidence);
    emit_state(e, incident->verdict, incident->confirmed, incident->undone_ms);
    emit_integer(e, "t", incident->time_ms);
    emit_time(e, "date", incident->time_ms);
    emit_time(e, "last_date", incident->last_ms);
    emit_sizes(e, incident);
    emit_text(e, "commit_before", incident->commit_before);
    emit_text(e, "commit_after", incident->commit_after);
    emit_text(e, "repo", incident->repo);
    emit_environment(e, incident);
    emit_texts(e, "hosts", incident->hosts.items, incident->hosts.count);
    emit_texts(e, "devices", incident->devices.items, incident->devices.count);
    emit_texts(e, "suites", incident->suites.items, incident->suites.count);
    emit_integer(e, "series", (int64_t)incident->changes.count);
    triage_emit(e, &listing->triage, incident);
    emit_list(e, "changes");
    emit_worst_changes(e, listing, incident);
    emit_end(e);
    emit_end(e);
}

static void list_incidents(struct emitter *e, struct change_listing *listing)
{
    if (listing->by_priority)
        findings_sort_by_priority(&listing->findings);
    for (size_t i = 0; i < listing->findings.incidents.count; i++) {
        const struct incident *incident = listing->findings.incidents.items[i];
        if ((!listing->id || incident_answers_to(incident, listing->id)) &&
            admit(listing,
                  (struct incident_state){incident->verdict, incident->cause, incident->confirmed,
                                          incident->undone_ms},
                  incident))
            emit_incident(e, listing, incident);
    }
}

static bool ask_changes(struct call *call, struct view *view, struct emitter *e, struct error *err)
{
    return answer(call, view, e, err, "incident", list_changes);
}

static bool ask_incidents(struct call *call, struct view *view, struct emitter *e,
                          struct error *err)
{
    return answer(call, view, e, err, "id", list_incidents);
}

static void tabulate_changes(const struct value *answer, struct table *table)
{
    const struct value *rows = value_get(answer, "changes");
    tabulate_label_columns(table, rows);
    tabulate_rows(table, rows,
                  TEXTS("metric", "unit", "date", "before", "after", "change_pct", "commit_before",
                        "commit_after", "verdict", "confirmed", "status", "cause", "incident",
                        "evidence", "kind", "end_date", "rate_pct_per_day"));
}

static void tabulate_incidents(const struct value *answer, struct table *table)
{
    tabulate_rows(table, value_get(answer, "incidents"),
                  TEXTS("id", "date", "cause", "verdict", "confirmed", "status", "series",
                        "change_pct", "worst_pct", "commit_before", "commit_after", "title",
                        "evidence", "acknowledged.date", "muted.until", "proof.result",
                        "proof.commit", "kind", "priority"));
}

const struct route route_changes = {
    .method = "GET",
    .path = "changes",
    .parameters = TEXTS("confirmed", "status", "incident"),
    .lists = TEXTS("verdict", "cause"),
    .filtered = true,
    .paged = true,
    .ask = ask_changes,
    .tabulate = tabulate_changes,
};

const struct route route_incidents = {
    .method = "GET",
    .path = "incidents",
    .parameters = TEXTS("confirmed", "status", "id", "order"),
    .lists = TEXTS("verdict", "cause"),
    .filtered = true,
    .paged = true,
    .ask = ask_incidents,
    .tabulate = tabulate_incidents,
};
