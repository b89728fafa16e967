#include "agent/analysis/display.h"
#include "agent/api/parameters.h"
#include "agent/api/routes.h"
#include "agent/cli/api_reader.h"
#include "agent/cli/compare_report.h"
#include "agent/config/misspelling.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/granularity.h"

#include <math.h>
#include <stdio.h>

enum {
    MAX_SIMILAR_METRICS = 5
};

/* The routes that answer with a table. */
static const struct route *find_route(const char *name)
{
    for (const struct route *const *route = all_routes; *route; route++)
        if ((*route)->tabulate && text_equal((*route)->path, name))
            return *route;
    return NULL;
}

static void list_routes(struct buffer *line)
{
    buffer_add_text(line, "ROUTE is one of ");
    for (const struct route *const *route = all_routes; *route; route++)
        if ((*route)->tabulate)
            buffer_printf(line, "%s, ", (*route)->path);
    buffer_add_text(line, "runs/ID.");
}

static enum exit_status refuse_question(const char *name)
{
    struct buffer known = {0};
    list_routes(&known);
    enum exit_status status = command_usage_error(
        "cannot ask for \"%s\". %s A metric is named with --metric", name, buffer_text(&known));
    buffer_free(&known);
    return status;
}

/* A flag that the route has no parameter for would otherwise be dropped in silence. */
static bool check_flags(struct api_reader *reader, struct error *err)
{
    value_each (flag, &reader->settings->flags) {
        const char *parameter = setting_key_of_name(&reader->call.arena, flag->key);
        if (api_reader_flag_is_parameter(flag->key) && !call_text(&reader->call, parameter))
            return error_set(err, ERROR_INPUT, "--%s does not apply to %s", flag->key,
                             reader->route->path);
    }
    return true;
}

static void print_blockers(const struct value *facets)
{
    value_each (blocker, value_get(facets, "blocked_by")) {
        double records = 0;
        const char *text = value_text(value_get(blocker, "text"));
        value_number(value_get(blocker, "records_without"), &records);
        log_info("blocked by %s (records without this filter: %.0f)", text ? text : "?", records);
    }
}

static bool is_similar(const char *typed, const char *known)
{
    struct misspelling misspelling = {typed};
    misspelling_offer(&misspelling, known);
    return misspelling.nearest || strcasestr(known, typed) ||
           (text_starts(typed, known) && typed[strlen(known)] == '_');
}

/* Says nothing if the metric exists, since then another filter is to blame. */
static void suggest_metrics(const struct api_reader *asked, const char *typed)
{
    struct api_reader metrics = {.settings = asked->settings, .route = &route_metrics};
    for (const char *const *where = settings_texts(asked->settings, "where"); *where; where++)
        call_add_parameter(&metrics.call, "where", *where);
    struct error ignored;
    const struct value *answer =
        api_reader_ask(&metrics, &ignored) ? api_reader_answer(&metrics, &ignored) : NULL;
    struct buffer similar = {0};
    size_t count = 0;
    bool exists = false;
    const char *last = NULL; /* a metric has a row for each unit */
    value_each (row, value_get(answer, "metrics")) {
        const char *known = value_text(value_get(row, "metric"));
        exists |= text_equal(known, typed);
        if (known && !text_equal(known, last) && count < MAX_SIMILAR_METRICS &&
            is_similar(typed, known))
            buffer_printf(&similar, "%s\"%s\"", count++ ? " or " : "", known);
        last = known;
    }
    if (count && !exists)
        log_info("did you mean the metric %s? \"benchd query metrics\" lists them all",
                 buffer_text(&similar));
    buffer_free(&similar);
    api_reader_free(&metrics);
}

