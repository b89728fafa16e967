/* A place is an interval: of commits, or of time. Changes of one scope belong together if their
 * intervals share a point, which is then their anchor. */
#include "agent/analysis/changes/anchors.h"

#include "agent/analysis/changes/peers.h"
#include "agent/analysis/keys.h"

#include <stdlib.h>

enum {
    VOTING_ROUNDS = 4,
    /* After so long without a change, the same cause is news again. */
    ROLL_OUT_PAUSE_DAYS = 30,
    THROTTLING_PAUSE_DAYS = 7,
};

/* Ids are stored by those who acknowledge incidents, so the keys below must never change. */
static uint64_t key_of(const char *kind, const char *first, const char *second, int64_t number)
{
    struct hash hash = hash_join_text(hash_join_text(hash_text(kind), first), second);
    return hash_join(hash, hash_of_ids((uint64_t)number, 0)).low;
}

static uint64_t day_key(enum cause cause, const struct grounds *grounds, int64_t time_ms)
{
    const char *place = grounds->host ? grounds->host : grounds->device;
    return key_of(cause_name(cause), cause == CAUSE_UNKNOWN ? NULL : place, NULL, time_ms / DAY_MS);
}

static const struct known_commit *commit_of(const struct known *known, uint32_t run)
{
    return &known->commits.items[known->runs.items[run].commit];
}

static bool goes_forward(const struct known *known, const struct change_place *place)
{
    const struct known_commit *before = commit_of(known, place->before_run);
    const struct known_commit *after = commit_of(known, place->after_run);
    return before->name && after->name && before->first_ms < after->first_ms;
}

/* Going back to an old commit is not the event that first brought it. */
static uint64_t commit_key(enum cause cause, const struct known *known,
                           const struct change_place *place)
{
    const struct known_commit *before = commit_of(known, place->before_run);
    const struct known_commit *after = commit_of(known, place->after_run);
    return key_of(cause_name(cause), after->name,
                  before->name && before->first_ms > after->first_ms ? before->name : NULL, 0);
}

/* The first roll-out of a value has no date, so that it is the same whichever host is seen first.
 */
static uint64_t roll_out_key(const struct grounds *grounds, int64_t again_ms)
{
    struct shift shift = grounds->upgrade->shifts.items[0];
    return key_of(cause_name(CAUSE_ENVIRONMENT), shift.key, shift.after, again_ms / DAY_MS);
}

enum grouping {
    BY_COMMIT,
    BY_TIME,
    BY_EPISODE, /* changes that follow each other, however long it goes on */
};

struct entry {
    uint64_t scope;
    enum grouping grouping;
    struct change *change;
};

static struct entry entry_of(struct change *change, struct known *known)
{
    const struct grounds *grounds = change->grounds;
    const struct change_place *place = change_place(change);
    const char *cause = cause_name(change->cause);
    if (change->cause == CAUSE_ENVIRONMENT)
        return (struct entry){roll_out_key(grounds, 0), BY_EPISODE, change};
    if (change->cause == CAUSE_THROTTLING && change->verdict != VERDICT_IMPROVED)
        return (struct entry){key_of("episode", grounds->host, grounds->device, 0), BY_EPISODE,
                              change};
    if (change->cause == CAUSE_COMMIT ||
        (change->cause == CAUSE_UNKNOWN && grounds->commit_changed))
        return (struct entry){
            key_of(cause, "lineage", labels_get(change->labels, "branch"),
                   known_lineage(known, known->runs.items[place->after_run].commit)),
            BY_COMMIT, change};
    return (struct entry){day_key(change->cause, grounds, 0), BY_TIME, change};
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->scope != b->scope)
        return COMPARE(a->scope, b->scope);
    return COMPARE(change_place(a->change)->after_ms, change_place(b->change)->after_ms);
}

static void chain_episodes(const struct entry *entries, size_t count)
{
    bool roll_out = entries->change->cause == CAUSE_ENVIRONMENT;
    int64_t pause_ms = (roll_out ? ROLL_OUT_PAUSE_DAYS : THROTTLING_PAUSE_DAYS) * DAY_MS,
            last_ms = 0;
    uint64_t key = 0;
    for (size_t i = 0; i < count; i++) {
        struct grounds *grounds = entries[i].change->grounds;
        int64_t time_ms = change_place(entries[i].change)->after_ms;
        if (i == 0 || time_ms > last_ms + pause_ms)
            key = roll_out ? roll_out_key(grounds, i ? time_ms : 0)
                           : day_key(CAUSE_THROTTLING, grounds, time_ms);
        last_ms = MAX(last_ms, MAX(time_ms, grounds->last_tainted_ms));
        grounds->incident_key = key;
    }
}

