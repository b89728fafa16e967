#include "agent/analysis/changes/detector.h"

#include "agent/analysis/changes/level.h"
#include "agent/analysis/changes/peers.h"
#include "agent/analysis/order_statistics.h"

#include <math.h>

enum {
    LEVEL_POINTS = 50, /* that give the value on each side of a change, at most */
    LEAST_LEVEL_POINTS = 8,
    DRIFT_PLACES = 32,
    PLACES = 2 * STEP_REACH + 1,
};

/* Less likely places are not kept, even for an incident of hundreds of series to pull on. */
static const double least_kept_chance = 1e-4;
/* It takes three peers to show that the first point of a jump was a spike. */
static const double odds_to_move_jump = 1e7;

/* Changes share their texts, which saves memory, and lets an address stand for its text. */
static const char *keep_text(struct detector *detector, const char *text)
{
    if (!text)
        return NULL;
    struct hash key = hash_text(text);
    size_t at = hash_map_intern(&detector->text_positions, key, detector->texts.count);
    if (at == detector->texts.count)
        *arena_push(detector->arena, &detector->texts) = arena_text(detector->arena, text);
    return detector->texts.items[at];
}

static const struct labels *keep_labels(struct detector *detector, const struct labels *labels)
{
    struct labels *copy = arena_new(detector->arena, 1, sizeof *copy);
    copy->items = arena_new(detector->arena, labels->count, sizeof *copy->items);
    copy->count = copy->capacity = labels->count;
    for (size_t i = 0; i < labels->count; i++)
        copy->items[i] = (struct label){keep_text(detector, labels->items[i].key),
                                        keep_text(detector, labels->items[i].value)};
    return copy;
}

void detector_forget_texts(struct detector *detector)
{
    hash_map_free(&detector->text_positions);
    memset(&detector->texts, 0, sizeof detector->texts);
}

struct change *detector_add(struct detector *detector, const struct series *series)
{
    struct arena *arena = detector->arena;
    const struct stored_metric *metric = &series->metric;
    const change_list *changes = detector->changes;
    const struct change *last = changes->count ? changes->items[changes->count - 1] : NULL;
    const struct labels *labels =
        last && hash_equal(last->evidence->labels_hash, series->labels_hash)
            ? last->labels
            : keep_labels(detector, series->labels);
    struct change *change = arena_new(arena, 1, sizeof *change);
    *change = (struct change){
        .labels = labels,
        .metric = keep_text(detector, metric->name),
        .unit = keep_text(detector, metric->unit),
        .direction = analysis_direction(detector->config, metric->name, metric->direction),
        .undone_ms = TIME_UNKNOWN,
        .evidence = arena_new(arena, 1, sizeof(struct change_evidence))};
    change_note_labels(change);
    change->evidence->labels_hash = series->labels_hash;
    change->evidence->series_key = series->key;
    *array_push(detector->changes) = change;
    return change;
}

static struct change_place place_between(const struct point *before, const struct point *after,
                                         double chance)
{
    return (struct change_place){before->time_ms, after->time_ms, before->run, after->run,
                                 (float)chance};
}

struct change_place detector_place(const struct point *before, const struct point *after,
                                   double chance)
{
    struct change_place place = place_between(before ? before : after, after, chance);
    if (!before)
        place.before_ms = TIME_UNKNOWN;
    return place;
}

/* The mean without spikes, and exact for a constant. A young level has no spikes told apart. */
static double level_value(const struct stepped_series *stepped, size_t first, size_t end,
                          bool young)
{
    double values[LEVEL_POINTS] = {0}, sum = 0;
    size_t count = 0;
    for (size_t i = first; i < end; i++)
        if (young || stepped->signal.clean[i] == stepped->signal.scaled[i])
            values[count++] = stepped->series->points.items[i].value;
    if (count == 0)
        return stepped->series->points.items[first].value;
    if (young)
        return select_median(values, count);
    for (size_t i = 0; i < count; i++)
        sum += values[i] / (double)count - values[0] / (double)count;
    return values[0] + sum;
}

