/* A place is an interval: of commits, or of time. Changes of one scope belong together if their
 * intervals share a point, which is then their anchor. */
#include "agent/analysis/changes/incident_keys.h"

#include "agent/analysis/changes/peers.h"
#include "agent/analysis/key_sort.h"
#include "agent/analysis/keys.h"

#include <stdlib.h>

enum {
    VOTING_ROUNDS = 4,
    /* After so long without a change, the same cause is news again. */
    ROLL_OUT_PAUSE_DAYS = 30,
    THROTTLING_PAUSE_DAYS = 7,
};

static const double clear_support = 0.1;

/* Ids are stored by those who acknowledge incidents, so the keys below must never change. */
static uint64_t work_out_key(const char *kind, const char *first, const char *second,
                             int64_t number)
{
    struct hash hash = hash_join_text(hash_join_text(hash_text(kind), first), second);
    return hash_join(hash, hash_of_ids((uint64_t)number, 0)).low;
}

static uint64_t key_of(struct key_maker *maker, const char *kind, const char *first,
                       const char *second, int64_t number)
{
    uint64_t mixed =
        (uintptr_t)kind + 3 * (uintptr_t)first + 5 * (uintptr_t)second + (uint64_t)number;
    struct known_key *known = &maker->known[(mixed * 0x9e3779b97f4a7c15U >> 32) % KNOWN_KEYS];
    if (known->kind != kind || known->first != first || known->second != second ||
        known->number != number)
        *known = (struct known_key){kind, first, second, number,
                                    work_out_key(kind, first, second, number)};
    return known->key;
}

static uint64_t day_key(struct key_maker *maker, enum cause cause,
                        const struct change_evidence *evidence, int64_t time_ms)
{
    const char *place = evidence->host ? evidence->host : evidence->device;
    return key_of(maker, cause_name(cause), cause == CAUSE_UNKNOWN ? NULL : place, NULL,
                  time_ms / DAY_MS);
}

static const struct known_commit *commit_of(const struct run_table *run_table, uint32_t run)
{
    return &run_table->commits.items[run_table->runs.items[run].commit];
}

static bool goes_forward(const struct run_table *run_table, const struct change_place *place)
{
    const struct known_commit *before = commit_of(run_table, place->before_run);
    const struct known_commit *after = commit_of(run_table, place->after_run);
    return before->name && after->name && before->first_ms < after->first_ms;
}

/* Going back to an old commit is not the event that first brought it. */
static uint64_t commit_key(struct key_maker *maker, enum cause cause,
                           const struct change_place *place)
{
    const struct run_table *run_table = maker->run_table;
    const struct known_commit *before = commit_of(run_table, place->before_run);
    const struct known_commit *after = commit_of(run_table, place->after_run);
    return key_of(maker, cause_name(cause), after->name,
                  before->name && before->first_ms > after->first_ms ? before->name : NULL, 0);
}

/* The first roll-out of a value has no date, so that it is the same whichever host is seen first.
 */
static uint64_t roll_out_key(struct key_maker *maker, const struct change_evidence *evidence,
                             int64_t again_ms)
{
    struct shift shift = evidence->upgrade->shifts.items[0];
    return key_of(maker, cause_name(CAUSE_ENVIRONMENT), shift.key, shift.after, again_ms / DAY_MS);
}

/* The start of a drift is a guess that moves from night to night, so drifts go by their number. */
static uint64_t drift_key(struct key_maker *maker, const struct change *change, int64_t number)
{
    return key_of(maker, change_kind_names[CHANGE_DRIFT], change->evidence->suite,
                  change->evidence->branch,
                  3 * number + (change->verdict == VERDICT_IMPROVED) +
                      2 * (change->verdict == VERDICT_CHANGED));
}

enum key_assignment {
    BY_COMMIT,
    BY_TIME,
    BY_EPISODE, /* changes that follow each other, however long it goes on */
    BY_SPAN,    /* drifts that go on at the same time */
};

struct placed_change {
    uint64_t scope;
    enum key_assignment grouping;
    struct change *change;
};

