#include "agent/api/compare_request.h"

#include "agent/analysis/compare/mixtures.h"
#include "agent/api/parameters.h"
#include "proto/record_json.h"

#include <math.h>

bool compare_request_read(struct call *call, struct comparison_query *query, struct error *err)
{
    query->sides[SIDE_BASE].text = call_text(call, "base");
    query->sides[SIDE_NEW].text = call_text(call, "new");
    for (const char *const *key = call_list(call, "ignore"); key && *key; key++)
        *arena_push(&call->arena, &query->ignored) = *key;
    query->rules = (struct compare_rules){&call->api->analysis, NAN};
    const char *threshold = call_text(call, "threshold");
    if (threshold && !analysis_parse_percentage(threshold, &query->rules.threshold_pct))
        return error_set(err, ERROR_INPUT,
                         "threshold: expected a percentage, such as 5 or 2.5%%, not \"%.100s\"",
                         threshold);
    return call_filter(call, false, &query->filter, err);
}

static void emit_mixtures(struct emitter *e, const struct comparison_query *query,
                          const observation_list *records)
{
    struct mixture found[MIXTURE_KEYS];
    size_t count = mixtures_find(records, query->ignored.items, query->ignored.count, found);
    emit_list(e, "mixed");
    for (size_t i = 0; i < count; i++) {
        emit_map(e, NULL);
        emit_text(e, "key", found[i].key);
        emit_texts(e, "values", found[i].values, found[i].count);
        emit_end(e);
    }
    emit_end(e);
}

static void emit_side(struct emitter *e, struct arena *arena, const char *key,
                      const struct comparison_query *query, enum side_name name)
{
    const struct side *side = &query->sides[name];
    const observation_list *records = &query->records[name];
    struct labels commits = {0}; /* a set */
    int64_t first_ms = TIME_MAX_MS, last_ms = 0;
    for (size_t i = 0; i < side->chosen.count; i++)
        if (side->chosen.items[i].commit)
            labels_default(arena, &commits, side->chosen.items[i].commit, "chosen");
    size_t count = 0;
    for (size_t i = 0; i < records->count; i++) {
        if (records->items[i].role != ROLE_CHOSEN)
            continue;
        count++;
        first_ms = MIN(first_ms, records->items[i].time_ms);
        last_ms = MAX(last_ms, records->items[i].time_ms);
    }
    emit_map(e, key);
    emit_text(e, "asked", side->text);
    emit_map(e, "selector");
    for (size_t i = 0; i < side->spec.wanted.count; i++)
        emit_text(e, side->spec.wanted.items[i].key, side->spec.wanted.items[i].value);
    emit_end(e);
    emit_list(e, "commits");
    for (size_t i = 0; i < commits.count; i++)
        emit_text(e, NULL, commits.items[i].key);
    emit_end(e);
    emit_integer(e, "records", (int64_t)count);
    emit_time(e, "first_date", count ? first_ms : TIME_UNKNOWN);
    emit_time(e, "last_date", count ? last_ms : TIME_UNKNOWN);
    emit_mixtures(e, query, records);
    emit_end(e);
}

void compare_request_emit_unmatched(struct emitter *e, const unmatched_list *unmatched)
{
    emit_list(e, "unmatched_hardware");
    for (size_t i = 0; i < unmatched->count; i++) {
        emit_map(e, NULL);
        emit_text(e, "suite", unmatched->items[i].suite);
        emit_text(e, "hardware", unmatched->items[i].hardware);
        emit_end(e);
    }
    emit_end(e);
}

void compare_request_emit_sides(struct emitter *e, struct arena *arena,
                                const struct comparison_query *query)
{
    emit_side(e, arena, "base", query, SIDE_BASE);
    emit_side(e, arena, "new", query, SIDE_NEW);
    emit_texts(e, "ignored", query->ignored.items, query->ignored.count);
    compare_request_emit_unmatched(e, &query->unmatched);
}
