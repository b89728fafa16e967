#include "agent/api/timeline_answer.h"

#include "agent/analysis/display.h"

#include <math.h>

const enum figure listed_figures[FIGURE_COUNT] = {FIGURE_PASS_RATE,      FIGURE_SPEEDUP,
                                                  FIGURE_COMPILE_TIME,   FIGURE_COMPRESSION_RATIO,
                                                  FIGURE_EXECUTION_TIME, FIGURE_PEAK_MEMORY};

static void emit_column(struct emitter *e, enum figure figure, const struct figures *figures,
                        size_t count)
{
    size_t known = 0;
    for (size_t i = 0; i < count; i++)
        known += !isnan(figures[i].values[figure]);
    if (known == 0)
        return;
    emit_list(e, figure_name(figure));
    for (size_t i = 0; i < count; i++)
        emit_number(e, NULL, figures[i].values[figure]);
    emit_end(e);
}

static void emit_series(struct emitter *e, struct arena *arena,
                        const struct timeline_series *series, const struct grouping *grouping)
{
    size_t count = series->buckets.count;
    struct figures *figures = arena_new(arena, count, sizeof *figures);
    emit_map(e, NULL);
    labels_emit(e, "labels", &series->labels);
    emit_text(e, "name", display_series(arena, &series->labels, grouping->keys, "all"));
    emit_list(e, "t");
    for (size_t i = 0; i < count; i++) {
        figures[i] = scoreboard_figures(&series->buckets.items[i]->board);
        emit_integer(e, NULL, series->buckets.items[i]->start_ms);
    }
    emit_end(e);
    for (int passed = 0; passed < 2; passed++) {
        emit_list(e, passed ? "passed" : "cases");
        for (size_t i = 0; i < count; i++)
            emit_integer(e, NULL, (int64_t)(passed ? figures[i].passed : figures[i].cases));
        emit_end(e);
    }
    emit_list(e, "tainted");
    for (size_t i = 0; i < count; i++)
        emit_integer(e, NULL, (int64_t)figures[i].tainted);
    emit_end(e);
    for (size_t i = 0; i < COUNT_OF(listed_figures); i++)
        emit_column(e, listed_figures[i], figures, count);
    emit_list(e, "geomean_change_pct");
    for (size_t i = 0; i < count; i++)
        emit_number(e, NULL, ratio_change_pct(&series->buckets.items[i]->gain));
    emit_end(e);
    emit_end(e);
}

void timeline_answer_emit(struct emitter *e, struct arena *arena,
                          const struct summary_timeline *timeline, const struct grouping *grouping)
{
    emit_text(e, "granularity", granularity_name(timeline->granularity));
    emit_list(e, "series");
    for (size_t i = 0; i < timeline->series.count; i++)
        emit_series(e, arena, &timeline->series.items[i], grouping);
    emit_end(e);
}