static struct placed_change entry_of(struct key_maker *maker, struct change *change,
                                     struct run_table *run_table)
{
    const struct change_evidence *evidence = change->evidence;
    const struct change_place *place = change_place(change);
    const char *cause = cause_name(change->cause);
    if (change->kind == CHANGE_DRIFT)
        return (struct placed_change){drift_key(maker, change, 0), BY_SPAN, change};
    if (change->cause == CAUSE_ENVIRONMENT)
        return (struct placed_change){roll_out_key(maker, evidence, 0), BY_EPISODE, change};
    if (change->cause == CAUSE_THROTTLING && change->verdict != VERDICT_IMPROVED)
        return (struct placed_change){key_of(maker, "episode", evidence->host, evidence->device, 0),
                                      BY_EPISODE, change};
    if (change->cause == CAUSE_COMMIT ||
        (change->cause == CAUSE_UNKNOWN && evidence->commit_changed))
        return (struct placed_change){
            key_of(maker, cause, "lineage", change->evidence->branch,
                   run_table_lineage(run_table, run_table->runs.items[place->after_run].commit)),
            BY_COMMIT, change};
    return (struct placed_change){day_key(maker, change->cause, evidence, 0), BY_TIME, change};
}

static void chain_episodes(struct key_maker *maker, const struct placed_change *entries,
                           size_t count)
{
    bool roll_out = entries->change->cause == CAUSE_ENVIRONMENT;
    int64_t pause_ms = (roll_out ? ROLL_OUT_PAUSE_DAYS : THROTTLING_PAUSE_DAYS) * DAY_MS,
            last_ms = 0;
    uint64_t key = 0;
    for (size_t i = 0; i < count; i++) {
        struct change_evidence *evidence = entries[i].change->evidence;
        int64_t time_ms = change_place(entries[i].change)->after_ms;
        if (i == 0 || time_ms > last_ms + pause_ms)
            key = roll_out ? roll_out_key(maker, evidence, i ? time_ms : 0)
                           : day_key(maker, CAUSE_THROTTLING, evidence, time_ms);
        last_ms = MAX(last_ms, MAX(time_ms, entries[i].change->end_ms));
        evidence->incident_key = key;
    }
}

static void group_drifts(struct key_maker *maker, const struct placed_change *entries, size_t count)
{
    int64_t number = 0, first_end_ms = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        struct change *change = entries[i].change;
        bool is_later = change_place(change)->after_ms > first_end_ms;
        number += is_later;
        first_end_ms = is_later ? change->end_ms : MIN(first_end_ms, change->end_ms);
        change->evidence->incident_key = drift_key(maker, change, number);
    }
}

/* The end of some place's interval. */
struct anchor {
    int64_t at;
    uint64_t key;
    double support;
    /* Going on from here, `better` is the first with clearly more support. It has another in turn,
     * and `leap` is one further along that chain. The last has the count and itself. */
    size_t better, leap, steps_to_best;
};

/* A place of a change, and the anchors from `first` up to `end` that lie in its interval. */
struct ballot {
    int64_t start_ms, end_ms;
    uint32_t first, end;
    double weight;
    float chance;
    bool is_valid;
};

/* What the rounds need of a change, whose own memory is slow to reach in the order of time. */
struct voter {
    size_t place_count, chosen;
    bool is_jump;
};

struct vote {
    struct key_maker *maker;
    ARRAY(struct anchor) anchors;
    ARRAY(struct ballot) ballots; /* the places of each entry in turn */
    ARRAY(struct voter) voters;
    change_list changes; /* of the entries */
};

struct interval {
    int64_t start, end; /* the start is exclusive */
    uint64_t key;
    bool valid;
};

static struct interval interval_of(const struct vote *vote, const struct placed_change *entry,
                                   size_t number)
{
    struct key_maker *maker = vote->maker;
    const struct change *change = entry->change;
    const struct change_place *place = &change->evidence->places[number];
    if (entry->grouping == BY_TIME)
        return (struct interval){MIN(place->before_ms, place->after_ms - 1), place->after_ms,
                                 day_key(maker, change->cause, change->evidence, place->after_ms),
                                 true};
    uint64_t key = commit_key(maker, change->cause, place);
    if (goes_forward(maker->run_table, place))
        return (struct interval){commit_of(maker->run_table, place->before_run)->first_ms,
                                 commit_of(maker->run_table, place->after_run)->first_ms, key,
                                 true};
    return (struct interval){.key = key};
}

