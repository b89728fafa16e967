/* Gathers the latest results of each single GPU, and turns the judgements into findings. */
#include "agent/analysis/cohorts/kept_findings.h"
#include "agent/analysis/cohorts/shelf.h"
#include "agent/analysis/health/fleet_health.h"
#include "agent/analysis/health/slow_cards.h"
#include "agent/analysis/observation_read.h"
#include "agent/analysis/proof.h"
#include "agent/analysis/sol/attainment.h"
#include "agent/analysis/stored_cases.h"
#include "proto/base/text.h"

#include <math.h>
#include <stdlib.h>

/* A case that a card's last run of the suite lacked has been dropped from it. */
#define DROPPED_AFTER_MS (12 * HOUR_MS)
/* With fewer, a GPU waits for its memory. An H100's float32 units keep up with 20. */
#define OPERATIONS_A_BYTE 10

struct suite_card {
    const char *host, *device, *model, *suite;
    int64_t newest_ms;
    struct card_tally tally;
};

struct judged_card {
    const char *host, *device, *model, *suite;
    int64_t newest_ms;
    struct card_judgement judgement;
};

struct cohort_cards {
    ARRAY(struct judged_card) cards;
    int64_t since_ms, oldest_ms; /* any range that starts between these has the same results */
    struct arena arena;
};

/* Of all cohorts. A zeroed one has read nothing. */
struct store_cards {
    int64_t since_ms;
    struct shelf shelf;
    ARRAY(const struct judged_card *) cards;
};

struct card_case {
    const struct stored_case *stored;
    struct suite_card *card;
    struct hash peers; /* equal for the same case and metrics on cards of one model */
    size_t count;
    struct observation newest[CARD_POINTS];
};

struct card_reader {
    struct view *view;
    const struct analysis_config *config;
    struct arena arena;
    struct card_case *cases;
    ARRAY(struct suite_card *) cards;
    struct hash_map positions; /* of cards */
    struct hash_map run_positions;
    ARRAY(struct hash) setups; /* of those runs */
};

static bool is_one_gpu(const struct stored_case *stored)
{
    const char *device = case_label(stored, "device");
    return device && !strchr(device, ',') && !text_equal(device, "cpu") &&
           case_label(stored, "host") && case_label(stored, "hardware");
}

static struct suite_card *find_card(struct card_reader *reader, const struct stored_case *stored)
{
    static const char *const keys[] = {"host", "device", "hardware", "suite"};
    size_t position = hash_map_intern(
        &reader->positions, case_hash_keys(stored, keys, COUNT_OF(keys)), reader->cards.count);
    if (position == reader->cards.count) {
        struct suite_card card = {case_label(stored, "host"), case_label(stored, "device"),
                                  case_label(stored, "hardware"), case_label(stored, "suite")};
        *arena_push(&reader->arena, &reader->cards) =
            arena_copy(&reader->arena, &card, sizeof card);
    }
    return reader->cards.items[position];
}

static struct hash peers_of_case(const struct stored_case *stored)
{
    struct hash hash = proof_peers_key(&stored->labels, case_label(stored, "hardware"));
    for (size_t i = 0; i < stored->metric_count; i++)
        hash =
            hash_join_text(hash_join_text(hash, stored->metrics[i].name), stored->metrics[i].unit);
    return hash;
}

static bool keep_newest(void *context, struct rows *rows, struct error *err)
{
    (void)err;
    struct card_reader *reader = context;
    struct card_case *kept = &reader->cases[rows->position];
    for (size_t row = rows->count; row-- > 0;) {
        size_t at = kept->count;
        while (at > 0 && kept->newest[at - 1].time_ms < rows->time_ms[row])
            at--;
        if (at == CARD_POINTS)
            break;
        kept->count = MIN(kept->count + 1, CARD_POINTS);
        memmove(&kept->newest[at + 1], &kept->newest[at],
                (kept->count - 1 - at) * sizeof *kept->newest);
        kept->newest[at] = observe_row(&reader->arena, rows, row);
        kept->card->newest_ms = MAX(kept->card->newest_ms, rows->time_ms[row]);
    }
    return true;
}