/* The runs that the question names, by --runs or in its filter. Returns whether there are any. */
static bool add_named_runs(struct api_reader *asked, struct call *to)
{
    size_t before = to->parameters.count;
    for (const char *const *id = call_list(&asked->call, "runs"); id && *id; id++)
        call_add_parameter(to, "where", arena_printf(&to->arena, "run=%s", *id));
    for (const char *const *where = call_texts(&asked->call, "where"); where && *where; where++)
        if (text_starts(*where, "run="))
            call_add_parameter(to, "where", *where);
    return to->parameters.count > before;
}

/* Returns whether there are any. */
static bool name_excluded_runs(struct api_reader *asked)
{
    struct api_reader runs = {.settings = asked->settings, .route = &route_runs};
    struct error ignored;
    bool any = false;
    bool shows_excluded = asked->route == &route_runs || asked->route == &route_records;
    if (!shows_excluded && add_named_runs(asked, &runs.call) && api_reader_ask(&runs, &ignored)) {
        value_each (run, value_get(api_reader_answer(&runs, &ignored), "runs")) {
            const struct value *entry = value_get(run, "excluded");
            const char *id = value_text(value_get(run, "id"));
            const char *note = value_text(value_get(entry, "note"));
            if (!id || !value_is(entry, VALUE_MAP))
                continue;
            log_warning("run %s is excluded%s%s; \"benchd include %s\" brings it back", id,
                        note ? ": " : "", note ? note : "", id);
            any = true;
        }
    }
    api_reader_free(&runs);
    return any;
}

static void explain_nothing(struct api_reader *asked)
{
    static const char *const filters[] = {"metric", "where", "from", "to", "tainted", "probes"};
    struct api_reader facets = {.settings = asked->settings, .route = &route_facets};
    for (size_t i = 0; i < asked->call.parameters.count; i++) {
        struct label parameter = asked->call.parameters.items[i];
        if (text_find(parameter.key, filters, COUNT_OF(filters)) >= 0)
            call_add_parameter(&facets.call, parameter.key, parameter.value);
    }
    add_named_runs(asked, &facets.call);
    call_add_parameter(&facets.call, "keys", "");
    struct error ignored;
    log_info("nothing matches");
    if (api_reader_ask(&facets, &ignored))
        print_blockers(api_reader_answer(&facets, &ignored));
    api_reader_free(&facets);
    const char *metric = settings_text(asked->settings, "metric", NULL);
    if (metric)
        suggest_metrics(asked, metric);
}

static void print_coverage(struct arena *arena, const struct value *answer)
{
    value_each (part, value_get(value_get(answer, "coverage"), "metrics")) {
        static const char *const keys[] = {"covered", "total", "worst", "median", "best"};
        double numbers[COUNT_OF(keys)];
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (!value_number(value_get(part, keys[i]), &numbers[i]))
                numbers[i] = NAN;
        const char *metric = value_text(value_get(part, "metric"));
        printf("%s: %.0f of %.0f with an attainment; worst %s, median %s, best %s\n",
               text_printable(arena, metric ? metric : ""), numbers[0], numbers[1],
               display_fraction(arena, numbers[2]), display_fraction(arena, numbers[3]),
               display_fraction(arena, numbers[4]));
    }
    value_each (target, value_get(answer, "unused_targets")) {
        struct buffer spelled = {0};
        value_write(target, EMIT_JSON, &spelled);
        log_info("no result here uses the target %s", buffer_text(&spelled));
        buffer_free(&spelled);
    }
}

static bool print_table(struct api_reader *reader, struct error *err)
{
    const struct value *answer = api_reader_answer(reader, err);
    if (!answer)
        return false;
    struct table table = {0};
    reader->route->tabulate(answer, &table);
    if (table.cells.count)
        table_print(&table, TABLE_TERMINAL);
    if (!name_excluded_runs(reader) && !table.cells.count)
        explain_nothing(reader);
    if (table.cells.count)
        print_blockers(answer);
    value_each (key, value_get(answer, "unmatched_group_by"))
        if (value_text(key))
            log_warning("--group-by: no result here has \"%s\", so it tells none apart; "
                        "\"benchd query facets\" lists the keys",
                        key->text);
    const char *unmatched = compare_report_unmatched(&table.arena, answer);
    if (unmatched)
        log_info("%s", unmatched);
    const char *mixed = compare_report_mixed(&table.arena, answer);
    if (mixed)
        log_warning("%s", mixed);
    print_coverage(&table.arena, answer);
    const char *next = value_text(value_get(answer, "next"));
    if (next)
        log_info("there is more: add --after %s", next);
    table_free(&table);
    return true;
}

