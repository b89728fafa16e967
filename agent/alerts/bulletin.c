#include "agent/alerts/bulletin.h"

#include "agent/alerts/items.h"
#include "proto/base/text.h"
#include "proto/record_json.h"

#define WORD_JOINER "\u2060"

/* Slack cuts a message at 40,000 characters. */
enum {
    MAX_LINES_OF_A_KIND = 10,
    MAX_JSON_ALERTS = 200, /* the rest follow in the next message */
};

static int compare_stamps(const void *a, const void *b)
{
    return COMPARE((*(const struct episode *const *)a)->raised_ms,
                   (*(const struct episode *const *)b)->raised_ms);
}

struct bulletin bulletin_plan(enum bulletin_type type, const struct episodes *episodes,
                              const struct bookmark *bookmark, const char *dashboard_url,
                              int64_t now_ms, struct arena *arena)
{
    struct bulletin bulletin = {type, bookmark->webhook, now_ms, dashboard_url,
                                .through_ms = bookmark->through_ms};
    for (size_t i = 0; i < episodes->all.count; i++) {
        const struct episode *episode = &episodes->all.items[i];
        bool belongs_in_digest = type == BULLETIN_DIGEST && !episode->forgotten &&
                                 episode->over_ms == TIME_UNKNOWN &&
                                 alert_is_among(episode->alert, bookmark->webhook->kinds);
        if (episode_is_news(episode, bookmark))
            *arena_push(arena, &bulletin.news) = episode;
        else if (belongs_in_digest && !episode->silenced)
            *arena_push(arena, &bulletin.still_open) = episode;
    }
    array_sort(bulletin.news.items, bulletin.news.count, sizeof(void *), compare_stamps);
    array_sort(bulletin.still_open.items, bulletin.still_open.count, sizeof(void *),
               compare_stamps);
    if (type == BULLETIN_ALERTS && bookmark->webhook->is_json)
        bulletin.news.count = MIN(bulletin.news.count, MAX_JSON_ALERTS);
    if (bulletin.news.count)
        bulletin.through_ms = bulletin.news.items[bulletin.news.count - 1]->raised_ms;
    return bulletin;
}

void bulletin_add_suspects(struct bulletin *bulletin, const struct value *suspects,
                           struct arena *arena)
{
    value_each (alert, suspects) {
        struct episode unraised = {NULL, alert, TIME_UNKNOWN, TIME_UNKNOWN};
        if (alert_is_among(alert, bulletin->webhook->kinds))
            *arena_push(arena, &bulletin->suspected) =
                arena_copy(arena, &unraised, sizeof unraised);
    }
}

static const char *const line_starts[ALERT_KIND_COUNT] = {"Incident", "Failing", "Overdue"};
static const char *const nouns[ALERT_KIND_COUNT] = {"incident", "failing suite", "overdue run"};

static size_t count_kind(const struct episode *const *episodes, size_t count, enum alert_kind kind)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += alert_is_among(episodes[i]->alert, ALERT_KIND_BIT(kind));
    return total;
}

static void add_counts(struct buffer *out, const struct episode *const *episodes, size_t count)
{
    const char *separator = "";
    for (enum alert_kind kind = 0; kind < ALERT_KIND_COUNT; kind++) {
        size_t total = count_kind(episodes, count, kind);
        if (!total)
            continue;
        buffer_printf(out, "%s%zu %s%s", separator, total, nouns[kind], total == 1 ? "" : "s");
        separator = ", ";
    }
}

static void add_lines(struct buffer *out, const struct episode *const *episodes, size_t count,
                      enum alert_kind kind)
{
    struct arena arena = {0};
    struct alert_items items = {&arena};
    for (size_t i = 0; i < count; i++)
        if (alert_is_among(episodes[i]->alert, ALERT_KIND_BIT(kind)))
            alert_items_add(&items, episodes[i]->alert, i);
    for (size_t i = 0; i < MIN(items.all.count, MAX_LINES_OF_A_KIND); i++) {
        const struct episode *episode = episodes[items.all.items[i].position];
        buffer_printf(out, "\n\u2022 %s", line_starts[kind]);
        if (kind == ALERT_INCIDENT)
            buffer_printf(out, " %s", member_text(episode->alert, "id"));
        buffer_add_text(out, episode->over_ms == TIME_UNKNOWN ? ": " : " (over by now): ");
        buffer_add_text(out, alert_item_text(&arena, &items.all.items[i]));
    }
    if (items.all.count > MAX_LINES_OF_A_KIND)
        buffer_printf(out, "\n\u2022 and %zu more", items.all.count - MAX_LINES_OF_A_KIND);
    alert_items_free(&items);
    arena_free(&arena);
}

