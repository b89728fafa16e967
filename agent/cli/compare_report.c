#include "agent/cli/compare_report.h"

#include "agent/analysis/display.h"
#include "agent/analysis/verdict.h"
#include "agent/api/tabulate.h"
#include "agent/cli/report.h"
#include "proto/base/text.h"

#include <math.h>

enum {
    MAX_NAMED_COMMITS = 3,
    MAX_NAMED_HARDWARE = 6,
    MAX_REASON_BYTES = 120,
};

static const char *describe_side(struct arena *arena, const struct value *side)
{
    const struct value *commits = value_get(side, "commits");
    const char *asked = text_in(side, "asked");
    struct buffer text = {0};
    size_t named = 0;
    value_each (commit, commits)
        if (named++ < MAX_NAMED_COMMITS)
            buffer_printf(&text, "%s%s", text.length ? " " : "",
                          display_value(arena, "commit", value_text(commit)));
    buffer_add_text(&text, named > MAX_NAMED_COMMITS ? " and others" : "");
    const char *first = value_text(value_first(commits)), *date = text_in(side, "last_date");
    const char *found = named ? arena_text(arena, buffer_text(&text)) : date ? date : "nothing";
    buffer_free(&text);
    return !asked || (first && text_starts(first, asked))
               ? found
               : arena_printf(arena, "%s (%s)", asked, found);
}

static const char *describe_counts(struct arena *arena, const struct value *summary)
{
    const char *text = NULL;
    for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
        double count = number_in(summary, verdict_name(verdict));
        if (count > 0)
            text = arena_printf(arena, "%s%s%.0f %s", text ? text : "", text ? ", " : "", count,
                                display_key(arena, verdict_name(verdict)));
    }
    double change = number_in(summary, "geomean_change_pct");
    if (text && !isnan(change))
        text = arena_printf(arena, "%s; geometric mean %.2f%% %s", text, fabs(change),
                            change < 0 ? "worse" : "better");
    return text ? text : "no cases";
}

static const char *describe_clock(struct arena *arena, const struct value *range)
{
    double min = number_in(range, "min"), max = number_in(range, "max");
    if (isnan(min))
        return "?";
    return min == max ? arena_printf(arena, "%.0f", min)
                      : arena_printf(arena, "%.0f–%.0f", min, max);
}

static const char *clocks_of(struct arena *arena, const struct value *row)
{
    const struct value *base = value_get(row, "base_clock_mhz"),
                       *next = value_get(row, "new_clock_mhz");
    if (!value_is(base, VALUE_MAP) && !value_is(next, VALUE_MAP))
        return NULL;
    return arena_printf(arena, "%s → %s", describe_clock(arena, base), describe_clock(arena, next));
}

static const char *describe_age(struct arena *arena, double seconds)
{
    if (isnan(seconds))
        return NULL;
    return seconds < 120         ? arena_printf(arena, "%.0f s", seconds)
           : seconds < 2 * 3600  ? arena_printf(arena, "%.0f min", seconds / 60)
           : seconds < 2 * 86400 ? arena_printf(arena, "%.0f h", seconds / 3600)
                                 : arena_printf(arena, "%.0f d", seconds / 86400);
}

static const char *age_of(struct arena *arena, const struct value *row)
{
    const char *age = describe_age(arena, number_in(row, "base_age_s"));
    const char *commit = text_in(row, "base_commit");
    if (!commit)
        return age;
    commit = display_value(arena, "commit", commit);
    return age ? arena_printf(arena, "%s (%s)", age, commit) : commit;
}

static const char *note_of(struct arena *arena, const struct value *row)
{
    const char *status = text_in(row, "new_status"), *reason = text_in(row, "new_reason");
    if (text_in(row, "broken_budget"))
        return text_in(row, "broken_budget");
    if (status && reason)
        return arena_printf(arena, "%s: %s", status,
                            text_repair(arena, reason, strnlen(reason, MAX_REASON_BYTES)));
    if (status)
        return status;
    if (text_in(row, "base_status"))
        return arena_printf(arena, "base %s", text_in(row, "base_status"));
    if (!isnan(number_in(row, "noise_pct")))
        return arena_printf(arena, "noise ±%.1f%%", number_in(row, "noise_pct"));
    return text_equal(text_in(row, "matched"), "hardware") ? "another device" : NULL;
}

