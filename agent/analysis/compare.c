#include "agent/analysis/compare.h"

#include <math.h>
#include <stdlib.h>

struct pairer {
    const struct compare_rules *rules;
    ARRAY(struct compare_row) rows;
};

/* What a case has on all the devices of its hardware. */
struct peers {
    bool ran[SIDE_COUNT];
    const struct outlook *base; /* NULL until it is needed */
};

static struct compare_row *add_row(struct pairer *pairer, const struct compare_row *pair,
                                   const struct estimate *base, const struct estimate *next)
{
    struct compare_row *row = array_push(&pairer->rows);
    *row = *pair;
    row->estimates[SIDE_BASE] = base;
    row->estimates[SIDE_NEW] = next;
    row->base = row->next = row->threshold_pct = row->standard_error = NAN;
    if (!base && !next)
        return row;
    const struct compare_rules *rules = pairer->rules;
    const struct stored_metric *metric = row->metric = next ? next->metric : base->metric;
    row->base = base ? estimate_in(base, metric->unit) : NAN;
    row->next = next ? next->value : NAN;
    row->direction = analysis_direction(rules->config, metric->name,
                                        metric->direction || !base ? metric->direction
                                                                   : base->metric->direction);
    row->threshold_pct = isnan(rules->threshold_pct)
                             ? analysis_threshold_pct(rules->config, metric->name)
                             : rules->threshold_pct;
    return row;
}

static enum verdict first_verdict(const struct compare_row *row)
{
    const struct outlook *base = row->outlooks[SIDE_BASE], *next = row->outlooks[SIDE_NEW];
    if (next->failure)
        return base->failure ? VERDICT_UNCHANGED : VERDICT_NOW_FAILING;
    if (!next->passed || (row->metric && !row->estimates[SIDE_NEW]))
        return VERDICT_MISSING;
    if (base->failure)
        return VERDICT_FIXED;
    if (!base->passed || (row->metric && !row->estimates[SIDE_BASE]))
        return VERDICT_ADDED;
    if (!row->metric)
        return VERDICT_UNCHANGED;
    return compare_row_is_measured(row)
               ? verdict_of(row->base, row->next, row->direction, row->threshold_pct, NAN)
               : VERDICT_INCONCLUSIVE;
}

/* The numbers of a case that fails are never compared. */
static size_t usable_count(const struct outlook *outlook)
{
    return outlook->failure ? 0 : outlook->count;
}

static void add_rows(struct pairer *pairer, const struct compare_row *pair)
{
    const struct outlook *base = pair->outlooks[SIDE_BASE], *next = pair->outlooks[SIDE_NEW];
    size_t b = 0, n = 0, base_count = usable_count(base), next_count = usable_count(next);
    if (base_count + next_count == 0 && pairer->rules->metric && (!next->failure || base->passed))
        return;
    do {
        const struct estimate *x = b < base_count ? &base->estimates[b] : NULL;
        const struct estimate *y = n < next_count ? &next->estimates[n] : NULL;
        int order = x && y ? metric_compare(x->metric, y->metric) : x ? -1 : 1;
        struct compare_row *row =
            add_row(pairer, pair, order <= 0 ? x : NULL, order >= 0 ? y : NULL);
        row->verdict = first_verdict(row);
        b += order <= 0;
        n += order >= 0;
    } while (b < base_count || n < next_count);
}

static const struct outlook *base_of_peers(struct arena *arena, const struct subject *subject)
{
    ARRAY(const struct outlook *) devices = {0};
    for (const struct subject *peer = subject->first_peer; peer; peer = peer->next_peer)
        if (outlook_ran(&peer->sides[SIDE_BASE]))
            *arena_push(arena, &devices) = &peer->sides[SIDE_BASE];
    if (devices.count == 1)
        return devices.items[0];
    struct outlook pooled = outlook_pooled(arena, devices.items, devices.count);
    return arena_copy(arena, &pooled, sizeof pooled);
}

/* A command's failure gets a row of its own only if no case under it shows it. */
static bool is_shown_by_others(const struct subject *subject)
{
    return subject->stands_for_others[SIDE_NEW] ||
           (subject->stands_for_others[SIDE_BASE] && !outlook_ran(&subject->sides[SIDE_NEW]));
}

/* Leaves `subject` NULL for a case that gets no rows. */
static struct compare_row pair_up(struct arena *arena, const struct subject *subject,
                                  struct peers *peers)
{
    const struct outlook *base = &subject->sides[SIDE_BASE], *next = &subject->sides[SIDE_NEW];
    if (is_shown_by_others(subject) ||
        (!outlook_ran(next) && (peers->ran[SIDE_NEW] || !outlook_ran(base))))
        return (struct compare_row){0};
    bool same_device = outlook_ran(base);
    if (!same_device && peers->ran[SIDE_BASE])
        base = peers->base = peers->base ? peers->base : base_of_peers(arena, subject);
    return (struct compare_row){subject, {base, next}, .same_device = same_device};
}

struct comparison compare_subjects(struct arena *arena, struct subjects subjects,
                                   const struct compare_rules *rules)
{
    struct peers *peers = memory_new(subjects.count, sizeof *peers);
    for (size_t i = 0; i < subjects.count; i++)
        for (enum side_name side = SIDE_BASE; side < SIDE_COUNT; side++)
            peers[subjects.items[i].first_peer - subjects.items].ran[side] |=
                outlook_ran(&subjects.items[i].sides[side]);

    struct pairer pairer = {rules};
    for (size_t i = 0; i < subjects.count; i++) /* nearly always enough */
        pairer.rows.capacity += MAX(1, MAX(subjects.items[i].sides[SIDE_BASE].count,
                                           subjects.items[i].sides[SIDE_NEW].count));
    pairer.rows.items = memory_resize(NULL, ++pairer.rows.capacity, sizeof *pairer.rows.items);
    for (size_t i = 0; i < subjects.count; i++) {
        const struct subject *subject = &subjects.items[i];
        struct compare_row pair =
            pair_up(arena, subject, &peers[subject->first_peer - subjects.items]);
        if (pair.subject)
            add_rows(&pairer, &pair);
    }
    free(peers);
    return (struct comparison){subjects, pairer.rows.items, pairer.rows.count};
}

void comparison_free(struct comparison *comparison)
{
    free(comparison->rows);
}

bool compare_row_is_change(const struct compare_row *row)
{
    return row->verdict == VERDICT_IMPROVED || row->verdict == VERDICT_REGRESSED ||
           row->verdict == VERDICT_CHANGED;
}

void compare_row_weigh_noise(struct compare_row *row, double history_noise)
{
    const char *unit = row->metric->unit;
    row->standard_error = noise_of_difference(estimate_spread(row->estimates[SIDE_BASE], unit),
                                              estimate_spread(row->estimates[SIDE_NEW], unit),
                                              history_noise * fabs(row->base));
    row->verdict =
        verdict_of(row->base, row->next, row->direction, row->threshold_pct, row->standard_error);
}

bool compare_row_is_measured(const struct compare_row *row)
{
    const struct estimate *base = row->estimates[SIDE_BASE], *next = row->estimates[SIDE_NEW];
    return base && next && !base->tainted && !next->tainted;
}
