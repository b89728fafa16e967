#include "agent/alerts/message.h"

#include "agent/alerts/grouping.h"
#include "agent/analysis/keys.h"
#include "proto/base/text.h"
#include "proto/record_json.h"

#include <curl/curl.h>
#include <inttypes.h>

enum {
    MAX_JSON_ALERTS = 200,  /* the rest follow in the next message */
    MAX_EVIDENCE_LINKS = 5, /* Teams shows six buttons */
};

/* By brevity. */
static const struct message_layout {
    size_t lines_of_a_kind, line_bytes;
} layouts[] = {{10, 500}, {10, 200}, {7, 200}, {5, 200}, {3, 200},
               {2, 200},  {1, 200},  {1, 80},  {0}};

#define BRIEFEST (COUNT_OF(layouts) - 1)

static bool is_json(const struct alert_message *message)
{
    return message->webhook->format == WEBHOOK_JSON;
}

static void keep_first_news(struct alert_message *message, size_t count)
{
    message->news.count = MIN(message->news.count, count);
    if (message->news.count)
        message->through_ms = message->news.items[message->news.count - 1]->raised_ms;
}

static int compare_stamps(const void *a, const void *b)
{
    return COMPARE((*(const struct episode *const *)a)->raised_ms,
                   (*(const struct episode *const *)b)->raised_ms);
}

struct alert_message alert_message_plan(enum alert_message_type type,
                                        const struct episodes *episodes,
                                        const struct webhook_cursor *cursor,
                                        const char *dashboard_url, int64_t now_ms,
                                        struct arena *arena)
{
    struct alert_message message = {type, cursor->webhook, now_ms, dashboard_url,
                                    .through_ms = cursor->through_ms};
    for (size_t i = 0; i < episodes->all.count; i++) {
        const struct episode *episode = &episodes->all.items[i];
        bool belongs_in_digest = type == ALERT_MESSAGE_DIGEST && !episode->forgotten &&
                                 episode->over_ms == TIME_UNKNOWN &&
                                 alert_concerns(episode->alert, cursor->webhook->kinds);
        if (episode_is_news(episode, cursor))
            *arena_push(arena, &message.news) = episode;
        else if (belongs_in_digest && !episode->silenced)
            *arena_push(arena, &message.still_open) = episode;
    }
    array_sort(message.news.items, message.news.count, sizeof(void *), compare_stamps);
    array_sort(message.still_open.items, message.still_open.count, sizeof(void *), compare_stamps);
    keep_first_news(&message,
                    type == ALERT_MESSAGE_ALERTS && is_json(&message) ? MAX_JSON_ALERTS : SIZE_MAX);
    return message;
}

void alert_message_add_suspects(struct alert_message *message, const struct value *suspects,
                                struct arena *arena)
{
    value_each (alert, suspects) {
        struct episode unraised = {NULL, alert, TIME_UNKNOWN, TIME_UNKNOWN,
                                   .began_ms = TIME_UNKNOWN};
        if (alert_is_among(alert, message->webhook->kinds))
            *arena_push(arena, &message->suspected) = arena_copy(arena, &unraised, sizeof unraised);
    }
}

static const char *const line_starts[ALERT_KIND_COUNT] = {"Incident", "Failing", "Overdue",
                                                          "Health",   "Budget",  "Detection"};
static const char *const nouns[ALERT_KIND_COUNT] = {"incident",      "failing suite",
                                                    "overdue run",   "unhealthy GPU",
                                                    "broken budget", "detection failure"};

static size_t count_kind(const struct episode *const *episodes, size_t count, enum alert_kind kind)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += alert_is_among(episodes[i]->alert, ALERT_KIND_BIT(kind));
    return total;
}

/* Alerts on health are about GPUs, or about the nodes of a cluster. */
static const char *noun_of(const struct episode *const *episodes, size_t count,
                           enum alert_kind kind)
{
    for (size_t i = 0; kind == ALERT_HEALTH && i < count; i++)
        if (text_equal(member_text(episodes[i]->alert, "check"), "fabric"))
            return "hardware fault";
    return nouns[kind];
}

static void add_counts(struct buffer *out, const struct episode *const *episodes, size_t count)
{
    const char *separator = "";
    for (enum alert_kind kind = 0; kind < ALERT_KIND_COUNT; kind++) {
        size_t total = count_kind(episodes, count, kind);
        if (!total)
            continue;
        buffer_printf(out, "%s%zu %s%s", separator, total, noun_of(episodes, count, kind),
                      total == 1 ? "" : "s");
        separator = ", ";
    }
}

