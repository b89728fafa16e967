/* What is kept between questions must be what a fresh search would find. */
#include "agent/analysis/cohorts/kept_findings.h"
#include "proto/base/json.h"
#include "storage/curation.h"
#include "storage/open/open.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

static struct store *store;

/* Takes over the batch. */
static void append(struct batch batch)
{
    assert_ok(store_append(store, &batch, &(struct append_counts){0}, &err));
    batch_free(&batch);
}

static void add_result(const char *run, int64_t time_ms)
{
    struct batch batch = {0};
    struct record record = {.time_ms = time_ms, .run.id = run};
    labels_set(&batch.arena, &record.labels, "name", "blur");
    labels_set(&batch.arena, &record.labels, "shape", "480:640");
    record_add_metric(&batch.arena, &record, "x", 1, NULL);
    batch_add_borrowed(&batch, &record);
    append(batch);
}

static void add_entry(const char *id, enum curation_action action, const char *target)
{
    struct batch batch = {0};
    struct curation_entry entry = {id, action, 1, .target = target, .date_ms = TIME_UNKNOWN};
    assert_ok(curation_entry_to_batch(&entry, &batch, &err));
    append(batch);
}

/* A subject that looks at the store's only case. */
struct sighting {
    uint32_t stamp;
    uint64_t records;
    bool has_rows;
};

static void (*meanwhile)(struct view_relay *);

static bool look(void *state, struct store_survey *survey, struct error *err)
{
    struct sighting *seen = state;
    if (seen->stamp == survey->stamp)
        return true;
    if (meanwhile)
        meanwhile(&survey->relay);
    struct filter filter = FILTER_ALL;
    filter.shapes = survey->config->shapes;
    struct arena arena = {0};
    struct selection selection = view_select(view_relay_next(&survey->relay), &filter);
    ck_assert_uint_eq(selection.cases.count, 1);
    *seen = (struct sighting){survey->stamp, view_extents(&selection, &arena)->records,
                              case_label(selection.cases.items[0].stored, "shape.rows")};
    arena_free(&arena);
    return view_ok(selection.view, err);
}

static void forget(void *state)
{
    (void)state;
}

static struct sighting ask(const struct analysis_config *config)
{
    static const struct kept_subject subject = {sizeof(struct sighting), .update = look,
                                                .clear = forget};
    struct view *view = view_open_curated(store);
    struct kept_state taken;
    assert_ok(kept_findings_take(&subject, view, config, &taken, &err));
    assert_ok(kept_state_update(&taken, &err));
    struct sighting seen = *(struct sighting *)taken.state;
    kept_findings_release(&taken);
    view_close(view);
    return seen;
}

static void open_store(void)
{
    assert_ok(store = store_open(unit_temp_dir(), STORE_CREATE, &err));
    add_result("first", 1);
    add_result("second", 2);
}

START_TEST(the_background_search_knows_the_names_of_dimensions)
{
    const char *shapes = "{\"blur\": [\"rows\", \"columns\"]}";
    struct arena arena = {0};
    struct analysis_config config = {.kept = kept_findings_new()};
    assert_ok(config.shapes = json_read(&arena, shapes, strlen(shapes), &err));
    open_store();
    ck_assert(ask(&config).has_rows);

    add_entry("exclusion", CURATION_EXCLUDE, "second");
    struct view *view = view_open_curated(store);
    assert_ok(kept_findings_update(config.kept, view, &(bool){0}, &err));
    view_close(view);
    struct sighting seen = ask(&config);
    ck_assert_uint_eq(seen.records, 1);
    ck_assert(seen.has_rows);
    kept_findings_free(config.kept);
    store_close(store);
    arena_free(&arena);
}
END_TEST

static void exclude_for_a_moment(struct view_relay *relay)
{
    meanwhile = NULL;
    add_entry("exclusion", CURATION_EXCLUDE, "second");
    view_relay_renew(relay);
    add_entry("undoing", CURATION_UNDO, "exclusion");
}

START_TEST(an_exclusion_that_is_undone_during_a_search_leaves_no_trace)
{
    struct analysis_config config = {.kept = kept_findings_new()};
    open_store();
    meanwhile = exclude_for_a_moment;
    ck_assert_uint_eq(ask(&config).records, 1);
    ck_assert_uint_eq(ask(&config).records, 2);
    kept_findings_free(config.kept);
    store_close(store);
}
END_TEST

enum {
    MUCH_BYTES = 16 * 1024 * 1024
};

static void allocate_much(struct view_relay *relay)
{
    (void)relay;
    meanwhile = NULL;
    free(memory_new(MUCH_BYTES, 1));
}

START_TEST(work_on_what_is_kept_does_not_make_a_question_large)
{
    struct analysis_config config = {.kept = kept_findings_new()};
    open_store();
    meanwhile = allocate_much;
    size_t before = memory_allocated();
    ask(&config);
    ck_assert_uint_lt(memory_allocated() - before, MUCH_BYTES);
    allocate_much(NULL);
    ck_assert_uint_ge(memory_allocated() - before, MUCH_BYTES);
    kept_findings_free(config.kept);
    store_close(store);
}
END_TEST

UNIT_SUITE("kept findings", the_background_search_knows_the_names_of_dimensions,
           an_exclusion_that_is_undone_during_a_search_leaves_no_trace,
           work_on_what_is_kept_does_not_make_a_question_large)