/* The end of some place's interval. */
struct anchor {
    int64_t at;
    uint64_t key;
    double support;
};

/* A place of a change, and the anchors from `first` up to `end` that lie in its interval. */
struct ballot {
    size_t first, end;
    double weight;
};

struct vote {
    const struct known *known;
    ARRAY(struct anchor) anchors;
    ARRAY(struct ballot) ballots; /* the places of each entry in turn */
};

struct interval {
    int64_t start, end; /* the start is exclusive */
    uint64_t key;
    bool valid;
};

static struct interval interval_of(const struct vote *vote, const struct entry *entry,
                                   size_t number)
{
    const struct change *change = entry->change;
    const struct change_place *place = &change->grounds->places[number];
    if (entry->grouping == BY_TIME)
        return (struct interval){MIN(place->before_ms, place->after_ms - 1), place->after_ms,
                                 day_key(change->cause, change->grounds, place->after_ms), true};
    uint64_t key = commit_key(change->cause, vote->known, place);
    if (goes_forward(vote->known, place))
        return (struct interval){commit_of(vote->known, place->before_run)->first_ms,
                                 commit_of(vote->known, place->after_run)->first_ms, key, true};
    return (struct interval){.key = key};
}

static int compare_anchors(const void *left, const void *right)
{
    const struct anchor *a = left, *b = right;
    return a->at != b->at ? COMPARE(a->at, b->at) : COMPARE(a->key, b->key);
}

static size_t anchors_up_to(const struct vote *vote, int64_t at)
{
    size_t first = 0, end = vote->anchors.count;
    while (first < end) {
        size_t middle = (first + end) / 2;
        if (vote->anchors.items[middle].at <= at)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static void open_vote(struct vote *vote, const struct entry *entries, size_t count)
{
    vote->anchors.count = vote->ballots.count = 0;
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        for (size_t i = 0; i < entry->change->grounds->place_count; i++) {
            struct interval interval = interval_of(vote, entry, i);
            if (interval.valid)
                *array_push(&vote->anchors) = (struct anchor){interval.end, interval.key};
        }
    }
    struct anchor *anchors = vote->anchors.items;
    size_t kept = 0;
    array_sort(anchors, vote->anchors.count, sizeof *anchors, compare_anchors);
    for (size_t i = 0; i < vote->anchors.count; i++)
        if (kept == 0 || anchors[i].at != anchors[kept - 1].at)
            anchors[kept++] = anchors[i];
    vote->anchors.count = kept;
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        for (size_t i = 0; i < entry->change->grounds->place_count; i++) {
            struct interval interval = interval_of(vote, entry, i);
            struct ballot *ballot = array_push(&vote->ballots);
            if (interval.valid)
                *ballot = (struct ballot){anchors_up_to(vote, interval.start),
                                          anchors_up_to(vote, interval.end),
                                          entry->change->grounds->places[i].chance};
        }
    }
}

static void count_support(struct vote *vote)
{
    for (size_t i = 0; i < vote->anchors.count; i++)
        vote->anchors.items[i].support = 0;
    for (size_t i = 0; i < vote->ballots.count; i++)
        for (size_t at = vote->ballots.items[i].first; at < vote->ballots.items[i].end; at++)
            vote->anchors.items[at].support += vote->ballots.items[i].weight;
}

/* The earliest of the best supported. NULL for a ballot with none. */
static const struct anchor *best_anchor(const struct vote *vote, const struct ballot *ballot)
{
    const struct anchor *best = NULL;
    for (size_t at = ballot->first; at < ballot->end; at++)
        if (!best || vote->anchors.items[at].support > best->support + 0.1)
            best = &vote->anchors.items[at];
    return best;
}

/* The square lets a large incident draw in its faint members, while two or three changes that
 * merely lie near each other hardly move. */
static void reweigh(const struct vote *vote, struct grounds *grounds, struct ballot *ballots,
                    bool last_round)
{
    double total = 0, most_others = 0;
    for (size_t i = 0; i < grounds->place_count; i++) {
        const struct anchor *anchor = best_anchor(vote, &ballots[i]);
        double others = anchor ? anchor->support - ballots[i].weight : 0;
        most_others = MAX(most_others, others);
        total += ballots[i].weight = anchor ? grounds->places[i].chance * (1 + others * others) : 0;
    }
    bool may_move = last_round && most_others > 0.9 && ballots[grounds->chosen].end;
    for (size_t i = 0; i < grounds->place_count && total > 0; i++) {
        ballots[i].weight /= total;
        grounds->chosen = may_move && ballots[i].weight > 0.5 ? i : grounds->chosen;
    }
    for (size_t i = 0; last_round && i < grounds->place_count; i++)
        ballots[i].weight = i == grounds->chosen;
}