static void add_lines(struct buffer *out, const struct episode *const *episodes, size_t count,
                      enum alert_kind kind, struct message_layout layout)
{
    struct arena arena = {0};
    struct alert_grouping grouping = {&arena};
    for (size_t i = 0; i < count; i++)
        if (alert_is_among(episodes[i]->alert, ALERT_KIND_BIT(kind)))
            alert_grouping_add(&grouping, episodes[i]->alert, i);
    for (size_t i = 0; i < MIN(grouping.all.count, layout.lines_of_a_kind); i++) {
        const struct episode *episode = episodes[grouping.all.items[i].position];
        buffer_printf(out, "\n\u2022 %s", line_starts[kind]);
        if (kind == ALERT_INCIDENT)
            buffer_printf(out, " %s", member_text(episode->alert, "id"));
        buffer_add_text(out, episode->over_ms == TIME_UNKNOWN ? ": " : " (over by now): ");
        buffer_add_text(out, alert_shorten(&arena, alert_group_text(&arena, &grouping.all.items[i]),
                                           layout.line_bytes));
    }
    if (grouping.all.count > layout.lines_of_a_kind)
        buffer_printf(out, "\n\u2022 and %zu more", grouping.all.count - layout.lines_of_a_kind);
    alert_grouping_free(&grouping);
    arena_free(&arena);
}

static void add_section(struct buffer *out, const char *heading,
                        const struct episode *const *episodes, size_t count,
                        struct message_layout layout)
{
    if (!count)
        return;
    buffer_add_text(out, heading);
    add_counts(out, episodes, count);
    for (enum alert_kind kind = 0; layout.lines_of_a_kind && kind < ALERT_KIND_COUNT; kind++)
        add_lines(out, episodes, count, kind, layout);
}

static void add_digest(const struct alert_message *message, struct message_layout layout,
                       struct buffer *out)
{
    int64_t local_ms =
        message->date_ms + time_zone_offset_ms(&message->webhook->digest.zone, message->date_ms);
    char date[TIMESTAMP_TEXT_BYTES];
    bool is_empty = !message->news.count && !message->still_open.count && !message->suspected.count;
    buffer_printf(out, "benchd digest for %.10s%s", timestamp_format(local_ms, date),
                  is_empty ? ": nothing to report" : "");
    add_section(out, "\nNew: ", message->news.items, message->news.count, layout);
    add_section(out, "\nStill open: ", message->still_open.items, message->still_open.count,
                layout);
    add_section(out, "\nSuspected, not yet confirmed: ", message->suspected.items,
                message->suspected.count, layout);
}

static void add_text(const struct alert_message *message, struct message_layout layout,
                     struct buffer *out)
{
    if (message->type == ALERT_MESSAGE_TEST) {
        buffer_add_text(out, "benchd: a test of the webhook ");
        text_add_printable(out, message->webhook->name);
    } else if (message->type == ALERT_MESSAGE_DIGEST) {
        add_digest(message, layout, out);
    } else {
        add_section(out, "benchd: ", message->news.items, message->news.count, layout);
    }
}

/* The page of the proof's run, or NULL. */
static const char *evidence_url(struct arena *arena, const char *dashboard_url,
                                const struct value *alert)
{
    const char *id = member_text(value_get(alert, "proof"), "id");
    char *escaped = id && dashboard_url ? curl_easy_escape(NULL, id, 0) : NULL;
    const char *url =
        escaped ? arena_printf(arena, "%s/?view=run&id=%s", dashboard_url, escaped) : NULL;
    curl_free(escaped);
    return url;
}

static chat_links list_links(const struct alert_message *message, struct message_layout layout,
                             struct arena *arena)
{
    chat_links links = {0};
    size_t most = MIN(layout.lines_of_a_kind, MAX_EVIDENCE_LINKS);
    for (size_t i = 0; i < message->news.count && links.count < most; i++) {
        const struct value *alert = message->news.items[i]->alert;
        const char *url = evidence_url(arena, message->dashboard_url, alert);
        if (url)
            *arena_push(arena, &links) = (struct chat_link){
                arena_printf(arena, "Evidence for %s", member_text(alert, "id")), url};
    }
    if (message->dashboard_url)
        *arena_push(arena, &links) =
            (struct chat_link){.url = arena_printf(arena, "%s/", message->dashboard_url)};
    return links;
}

