#include "agent/analysis/summary/summary.h"

#include "proto/base/text.h"

#include <math.h>

enum {
    LACKS_SPEEDUP = 1,
    LACKS_ACCURACY = 2,
    LACKS_SUCCESS = 4, /* these two only of a pair's side */
    LACKS_RUN = 8,
};

static const struct {
    const char *name, *metric, *unit, *suffix;
    int decimals;
    enum direction direction;
    double floor;
} kinds[FIGURE_COUNT] = {
    {"speedup", "speedup", "x", "x", 2, DIRECTION_HIGHER, 0.95},
    {"compile_time", "compilation_latency", "s", " s", 0, DIRECTION_LOWER, 0},
    {"compression_ratio", "compression_ratio", "x", "x", 2, DIRECTION_HIGHER, 0.9},
    {"execution_time", "abs_latency", "ms", " ms", 2, DIRECTION_LOWER, 0},
    {"peak_memory", "dynamo_peak_mem", "GB", " GB", 2, DIRECTION_LOWER, 0},
    {"pass_rate", NULL, "%", "%", 0, DIRECTION_HIGHER, 90},
};

const char *figure_name(enum figure figure)
{
    return kinds[figure].name;
}

const char *figure_unit(enum figure figure)
{
    return kinds[figure].unit;
}

/* These metrics have their units by convention, so one without a unit is taken as it is. */
static inline bool gives_figure(const struct stored_metric *metric, enum figure figure,
                                struct conversion *conversion)
{
    *conversion = (struct conversion){1, 1};
    return text_equal(metric->name, kinds[figure].metric) &&
           (!metric->unit || text_equal(metric->unit, "ratio") ||
            unit_conversion(metric->unit, kinds[figure].unit, conversion));
}

/* Without what depends on the metrics. */
static struct score_plan plan_of_backend(const struct stored_case *stored)
{
    const char *backend = labels_get(&stored->labels, "backend");
    return (struct score_plan){.is_eager = text_equal(backend, "eager"),
                               .is_export = text_equal(backend, "export")};
}

struct score_plan score_plan_of(const struct stored_case *stored)
{
    struct score_plan plan = plan_of_backend(stored);
    plan.has_accuracy = case_metric(stored, "accuracy") >= 0;
    for (enum figure figure = 0; figure < FIGURE_MEANS; figure++) {
        int position = case_metric(stored, kinds[figure].metric);
        bool gives = position >= 0 &&
                     gives_figure(&stored->metrics[position], figure, &plan.conversions[figure]);
        plan.positions[figure] = gives ? position : -1;
        plan.has_figures |= gives;
    }
    return plan;
}

static struct score score_of_record(const struct score_plan *plan, const double *values,
                                    bool tainted)
{
    struct score score = {.tainted = tainted,
                          .has_accuracy = plan->has_accuracy,
                          .needs_no_accuracy = plan->is_eager,
                          .needs_no_speedup = plan->is_export};
    for (enum figure figure = 0; figure < FIGURE_MEANS; figure++)
        score.figures[figure] =
            !values || plan->positions[figure] < 0
                ? NAN
                : unit_convert(plan->conversions[figure], values[plan->positions[figure]]);
    return score;
}

static bool has_metric(const struct case_result *result, const char *name)
{
    for (size_t i = 0; i < result->count; i++)
        if (text_equal(result->estimates[i].metric->name, name))
            return true;
    return false;
}

bool score_wants_reason(const struct case_result *result)
{
    return !result->failure && has_metric(result, "accuracy") && !has_metric(result, "speedup");
}

struct score score_of_case_result(const struct case_result *result)
{
    const struct observation *example = result->passed ? result->passed : result->failure;
    struct score_plan plan = plan_of_backend(example->stored);
    struct score score = score_of_record(&plan, NULL, false);
    score.has_accuracy = has_metric(result, "accuracy");
    score.needs_no_speedup |= text_equal(observation_reason(example), "pass_due_to_skip");
    score.failed = result->failure &&
                   !(plan.is_eager && result->passed && failure_is_of_accuracy(result->failure));
    for (size_t i = 0; i < result->count; i++) {
        const struct estimate *estimate = &result->estimates[i];
        struct conversion conversion;
        score.tainted |= estimate->tainted;
        for (enum figure figure = 0; figure < FIGURE_MEANS; figure++)
            if (gives_figure(estimate->metric, figure, &conversion))
                score.figures[figure] = unit_convert(conversion, estimate->value);
    }
    return score;
}

static int score_lacks(const struct score *score)
{
    return (score->figures[FIGURE_SPEEDUP] > 0 || score->needs_no_speedup ? 0 : LACKS_SPEEDUP) |
           (score->has_accuracy || score->needs_no_accuracy ? 0 : LACKS_ACCURACY);
}

static int scoreboard_needs(const struct scoreboard *board)
{
    return board->has_speedups && board->is_of_compiler
               ? LACKS_SPEEDUP | (board->has_accuracy ? LACKS_ACCURACY : 0)
               : 0;
}

