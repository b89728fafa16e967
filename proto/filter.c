#include "proto/filter.h"

#include "proto/base/number.h"
#include "proto/base/text.h"

struct condition condition_copy(struct arena *arena, const struct condition *condition)
{
    if (!condition)
        return (struct condition){0};
    struct condition copy = {arena_text(arena, condition->key)};
    for (size_t i = 0; i < condition->any_of.count; i++)
        *arena_push(arena, &copy.any_of) = arena_text(arena, condition->any_of.items[i]);
    for (size_t i = 0; i < condition->none_of.count; i++)
        *arena_push(arena, &copy.none_of) = arena_text(arena, condition->none_of.items[i]);
    return copy;
}

bool filter_is_empty(const struct filter *filter)
{
    return !filter->metric && !filter->conditions.count && filter->from_ms <= 0 &&
           filter->to_ms > TIME_MAX_MS && !filter->without_probes && !filter->without_tainted &&
           !filter->only_ok && !filter->without_telemetry;
}

const struct condition *filter_condition(const struct filter *filter, const char *key)
{
    for (size_t i = 0; i < filter->conditions.count; i++)
        if (text_equal(filter->conditions.items[i].key, key))
            return &filter->conditions.items[i];
    return NULL;
}

bool filter_add(struct arena *arena, struct filter *filter, const char *key, const char *value,
                bool exclude)
{
    struct condition *condition = (struct condition *)filter_condition(filter, key);
    if (!condition) {
        if (filter->conditions.count == FILTER_MAX_KEYS)
            return false;
        condition = arena_push(arena, &filter->conditions);
        condition->key = arena_text(arena, key);
    }
    if (exclude)
        *arena_push(arena, &condition->none_of) = arena_text(arena, value);
    else
        *arena_push(arena, &condition->any_of) = arena_text(arena, value);
    return true;
}

bool filter_add_where(struct arena *arena, struct filter *filter, const char *where,
                      struct error *err)
{
    const char *equals = strchr(where, '=');
    size_t key_length = equals ? (size_t)(equals - where) : 0;
    bool exclude = key_length > 0 && where[key_length - 1] == '!';
    key_length -= exclude;
    if (!equals || key_length == 0)
        return error_set(err, ERROR_INPUT, "expected key=value or key!=value, not \"%.100s\"",
                         where);
    return filter_add(arena, filter, arena_text_n(arena, where, key_length), equals + 1, exclude) ||
           error_set(err, ERROR_INPUT, "more than the limit of %d keys", FILTER_MAX_KEYS);
}

struct filter filter_copy(struct arena *arena, const struct filter *filter)
{
    struct filter copy = *filter;
    copy.conditions.items = arena_copy(arena, filter->conditions.items,
                                       filter->conditions.count * sizeof(struct condition));
    copy.conditions.capacity = copy.conditions.count;
    for (size_t i = 0; i < copy.conditions.count; i++) {
        /* With no spare room, the next push moves the values. */
        struct condition *condition = &copy.conditions.items[i];
        condition->any_of.capacity = condition->any_of.count;
        condition->none_of.capacity = condition->none_of.count;
    }
    return copy;
}

bool condition_accepts(const struct condition *condition, const char *value)
{
    value = value ? value : "";
    return (condition->any_of.count == 0 ||
            text_find(value, condition->any_of.items, condition->any_of.count) >= 0) &&
           text_find(value, condition->none_of.items, condition->none_of.count) < 0;
}

/* 2026, 20260302 and Unix seconds would all read as a moment in January 1970. */
static bool looks_like_another_form(const char *digits)
{
    size_t length = strlen(digits);
    return (length == 4 && text_starts(digits, "20")) ||
           (length == 8 && text_starts(digits, "20")) || length == 10;
}

bool filter_parse_time(const char *text, int64_t now_ms, bool is_end, int64_t *time_ms)
{
    int64_t ago = 0;
    bool bare_date;
    if (text_equal(text, "now") || (text[0] == '-' && duration_parse(text + 1, &ago)))
        *time_ms = now_ms - ago;
    else if (timestamp_parse(text, time_ms, &bare_date))
        *time_ms += bare_date && is_end ? DAY_MS : 0;
    else if (text[0] == '-' || looks_like_another_form(text) ||
             !number_parse_integer(text, time_ms))
        return false;
    *time_ms = *time_ms < 0 ? 0 : *time_ms > TIME_MAX_MS ? TIME_MAX_MS + 1 : *time_ms;
    return true;
}
