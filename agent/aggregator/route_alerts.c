/* What needs a look now, and the webhooks that are told of it. */
#include "agent/aggregator/paging.h"
#include "agent/aggregator/parameters.h"
#include "agent/aggregator/routes.h"
#include "agent/aggregator/tabulate.h"
#include "agent/alerts/inspection.h"
#include "agent/alerts/post.h"
#include "proto/record_json.h"

static struct inspection begin_inspection(struct call *call, struct view *view)
{
    const struct api *api = call->api;
    return inspection_begin(view, api->store, &api->analysis, api->alerts, call->now_ms,
                            &call->arena);
}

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
    struct inspection inspection = begin_inspection(call, view);
    if (!call_choices(call, "kind", alert_kind_names, ALERT_KIND_COUNT, &kinds, err) ||
        !page_read(call, &page, err) || !inspection_run(&inspection, kinds, true, err))
        return false;
    emit_list(e, "alerts");
    for (size_t i = page.offset; i < page_end(page, inspection.found.all.count); i++)
        emit_alert(e, inspection.found.all.items[i].alert);
    emit_end(e);
    page_emit(e, page, inspection.found.all.count);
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

static void emit_webhook(struct emitter *e, const struct episodes *episodes,
                         const struct bookmark *bookmark, int64_t now_ms)
{
    const struct webhook *webhook = bookmark->webhook;
    int64_t waiting = 0;
    for (size_t i = 0; i < episodes->all.count; i++)
        waiting += episode_is_news(&episodes->all.items[i], bookmark);
    int64_t digest_ms = bookmark_next_digest(bookmark, now_ms).due_ms;
    emit_map(e, NULL);
    emit_text(e, "name", webhook->name);
    emit_text(e, "format", webhook->is_json ? "json" : "slack");
    emit_integer(e, "waiting", waiting);
    emit_time(e, "next_digest", digest_ms == SCHEDULE_NEVER ? TIME_UNKNOWN : digest_ms);
    emit_time(e, "last_sent", bookmark->sent_ms);
    emit_text(e, "last_error", bookmark->error);
    emit_end(e);
}

static bool list_webhooks(struct call *call, struct view *view, struct emitter *e,
                          struct error *err)
{
    (void)err;
    struct episodes episodes = episodes_read(view, call->api->alerts, call->now_ms, &call->arena);
    emit_list(e, "webhooks");
    for (size_t i = 0; i < episodes.bookmarks.count; i++)
        emit_webhook(e, &episodes, &episodes.bookmarks.items[i], call->now_ms);
    emit_end(e);
    return true;
}

static void tabulate_webhooks(const struct value *answer, struct table *table)
{
    tabulate_rows(table, value_get(answer, "webhooks"),
                  TEXTS("name", "format", "waiting", "next_digest", "last_sent", "last_error"));
}

const struct route route_webhooks = {
    .method = "GET",
    .path = "webhooks",
    .ask = list_webhooks,
    .tabulate = tabulate_webhooks,
};

static void test_webhook(struct call *call, const struct webhook *webhook, struct emitter *e)
{
    struct bulletin bulletin = {BULLETIN_TEST, webhook, call->now_ms,
                                call->api->alerts->dashboard_url};
    struct error failure;
    bool sent = bulletin_post(&bulletin, &(int64_t){0}, &failure);
    emit_map(e, NULL);
    emit_text(e, "name", webhook->name);
    emit_bool(e, "sent", sent);
    emit_text(e, "error", sent ? NULL : failure.text);
    emit_end(e);
}

static bool test_webhooks(struct call *call, struct error *err)
{
    const struct alert_config *config = call->api->alerts;
    const char *name = call_text(call, "webhook");
    const struct webhook *only = name ? alert_config_webhook(config, name, err) : NULL;
    if (name && !only)
        return false;
    if (!config || !config->webhooks.count)
        return error_set(err, ERROR_NOT_FOUND, "the configuration has no alerts.webhooks");
    struct emitter e;
    call_begin_json(call, 200, &e);
    emit_list(&e, "webhooks");
    for (size_t i = 0; i < config->webhooks.count; i++)
        if (!only || only == &config->webhooks.items[i])
            test_webhook(call, &config->webhooks.items[i], &e);
    emit_end(&e);
    call_end_json(&e);
    return true;
}

const struct route route_webhooks_test = {
    .method = "POST",
    .path = "webhooks/test",
    .parameters = TEXTS("webhook"),
    .needs_admin = true,
    .act = test_webhooks,
};

/* The named webhook's, else that of the first with a digest, else NULL. */
static const struct bookmark *find_bookmark(const struct episodes *episodes,
                                            const struct webhook *named)
{
    for (size_t i = 0; i < episodes->bookmarks.count; i++) {
        const struct webhook *webhook = episodes->bookmarks.items[i].webhook;
        if (named ? webhook == named : webhook->digest.kind != SCHEDULE_NONE)
            return &episodes->bookmarks.items[i];
    }
    return NULL;
}

static bool preview_digest(struct call *call, struct view *view, struct emitter *e,
                           struct error *err)
{
    const struct alert_config *config = call->api->alerts;
    const char *name = call_text(call, "webhook");
    const struct webhook *named = name ? alert_config_webhook(config, name, err) : NULL;
    struct inspection inspection = begin_inspection(call, view);
    if ((name && !named) || !inspection_run(&inspection, ALL_ALERT_KINDS, true, err))
        return false;
    episodes_update(&inspection.episodes, &inspection.found, inspection.hearing.grace_ms,
                    call->now_ms, &call->arena);
    /* Without a digest of its own, the preview is of one that was last sent a day ago. */
    struct webhook any = {.kinds = ALL_ALERT_KINDS};
    struct bookmark daily = {named ? named : &any, .through_ms = call->now_ms - DAY_MS};
    const struct bookmark *bookmark = find_bookmark(&inspection.episodes, named);
    if (!bookmark || bookmark->webhook->digest.kind == SCHEDULE_NONE)
        bookmark = &daily;
    struct bulletin bulletin =
        bulletin_plan(BULLETIN_DIGEST, &inspection.episodes, bookmark,
                      config ? config->dashboard_url : NULL, call->now_ms, &call->arena);
    bulletin_add_suspects(&bulletin, inspection.suspects, &call->arena);
    struct buffer text = {0};
    bulletin_write_text(&bulletin, &text);
    emit_text(e, "webhook", bookmark->webhook->name);
    emit_text(e, "text", buffer_text(&text));
    buffer_free(&text);
    bulletin_emit_body(e, "body", &bulletin);
    return true;
}

const struct route route_digest = {
    .method = "GET",
    .path = "digest",
    .parameters = TEXTS("webhook"),
    .ask = preview_digest,
};