static bool has_figure(const struct score *score, enum figure figure)
{
    double value = score->figures[figure];
    return value > 0 || (value == 0 && figure == FIGURE_PEAK_MEMORY);
}

static void add_figure(struct mean *means, const struct score *score, enum figure figure)
{
    double value = score->figures[figure];
    mean_add(&means[figure], figure == FIGURE_SPEEDUP ? log(value) : value);
}

void mean_merge(struct mean *mean, const struct mean *part)
{
    exact_sum_add(&mean->sum, part->sum.high);
    exact_sum_add(&mean->sum, part->sum.low);
    mean->count += part->count;
}

static void merge_means(struct mean *means, const struct mean *parts)
{
    for (enum figure figure = 0; figure < FIGURE_MEANS; figure++)
        mean_merge(&means[figure], &parts[figure]);
}

static double mean_figure(const struct mean *means, enum figure figure)
{
    double value = mean_value(&means[figure]);
    return figure == FIGURE_SPEEDUP ? exp(value) : value;
}

void scoreboard_add(struct scoreboard *board, const struct score *score)
{
    board->cases++;
    board->has_speedups |= score->figures[FIGURE_SPEEDUP] > 0;
    board->has_accuracy |= score->has_accuracy;
    board->is_of_compiler |= score->has_accuracy || !isnan(score->figures[FIGURE_COMPILE_TIME]) ||
                             !isnan(score->figures[FIGURE_EXECUTION_TIME]);
    if (score->failed)
        return;
    int lacks = score_lacks(score);
    board->tainted += score->tainted;
    board->lacking[lacks].cases++;
    for (enum figure figure = 0; figure < FIGURE_MEANS; figure++)
        if (has_figure(score, figure))
            add_figure(board->lacking[lacks].means, score, figure);
}

void scoreboard_merge(struct scoreboard *board, const struct scoreboard *part)
{
    board->cases += part->cases;
    board->tainted += part->tainted;
    board->has_speedups |= part->has_speedups;
    board->has_accuracy |= part->has_accuracy;
    board->is_of_compiler |= part->is_of_compiler;
    for (size_t lacks = 0; lacks < COUNT_OF(board->lacking); lacks++) {
        board->lacking[lacks].cases += part->lacking[lacks].cases;
        merge_means(board->lacking[lacks].means, part->lacking[lacks].means);
    }
}

void scoreboard_add_record(struct scoreboard *board, const struct score_plan *plan,
                           const double *values, bool tainted)
{
    if (plan->has_figures || plan->has_accuracy || plan->is_eager || plan->is_export) {
        struct score score = score_of_record(plan, values, tainted);
        scoreboard_add(board, &score);
        return;
    }
    board->cases++;
    board->tainted += tainted;
    board->lacking[LACKS_SPEEDUP | LACKS_ACCURACY].cases++;
}

struct figures scoreboard_figures(const struct scoreboard *board)
{
    int needed = scoreboard_needs(board);
    struct figures figures = {board->cases, 0, board->tainted};
    struct mean means[FIGURE_MEANS] = {0};
    for (int lacks = 0; lacks < (int)COUNT_OF(board->lacking); lacks++) {
        if (lacks & needed)
            continue;
        figures.passed += board->lacking[lacks].cases;
        merge_means(means, board->lacking[lacks].means);
    }
    for (enum figure figure = 0; figure < FIGURE_MEANS; figure++)
        figures.values[figure] = mean_figure(means, figure);
    figures.values[FIGURE_PASS_RATE] =
        figures.cases ? 100 * (double)figures.passed / (double)figures.cases : NAN;
    return figures;
}

struct alike_pairs {
    int lacks[SIDE_COUNT];
    uint64_t count;
    struct mean means[SIDE_COUNT][FIGURE_MEANS];
};

static int pair_lacks(const struct score *score)
{
    return !score ? LACKS_RUN : score->failed ? LACKS_SUCCESS : score_lacks(score);
}

void alike_pairs_add(struct arena *arena, alike_pairs_list *list, const struct score *base,
                     const struct score *next)
{
    int lacks[SIDE_COUNT] = {pair_lacks(base), pair_lacks(next)};
    size_t at = 0;
    while (at < list->count && memcmp(list->items[at]->lacks, lacks, sizeof lacks) != 0)
        at++;
    if (at == list->count)
        *arena_push(arena, list) = arena_new(arena, 1, sizeof(struct alike_pairs));
    struct alike_pairs *alike = list->items[at];
    memcpy(alike->lacks, lacks, sizeof lacks);
    alike->count++;
    for (enum figure figure = 0; base && figure < FIGURE_MEANS; figure++) {
        if (has_figure(base, figure) && has_figure(next, figure)) {
            add_figure(alike->means[SIDE_BASE], base, figure);
            add_figure(alike->means[SIDE_NEW], next, figure);
        }
    }
}