static void add_rows(struct table *table, const struct value *rows)
{
    static const char *const members[] = {"metric", "base", "new", "unit"};
    struct arena *arena = &table->arena;
    size_t label_columns = table->headings.count;
    bool has_ages = false, has_clocks = false, has_notes = false;
    value_each (row, rows) {
        has_ages = has_ages || age_of(arena, row);
        has_clocks = has_clocks || clocks_of(arena, row);
        has_notes = has_notes || note_of(arena, row);
    }
    for (size_t i = 0; i < COUNT_OF(members); i++)
        table_add_column(table, members[i]);
    table_add_column(table, "change");
    table_add_column(table, "verdict");
    if (has_ages)
        table_add_column(table, "base age");
    if (has_clocks)
        table_add_column(table, "clock (MHz)");
    if (has_notes)
        table_add_column(table, "note");
    value_each (row, rows) {
        tabulate_label_cells(table, label_columns, row);
        for (size_t i = 0; i < COUNT_OF(members); i++)
            tabulate_cell(table, value_get(row, members[i]));
        double change = number_in(row, "change_pct");
        table_add_text(table, isnan(change) ? NULL : arena_printf(arena, "%+.2f%%", change));
        table_add_text(table,
                       value_is(value_get(row, "gate"), VALUE_BOOL) && text_in(row, "verdict")
                           ? arena_printf(arena, "%s (not gated)", text_in(row, "verdict"))
                           : text_in(row, "verdict"));
        if (has_ages)
            table_add_text(table, age_of(arena, row));
        if (has_clocks)
            table_add_text(table, clocks_of(arena, row));
        if (has_notes)
            table_add_text(table, note_of(arena, row));
    }
}

static void add_paragraph(struct buffer *out, enum table_style style, const char *text)
{
    if (out->length && !text_ends(buffer_text(out), "### "))
        buffer_add_char(out, '\n');
    table_escape(out, style, text);
    buffer_add_char(out, '\n');
}

const char *compare_report_unmatched(struct arena *arena, const struct value *answer)
{
    const char *text = NULL;
    size_t named = 0;
    value_each (pair, value_get(answer, "unmatched_hardware")) {
        const char *suite = text_in(pair, "suite"), *hardware = text_in(pair, "hardware");
        if (hardware && named++ < MAX_NAMED_HARDWARE)
            text = arena_printf(arena, "%s%s%s%s", text ? arena_printf(arena, "%s, ", text) : "",
                                suite ? suite : "", suite ? " on " : "", hardware);
    }
    return text ? arena_printf(arena, "Not compared, since only the base ran there: %s%s", text,
                               named > MAX_NAMED_HARDWARE ? " and others" : "")
                : NULL;
}

const char *compare_report_mixed(struct arena *arena, const struct value *answer)
{
    struct buffer text = {0};
    const char *key = NULL;
    for (const char *const *side = TEXTS("base", "new"); *side; side++) {
        value_each (mixture, value_get(value_get(answer, *side), "mixed")) {
            const char *own = text_in(mixture, "key"), *separator = "";
            key = key ? key : own;
            buffer_printf(&text, "The %s side mixes results of %s ", *side, own ? own : "?");
            value_each (value, value_get(mixture, "values")) {
                buffer_printf(&text, "%s%s", separator, value_text(value) ? value->text : "?");
                separator = ", ";
            }
            buffer_add_text(&text, ". ");
        }
    }
    const char *whole =
        key ? arena_printf(arena, "%sChoose one with --where %s=VALUE.", buffer_text(&text), key)
            : NULL;
    buffer_free(&text);
    return whole;
}

static const char *describe_case(struct arena *arena, const struct value *labels)
{
    const char *text = NULL;
    value_each (label, labels)
        text = arena_printf(arena, "%s%s%s=%s", text ? text : "", text ? " " : "", label->key,
                            label->text);
    return text ? text : "a case without labels";
}

