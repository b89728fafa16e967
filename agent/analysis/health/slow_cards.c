#include "agent/analysis/health/slow_cards.h"

#include "agent/analysis/order_statistics.h"
#include "proto/timestamp.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MIN_CARDS = 4,
    MIN_PAST = 3,
    JUDGED_POINTS = 2, /* a card's newest */
};

/* Good cards of a model differ by 1.5%, and nights by 1%. These lie between that and 10%, and
 * tests/bench/slow_cards.py measures the outcome. */
static const double least_lags[YARDSTICK_COUNT] = {0.058, 0.058, 0.075, 0.06};
static const double further_lag_of_some = 0.025; /* if only a quarter of the series show it */
static const double usual_spread = 0.028, lag_per_spread = 5;
static const double cluster_width = 0.06;
/* Cards above the peak are mismeasured, and those below half of it have another limit. */
static const double above_peak = -0.02, half_of_peak = M_LN2;

/* A result on its occasion: all cards' runs of one setup. */
struct card_entry {
    struct hash occasion, host;
    size_t card, age;
    double slowness;
    double drop, past_spread; /* against its own past; NAN without one */
};

struct card_contest {
    struct arena *arena;
    const struct model_series *series;
    double *values;                     /* room for one a card */
    bool (*is_judged)[YARDSTICK_COUNT]; /* of each card: whether a result is in its tally */
};

struct card_reference {
    double slowness, spread;
    size_t count;
};

/* The spread is taken from the faster side, where there are no slow cards. */
static struct card_reference reference_of(double *values, size_t count)
{
    double median = select_median(values, count), squares = 0, faster = 0;
    for (size_t i = 0; i < count; i++) {
        squares += values[i] < median ? pow(values[i] - median, 2) : 0;
        faster += values[i] < median;
    }
    return (struct card_reference){median, sqrt(squares / fmax(faster, 1)), count};
}

static void compare_with_past(const struct card_series *card, struct card_entry *entry)
{
    double past[CARD_POINTS];
    size_t count = 0;
    for (size_t i = entry->age + 1; i < card->count; i++)
        if (hash_equal(card->points[i].setup, card->points[entry->age].setup))
            past[count++] = card->points[i].slowness;
    entry->drop = entry->past_spread = NAN;
    if (count < MIN_PAST)
        return;
    struct card_reference reference = reference_of(past, count);
    entry->drop = entry->slowness - reference.slowness;
    entry->past_spread = reference.spread;
}

/* A noisy benchmark must show more. */
static double excess(const struct card_lag *lag)
{
    return lag->lag - lag_per_spread * fmax(lag->spread - usual_spread, 0);
}

/* Among the few cards that have run tonight, the slow ones may be half, and so set the norm. */
static bool says_more(const struct card_lag *earlier, const struct card_lag *newest)
{
    return earlier->compared > newest->compared && excess(earlier) > excess(newest);
}

/* The result before the newest stands in while the other cards have yet to run tonight. */
static void tally(struct card_contest *contest, const struct card_entry *entry,
                  enum yardstick yardstick, struct card_reference reference)
{
    const struct card_series *card = &contest->series->cards[entry->card];
    bool *judged = &contest->is_judged[entry->card][yardstick];
    if (entry->age >= JUDGED_POINTS)
        return;
    __typeof__(card->tally->lags[0]) *lags = &card->tally->lags[yardstick];
    struct card_lag lag = {fmin(entry->slowness, card->points[0].slowness) - reference.slowness,
                           reference.spread, reference.count, contest->series->is_bandwidth};
    struct card_lag *kept =
        *judged ? &lags->items[lags->count - 1] : arena_push(contest->arena, lags);
    if (!*judged || (entry->age ? says_more(&lag, kept) : !says_more(kept, &lag)))
        *kept = lag;
    *judged = true;
}

static double *gather(struct card_contest *contest, const struct card_entry *entries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        contest->values[i] = entries[i].slowness;
    return contest->values;
}

static void compare_among(struct card_contest *contest, const struct card_entry *entries,
                          size_t count, enum yardstick yardstick)
{
    if (count < MIN_CARDS)
        return;
    struct card_reference reference = reference_of(gather(contest, entries, count), count);
    reference.count--;
    for (size_t i = 0; i < count; i++)
        tally(contest, &entries[i], yardstick, reference);
}

/* The median cannot say which half is right. The faster one is, if the rated peak bears it out. */
static void compare_near_peak(struct card_contest *contest, const struct card_entry *entries,
                              size_t count)
{
    double *values = gather(contest, entries, count);
    double fast = select_rank(values, count, MAX((count - 1) / 4, count > 3));
    double below_peak = fast - contest->series->peak;
    size_t good = select_below(values, count, fast + cluster_width);
    if (count < 2 || !(below_peak >= above_peak && below_peak <= half_of_peak))
        return;
    struct card_reference reference = reference_of(values, good);
    if (count < MIN_CARDS) /* too few to say how good cards differ */
        reference.spread = usual_spread + further_lag_of_some / lag_per_spread;
    for (size_t i = 0; i < count; i++)
        tally(contest, &entries[i], YARDSTICK_PEAK, reference);
}

/* What the other cards lost as well is the software's doing. A lone card has no such witness, so
 * its code must be known to be the same: by its commit, or as a kernel with a rated peak. */
