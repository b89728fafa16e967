/* An alert for each series whose latest result breaks its budget. */
#include "agent/alerts/broken_budgets.h"
#include "agent/alerts/detect.h"
#include "agent/analysis/display.h"
#include "agent/analysis/keys.h"
#include "proto/base/text.h"

#include <inttypes.h>

static const char *describe_case(struct arena *arena, const struct labels *labels)
{
    const char *host = labels_get(labels, "host");
    struct labels own = labels_copy(arena, labels);
    for (const char *const *key = TEXTS("host", "hardware", "device"); *key; key++)
        labels_set(arena, &own, *key, NULL);
    const char *name = display_series(arena, &own, NULL, "a case");
    return arena_printf(arena, "%s%s%s", alert_shorten(arena, name, MAX_ALERT_REASON_BYTES),
                        host ? " on " : "", host ? host : "");
}

static void add_alert(struct problem_search *detector, const struct budget_breach *broken)
{
    struct arena *arena = detector->arena;
    const struct labels *labels = &broken->labels;
    struct hash key = hash_join_text(broken->labels_hash, broken->metric);
    struct value *alert = alert_new(
        arena, ALERT_BUDGET, arena_printf(arena, "budget-%016" PRIx64, key.low), broken->time_ms);
    const struct value *mute = NULL;
    for (size_t i = 0; i < detector->triage.mutes.count; i++)
        if (mute_covers_series(&detector->triage.mutes.items[i], labels, broken->metric))
            mute = detector->triage.mutes.items[i].note;
    for (const char *const *name = TEXTS("host", "suite", "device", "hardware"); *name; name++)
        value_add_text(arena, alert, *name, labels_get(labels, *name));
    value_add_text(arena, alert, "reason", broken->reason);
    value_add_text(arena, alert, "run", broken->run);
    value_add_text(arena, alert, "text",
                   arena_printf(arena, "%s: %s", describe_case(arena, labels), broken->reason));
    value_add_copy(arena, alert, "muted", mute);
    *arena_push(arena, &detector->found.all) =
        (struct active_problem){alert, .silenced = mute, .from_records = true};
}

static bool is_watched(void *detector, const struct labels *labels)
{
    return detect_watches(detector, labels);
}

bool detect_budgets(struct problem_search *detector, struct error *err)
{
    struct budget_question question = {detector->analysis,
                                       MAX(detector->window.now_ms - detector->max_age_ms, 0),
                                       is_watched, detector};
    breach_list broken;
    if (!broken_budgets_read(detector->view, &question, detector->arena, &broken, err))
        return false;
    for (size_t i = 0; i < broken.count; i++)
        add_alert(detector, &broken.items[i]);
    return true;
}