void alert_message_write_text(const struct alert_message *message, struct buffer *out)
{
    struct arena arena = {0};
    chat_links links = list_links(message, layouts[message->brevity], &arena);
    add_text(message, layouts[message->brevity], out);
    chat_links_write(&links, out);
    arena_free(&arena);
}

/* The stamp is stored before any message, and is new whenever there is more to tell. The name stays
 * when an incident's id changes. */
static const char *delivery_id(struct arena *arena, const struct episode *episode)
{
    if (!episode->name)
        return NULL;
    struct hash key =
        hash_join(hash_text(episode->name), hash_of_ids((uint64_t)episode->raised_ms, 0));
    return arena_printf(arena, "%016" PRIx64, key.low);
}

static void emit_episodes(struct emitter *e, const char *key, const struct episode *const *episodes,
                          size_t count, const char *dashboard_url)
{
    struct arena arena = {0};
    emit_list(e, key);
    for (size_t i = 0; i < count; i++) {
        emit_map(e, NULL);
        value_each (member, episodes[i]->alert)
            emit_value(e, member->key, member);
        emit_text_if(e, "evidence_url", evidence_url(&arena, dashboard_url, episodes[i]->alert));
        emit_text_if(e, "delivery_id", delivery_id(&arena, episodes[i]));
        emit_time(e, "raised", episodes[i]->began_ms);
        emit_time(e, "over", episodes[i]->over_ms);
        emit_end(e);
    }
    emit_end(e);
    arena_free(&arena);
}

static void emit_plain(struct emitter *e, const struct alert_message *message)
{
    static const char *const type_names[] = {"alerts", "digest", "test"};
    struct buffer text = {0};
    alert_message_write_text(message, &text);
    emit_text(e, "type", type_names[message->type]);
    emit_text(e, "webhook", message->webhook->name);
    emit_time(e, "date", message->date_ms);
    emit_text(e, "text", buffer_text(&text));
    buffer_free(&text);
    size_t most = message->brevity == BRIEFEST ? 0 : SIZE_MAX;
    emit_episodes(e, "alerts", message->news.items, MIN(message->news.count, most),
                  message->dashboard_url);
    if (message->type != ALERT_MESSAGE_DIGEST)
        return;
    emit_episodes(e, "still_open", message->still_open.items, MIN(message->still_open.count, most),
                  message->dashboard_url);
    emit_episodes(e, "suspected", message->suspected.items, MIN(message->suspected.count, most),
                  message->dashboard_url);
}

static void emit_chat(struct emitter *e, const struct alert_message *message, size_t brevity)
{
    struct arena arena = {0};
    struct buffer lines = {0};
    chat_links links = list_links(message, layouts[brevity], &arena);
    add_text(message, layouts[brevity], &lines);
    webhook_emit_chat(e, message->webhook->format, buffer_text(&lines), &links);
    buffer_free(&lines);
    arena_free(&arena);
}

static size_t chat_bytes(const struct alert_message *message, size_t brevity)
{
    struct buffer body = {0};
    struct emitter e;
    emit_init(&e, EMIT_JSON, &body);
    emit_map(&e, NULL);
    emit_chat(&e, message, brevity);
    emit_end(&e);
    size_t bytes = body.length;
    buffer_free(&body);
    return bytes;
}

static size_t brevity_within(const struct alert_message *message, size_t max_bytes)
{
    size_t brevity = message->brevity;
    while (brevity < BRIEFEST && chat_bytes(message, brevity) > max_bytes)
        brevity++;
    return brevity;
}

static size_t fitting_brevity(const struct alert_message *message)
{
    return brevity_within(message, webhook_max_body_bytes(message->webhook->format));
}

bool alert_message_shrink(struct alert_message *message)
{
    if (is_json(message) && message->type == ALERT_MESSAGE_ALERTS) {
        if (message->news.count <= 1)
            return false;
        keep_first_news(message, message->news.count / 2);
        return true;
    }
    size_t refused = is_json(message) ? message->brevity : fitting_brevity(message);
    message->brevity =
        is_json(message) ? BRIEFEST : brevity_within(message, chat_bytes(message, refused) / 2);
    return message->brevity > refused;
}

void alert_message_emit_body(struct emitter *e, const char *key,
                             const struct alert_message *message)
{
    emit_map(e, key);
    if (is_json(message))
        emit_plain(e, message);
    else
        emit_chat(e, message, fitting_brevity(message));
    emit_end(e);
}