static struct hash setup_of(const struct run *run)
{
    static const char *const keys[] = {SUITE_DIGEST_KEY, "image_digest", "driver", "power_limit_w",
                                       "cpu"};
    struct hash hash = hash_text(run->commit ? run->commit : "");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        hash = hash_join_text(hash, labels_get(&run->environment, keys[i]));
    return hash;
}

/* 1 for a time, -1 for a rate, and 0 for what says nothing of speed. */
static int sign_of_slowness(const struct analysis_config *config,
                            const struct stored_metric *metric)
{
    enum direction direction = analysis_direction(config, metric->name, metric->direction);
    const char *family = unit_family(metric->unit);
    if (direction == DIRECTION_LOWER)
        return text_equal(family, unit_family("ms"));
    bool is_rate = text_equal(family, unit_family("GB/s")) ||
                   text_equal(family, unit_family("GFLOP/s")) || text_ends(family, " rate");
    return direction == DIRECTION_HIGHER && is_rate ? -1 : 0;
}

static struct hash find_setup(struct card_reader *reader, const struct run *run)
{
    size_t at = hash_map_intern(&reader->run_positions, hash_of_ids((uintptr_t)run, 0),
                                reader->setups.count);
    if (at == reader->setups.count)
        *arena_push(&reader->arena, &reader->setups) = setup_of(run);
    return reader->setups.items[at];
}

static struct card_series series_of(struct card_reader *reader, const struct card_case *kept,
                                    size_t metric, int sign)
{
    struct card_series series = {&kept->card->tally, hash_text(kept->card->host)};
    for (const struct observation *seen = kept->newest; seen < kept->newest + kept->count; seen++)
        if (seen->values[metric] > 0)
            series.points[series.count++] =
                (struct card_point){seen->time_ms, find_setup(reader, seen->run),
                                    seen->run->commit != NULL, sign * log(seen->values[metric])};
    return series;
}

/* The newest value of the case's first metric that converts to this unit, or NAN. */
static double value_in(const struct card_case *kept, const char *unit)
{
    struct conversion conversion;
    for (size_t at = 0; at < kept->stored->metric_count; at++)
        if (unit_conversion(kept->stored->metrics[at].unit, unit, &conversion))
            return unit_convert(conversion, kept->newest->values[at]);
    return NAN;
}

/* All of a case's metrics move together, so its times count as its bandwidth does. */
static bool is_bound_by_memory(const struct card_case *kept)
{
    double bytes = value_in(kept, "GB/s");
    return bytes > 0 && !(value_in(kept, "GFLOP/s") > OPERATIONS_A_BYTE * bytes);
}

static void compare_model(struct card_reader *reader, const struct card_case *cases, size_t count)
{
    struct arena scratch = {0};
    const struct observation *any = cases->newest;
    struct record record = RECORD_INIT;
    if (any->flags & ROW_HAS_TARGETS)
        view_read_details(reader->view, any->ref, &scratch, &record);
    struct card_series *cards = arena_new(&scratch, count, sizeof *cards);
    for (size_t at = 0; at < cases->stored->metric_count; at++) {
        const struct stored_metric *metric = &cases->stored->metrics[at];
        int sign = sign_of_slowness(reader->config, metric);
        if (!sign)
            continue;
        for (size_t i = 0; i < count; i++)
            cards[i] = series_of(reader, &cases[i], at, sign);
        double peak = attainment_of(reader->config,
                                    &(struct attainment_input){any, at, &record, metric->unit})
                          .sol;
        slow_cards_compare(&reader->arena,
                           &(struct model_series){cards, count, peak > 0 ? sign * log(peak) : NAN,
                                                  is_bound_by_memory(cases)});
    }
    arena_free(&scratch);
}

static int compare_peers(const void *left, const void *right)
{
    const struct card_case *a = left, *b = right;
    int order = memcmp(&a->peers, &b->peers, sizeof a->peers);
    return order ? order
                 : memcmp(&a->stored->labels_hash, &b->stored->labels_hash, sizeof(struct hash));
}