static int compare_anchors(const void *left, const void *right)
{
    const struct anchor *a = left, *b = right;
    return COMPARE(a->at, b->at);
}

static uint32_t anchors_up_to(const struct vote *vote, int64_t at)
{
    size_t first = 0, end = vote->anchors.count;
    while (first < end) {
        size_t middle = (first + end) / 2;
        if (vote->anchors.items[middle].at <= at)
            first = middle + 1;
        else
            end = middle;
    }
    return (uint32_t)first;
}

/* Of the places that end at one time, the least key stands for all. */
static void add_anchor(struct vote *vote, struct hash_map *positions, struct interval interval)
{
    size_t at =
        hash_map_intern(positions, hash_of_ids((uint64_t)interval.end, 0), vote->anchors.count);
    if (at == vote->anchors.count)
        *array_push(&vote->anchors) = (struct anchor){interval.end, interval.key};
    vote->anchors.items[at].key = MIN(vote->anchors.items[at].key, interval.key);
}

static void open_vote(struct vote *vote, const struct placed_change *entries, size_t count)
{
    struct hash_map positions = {0};
    vote->anchors.count = vote->ballots.count = vote->voters.count = vote->changes.count = 0;
    for (size_t i = 0; i < count; i++)
        *array_push(&vote->changes) = entries[i].change;
    for (const struct placed_change *entry = entries; entry < entries + count; entry++) {
        const struct change_evidence *evidence =
            change_list_next(&vote->changes, (size_t)(entry - entries))->evidence;
        *array_push(&vote->voters) =
            (struct voter){evidence->place_count, evidence->chosen, evidence->is_jump};
        for (size_t i = 0; i < evidence->place_count; i++) {
            struct interval interval = interval_of(vote, entry, i);
            struct ballot *ballot = array_push(&vote->ballots);
            if (!interval.valid)
                continue;
            add_anchor(vote, &positions, interval);
            ballot->start_ms = interval.start;
            ballot->end_ms = interval.end;
            ballot->weight = ballot->chance = evidence->places[i].chance;
            ballot->is_valid = true;
        }
    }
    hash_map_free(&positions);
    array_sort(vote->anchors.items, vote->anchors.count, sizeof(struct anchor), compare_anchors);
    for (struct ballot *ballot = vote->ballots.items;
         ballot < vote->ballots.items + vote->ballots.count; ballot++) {
        if (!ballot->is_valid)
            continue;
        ballot->first = anchors_up_to(vote, ballot->start_ms);
        ballot->end = anchors_up_to(vote, ballot->end_ms);
    }
}

/* Each host of a wide fleet has times of its own, so a ballot may span thousands of anchors. The
 * leaps, whose lengths are those of a skew binary number, cross any such span in a few steps. */
static void chain_anchors(struct vote *vote)
{
    struct anchor *anchors = vote->anchors.items;
    size_t count = vote->anchors.count, height = 0;
    size_t *peaks = memory_new(count + 1, sizeof *peaks); /* to the right, the highest first */
    for (size_t at = count; at-- > 0;) {
        struct anchor *anchor = &anchors[at];
        size_t higher = 0;
        for (size_t end = height; higher < end;) {
            size_t middle = (higher + end) / 2;
            if (anchors[peaks[middle]].support > anchor->support + clear_support)
                higher = middle + 1;
            else
                end = middle;
        }
        anchor->better = higher ? peaks[higher - 1] : count;
        anchor->leap = higher ? anchor->better : at;
        anchor->steps_to_best = higher ? anchors[anchor->better].steps_to_best + 1 : 0;
        const struct anchor *one = &anchors[anchor->leap], *two = &anchors[one->leap];
        if (higher &&
            one->steps_to_best + anchors[two->leap].steps_to_best == 2 * two->steps_to_best)
            anchor->leap = two->leap;
        while (height && anchors[peaks[height - 1]].support <= anchor->support)
            height--;
        peaks[height++] = at;
    }
    free(peaks);
}