static void add_section(struct buffer *out, const char *heading,
                        const struct episode *const *episodes, size_t count)
{
    if (!count)
        return;
    buffer_add_text(out, heading);
    add_counts(out, episodes, count);
    for (enum alert_kind kind = 0; kind < ALERT_KIND_COUNT; kind++)
        add_lines(out, episodes, count, kind);
}

static void add_digest(const struct bulletin *bulletin, struct buffer *out)
{
    int64_t local_ms =
        bulletin->date_ms + zone_offset_ms(&bulletin->webhook->digest.zone, bulletin->date_ms);
    char date[TIMESTAMP_TEXT_BYTES];
    bool is_empty =
        !bulletin->news.count && !bulletin->still_open.count && !bulletin->suspected.count;
    buffer_printf(out, "benchd digest for %.10s%s", timestamp_format(local_ms, date),
                  is_empty ? ": nothing to report" : "");
    add_section(out, "\nNew: ", bulletin->news.items, bulletin->news.count);
    add_section(out, "\nStill open: ", bulletin->still_open.items, bulletin->still_open.count);
    add_section(out, "\nSuspected, not yet confirmed: ", bulletin->suspected.items,
                bulletin->suspected.count);
}

void bulletin_write_text(const struct bulletin *bulletin, struct buffer *out)
{
    if (bulletin->type == BULLETIN_TEST) {
        buffer_add_text(out, "benchd: a test of the webhook ");
        text_add_printable(out, bulletin->webhook->name);
    } else if (bulletin->type == BULLETIN_DIGEST) {
        add_digest(bulletin, out);
    } else {
        add_section(out, "benchd: ", bulletin->news.items, bulletin->news.count);
    }
    if (bulletin->dashboard_url)
        buffer_printf(out, "\n%s/", bulletin->dashboard_url);
}

/* Slack reads <...> as a mention or a link even without markup. Chat servers that take its format
 * also act on a bare @channel. */
static void add_for_slack(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        const char *escaped = *text == '&'   ? "&amp;"
                              : *text == '<' ? "&lt;"
                              : *text == '>' ? "&gt;"
                              : *text == '@' ? "@" WORD_JOINER
                                             : NULL;
        buffer_add(out, escaped ? escaped : text, escaped ? strlen(escaped) : 1);
    }
}

static void emit_for_slack(struct emitter *e, const char *text)
{
    struct buffer escaped = {0};
    add_for_slack(&escaped, text);
    emit_text(e, "text", buffer_text(&escaped));
    emit_bool(e, "mrkdwn", false);
    emit_bool(e, "unfurl_links", false);
    emit_bool(e, "unfurl_media", false);
    buffer_free(&escaped);
}

static void emit_episodes(struct emitter *e, const char *key, const struct episode *const *episodes,
                          size_t count)
{
    emit_list(e, key);
    for (size_t i = 0; i < count; i++) {
        emit_map(e, NULL);
        value_each (member, episodes[i]->alert)
            emit_value(e, member->key, member);
        emit_time(e, "raised", episodes[i]->raised_ms);
        emit_time(e, "over", episodes[i]->over_ms);
        emit_end(e);
    }
    emit_end(e);
}

static void emit_plain(struct emitter *e, const struct bulletin *bulletin, const char *text)
{
    static const char *const type_names[] = {"alerts", "digest", "test"};
    emit_text(e, "type", type_names[bulletin->type]);
    emit_text(e, "webhook", bulletin->webhook->name);
    emit_time(e, "date", bulletin->date_ms);
    emit_text(e, "text", text);
    emit_episodes(e, "alerts", bulletin->news.items, bulletin->news.count);
    if (bulletin->type != BULLETIN_DIGEST)
        return;
    emit_episodes(e, "still_open", bulletin->still_open.items, bulletin->still_open.count);
    emit_episodes(e, "suspected", bulletin->suspected.items, bulletin->suspected.count);
}

void bulletin_emit_body(struct emitter *e, const char *key, const struct bulletin *bulletin)
{
    struct buffer text = {0};
    bulletin_write_text(bulletin, &text);
    emit_map(e, key);
    if (bulletin->webhook->is_json)
        emit_plain(e, bulletin, buffer_text(&text));
    else
        emit_for_slack(e, buffer_text(&text));
    emit_end(e);
    buffer_free(&text);
}