static bool is_current(const struct card_case *kept)
{
    return kept->count > 0 && kept->card->newest_ms - kept->newest->time_ms < DROPPED_AFTER_MS &&
           !labels_get(&kept->newest->run->environment, "cpu_abi"); /* which a phone has */
}

static void compare_models(struct card_reader *reader, size_t all)
{
    struct card_case *cases = reader->cases;
    size_t count = 0;
    for (size_t i = 0; i < all; i++)
        if (is_current(&cases[i]))
            cases[count++] = cases[i];
    array_sort(cases, count, sizeof *cases, compare_peers);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && hash_equal(cases[end].peers, cases[first].peers))
            end++;
        compare_model(reader, cases + first, end - first);
    }
}

static const char *spell_yardstick(struct arena *arena, const struct card_judgement *judgement)
{
    switch (judgement->yardstick) {
    case YARDSTICK_FLEET:
        return arena_printf(arena, "%zu other cards of its model", judgement->compared);
    case YARDSTICK_PEAK:
        return "the cards of its model that come nearest to the rated peak";
    case YARDSTICK_SIBLINGS:
        return arena_printf(arena, "its %zu siblings", judgement->compared);
    default:
        return "its own past";
    }
}

/* Only a UUID tells a card from the one that took its place. */
static bool was_replaced(const struct host_health *host, const char *id)
{
    bool has_others = false;
    value_each (device, host->devices) {
        const char *listed = value_text(value_get(device, "id"));
        if (text_equal(listed, id))
            return false;
        has_others = has_others || (listed && text_starts(listed, "GPU-"));
    }
    return has_others && text_starts(id, "GPU-");
}

static void report_card(struct fleet_health *fleet, const struct judged_card *card)
{
    struct arena *arena = fleet->arena;
    struct card_judgement judgement = card->judgement;
    struct host_health *host = fleet_health_host(fleet, card->host);
    if (was_replaced(host, card->device))
        return;
    host->date_ms = host->devices ? host->date_ms : MAX(host->date_ms, card->newest_ms);
    struct gpu_health *gpu = health_gpu(arena, &host->report, arena_text(arena, card->device),
                                        arena_text(arena, card->model));
    if (judgement.compared_kinds & 1)
        health_note_checked(gpu, CHECK_COMPUTE);
    if (judgement.compared_kinds & 2)
        health_note_checked(gpu, CHECK_BANDWIDTH);
    if (!judgement.is_slow)
        return;
    const char *text = arena_printf(arena, "It is %.0f%% slower than %s, in %zu of %zu series%s%s",
                                    judgement.slower_pct, spell_yardstick(arena, &judgement),
                                    judgement.slow_series, judgement.series,
                                    card->suite ? " of " : "", card->suite ? card->suite : "");
    health_add(arena, gpu,
               (struct health_finding){judgement.is_bandwidth ? CHECK_BANDWIDTH : CHECK_COMPUTE,
                                       HEALTH_DEGRADED, ACTION_INSPECT, text});
}

static int compare_suite_cards(const void *left, const void *right)
{
    const struct judged_card *a = *(struct judged_card *const *)left;
    const struct judged_card *b = *(struct judged_card *const *)right;
    int order = strcmp(a->device, b->device);
    return order ? order : strcmp(a->suite ? a->suite : "", b->suite ? b->suite : "");
}

static void keep_judgements(const struct card_reader *reader, struct cohort_cards *result)
{
    struct arena *arena = &result->arena;
    for (size_t i = 0; i < reader->cards.count; i++) {
        struct suite_card *card = reader->cards.items[i];
        struct card_judgement judgement = slow_cards_judge(&card->tally);
        if (judgement.compared_kinds)
            *arena_push(arena, &result->cards) =
                (struct judged_card){arena_text(arena, card->host),
                                     arena_text(arena, card->device),
                                     arena_text(arena, card->model),
                                     arena_text(arena, card->suite),
                                     card->newest_ms,
                                     judgement};
    }
}