static void count_support(struct vote *vote)
{
    struct anchor *anchors = vote->anchors.items;
    for (size_t i = 0; i < vote->anchors.count; i++)
        anchors[i].support = 0;
    for (size_t i = 0; i < vote->ballots.count; i++) {
        struct ballot ballot = vote->ballots.items[i];
        if (ballot.first >= ballot.end)
            continue;
        anchors[ballot.first].support += ballot.weight;
        if (ballot.end < vote->anchors.count)
            anchors[ballot.end].support -= ballot.weight;
    }
    for (size_t i = 1; i < vote->anchors.count; i++)
        anchors[i].support += anchors[i - 1].support;
    chain_anchors(vote);
}

/* The earliest of the best supported. NULL for a ballot with none. */
static const struct anchor *best_anchor(const struct vote *vote, const struct ballot *ballot)
{
    const struct anchor *anchors = vote->anchors.items;
    size_t at = ballot->first;
    if (at >= ballot->end)
        return NULL;
    while (anchors[at].better < ballot->end)
        at = anchors[at].leap < ballot->end ? anchors[at].leap : anchors[at].better;
    return &anchors[at];
}

/* The square lets a large incident draw in its faint members, while two or three changes that
 * merely lie near each other hardly move. */
static void reweigh(const struct vote *vote, struct voter *voter, struct ballot *ballots,
                    bool last_round)
{
    double total = 0, most_others = 0;
    for (size_t i = 0; i < voter->place_count; i++) {
        const struct anchor *anchor = best_anchor(vote, &ballots[i]);
        double others = anchor ? anchor->support - ballots[i].weight : 0;
        most_others = MAX(most_others, others);
        total += ballots[i].weight = anchor ? ballots[i].chance * (1 + others * others) : 0;
    }
    bool may_move =
        last_round && !voter->is_jump && most_others > 0.9 && ballots[voter->chosen].end;
    for (size_t i = 0; i < voter->place_count && total > 0; i++) {
        ballots[i].weight /= total;
        voter->chosen = may_move && ballots[i].weight > 0.5 ? i : voter->chosen;
    }
    for (size_t i = 0; last_round && i < voter->place_count; i++)
        ballots[i].weight = i == voter->chosen;
}

static void hold_vote(struct vote *vote, const struct placed_change *entries, size_t count)
{
    open_vote(vote, entries, count);
    for (int round = 1; round <= VOTING_ROUNDS; round++) {
        count_support(vote);
        struct ballot *ballots = vote->ballots.items;
        for (size_t i = 0; i < count; ballots += vote->voters.items[i++].place_count)
            reweigh(vote, &vote->voters.items[i], ballots, round == VOTING_ROUNDS);
    }
    count_support(vote);
    const struct ballot *ballots = vote->ballots.items;
    for (size_t i = 0; i < count; ballots += vote->voters.items[i++].place_count) {
        struct change_evidence *evidence = change_list_next(&vote->changes, i)->evidence;
        size_t chosen = evidence->chosen = vote->voters.items[i].chosen;
        const struct anchor *anchor = best_anchor(vote, &ballots[chosen]);
        evidence->incident_key = anchor ? anchor->key : interval_of(vote, &entries[i], chosen).key;
    }
}

/* The first host to report a bad commit has no peers yet. Unless other changes are already
 * blamed on that commit, its incident takes the key that it will have once they arrive. */