const char *compare_report_inconclusive(struct arena *arena, const struct value *answer)
{
    const char *text = NULL;
    value_each (item, value_get(answer, "inconclusive_cases"))
        text = arena_printf(arena, "%s%s%s (on the %s side)", text ? text : "", text ? "; " : "",
                            describe_case(arena, value_get(item, "labels")),
                            text_equal(text_in(item, "tainted"), "new") ? "new" : "base");
    return text ? arena_printf(arena, "Not checked, since the result is tainted: %s", text) : NULL;
}

static const char *describe_budgets(struct arena *arena, const struct value *answer)
{
    const struct value *named = value_get(answer, "broken_budgets");
    double count = number_in(value_get(answer, "summary"), "broken_budgets");
    const char *text = NULL;
    value_each (item, named)
        text = arena_printf(arena, "%s%s%s: %s", text ? text : "", text ? "; " : "",
                            describe_case(arena, value_get(item, "labels")),
                            text_in(item, "text") ? text_in(item, "text") : "");
    return text ? arena_printf(arena, "%.0f broken budget%s. %s%s", count, count == 1 ? "" : "s",
                               text, count > (double)named->count ? "; and others" : "")
                : NULL;
}

static const char *describe_bases(struct arena *arena, const struct value *summary)
{
    const char *age = describe_age(arena, number_in(summary, "oldest_base_age_s"));
    double earlier = number_in(summary, "earlier_bases");
    if (!age)
        return NULL;
    const char *text = arena_printf(arena, "The base is up to %s older than the new side.", age);
    if (!(earlier > 0))
        return text;
    return arena_printf(arena, "%s %.0f %s by a last good result from before the base's latest.",
                        text, earlier, earlier == 1 ? "row goes" : "rows go");
}

static const char *describe_noisy(struct arena *arena, const struct value *summary)
{
    double count = number_in(summary, verdict_name(VERDICT_TOO_NOISY));
    return count > 0
               ? arena_printf(arena,
                              "%.0f %s too noisy to tell: past the threshold, but within the "
                              "noise. \"benchd ab\" can settle %s.",
                              count, count == 1 ? "row is" : "rows are", count == 1 ? "it" : "them")
               : NULL;
}

static const char *describe_other_runs(struct arena *arena, const struct value *answer)
{
    double count = number_in(answer, "other_runs");
    return count > 0 ? arena_printf(arena, "%.0f other %s of the new side's commit %s not counted.",
                                    count, count == 1 ? "run" : "runs", count == 1 ? "is" : "are")
                     : NULL;
}

void compare_report_write(const struct value *answer, enum table_style style, struct buffer *out)
{
    struct table table = {0};
    struct arena *arena = &table.arena;
    const struct value *rows = value_get(answer, "rows");
    buffer_add_text(out, style == TABLE_MARKDOWN ? "### " : "");
    add_paragraph(out, style,
                  arena_printf(arena, "%s → %s", describe_side(arena, value_get(answer, "base")),
                               describe_side(arena, value_get(answer, "new"))));
    add_paragraph(out, style, describe_counts(arena, value_get(answer, "summary")));
    const char *remarks[] = {describe_budgets(arena, answer),
                             compare_report_mixed(arena, answer),
                             compare_report_inconclusive(arena, answer),
                             describe_noisy(arena, value_get(answer, "summary")),
                             describe_bases(arena, value_get(answer, "summary")),
                             describe_other_runs(arena, answer),
                             compare_report_unmatched(arena, answer)};
    for (size_t i = 0; i < COUNT_OF(remarks); i++)
        if (remarks[i])
            add_paragraph(out, style, remarks[i]);
    if (value_first(rows)) {
        const char *shared = report_label_columns(&table, rows);
        if (shared)
            add_paragraph(out, style, arena_printf(arena, "In every row: %s", shared));
        add_rows(&table, rows);
        buffer_add_char(out, '\n');
        table_write(&table, style, out);
        if (text_in(answer, "next"))
            add_paragraph(out, style,
                          arena_printf(arena, "These are the first %zu of %.0f rows.", rows->count,
                                       number_in(answer, "total")));
    }
    table_free(&table);
}