static void compare_with_pasts(struct card_contest *contest, const struct card_entry *entries,
                               size_t count)
{
    size_t known = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(entries[i].drop))
            contest->values[known++] = entries[i].drop;
    double shared = known > 1 ? fmax(select_rank(contest->values, known, (known - 1) / 2), 0) : 0;
    for (const struct card_entry *entry = entries; entry < entries + count; entry++) {
        const struct card_series *card = &contest->series->cards[entry->card];
        bool is_same_code = card->points[0].knows_code || !isnan(contest->series->peak);
        if (entry->age == 0 && !isnan(entry->drop) && (known > 1 || is_same_code))
            tally(contest, entry, YARDSTICK_PAST,
                  (struct card_reference){entry->slowness - entry->drop + shared,
                                          entry->past_spread});
    }
}

static void compare_occasion(struct card_contest *contest, const struct card_entry *entries,
                             size_t count)
{
    compare_among(contest, entries, count, YARDSTICK_FLEET);
    compare_near_peak(contest, entries, count);
    compare_with_pasts(contest, entries, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && hash_equal(entries[end].host, entries[first].host))
            end++;
        compare_among(contest, entries + first, end - first, YARDSTICK_SIBLINGS);
    }
}

static int compare_entries(const void *left, const void *right)
{
    const struct card_entry *a = left, *b = right;
    int order = memcmp(&a->occasion, &b->occasion, sizeof a->occasion);
    order = order ? order : memcmp(&a->host, &b->host, sizeof a->host);
    order = order ? order : COMPARE(a->card, b->card);
    return order ? order : COMPARE(a->age, b->age);
}

static struct hash occasion_of(const struct card_point *point)
{
    uint64_t day = point->knows_code ? 0 : (uint64_t)(point->time_ms / DAY_MS);
    return hash_sum(point->setup, (struct hash){day});
}

/* Only those of the occasions on which some card is judged. */
static size_t list_entries(const struct model_series *series, struct card_entry *entries)
{
    struct hash_map judged = {0};
    for (const struct card_series *card = series->cards; card < series->cards + series->count;
         card++)
        for (size_t age = 0; age < MIN(card->count, JUDGED_POINTS); age++)
            hash_map_intern(&judged, occasion_of(&card->points[age]), 0);
    size_t count = 0, kept = 0;
    for (size_t i = 0; i < series->count; i++) {
        const struct card_series *card = &series->cards[i];
        for (size_t age = 0; age < card->count; age++) {
            struct hash occasion = occasion_of(&card->points[age]);
            if (!hash_map_get(&judged, occasion, &(size_t){0}))
                continue;
            entries[count] =
                (struct card_entry){occasion, card->host, i, age, card->points[age].slowness};
            compare_with_past(card, &entries[count++]);
        }
    }
    hash_map_free(&judged);
    array_sort(entries, count, sizeof *entries, compare_entries);
    /* A card has one voice on an occasion, however often it ran. */
    for (size_t i = 0; i < count; i++)
        if (!kept || entries[i].card != entries[kept - 1].card ||
            !hash_equal(entries[i].occasion, entries[kept - 1].occasion))
            entries[kept++] = entries[i];
    return kept;
}

void slow_cards_compare(struct arena *arena, const struct model_series *series)
{
    struct card_contest contest = {arena, series, memory_new(series->count, sizeof(double)),
                                   memory_new(series->count, sizeof *contest.is_judged)};
    struct card_entry *entries = memory_new(series->count * CARD_POINTS, sizeof *entries);
    size_t count = list_entries(series, entries);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && hash_equal(entries[end].occasion, entries[first].occasion))
            end++;
        compare_occasion(&contest, entries + first, end - first);
    }
    free(entries);
    free(contest.is_judged);
    free(contest.values);
}

static int compare_excess(const void *a, const void *b)
{
    return COMPARE(excess(b), excess(a));
}

/* How many of the sorted series show the card to be slow, or 0. Bad memory shows in only some. */
static size_t count_slow(const struct card_lag *lags, size_t count, double least)
{
    double median = (excess(&lags[(count - 1) / 2]) + excess(&lags[count / 2])) / 2;
    if (median < least && excess(&lags[(count - 1) / 4]) < least + further_lag_of_some)
        return 0;
    size_t slow = 0;
    while (slow < count && excess(&lags[slow]) >= least)
        slow++;
    return slow;
}

/* A few cards give a rough spread, so none counts as less than is usual in the suite. */
static void pool_spreads(struct card_lag *lags, size_t count)
{
    double *spreads = memory_new(count, sizeof *spreads);
    for (size_t i = 0; i < count; i++)
        spreads[i] = lags[i].spread;
    double usual = select_median(spreads, count);
    for (size_t i = 0; i < count; i++)
        lags[i].spread = fmax(lags[i].spread, usual);
    free(spreads);
}

struct card_judgement slow_cards_judge(struct card_tally *tally)
{
    struct card_judgement judgement = {0};
    for (enum yardstick yardstick = 0; yardstick < YARDSTICK_COUNT; yardstick++) {
        struct card_lag *lags = tally->lags[yardstick].items;
        size_t count = tally->lags[yardstick].count, bandwidths = 0;
        if (count == 0)
            continue;
        pool_spreads(lags, count);
        array_sort(lags, count, sizeof *lags, compare_excess);
        for (size_t i = 0; i < count; i++)
            judgement.compared_kinds |= 1U << lags[i].is_bandwidth;
        size_t slow = count_slow(lags, count, least_lags[yardstick]);
        if (judgement.is_slow || !slow)
            continue;
        for (size_t i = 0; i < slow; i++)
            bandwidths += lags[i].is_bandwidth;
        judgement = (struct card_judgement){true,
                                            judgement.compared_kinds,
                                            yardstick,
                                            -100 * expm1(-lags[slow / 2].lag),
                                            count,
                                            slow,
                                            lags[slow / 2].compared,
                                            2 * bandwidths >= slow};
    }
    return judgement;
}