struct paired_scores paired_scores_of(const alike_pairs_list *list,
                                      const struct scoreboard boards[SIDE_COUNT])
{
    struct paired_scores paired = {0};
    for (size_t i = 0; i < list->count; i++) {
        const struct alike_pairs *alike = list->items[i];
        bool has_base = alike->lacks[SIDE_BASE] != LACKS_RUN, passes[SIDE_COUNT];
        for (enum side_name side = SIDE_BASE; side < SIDE_COUNT; side++)
            passes[side] =
                !(alike->lacks[side] & (LACKS_SUCCESS | scoreboard_needs(&boards[side])));
        if (!has_base && passes[SIDE_NEW])
            continue;
        paired.cases += has_base ? alike->count : 0;
        paired.rated += alike->count;
        for (enum side_name side = SIDE_BASE; side < SIDE_COUNT; side++) {
            paired.passed[side] += passes[side] ? alike->count : 0;
            if (passes[SIDE_BASE] && passes[SIDE_NEW])
                merge_means(paired.means[side], alike->means[side]);
        }
    }
    return paired;
}

/* Without pairs, a figure of the new side stands alone. */
void paired_scores_narrow(const struct paired_scores *paired, struct figures sides[SIDE_COUNT])
{
    for (enum figure figure = 0; figure < FIGURE_MEANS; figure++) {
        if (paired->means[SIDE_NEW][figure].count)
            sides[SIDE_NEW].values[figure] = mean_figure(paired->means[SIDE_NEW], figure);
        if (!isnan(sides[SIDE_NEW].values[figure]))
            sides[SIDE_BASE].values[figure] = mean_figure(paired->means[SIDE_BASE], figure);
    }
}

const char *paired_pass_verdict(const struct paired_scores *paired,
                                const struct figures sides[SIDE_COUNT], double threshold_pct)
{
    struct figures rates[SIDE_COUNT] = {sides[SIDE_BASE], sides[SIDE_NEW]};
    rates[SIDE_BASE].values[FIGURE_PASS_RATE] = NAN;
    for (enum side_name side = SIDE_BASE; paired->cases && side < SIDE_COUNT; side++)
        rates[side].values[FIGURE_PASS_RATE] =
            100 * (double)paired->passed[side] / (double)paired->rated;
    return figure_verdict(FIGURE_PASS_RATE, rates, threshold_pct);
}

static const char *side_text(struct arena *arena, enum figure figure, const struct figures *figures)
{
    double value = figures->values[figure];
    if (isnan(value))
        return NULL;
    if (figure == FIGURE_PASS_RATE)
        return arena_printf(arena, "%.0f%%, %llu/%llu", round(value),
                            (unsigned long long)figures->passed,
                            (unsigned long long)figures->cases);
    return arena_printf(arena, "%.*f%s", kinds[figure].decimals, value, kinds[figure].suffix);
}

const char *figure_text(struct arena *arena, enum figure figure,
                        const struct figures sides[SIDE_COUNT])
{
    const char *base = side_text(arena, figure, &sides[SIDE_BASE]);
    const char *next = side_text(arena, figure, &sides[SIDE_NEW]);
    return !base || text_equal(base, next)
               ? next
               : arena_printf(arena, "%s → %s", base, next ? next : "n/a");
}

const char *figure_verdict(enum figure figure, const struct figures sides[SIDE_COUNT],
                           double threshold_pct)
{
    double base = sides[SIDE_BASE].values[figure], next = sides[SIDE_NEW].values[figure];
    bool is_rate = figure == FIGURE_PASS_RATE;
    if (is_rate) {
        base = round(base);
        next = round(next);
    }
    bool below_floor = next < kinds[figure].floor;
    if (isnan(base) || isnan(next))
        return is_rate && below_floor ? "below_floor" : NULL;
    if (!is_rate && (sides[SIDE_BASE].tainted || sides[SIDE_NEW].tainted))
        return verdict_name(VERDICT_INCONCLUSIVE);
    enum verdict verdict = verdict_of(base, next, kinds[figure].direction, threshold_pct, NAN);
    return verdict == VERDICT_UNCHANGED && base != next && below_floor ? "below_floor"
                                                                       : verdict_name(verdict);
}

void ratio_add(struct mean *logarithms, double from, double to)
{
    if (from > 0 && to > 0 && isnormal(to / from))
        mean_add(logarithms, log(to / from));
}

void gain_add(struct mean *logarithms, const struct compare_row *row)
{
    if (!compare_row_is_measured(row) || !row->direction)
        return;
    bool higher = row->direction == DIRECTION_HIGHER;
    double next = compare_row_next_for_mean(row);
    ratio_add(logarithms, higher ? row->base : next, higher ? next : row->base);
}

double ratio_change_pct(const struct mean *logarithms)
{
    return expm1(mean_value(logarithms)) * 100;
}