/* Returns the position in the series of the place that it chose. */
static size_t weigh_places(struct arena *arena, const struct peers *peers, const struct step *step,
                           struct change_evidence *evidence)
{
    const struct point *points = peers->own->series->points.items;
    double chances[PLACES] = {0}, total = 0, most_odds = 1;
    size_t best = STEP_REACH, count = 0;
    for (size_t i = 0; i < PLACES; i++) {
        if (step->chances[i] == 0 && i != STEP_REACH)
            continue;
        double odds = peers_vote(peers, step, step->at + i - STEP_REACH);
        total += chances[i] = fmax(step->chances[i], 1e-9) * odds;
        most_odds = fmax(most_odds, odds);
    }
    for (size_t i = 0; most_odds > (step->is_jump ? odds_to_move_jump : 2) && i < PLACES; i++)
        best = chances[i] > chances[best] && chances[i] > total / 2 ? i : best;
    struct change_place places[PLACES];
    for (size_t i = 0; i < PLACES; i++) {
        if (i != best && chances[i] < least_kept_chance * total)
            continue;
        const struct point *after = &points[step->at + i - STEP_REACH];
        evidence->chosen = i == best ? count : evidence->chosen;
        places[count++] = place_between(after - 1, after, chances[i] / total);
    }
    evidence->places = arena_copy(arena, places, count * sizeof *places);
    evidence->place_count = count;
    return step->at + best - STEP_REACH;
}

static int support(const struct upgrade *upgrade)
{
    return upgrade->alike.moved - upgrade->alike.still;
}

/* Of several keys that changed at once, the one that peers moved with goes first. On a tie the
 * order stands, so that a roll-out keeps one name. */
static struct upgrade weigh_upgrade(const struct peers *peers, const struct step *step,
                                    const struct transition *transition, size_t *leading)
{
    struct upgrade best = {0}, next = {0};
    for (size_t i = 0; i < transition->shifts.count; i++) {
        peers_on_shift(peers, step, transition->at, transition->shifts.items[i], &next);
        if (i == 0 || (support(&next) > support(&best) &&
                       (next.alike.moved > best.alike.moved || support(&best) < 0))) {
            best = next;
            *leading = i;
        }
    }
    const struct point *after = &peers->own->series->points.items[transition->at];
    best.place = place_between(after - 1, after, step_chance(step, transition->at, transition->at));
    return best;
}

static struct upgrade *find_upgrade(struct arena *arena, const struct peers *peers,
                                    const struct step *step)
{
    const struct transition *found = NULL;
    struct upgrade best = {0};
    size_t leading = 0;
    double best_odds = 0;
    for (size_t i = 0; i < peers->own->transitions.count; i++) {
        const struct transition *transition = &peers->own->transitions.items[i];
        double chance = step_chance(step, transition->at, transition->at);
        if (chance < least_kept_chance)
            continue;
        size_t first_shift = 0;
        struct upgrade upgrade = weigh_upgrade(peers, step, transition, &first_shift);
        double odds = chance * pow(10, MAX(-2, MIN(2, support(&upgrade))));
        if (odds > best_odds && fmax(odds, chance) >= LEAST_CHANCE) {
            best = upgrade;
            best_odds = odds;
            leading = first_shift;
            found = transition;
        }
    }
    if (!found)
        return NULL;
    best.peers = peers_at(peers, step, found->at);
    best.shifts.count = found->shifts.count;
    best.shifts.items = arena_new(arena, found->shifts.count, sizeof(struct shift));
    for (size_t i = 0; i < found->shifts.count; i++) {
        struct shift shift = found->shifts.items[i == 0 ? leading : i == leading ? 0 : i];
        best.shifts.items[i] =
            (struct shift){arena_text(arena, shift.key), arena_text(arena, shift.before),
                           arena_text(arena, shift.after)};
    }
    return arena_copy(arena, &best, sizeof best);
}

