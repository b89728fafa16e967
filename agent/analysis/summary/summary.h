/* The figures of a suite, and how they moved. Pure. No result depends on the order of adding. */
#pragma once

#include "agent/analysis/compare/compare.h"
#include "storage/rollup.h"

enum figure {
    FIGURE_SPEEDUP,
    FIGURE_COMPILE_TIME,
    FIGURE_COMPRESSION_RATIO,
    FIGURE_EXECUTION_TIME,
    FIGURE_PEAK_MEMORY,
    FIGURE_MEANS, /* those before it are means of a metric */
    FIGURE_PASS_RATE = FIGURE_MEANS,
    FIGURE_COUNT,
};

const char *figure_name(enum figure);
const char *figure_unit(enum figure);

/* Where a case has the metrics of the figures. */
struct score_plan {
    int positions[FIGURE_MEANS]; /* -1 for one that it lacks */
    struct conversion conversions[FIGURE_MEANS];
    bool has_figures, has_accuracy, is_eager, is_export;
};

struct score_plan score_plan_of(const struct stored_case *);

/* What one case adds to its suite. */
struct score {
    double figures[FIGURE_MEANS]; /* NAN for one that it lacks */
    bool failed, tainted, has_accuracy;
    bool needs_no_accuracy, needs_no_speedup;
};

/* The result has run. Where score_wants_reason() says so, its `passed` needs its details. */
struct score score_of_case_result(const struct case_result *);
bool score_wants_reason(const struct case_result *);

/* A zeroed one is empty. Whether a case needs a speedup and an accuracy check to pass depends on
 * whether the others have them, so cases are kept apart by what they lack. */
struct scoreboard {
    uint64_t cases, tainted;
    bool has_speedups, has_accuracy, is_of_compiler;
    struct {
        uint64_t cases;
        struct mean means[FIGURE_MEANS];
    } lacking[4];
};

void scoreboard_add(struct scoreboard *, const struct score *);
void scoreboard_merge(struct scoreboard *, const struct scoreboard *part);
/* For a case whose only record is ok. `values` may be NULL if the plan has no figures. */
void scoreboard_add_record(struct scoreboard *, const struct score_plan *, const double *values,
                           bool tainted);

struct figures {
    uint64_t cases, passed, tainted;
    double values[FIGURE_COUNT]; /* NAN where there is nothing to take it from */
};

struct figures scoreboard_figures(const struct scoreboard *);

/* What two sides are compared by, so that a case that comes or goes moves no figure. A zeroed one
 * is empty. */
struct paired_scores {
    uint64_t cases;                     /* that ran on both sides */
    uint64_t rated, passed[SIDE_COUNT]; /* of those and of new failures, which count as worse */
    struct mean means[SIDE_COUNT][FIGURE_MEANS]; /* of those that pass on both */
};

/* What a case needs to pass is known only once its boards have all cases. Until then, pairs are
 * kept apart by what their sides lack. */
typedef ARRAY(struct alike_pairs *) alike_pairs_list;

/* `base` is NULL for a case that only the new side ran. */
void alike_pairs_add(struct arena *, alike_pairs_list *, const struct score *base,
                     const struct score *next);
struct paired_scores paired_scores_of(const alike_pairs_list *,
                                      const struct scoreboard[SIDE_COUNT]);
/* Turns the means of two whole sides into those of their pairs. */
void paired_scores_narrow(const struct paired_scores *, struct figures[SIDE_COUNT]);
/* As figure_verdict(), for the pass rate. */
const char *paired_pass_verdict(const struct paired_scores *, const struct figures[SIDE_COUNT],
                                double threshold_pct);

/* "93%, 14/15", "1.25x", or "base → new" where the two differ. NULL if neither has it. */
const char *figure_text(struct arena *, enum figure, const struct figures[SIDE_COUNT]);
/* "improved", "regressed", "below_floor", "unchanged", "inconclusive" or NULL. */
const char *figure_verdict(enum figure, const struct figures[SIDE_COUNT], double threshold_pct);

void mean_merge(struct mean *, const struct mean *part);
/* The geometric mean of ratios, as a change. Adds nothing unless both values are above 0. */
void ratio_add(struct mean *logarithms, double from, double to);
/* The same, turned so that above 0 is better. Adds nothing without a direction. */
void gain_add(struct mean *logarithms, const struct compare_row *);
double ratio_change_pct(const struct mean *logarithms);
