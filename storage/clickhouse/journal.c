#include "storage/clickhouse/journal.h"

#include "storage/clickhouse/cases.h"
#include "storage/clickhouse/commit/lookups.h"
#include "storage/clickhouse/details.h"
#include "storage/clickhouse/retention.h"
#include "storage/clickhouse/run_rows.h"
#include "storage/clickhouse/where.h"

#include <stdlib.h>

/* A batch is known by its number and its random writer, so stores need no epoch of their own. */
#define EPOCH UINT64_C(0xc11c)

enum {
    MAX_PAGE_BATCHES = 2000
};

/* Begins a query about the committed batches after this one. */
static void select_after(struct ch_query *query, struct view *view, const char *columns,
                         uint64_t batch_number)
{
    ch_sql(query, "SELECT %s FROM journal", columns);
    ch_where_committed(query, ch_view_of(view));
    ch_sql(query, " AND " CH_OWNERS_COMMIT " AND batch > %" PRIu64, batch_number);
}

static uint64_t ask_after(struct view *view, const char *aggregate, uint64_t batch_number)
{
    if (batch_number >= ch_horizon(ch_view_of(view))->batch)
        return 0;
    struct ch_query query = {0};
    select_after(&query, view, aggregate, batch_number);
    return ch_ask_number(&ch_view_of(view)->session, &query);
}

uint64_t ch_journal_next(struct view *view, uint64_t batch_number)
{
    return ask_after(view, "min(batch)", batch_number);
}

/* A batch's number is the time of its arrival. */
int64_t ch_journal_oldest_arrival(struct view *view)
{
    return (int64_t)ask_after(view, "minIf(batch, weight > 0 OR deletes = 1)", 0);
}

uint64_t ch_journal_count_after(struct view *view, uint64_t batch_number)
{
    return ask_after(view, "countIf(weight > 0 OR deletes = 1)", batch_number);
}

bool ch_journal_is_light_after(struct view *view, uint64_t batch_number, uint64_t max_weight)
{
    return ask_after(view, "sum(weight)", batch_number) <= max_weight;
}

bool ch_journal_has_gap_after(struct view *view, uint64_t batch_number)
{
    return ch_horizon(ch_view_of(view))->state[CH_GAP_UNTIL] > batch_number;
}

struct cursor ch_journal_end(struct view *view)
{
    const struct ch_attempt *horizon = ch_horizon(ch_view_of(view));
    return (struct cursor){EPOCH, horizon->batch, horizon->writer};
}

struct cursor ch_journal_cursor(struct view *view, uint64_t batch_number)
{
    if (ch_view_of(view)->horizon.batch == batch_number && batch_number)
        return ch_journal_end(view);
    uint64_t writer =
        ch_look_up_writer(ch_view_of(view)->store, &ch_view_of(view)->session, batch_number);
    return (struct cursor){EPOCH, batch_number, writer};
}

/* Whether the cursor's batch may have been pruned, and its writer has gone on in this history. */
static bool was_pruned(struct ch_view *view, struct cursor cursor)
{
    if (cursor.batch_number > ch_prunable_until(view))
        return false;
    struct ch_query query = {0};
    select_after(&query, ch_public(view), "count()", cursor.batch_number);
    ch_sql(&query, " AND writer = %" PRIu64, cursor.batch_id);
    return ch_ask_number(&view->session, &query) > 0;
}

bool ch_journal_has(struct view *view, struct cursor cursor)
{
    return cursor.batch_number == 0 ||
           (cursor.epoch == EPOCH && cursor.batch_id &&
            (ch_journal_cursor(view, cursor.batch_number).batch_id == cursor.batch_id ||
             was_pruned(ch_view_of(view), cursor)));
}

struct ch_page_plan {
    uint64_t first_batch; /* 0 if it has no records */
    uint64_t deletion;
    struct labels hosts;
    struct hash_map seen_hosts;
    struct hash_map writers; /* by batch */
};

static void add_hosts(struct ch_view *view, struct ch_page_plan *plan, struct bytes *in,
                      bool wanted)
{
    for (size_t left = take_length(in); left > 0; left--) {
        const char *host = ch_take_text(view, in);
        size_t fresh = plan->hosts.count;
        if (wanted &&
            hash_map_intern(&plan->seen_hosts, hash_of_ids((uintptr_t)host, 0), fresh) == fresh)
            arena_push(&view->arena, &plan->hosts)->key = host;
    }
}

/* Decides where the page ends. A deletion has a page to itself. */
static void plan_page(struct ch_view *view, const struct filter *filter, struct journal_page *page,
                      struct ch_page_plan *plan)
{
    struct ch_query query = {0};
    select_after(&query, ch_public(view),
                 "batch, writer, deletes, weight, first_ms, last_ms, hosts", page->after);
    ch_sql(&query, " AND batch <= %" PRIu64 " ORDER BY batch LIMIT %d", page->until,
           page->max_weight ? MAX_PAGE_BATCHES : 1);
    struct ch_answer answer;
    struct bytes *in = &answer.in;
    ch_ask(&view->session, &query, &answer);
    if (!ch_more(&answer) && !ch_failed(&view->session))
        page->after = page->until;
    for (uint64_t total = 0; ch_more(&answer) && total <= page->max_weight;) {
        uint64_t batch = read_fixed(in), writer = read_fixed(in);
        bool deletes = take_byte(in, 2);
        if (deletes && total > 0)
            break;
        page->after = batch;
        hash_map_intern(&plan->writers, hash_of_ids(batch, 0), writer);
        if (deletes) {
            plan->deletion = batch;
            break;
        }
        uint64_t weight = read_fixed(in);
        int64_t first_ms = take_time(in), last_ms = take_time(in);
        bool wanted = weight && last_ms >= filter->from_ms && first_ms < filter->to_ms;
        add_hosts(view, plan, in, wanted);
        total += 64 + (wanted ? weight : 0);
        plan->first_batch = plan->first_batch || !wanted ? plan->first_batch : batch;
    }
    ch_answer_end(&view->session, &answer);
}