/* The records on each side that are clear of the doubt about the step's place. */
static struct clock_readings *find_readings(struct arena *arena,
                                            const struct peer_group *peer_group,
                                            const struct series *series, const struct step *step)
{
    size_t low = step->at, high = step->at;
    while (low > step->first + 1 && step_chance(step, 0, low - 1) > 0.02)
        low--;
    while (high + 2 < step->end && step_chance(step, high + 1, step->end) > 0.02)
        high++;
    struct clock_readings readings = {0};
    for (size_t i = 0; i < CLOCK_POINTS; i++) {
        if (low > step->first + i)
            readings.records[0][i] = peer_group->details[series->points.items[low - 1 - i].details];
        if (high + i < step->end)
            readings.records[1][i] = peer_group->details[series->points.items[high + i].details];
    }
    size_t later = points_from(&series->tainted, series->points.items[high].time_ms, false, 0);
    if (later > 0 &&
        series->tainted.items[later - 1].time_ms > series->points.items[low - 1].time_ms)
        readings.tainted = peer_group->details[series->tainted.items[later - 1].details];
    return readings.records[0][0].stored || readings.records[1][0].stored || readings.tainted.stored
               ? arena_copy(arena, &readings, sizeof readings)
               : NULL;
}

/* NULL if it is smaller than a configured threshold. */
static struct change *add_levels(struct detector *detector, const struct series *series,
                                 double before, double after, double size)
{
    const struct stored_metric *metric = &series->metric;
    double threshold_pct =
        analysis_set_threshold_pct(detector->config, series->labels, metric->name);
    enum verdict verdict = verdict_of(
        before, after, analysis_direction(detector->config, metric->name, metric->direction),
        isnan(threshold_pct) ? 0 : threshold_pct, NAN);
    if (verdict == VERDICT_UNCHANGED || (after > before) != (size > 0))
        return NULL;
    struct change *change = detector_add(detector, series);
    change->before = before;
    change->after = after;
    change->verdict = verdict;
    change->evidence->size = before > 0 && after > 0 ? log(after) - log(before) : size;
    return change;
}

/* A jump was judged by the noise of its own time, which may be far less than that of the series. */
static double variance_near(const struct signal *signal, const struct step *step)
{
    if (!step->is_jump)
        return signal->variance;
    size_t first = step->at - MIN(step->at, LEAST_LEVEL_POINTS);
    size_t last = MIN(signal->count, step->at + LEAST_LEVEL_POINTS) - 1;
    return fmin(signal->variance,
                (signal->moves[last] - signal->moves[first]) / (2 * (double)(last - first)));
}

/* As many as give its size to a few percent. Points further off may hold other changes too. */
static size_t points_for_size(const struct stepped_series *stepped, const struct step *step)
{
    double count = 1000 * variance_near(&stepped->signal, step) / (step->size * step->size);
    for (size_t i = 0; i < stepped->drifts.count; i++)
        if (stepped->drifts.items[i].first < step->end &&
            stepped->drifts.items[i].last >= step->first)
            return LEAST_LEVEL_POINTS;
    return (size_t)fmax(LEAST_LEVEL_POINTS, fmin(count, LEVEL_POINTS));
}

static void add_step(struct detector *detector, const struct peer_group *peer_group,
                     const struct peers *peers, const struct step *step)
{
    const struct stepped_series *stepped = peers->own;
    size_t count = points_for_size(stepped, step);
    double before =
        level_value(stepped, MAX(step->first, step->at - MIN(step->at, count)), step->at, false);
    bool young = !step->confirmed || step->end - step->at < LEVEL_MIN_POINTS;
    double after = level_value(stepped, step->at, MIN(step->end, step->at + count), young);
    struct change *change = add_levels(detector, stepped->series, before, after, step->size);
    if (!change)
        return;
    struct arena *arena = detector->arena;
    struct change_evidence *evidence = change->evidence;
    change->sure_ms = stepped->series->points.items[step->sure_at].time_ms;
    evidence->is_jump = step->is_jump;
    evidence->pool_series = step->pool_series;
    change->confirmed = step->confirmed;
    evidence->score = 1 / step_variance(&stepped->signal, step);
    evidence->peers = peers_at(peers, step, weigh_places(arena, peers, step, evidence));
    evidence->upgrade = find_upgrade(arena, peers, step);
    evidence->readings = find_readings(arena, peer_group, stepped->series, step);
}

