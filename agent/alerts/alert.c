#include "agent/alerts/alert.h"

#include "proto/base/hash.h"
#include "proto/base/text.h"
#include "proto/timestamp.h"

#include <inttypes.h>

const char *const alert_kind_names[ALERT_KIND_COUNT] = {"incident", "failing", "overdue"};

bool alert_kinds_add(unsigned *kinds, const char *name)
{
    int kind = text_find(name, alert_kind_names, ALERT_KIND_COUNT);
    if (kind >= 0)
        *kinds |= ALERT_KIND_BIT(kind);
    return kind >= 0;
}

bool alert_is_among(const struct value *alert, unsigned kinds)
{
    unsigned own = 0;
    return alert_kinds_add(&own, member_text(alert, "kind")) && (own & kinds);
}

const char *alert_id_of_suite(struct arena *arena, enum alert_kind kind, const char *host,
                              const char *suite)
{
    struct hash names[] = {hash_text(host), hash_text(suite)};
    return arena_printf(arena, "%s-%016" PRIx64, alert_kind_names[kind],
                        hash_bytes64(names, sizeof names));
}

struct value *alert_new(struct arena *arena, enum alert_kind kind, const char *id, int64_t date_ms)
{
    struct value *alert = value_new(arena, VALUE_MAP);
    value_add_text(arena, alert, "id", id);
    value_add_text(arena, alert, "kind", alert_kind_names[kind]);
    member_add_time(arena, alert, "date", date_ms);
    return alert;
}

struct value *alert_about_suite(struct arena *arena, enum alert_kind kind, const char *host,
                                const char *suite, int64_t date_ms)
{
    struct value *alert =
        alert_new(arena, kind, alert_id_of_suite(arena, kind, host, suite), date_ms);
    value_add_text(arena, alert, "host", host);
    value_add_text(arena, alert, "suite", suite);
    return alert;
}

const char *member_text(const struct value *map, const char *key)
{
    return value_text(value_get(map, key));
}

int64_t member_time(const struct value *map, const char *key)
{
    const char *text = member_text(map, key);
    int64_t time_ms;
    return text && timestamp_parse(text, &time_ms, NULL) && time_ms >= 0 && time_ms <= TIME_MAX_MS
               ? time_ms
               : TIME_UNKNOWN;
}

int64_t member_ms(const struct value *map, const char *key, int64_t fallback)
{
    double number;
    return value_number(value_get(map, key), &number) ? (int64_t)number : fallback;
}

void member_add_time(struct arena *arena, struct value *map, const char *key, int64_t time_ms)
{
    char text[TIMESTAMP_TEXT_BYTES];
    if (time_ms != TIME_UNKNOWN)
        value_add_text(arena, map, key, timestamp_format(time_ms, text));
}

const char *alert_spell_time(struct arena *arena, int64_t time_ms)
{
    char text[TIMESTAMP_TEXT_BYTES];
    timestamp_format(time_ms, text);
    return arena_printf(arena, "%.10s %.5s UTC", text, text + strlen("2026-03-02T"));
}

const char *alert_shorten(struct arena *arena, const char *text, size_t max_bytes)
{
    if (strlen(text) <= max_bytes)
        return text;
    while (max_bytes && (text[max_bytes] & 0xc0) == 0x80)
        max_bytes--;
    return arena_printf(arena, "%.*s\u2026", (int)max_bytes, text);
}