static struct hash batch_id(const struct ch_page_plan *plan, uint64_t batch_number)
{
    size_t writer = 0;
    hash_map_get(&plan->writers, hash_of_ids(batch_number, 0), &writer);
    return (struct hash){.high = batch_number, .low = writer};
}

static bool deliver_deletion(struct ch_view *view, const struct ch_page_plan *plan,
                             const struct journal_page *page, struct error *err)
{
    for (size_t i = 0; i < view->deletions.count; i++)
        if (view->deletions.items[i].batch == plan->deletion)
            return page->deliver(
                page->context,
                &(struct batch){.id = batch_id(plan, plan->deletion),
                                .deletions = {&view->deletions.items[i].deletion, 1}},
                err);
    return error_set(err, ERROR_DAMAGED, "the store is damaged: a deletion is missing");
}

/* False if no case matches. */
static bool build_query(struct ch_query *query, struct ch_view *view, const struct filter *filter,
                        const struct ch_page_plan *plan, uint64_t last_batch)
{
    bool every_case = !filter->metric && filter->conditions.count == 0;
    struct selection selection =
        every_case ? (struct selection){0} : ch_select_on_hosts(view, filter, &plan->hosts);
    if (!every_case && selection.cases.count == 0)
        return false;
    ch_sql(query, "SELECT case_id, " CH_ORIGIN ", time_ms, ");
    ch_sql_flags(query);
    ch_sql(query, ", `metrics.value`, ");
    ch_sql_details(query, view);
    ch_sql(query, " FROM records");
    if (every_case) {
        ch_where_records(query, view, filter->from_ms, filter->to_ms);
        ch_and_switches(query, filter);
        ch_and_hosts(query, &plan->hosts);
    } else {
        ch_where_selected(query, &selection);
    }
    ch_sql(query, " AND batch >= %" PRIu64 " AND batch <= %" PRIu64 " ORDER BY batch, position",
           plan->first_batch, last_batch);
    return true;
}

/* Looks through the rows for what they refer to. */
static void read_references(struct ch_view *view, struct bytes in, const struct labels *hosts)
{
    ARRAY(uint64_t) case_ids = {0};
    while (bytes_left(&in)) {
        *array_push(&case_ids) = read_fixed(&in);
        ch_meet_origin(view, read_fixed(&in), NULL);
        read_bytes(&in, 2 * sizeof(uint64_t));
        read_bytes(&in, take_length(&in) * sizeof(double));
        ch_skip_details(&in);
    }
    ch_read_cases(view, case_ids.items, case_ids.count, hosts);
    free(case_ids.items);
}

static void take_record(struct ch_view *view, struct bytes *in, const struct stored_case *stored,
                        uint64_t origin, struct batch *batch)
{
    struct record record = {.time_ms = take_time(in), .labels = stored->labels};
    uint64_t flags = read_fixed(in);
    record.status = row_status(flags);
    record.tainted = flags & ROW_TAINTED;
    record.repeat = (uint32_t)(flags >> ROW_REPEAT_SHIFT);
    record.run = *ch_run(ch_public(view), origin);
    record_add_case_metrics(stored, &batch->arena, &record);
    expect_length(in, stored->metric_count);
    for (size_t i = 0; i < stored->metric_count; i++)
        record.metrics.items[i].value = take_double(in);
    ch_take_details(in, &batch->arena, &record);
    batch_add_borrowed(batch, &record);
}

static bool deliver_records(struct ch_view *view, struct bytes *in, const struct ch_page_plan *plan,
                            const struct journal_page *page, struct error *err)
{
    struct batch batch = {0};
    bool ok = true;
    while (ok && bytes_left(in)) {
        const struct stored_case *stored = ch_case(view, read_fixed(in));
        uint64_t origin = read_fixed(in);
        take_record(view, in, stored, origin, &batch);
        struct bytes next = *in;
        read_fixed(&next);
        if (in->failed ||
            (origin_batch(read_fixed(&next)) == origin_batch(origin) && !batch_is_full(&batch)))
            continue;
        batch.id = batch_id(plan, origin_batch(origin));
        ok = ch_ok(&view->session, err) && page->deliver(page->context, &batch, err);
        batch_free(&batch);
    }
    batch_free(&batch);
    return ok;
}

bool ch_journal_read(struct view *public, const struct filter *filter, struct journal_page *page,
                     struct error *err)
{
    struct ch_view *view = ch_view_of(public);
    struct ch_page_plan plan = {0};
    struct ch_query query = {0};
    view->session.decides = true;
    if (page->after < page->until && ch_horizon(view)->batch < page->until)
        ch_fail(&view->session, ERROR_SYSTEM, "the store was restored while it was being read");
    if (page->after < page->until)
        plan_page(view, filter, page, &plan);
    bool ok = ch_ok(&view->session, err);
    if (ok && plan.deletion) {
        ok = deliver_deletion(view, &plan, page, err);
    } else if (ok && plan.first_batch && build_query(&query, view, filter, &plan, page->after)) {
        struct ch_answer answer;
        ch_ask(&view->session, &query, &answer);
        read_references(view, answer.in, &plan.hosts);
        ok = deliver_records(view, &answer.in, &plan, page, err);
        ch_answer_end(&view->session, &answer);
    }
    hash_map_free(&plan.seen_hosts);
    hash_map_free(&plan.writers);
    return ch_ok(&view->session, err) && ok;
}