static void hold_vote(struct vote *vote, const struct entry *entries, size_t count)
{
    open_vote(vote, entries, count);
    for (int round = 1; round <= VOTING_ROUNDS + 1; round++) {
        count_support(vote);
        struct ballot *ballots = vote->ballots.items;
        for (const struct entry *entry = entries; entry < entries + count; entry++) {
            struct grounds *grounds = entry->change->grounds;
            if (round <= VOTING_ROUNDS) {
                reweigh(vote, grounds, ballots, round == VOTING_ROUNDS);
            } else {
                const struct anchor *anchor = best_anchor(vote, &ballots[grounds->chosen]);
                grounds->incident_key =
                    anchor ? anchor->key : interval_of(vote, entry, grounds->chosen).key;
            }
            ballots += grounds->place_count;
        }
    }
}

/* The first host to report a bad commit has no peers yet. Unless other changes are already
 * blamed on that commit, its incident takes the key that it will have once they arrive. */
static void lend_commit_keys(const change_list *changes, const struct known *known)
{
    struct hash_map taken = {0}, lent = {0};
    size_t found;
    for (size_t i = 0; i < changes->count; i++)
        if (changes->items[i]->cause == CAUSE_COMMIT)
            hash_map_intern(&taken, hash_of_ids(changes->items[i]->grounds->incident_key, 0), 0);
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = changes->items[i];
        if (change->cause != CAUSE_UNKNOWN)
            continue;
        uint64_t own = change->grounds->incident_key;
        uint64_t key = commit_key(CAUSE_COMMIT, known, change_place(change));
        if (own == commit_key(CAUSE_UNKNOWN, known, change_place(change)) &&
            !hash_map_get(&taken, hash_of_ids(key, 0), &found))
            hash_map_intern(&lent, hash_of_ids(own, 0), i);
    }
    for (size_t i = 0; i < changes->count; i++) {
        uint64_t *key = &changes->items[i]->grounds->incident_key;
        if (hash_map_get(&lent, hash_of_ids(*key, 0), &found))
            *key = commit_key(CAUSE_COMMIT, known, change_place(changes->items[found]));
    }
    hash_map_free(&taken);
    hash_map_free(&lent);
}

void anchors_assign(const change_list *changes, struct known *known)
{
    struct entry *entries = memory_new(changes->count, sizeof *entries);
    for (size_t i = 0; i < changes->count; i++)
        entries[i] = entry_of(changes->items[i], known);
    array_sort(entries, changes->count, sizeof *entries, compare_entries);
    struct vote vote = {known};
    for (size_t first = 0, end = 0; first < changes->count; first = end) {
        while (end < changes->count && entries[end].scope == entries[first].scope)
            end++;
        if (entries[first].grouping == BY_EPISODE)
            chain_episodes(entries + first, end - first);
        else
            hold_vote(&vote, entries + first, end - first);
    }
    lend_commit_keys(changes, known);
    free(vote.anchors.items);
    free(vote.ballots.items);
    free(entries);
}

void anchors_add_others(const struct change *change, const struct known *known, key_list *keys)
{
    const struct grounds *grounds = change->grounds;
    if (grounds->upgrade) {
        *array_push(keys) = roll_out_key(grounds, 0);
        *array_push(keys) = roll_out_key(grounds, grounds->upgrade->place.after_ms);
    }
    for (size_t i = 0; i < grounds->place_count; i++) {
        const struct change_place *place = &grounds->places[i];
        if (i != grounds->chosen && place->chance < LEAST_CHANCE)
            continue;
        if (grounds->readings)
            *array_push(keys) = day_key(CAUSE_THROTTLING, grounds, place->after_ms);
        if (change->tainted)
            continue;
        *array_push(keys) = day_key(CAUSE_DEVICE, grounds, place->after_ms);
        if (place_changes_commit(known, place)) {
            *array_push(keys) = commit_key(CAUSE_COMMIT, known, place);
            *array_push(keys) = commit_key(CAUSE_UNKNOWN, known, place);
        } else {
            *array_push(keys) = day_key(CAUSE_UNKNOWN, grounds, place->after_ms);
        }
    }
}
