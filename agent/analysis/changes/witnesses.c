#include "agent/analysis/changes/witnesses.h"

#include "agent/analysis/changes/cause.h"
#include "agent/analysis/keys.h"

static uint32_t commit_after(const struct run_table *run_table, const struct change_place *place)
{
    return run_table->runs.items[place->after_run].commit;
}

/* Equal for steps of a case that go the same way, at one commit or on one upgrade. */
static struct hash event_key(const struct change *change, enum cause cause,
                             const struct run_table *run_table)
{
    const struct change_evidence *evidence = change->evidence;
    struct hash key = hash_of_ids(evidence->peer_group_key, evidence->size > 0);
    if (cause == CAUSE_COMMIT)
        return hash_join(key, hash_of_ids(commit_after(run_table, change_place(change)), 0));
    struct shift shift = evidence->upgrade->shifts.items[0];
    return hash_join_text(hash_join_text(hash_join_text(key, shift.key), shift.before),
                          shift.after);
}

static const struct change *find_witness(const change_list *changes, const struct hash_map *events,
                                         const struct change *change, enum cause cause,
                                         const struct run_table *run_table)
{
    size_t at;
    return hash_map_get(events, event_key(change, cause, run_table), &at) &&
                   changes->items[at]->evidence->cohort_key != change->evidence->cohort_key
               ? changes->items[at]
               : NULL;
}

static struct change *copy_change(struct arena *arena, const struct change *change)
{
    struct change *copy = arena_copy(arena, change, sizeof *change);
    struct change_evidence *evidence = copy->evidence =
        arena_copy(arena, change->evidence, sizeof *evidence);
    evidence->places =
        arena_copy(arena, evidence->places, evidence->place_count * sizeof *evidence->places);
    evidence->upgrade = arena_copy(arena, evidence->upgrade, sizeof *evidence->upgrade);
    return copy;
}

static void take_upgrade(struct upgrade *own, const struct upgrade *other,
                         const struct run_table *run_table)
{
    if (other->elsewhere ||
        commit_after(run_table, &other->place) != commit_after(run_table, &own->place))
        own->elsewhere = 1;
    else
        own->peers = other->peers;
}

static bool is_confounded(const struct change *change)
{
    const struct change_evidence *evidence = change->evidence;
    return change->cause == CAUSE_UNKNOWN && evidence->upgrade && evidence->commit_changed &&
           evidence->peers.model.still == 0;
}

void witnesses_hear(change_list *changes, const struct run_table *run_table, struct arena *arena)
{
    size_t first = 0;
    for (; first < changes->count && !is_confounded(changes->items[first]); first++)
        changes_fetch_ahead((const struct change *const *)changes->items + first,
                            changes->count - first, false);
    if (first == changes->count)
        return;
    struct hash_map events = {0};
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = change_list_next(changes, i);
        if (change->cause == CAUSE_COMMIT || change->cause == CAUSE_ENVIRONMENT)
            hash_map_intern(&events, event_key(change, change->cause, run_table), i);
    }
    for (size_t i = first; i < changes->count; i++) {
        struct change *change = change_list_next(changes, i);
        if (!is_confounded(change))
            continue;
        const struct change *commit =
            find_witness(changes, &events, change, CAUSE_COMMIT, run_table);
        const struct change *upgrade =
            find_witness(changes, &events, change, CAUSE_ENVIRONMENT, run_table);
        if (!commit && !upgrade)
            continue;
        change = changes->items[i] = copy_change(arena, change);
        if (commit)
            change->evidence->peers = commit->evidence->peers;
        else
            take_upgrade(change->evidence->upgrade, upgrade->evidence->upgrade, run_table);
        cause_decide(change, run_table);
    }
    hash_map_free(&events);
}
