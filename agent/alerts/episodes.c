#include "agent/alerts/episodes.h"

#include "proto/base/text.h"

/* Detection may lose an incident and find it again many nights later. */
#define INCIDENT_MEMORY_MS (180 * DAY_MS)
/* For a receiver that stays down. Long enough for a monthly digest. */
#define UNSENT_MEMORY_MS (35 * DAY_MS)

bool episode_is_news(const struct episode *episode, const struct webhook_cursor *cursor)
{
    if (episode->forgotten || episode->silenced || episode->raised_ms <= cursor->through_ms ||
        !alert_concerns(episode->alert, cursor->webhook->kinds))
        return false;
    /* A failure has happened all the same, but a run that came after all is no news. */
    return episode->over_ms == TIME_UNKNOWN ||
           (episode->over_ms > cursor->since_ms &&
            !alert_is_among(episode->alert, ALERT_KIND_BIT(ALERT_OVERDUE)));
}

struct schedule_tick webhook_cursor_next_digest(const struct webhook_cursor *cursor, int64_t now_ms)
{
    if (cursor->slot_ms == TIME_UNKNOWN)
        return (struct schedule_tick){SCHEDULE_NEVER, SCHEDULE_NEVER};
    return schedule_step(&cursor->webhook->digest, cursor->slot_ms, now_ms, 0);
}

struct update {
    struct episodes *episodes;
    struct arena *arena;
    struct hash_map positions; /* by each id that an episode answers to */
    int64_t grace_ms;
    struct clock_reading clock;
    int64_t last_stamp_ms, furthest_sent_ms;
};

static void index_episodes(struct update *update)
{
    const struct episodes *episodes = update->episodes;
    for (size_t i = 0; i < episodes->all.count; i++)
        hash_map_intern(&update->positions, hash_text(episodes->all.items[i].name), i);
    for (size_t i = 0; i < episodes->all.count; i++) {
        const char *id = member_text(episodes->all.items[i].alert, "id");
        if (id)
            hash_map_intern(&update->positions, hash_text(id), i);
    }
}

static struct episode *find_episode(const struct update *update,
                                    const struct active_problem *problem)
{
    size_t position;
    bool found =
        hash_map_get(&update->positions, hash_text(member_text(problem->alert, "id")), &position);
    for (const char *const *alias = problem->aliases; !found && alias && *alias; alias++)
        found = hash_map_get(&update->positions, hash_text(*alias), &position);
    return found ? &update->episodes->all.items[position] : NULL;
}

static bool has_own_episode(const struct update *update, const struct active_problem *problem)
{
    const struct episode *episode = find_episode(update, problem);
    return episode && text_equal(episode->name, member_text(problem->alert, "id"));
}

static bool has_lapsed(const struct update *update, const struct episode *episode)
{
    bool is_incident = alert_is_among(episode->alert, ALERT_KIND_BIT(ALERT_INCIDENT));
    return episode->over_ms != TIME_UNKNOWN &&
           update->clock.trusted_ms - episode->over_ms >
               (is_incident ? INCIDENT_MEMORY_MS : update->grace_ms);
}

/* Stamps rise even if the clock steps back. */
static int64_t next_stamp(struct update *update)
{
    return update->last_stamp_ms = MAX(update->clock.now_ms, update->last_stamp_ms + 1);
}

static const char *proof_member(const struct value *alert, const char *key)
{
    return member_text(value_get(alert, "proof"), key);
}

/* Whoever was told of an incident without its cause, or saw it end, wants to hear of that. */
static bool has_new_proof(const struct episode *episode, const struct value *alert)
{
    const char *result = proof_member(alert, "result"),
               *told = proof_member(episode->alert, "result");
    if (!result || text_equal(result, "undecided"))
        return false;
    return !told || text_equal(told, "undecided") ||
           (episode->over_ms != TIME_UNKNOWN &&
            !text_equal(proof_member(alert, "id"), proof_member(episode->alert, "id")));
}

/* It counts as told, or as yet to be told, with the incident that it came from. */
static struct episode *add_splinter(struct update *update, const struct active_problem *problem)
{
    struct episodes *episodes = update->episodes;
    size_t position;
    if (!problem->splinter_of ||
        !hash_map_get(&update->positions, hash_text(problem->splinter_of), &position))
        return NULL;
    struct episode origin = episodes->all.items[position];
    if (has_lapsed(update, &origin))
        return NULL;
    struct episode *splinter = arena_push(update->arena, &episodes->all);
    *splinter = (struct episode){.name = member_text(problem->alert, "id"),
                                 .raised_ms = origin.raised_ms,
                                 .over_ms = TIME_UNKNOWN,
                                 .untold = origin.untold,
                                 .began_ms = origin.began_ms,
                                 .is_splinter = true};
    hash_map_intern(&update->positions, hash_text(splinter->name), episodes->all.count - 1);
    return splinter;
}

