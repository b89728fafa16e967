/* The kept counts of telemetry are exact, and following them looks up few records. */
#include "agent/analysis/cohorts/telemetry_counts_read.h"
#include "storage/open/open.h"
#include "storage/retention.h"
#include "tests/unit/unit.h"

#define START_MS INT64_C(1735689600000)

enum {
    SPAN_RECORDS = 20
};

static struct store *store;
static struct telemetry_counts counts;

/* A record a minute. */
static void add(const char *suite, const char *host, int first_minute, int end_minute)
{
    struct batch batch = {0};
    struct record *records =
        arena_new(&batch.arena, (size_t)(end_minute - first_minute), sizeof *records);
    for (int minute = first_minute; minute < end_minute; minute++, records++) {
        records->time_ms = START_MS + minute * MINUTE_MS;
        labels_set(&batch.arena, &records->labels, "suite", suite);
        labels_set(&batch.arena, &records->labels, "host", host);
        record_add_metric(&batch.arena, records, "power_w", 1, NULL);
        batch_add_borrowed(&batch, records);
    }
    assert_ok(store_append(store, &batch, &(struct append_counts){0}, &err));
    batch_free(&batch);
}

static void expire_before(int minute)
{
    struct retention retention = {START_MS + minute * MINUTE_MS + DAY_MS, DAY_MS, KEEP_FOR_EVER,
                                  KEEP_FOR_EVER, UINT64_MAX};
    assert_ok(store_retain(store, &retention, &err));
}

/* Each host as "name records last-minute;". Returns how many records it looked up. */
static uint64_t expect(const char *expected)
{
    struct view *view = view_open(store);
    struct view_relay relay = {view, view};
    uint64_t before = counts.counted;
    assert_ok(telemetry_counts_update(&counts, &relay, NULL, &err));
    struct arena arena = {0};
    group_list groups = telemetry_counts_list(&counts, &arena);
    const char *found = "";
    for (const struct case_group *one = groups.items; one < groups.items + groups.count; one++)
        found =
            arena_printf(&arena, "%s%s %d %d;", found, labels_get(&one->labels, "host"),
                         (int)one->all.records, (int)((one->all.last_ms - START_MS) / MINUTE_MS));
    ck_assert_str_eq(found, expected);
    arena_free(&arena);
    view_relay_end(&relay);
    view_close(view);
    return counts.counted - before;
}

START_TEST(arrivals_and_retention_cost_no_look_at_the_rest)
{
    assert_ok(store = store_open(unit_temp_dir(), STORE_CREATE, &err));
    counts = (struct telemetry_counts){SPAN_RECORDS};
    add(TELEMETRY_SUITE, "a", 0, 1440);
    add(TELEMETRY_SUITE, "b", 0, 100);
    ck_assert_uint_ge(expect("a 1440 1439;b 100 99;"), 1540);

    add(TELEMETRY_SUITE, "a", 1400, 2880); /* partly again */
    add(TELEMETRY_SUITE, "c", 30, 150);    /* late */
    add("gemm", "a", 3000, 3010);
    ck_assert_uint_eq(expect("a 2880 2879;b 100 99;c 120 149;"), 0);

    expire_before(120);
    add(TELEMETRY_SUITE, "a", 2880, 3130); /* as many as expired then */
    add(TELEMETRY_SUITE, "a", 3130, 3190);
    ck_assert_uint_le(expect("a 3070 3189;c 30 149;"), 4 * SPAN_RECORDS);
    expire_before(2040); /* into the spans that arrivals made */
    ck_assert_uint_le(expect("a 1150 3189;"), 4 * SPAN_RECORDS);
    ck_assert_uint_eq(expect("a 1150 3189;"), 0);
    telemetry_counts_clear(&counts);
    store_close(store);
}
END_TEST

UNIT_SUITE("telemetry counts", arrivals_and_retention_cost_no_look_at_the_rest)