/* Its span comes first. The others are its steepest parts, which passed for steps when it was
 * younger, so that it answers to their ids. */
static void list_drift_places(struct arena *arena, const struct stepped_series *stepped,
                              const struct drift *drift, struct change_evidence *evidence)
{
    const struct point *points = stepped->series->points.items;
    const struct signal *signal = &stepped->signal;
    struct change_place places[1 + DRIFT_PLACES];
    double rises[1 + DRIFT_PLACES] = {INFINITY};
    places[0] = place_between(&points[drift->first], &points[drift->last], 1);
    places[0].after_ms = places[0].before_ms;
    size_t count = 1;
    for (size_t at = drift->first + 1; at <= drift->last; at++) {
        double rise = (signal_mean(signal, at, MIN(at + STEP_REACH, signal->count)) -
                       signal_mean(signal, at - MIN(at, STEP_REACH), at)) /
                      drift->size;
        size_t slot = count < COUNT_OF(places) ? count++ : 0;
        for (size_t i = 1, is_full = slot == 0; is_full && i < count; i++)
            slot = rises[i] < fmin(rise, rises[slot]) ? i : slot;
        if (slot) {
            rises[slot] = rise;
            places[slot] = place_between(&points[at - 1], &points[at], LEAST_CHANCE * 2);
        }
    }
    evidence->places = arena_copy(arena, places, count * sizeof *places);
    evidence->place_count = count;
}

static void add_drift(struct detector *detector, const struct stepped_series *stepped,
                      const struct drift *drift)
{
    const struct signal *signal = &stepped->signal;
    const struct point *points = stepped->series->points.items;
    struct change *change =
        add_levels(detector, stepped->series, signal_value(signal, drift->start),
                   signal_value(signal, drift->start + drift->size), drift->size);
    if (!change)
        return;
    change->kind = CHANGE_DRIFT;
    change->confirmed = true;
    change->end_ms = points[drift->last].time_ms;
    change->sure_ms = points[drift->sure_at].time_ms;
    change->evidence->score = drift->score;
    change->evidence->point_count = (uint32_t)(drift->last - drift->first + 1);
    list_drift_places(detector->arena, stepped, drift, change->evidence);
}

static void detector_steps(struct detector *detector, const struct peer_group *peer_group,
                           const struct stepped_series *stepped_list, size_t own)
{
    struct peers peers = peers_of(detector->run_table, stepped_list, peer_group->count, own);
    const step_list *steps = &stepped_list[own].steps;
    const drift_list *drifts = &stepped_list[own].drifts;
    for (size_t step = 0, drift = 0; step < steps->count || drift < drifts->count;) {
        bool step_is_next =
            drift == drifts->count ||
            (step < steps->count && steps->items[step].at <= drifts->items[drift].last);
        if (step_is_next)
            add_step(detector, peer_group, &peers, &steps->items[step++]);
        else
            add_drift(detector, peers.own, &drifts->items[drift++]);
    }
}

void detect_changes(struct detector *detector, const struct peer_group *peer_group,
                    const struct stepped_series *stepped_list, size_t own)
{
    if (stepped_list[own].steps.count || stepped_list[own].drifts.count)
        detector_steps(detector, peer_group, stepped_list, own);
    detect_taints(detector, peer_group, &peer_group->all_series[own]);
}