static void take_problem(struct update *update, const struct active_problem *problem)
{
    struct episode *episode = find_episode(update, problem);
    episode = episode ? episode : add_splinter(update, problem);
    const char *id = member_text(problem->alert, "id");
    if (episode && episode->seen) { /* an incident has split, and both parts have been told of */
        if (text_equal(episode->name, id))
            return;
        struct episode part = *episode;
        if (!text_equal(proof_member(problem->alert, "id"), proof_member(part.alert, "id")))
            part.alert = NULL; /* but not of this proof */
        part.name = id;
        part.stored = (struct hash){0};
        episode = arena_push(update->arena, &update->episodes->all);
        *episode = part;
    }
    bool is_new =
        !episode || has_lapsed(update, episode) || (episode->untold && !problem->silenced) ||
        has_new_proof(episode, problem->alert) || (episode->is_splinter && !problem->splinter_of);
    if (!episode) {
        episode = arena_push(update->arena, &update->episodes->all);
        episode->name = id;
        hash_map_intern(&update->positions, hash_text(id), update->episodes->all.count - 1);
    }
    if (is_new) {
        episode->raised_ms = next_stamp(update);
        episode->began_ms = update->clock.now_ms;
        episode->is_splinter = false;
    }
    episode->footprint = episode->is_splinter ? NULL : problem->footprint;
    episode->alert = problem->alert;
    episode->over_ms = TIME_UNKNOWN;
    episode->silenced = problem->silenced;
    episode->from_records = problem->from_records;
    episode->seen = true;
    episode->untold =
        problem->silenced && (episode->untold || episode->raised_ms > update->furthest_sent_ms);
}

/* An acknowledgement does not silence the end. */
static void take_undoing(struct update *update, const struct active_problem *problem)
{
    struct episode *episode = find_episode(update, problem);
    if (!episode || episode->seen || episode->over_ms != TIME_UNKNOWN)
        return;
    episode->alert = problem->alert;
    episode->raised_ms = next_stamp(update);
    episode->over_ms = update->clock.now_ms;
    episode->silenced = episode->untold || value_get(problem->alert, "muted");
}

static bool is_awaited(const struct update *update, const struct episode *episode)
{
    const struct episodes *episodes = update->episodes;
    for (size_t i = 0; i < episodes->cursors.count; i++)
        if (episode_is_news(episode, &episodes->cursors.items[i]))
            return update->clock.trusted_ms - episode->over_ms < UNSENT_MEMORY_MS;
    return false;
}

static void take_absence(const struct update *update, const struct active_problems *problems,
                         struct episode *episode)
{
    bool was_sought = alert_is_among(episode->alert, episode->from_records ? problems->record_kinds
                                                                           : problems->kinds);
    if (was_sought && episode->over_ms == TIME_UNKNOWN && !clock_is_in_doubt(update->clock))
        episode->over_ms = update->clock.now_ms;
    episode->forgotten = clock_allows_deletion(update->clock) && has_lapsed(update, episode) &&
                         !is_awaited(update, episode);
}

/* What a clock that was ahead has dated in the future happened before it was put right. */
static void correct_time(const struct update *update, int64_t *time_ms)
{
    if (*time_ms > update->clock.now_ms && update->clock.steady_ms > update->grace_ms)
        *time_ms = update->clock.now_ms - update->clock.steady_ms;
}

static void correct_times(const struct update *update)
{
    struct episodes *episodes = update->episodes;
    for (size_t i = 0; i < episodes->all.count; i++)
        correct_time(update, &episodes->all.items[i].over_ms);
    for (size_t i = 0; i < episodes->cursors.count; i++) {
        correct_time(update, &episodes->cursors.items[i].since_ms);
        correct_time(update, &episodes->cursors.items[i].slot_ms);
    }
}

void episodes_update(struct episodes *episodes, const struct active_problems *problems,
                     int64_t grace_ms, struct clock_reading clock, struct arena *arena)
{
    struct update update = {episodes, arena, .grace_ms = grace_ms, .clock = clock};
    correct_times(&update);
    for (size_t i = 0; i < episodes->cursors.count; i++)
        update.furthest_sent_ms =
            MAX(update.furthest_sent_ms, episodes->cursors.items[i].through_ms);
    update.last_stamp_ms = update.furthest_sent_ms;
    for (size_t i = 0; i < episodes->all.count; i++) {
        update.last_stamp_ms = MAX(update.last_stamp_ms, episodes->all.items[i].raised_ms);
        episodes->all.items[i].seen = false;
    }
    index_episodes(&update);
    for (size_t i = 0; i < problems->all.count; i++)
        if (has_own_episode(&update, &problems->all.items[i]))
            take_problem(&update, &problems->all.items[i]);
    for (size_t i = 0; i < problems->all.count; i++)
        if (!has_own_episode(&update, &problems->all.items[i]))
            take_problem(&update, &problems->all.items[i]);
    for (size_t i = 0; i < problems->undone.count; i++)
        take_undoing(&update, &problems->undone.items[i]);
    for (size_t i = 0; i < episodes->all.count; i++)
        if (!episodes->all.items[i].seen)
            take_absence(&update, problems, &episodes->all.items[i]);
    hash_map_free(&update.positions);
}
