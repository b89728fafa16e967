/* Reading the journal, a page at a time. */
#include "storage/curation.h"
#include "storage/lmdb/batch_cases.h"
#include "storage/records.h"

#include <stdlib.h>

uint64_t lmdb_journal_next(struct view *view, uint64_t batch_number)
{
    const struct journal_entry *entry = entry_after(view, batch_number);
    return entry ? entry->bounds.first_batch : 0;
}

int64_t lmdb_journal_oldest_arrival(struct view *view)
{
    const struct journal_entry *entry = entry_after(view, 0);
    return entry ? entry->arrival_ms : 0;
}

struct cursor lmdb_journal_cursor(struct view *view, uint64_t batch_number)
{
    const struct journal_entry *entry = entry_read(view, batch_number);
    return (struct cursor){view->txn.store->epoch, batch_number, entry ? entry->id : 0};
}

struct cursor lmdb_journal_end(struct view *view)
{
    return journal_cursor(view, txn_last_number(&view->txn, DB_JOURNAL, 8));
}

bool lmdb_journal_has(struct view *view, struct cursor cursor)
{
    if (cursor.batch_number == 0)
        return true;
    const struct journal_entry *entry = entry_read(view, cursor.batch_number);
    return cursor.epoch == view->txn.store->epoch && entry && entry->id == cursor.batch_id;
}

bool lmdb_journal_has_gap_after(struct view *view, uint64_t batch_number)
{
    return txn_count(&view->txn, "gap_until", 0) > batch_number;
}

uint64_t lmdb_journal_count_after(struct view *view, uint64_t batch_number)
{
    return txn_last_number(&view->txn, DB_JOURNAL, 8) - batch_number;
}

bool lmdb_journal_is_light_after(struct view *view, uint64_t batch_number, uint64_t max_weight)
{
    uint64_t weight = 0;
    for (const struct journal_entry *entry = entry_after(view, batch_number);
         entry && weight <= max_weight; entry = entry_after(view, entry->bounds.first_batch))
        weight += entry->weight;
    return weight <= max_weight;
}

static bool deliver_batches(struct view *view, const struct found_records *records,
                            const struct journal_page *page, struct error *err)
{
    struct batch batch = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < records->all.count; i++) {
        const struct found_record *found = &records->all.items[i];
        if (found->details.stored)
            view_read_details(view, found->details, &batch.arena, found->record);
        batch_add_borrowed(&batch, found->record);
        if (i + 1 < records->all.count && found[1].batch_number == found->batch_number &&
            !batch_is_full(&batch))
            continue;
        struct cursor cursor = journal_cursor(view, found->batch_number);
        batch.id = (struct hash){.high = cursor.epoch, .low = cursor.batch_id};
        ok = view_ok(view, err) && page->deliver(page->context, &batch, err);
        batch_free(&batch);
    }
    batch_free(&batch);
    return ok;
}

static bool deliver_deletion(struct view *view, const struct journal_entry *entry,
                             const struct journal_page *page, struct error *err)
{
    struct deletion deletion = entry->deletion;
    struct batch batch = {.id = {.high = view->txn.store->epoch, .low = entry->id},
                          .deletions = {&deletion, 1}};
    return page->deliver(page->context, &batch, err);
}

struct page_plan {
    struct bounds bounds;
    uint64_t records;   /* before any filter */
    entry_list entries; /* that have them */
    const struct journal_entry *deletion;
};

/* Decides where the page ends. A deletion has a page to itself. */
static struct page_plan plan_page(struct view *view, const struct filter *filter,
                                  struct journal_page *page)
{
    struct page_plan plan = {.bounds = BOUNDS_NONE};
    for (uint64_t weight = 0; page->after < page->until && weight <= page->max_weight;) {
        const struct journal_entry *entry = entry_after(view, page->after);
        if (!entry || entry->bounds.first_batch > page->until) {
            page->after = page->until;
            break;
        }
        if (entry->deletion.run || entry->deletion.host) {
            plan.deletion = weight == 0 ? entry : NULL;
            page->after = plan.deletion ? entry->bounds.first_batch : page->after;
            break;
        }
        page->after = entry->bounds.first_batch;
        bool in_range =
            entry->bounds.last_ms >= filter->from_ms && entry->bounds.first_ms < filter->to_ms;
        weight += 64 + (in_range ? entry->weight : 0);
        if (in_range && entry->records) {
            *array_push(&plan.entries) = entry;
            bounds_widen(&plan.bounds, entry->bounds);
            plan.records += entry->records;
        }
    }
    return plan;
}

/* Selecting a wide filter's cases anew for each page would take time in the square of the store. */
static bool find_records(struct view *view, const struct filter *filter,
                         const struct page_plan *plan, struct found_records *records,
                         struct error *err)
{
    bool selects = filter->metric || filter->conditions.count;
    if (selects && (view_curation(view)->has_cases ||
                    select_count_candidates(view, filter) <= plan->records)) {
        struct selection selection = view_select(view, filter);
        return scan_within(&selection, plan->bounds, found_records_add, records, err);
    }
    case_ranges ranges = batch_cases_find(view, &plan->entries, plan->bounds);
    struct selection selection = selects ? select_within(view, filter, &ranges)
                                         : (struct selection){.view = view, .filter = *filter};
    bool ok = scan_case_ranges(&selection, selects ? NULL : &ranges, plan->bounds,
                               found_records_add, records, err);
    free(ranges.items);
    return ok;
}

bool lmdb_journal_read(struct view *view, const struct filter *filter, struct journal_page *page,
                       struct error *err)
{
    struct page_plan plan = plan_page(view, filter, page);
    if (plan.records == 0)
        return view_ok(view, err) &&
               (!plan.deletion || deliver_deletion(view, plan.deletion, page, err));
    struct found_records records = {0};
    bool ok = find_records(view, filter, &plan, &records, err);
    free(plan.entries.items);
    if (ok && filter_is_empty(filter) && !view_exclusions(view) &&
        records.all.count != plan.records) {
        txn_damaged(&view->txn, "a batch lacks some of its records");
        ok = view_ok(view, err);
    }
    found_records_sort(&records);
    ok = ok && deliver_batches(view, &records, page, err);
    found_records_free(&records);
    return ok;
}