static void free_cohort_cards(void *cards)
{
    arena_free(&((struct cohort_cards *)cards)->arena);
    free(cards);
}

/* NULL after a failure. */
static struct cohort_cards *judge_cohort(struct store_survey *survey, const struct cohort *cohort,
                                         int64_t since_ms, struct error *err)
{
    struct view *view = view_relay_next(&survey->relay);
    struct card_reader reader = {view, survey->config};
    struct filter filter = FILTER_ALL;
    filter.from_ms = since_ms;
    filter.shapes = survey->config->shapes;
    filter.only_ok = filter.without_probes = filter.without_tainted = true;
    filter.without_telemetry = true;
    struct selection selection = cohort_select(cohort, view, &filter, &reader.arena);
    selection.newest_first = true;
    size_t count = 0;
    for (size_t i = 0; i < selection.cases.count; i++)
        if (is_one_gpu(selection.cases.items[i].stored))
            selection.cases.items[count++] = selection.cases.items[i];
    selection.cases.count = count;
    reader.cases = arena_new(&reader.arena, count, sizeof *reader.cases);
    for (size_t i = 0; i < count; i++) {
        const struct stored_case *stored = selection.cases.items[i].stored;
        reader.cases[i] =
            (struct card_case){stored, find_card(&reader, stored), peers_of_case(stored)};
    }
    bool ok = view_scan(&selection, keep_newest, &reader, err);
    struct cohort_cards *result = memory_new(1, sizeof *result);
    *result = (struct cohort_cards){.since_ms = since_ms, .oldest_ms = INT64_MAX};
    for (const struct card_case *kept = reader.cases; kept < reader.cases + count; kept++)
        if (kept->count)
            result->oldest_ms = MIN(result->oldest_ms, kept->newest[kept->count - 1].time_ms);
    if (ok)
        compare_models(&reader, count);
    keep_judgements(&reader, result);
    hash_map_free(&reader.positions);
    hash_map_free(&reader.run_positions);
    arena_free(&reader.arena);
    if (ok && view_ok(view, err))
        return result;
    free_cohort_cards(result);
    return NULL;
}

static bool update(void *state, struct store_survey *survey, struct error *err)
{
    struct store_cards *all = state;
    all->cards.count = 0;
    for (size_t i = 0; i < survey->cohorts.count; i++) {
        const struct cohort *cohort = &survey->cohorts.items[i];
        if (cohort->newest.ok_ms < all->since_ms)
            continue;
        void **kept = shelf_place(&all->shelf, cohort_version(cohort, TIME_MAX_MS));
        struct cohort_cards *cards = *kept;
        if (!cards || all->since_ms < cards->since_ms || all->since_ms > cards->oldest_ms) {
            if (cards)
                free_cohort_cards(cards);
            if (!(*kept = cards = judge_cohort(survey, cohort, all->since_ms, err)))
                return false;
        }
        for (size_t j = 0; j < cards->cards.count; j++)
            *array_push(&all->cards) = &cards->cards.items[j];
    }
    shelf_sweep(&all->shelf, free_cohort_cards);
    return true;
}

static void clear(void *state)
{
    struct store_cards *all = state;
    shelf_free(&all->shelf, free_cohort_cards);
    free(all->cards.items);
}

static const struct kept_subject subject = {sizeof(struct store_cards), .all_branches = true,
                                            .update = update, .clear = clear};

bool fleet_health_read_results(struct fleet_health *fleet, struct view *view,
                               const struct analysis_config *config, int64_t since_ms,
                               struct error *err)
{
    struct kept_state taken;
    if (!kept_findings_take(&subject, view, config, &taken, err))
        return false;
    struct store_cards *all = taken.state;
    all->since_ms = MAX(since_ms, 0);
    bool ok = kept_state_update(&taken, err);
    array_sort(all->cards.items, all->cards.count, sizeof(void *), compare_suite_cards);
    for (size_t i = 0; ok && i < all->cards.count; i++)
        report_card(fleet, all->cards.items[i]);
    kept_findings_release(&taken);
    return ok;
}