static enum exit_status run(struct settings *settings)
{
    const char *name = settings->operands.count ? settings->operands.items[0] : "rollups";
    struct api_reader reader = {.settings = settings, .route = find_route(name)};
    if (text_starts(name, "runs/")) {
        reader.route = &route_run;
        reader.operand = name + strlen("runs/");
    }
    if (!reader.route)
        return refuse_question(name);
    bool csv = settings_switch(settings, "csv"), json = settings_switch(settings, "json");
    if (csv && json)
        return command_usage_error("give either --json or --csv, not both");
    api_reader_take_settings(&reader);
    call_add_parameter(&reader.call, "format", csv ? "csv" : NULL);
    if (csv || json || !reader.route->tabulate) {
        reader.sink = api_reader_write_to_file;
        reader.sink_context = stdout;
    }
    struct error err;
    bool ok = check_flags(&reader, &err) && api_reader_ask(&reader, &err) &&
              (reader.sink || print_table(&reader, &err));
    api_reader_free(&reader);
    return ok ? EXIT_FINE : command_fail(&err);
}

const struct command command_query = {
    .name = "query",
    .usage = "[ROUTE] (--data DIR | --server URL) [flags]",
    .summary =
        "Show rollups, trends, facets, noise, summaries, speed of light, runs, hosts or health",
    .description =
        "Asks what the HTTP API answers, by default for the rollups of --metric.\n"
        "\n"
        "  benchd query --data DIR --metric latency --group-by hardware --granularity week\n"
        "  benchd query trends --data DIR --group-by hardware,shape.m\n"
        "  benchd query summary --server URL --base main --new my-branch\n"
        "  benchd query noise --data DIR --where suite=gemm --limit 20\n"
        "  benchd query sol --data DIR --config benchd.yaml\n"
        "  benchd query runs --server URL --where host=gpu-01 --from -7d\n",
    .describe_more = list_routes,
    .settings =
        (const struct setting[]){
            TARGET_SETTINGS,
            {"metric", SETTING_TEXT, "NAME", "The metric"},
            FILTER_SETTINGS,
            {"group-by", SETTING_WORDS, "KEY,KEY",
             "Merge series by these labels; \"\" merges them all"},
            {"granularity", SETTING_TEXT, GRANULARITY_CHOICES, "Buckets, in UTC (default: auto)"},
            {"stats", SETTING_WORDS, "STAT,STAT",
             "Of mean, min, max, count, sum, last, geomean, stddev, p50, p90, p95, p99, "
             "attainment, attainment_at_clock"},
            {"keys", SETTING_WORDS, "KEY,KEY", "For facets: only these"},
            {"within", SETTING_TEXTS, "KEY=VALUE",
             "For facets: offer only the values of these records"},
            COMPARE_SETTINGS,
            {"runs", SETTING_WORDS, "ID,ID", "For sol: these runs, side by side"},
            {"limit", SETTING_COUNT, "N", "The most rows to show"},
            {"after", SETTING_TEXT, "NEXT", "Go on from where an earlier answer ended"},
            {"json", SETTING_SWITCH, NULL, "Print the API's JSON"},
            {"csv", SETTING_SWITCH, NULL, "Print CSV"},
            ANALYSIS_SETTINGS,
            {0},
        },
    .max_operands = 1,
    .run = run,
};