static void lend_commit_keys(struct key_maker *maker, const change_list *changes)
{
    struct hash_map taken = {0}, lent = {0};
    change_list unknown = {0};
    size_t found;
    for (size_t i = 0; i < changes->count; i++) {
        struct change *change = change_list_next(changes, i);
        if (change->cause == CAUSE_COMMIT)
            hash_map_intern(&taken, hash_of_ids(change->evidence->incident_key, 0), 0);
        else if (change->cause == CAUSE_UNKNOWN)
            *array_push(&unknown) = change;
    }
    for (size_t i = 0; i < unknown.count; i++) {
        const struct change *change = unknown.items[i];
        uint64_t own = change->evidence->incident_key;
        uint64_t key = commit_key(maker, CAUSE_COMMIT, change_place(change));
        if (own == commit_key(maker, CAUSE_UNKNOWN, change_place(change)) &&
            !hash_map_get(&taken, hash_of_ids(key, 0), &found))
            hash_map_intern(&lent, hash_of_ids(own, 0), i);
    }
    for (size_t i = 0; i < unknown.count; i++) {
        uint64_t *key = &unknown.items[i]->evidence->incident_key;
        if (hash_map_get(&lent, hash_of_ids(*key, 0), &found))
            *key = commit_key(maker, CAUSE_COMMIT, change_place(unknown.items[found]));
    }
    hash_map_free(&taken);
    hash_map_free(&lent);
    free(unknown.items);
}

/* By scope, and then by time. The caller frees them. */
static struct placed_change *list_entries(struct key_maker *maker, const change_list *changes,
                                          struct run_table *run_table)
{
    size_t count = changes->count;
    struct placed_change *given = memory_new(count, sizeof *given);
    struct sort_key *order = memory_new(count, sizeof *order);
    for (size_t i = 0; i < count; i++) {
        given[i] = entry_of(maker, change_list_next(changes, i), run_table);
        order[i] = (struct sort_key){(uint64_t)change_place(changes->items[i])->after_ms, i};
    }
    key_sort(order, count);
    struct hash_map scopes = {0};
    for (size_t i = 0; i < count; i++)
        order[i].key =
            hash_map_intern(&scopes, hash_of_ids(given[order[i].position].scope, 0), scopes.count);
    key_sort(order, count);
    struct placed_change *entries = memory_new(count, sizeof *entries);
    for (size_t i = 0; i < count; i++)
        entries[i] = given[order[i].position];
    hash_map_free(&scopes);
    free(order);
    free(given);
    return entries;
}

void incident_keys_assign(const change_list *changes, struct run_table *run_table)
{
    struct key_maker *maker = &(struct key_maker){run_table};
    struct placed_change *entries = list_entries(maker, changes, run_table);
    struct vote vote = {maker};
    for (size_t first = 0, end = 0; first < changes->count; first = end) {
        while (end < changes->count && entries[end].scope == entries[first].scope)
            end++;
        if (entries[first].grouping == BY_EPISODE)
            chain_episodes(maker, entries + first, end - first);
        else if (entries[first].grouping == BY_SPAN)
            group_drifts(maker, entries + first, end - first);
        else
            hold_vote(&vote, entries + first, end - first);
    }
    lend_commit_keys(maker, changes);
    free(vote.anchors.items);
    free(vote.ballots.items);
    free(vote.voters.items);
    free(vote.changes.items);
    free(entries);
}

void incident_keys_add_others(struct key_maker *maker, const struct change *change, key_list *keys)
{
    const struct change_evidence *evidence = change->evidence;
    if (evidence->upgrade) {
        *array_push(keys) = roll_out_key(maker, evidence, 0);
        *array_push(keys) = roll_out_key(maker, evidence, evidence->upgrade->place.after_ms);
    }
    for (size_t i = 0; i < evidence->place_count; i++) {
        const struct change_place *place = &evidence->places[i];
        if (i == evidence->chosen ? change->kind == CHANGE_DRIFT : place->chance < LEAST_CHANCE)
            continue;
        if (evidence->readings)
            *array_push(keys) = day_key(maker, CAUSE_THROTTLING, evidence, place->after_ms);
        if (change->kind == CHANGE_TAINT)
            continue;
        *array_push(keys) = day_key(maker, CAUSE_DEVICE, evidence, place->after_ms);
        if (place_changes_commit(maker->run_table, place)) {
            *array_push(keys) = commit_key(maker, CAUSE_COMMIT, place);
            *array_push(keys) = commit_key(maker, CAUSE_UNKNOWN, place);
        } else {
            *array_push(keys) = day_key(maker, CAUSE_UNKNOWN, evidence, place->after_ms);
        }
    }
}
