#include "storage/lmdb/batch_cases.h"

#include "storage/lmdb/catalog.h"

#include <stdlib.h>

enum {
    NEAR_CASES = 8 * 1024 /* passing over fewer costs less than guessing */
};

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct case_range *)a)->first, ((const struct case_range *)b)->first);
}

static void join(case_ranges *ranges)
{
    array_sort(ranges->items, ranges->count, sizeof *ranges->items, compare_ranges);
    size_t kept = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        struct case_range next = ranges->items[i], *last = kept ? &ranges->items[kept - 1] : NULL;
        if (last && next.first <= (uint64_t)last->last + 1)
            last->last = MAX(last->last, next.last);
        else
            ranges->items[kept++] = next;
    }
    ranges->count = kept;
}

static void add_range(case_ranges *ranges, const struct journal_entry *entry)
{
    *array_push(ranges) = (struct case_range){entry->bounds.first_case, entry->bounds.last_case};
}

/* The word of the case's host, or 0. The case may have been freed. */
static uint32_t host_of(struct view *view, uint32_t case_id)
{
    struct db_key key;
    key_set_number(&key, 4, case_id);
    if (!txn_get(&view->txn, DB_CASES, &key, &(struct bytes){0}))
        return 0;
    const char *host = labels_get(case_stored_labels(catalog_case(view, case_id)), "host");
    return host ? catalog_find_label(&view->txn, "host", host) : 0;
}

static void add_host(case_ranges *ranges, struct txn *txn, uint32_t word)
{
    id_list cases = {0};
    catalog_read_postings(txn, word, &cases);
    for (size_t i = 0; i < cases.count; i++) {
        if (i == 0 || cases.items[i] != cases.items[i - 1] + 1)
            array_push(ranges)->first = cases.items[i];
        ranges->items[ranges->count - 1].last = cases.items[i];
    }
    free(cases.items);
}

/* Once a suite has gained a case, its batches span the ids of the whole fleet. But a batch is
 * usually one host's. False if no guess was needed. */
static bool guess(case_ranges *ranges, struct view *view, const entry_list *entries)
{
    struct hash_map hosts = {0};
    for (size_t i = 0; i < entries->count; i++) {
        const struct journal_entry *entry = entries->items[i];
        const struct bounds *bounds = &entry->bounds;
        bool is_near = bounds->last_case - bounds->first_case < entry->records + NEAR_CASES;
        uint32_t host = is_near ? 0 : host_of(view, bounds->first_case);
        size_t known = hosts.count;
        if (!host)
            add_range(ranges, entry);
        else if (hash_map_intern(&hosts, hash_of_ids(host, 0), known) == known)
            add_host(ranges, &view->txn, host);
    }
    join(ranges);
    bool has_guessed = hosts.count > 0;
    hash_map_free(&hosts);
    return has_guessed;
}

struct row_count {
    const entry_list *entries;
    uint64_t missing;
};

static int compare_with_entry(const void *batch_number, const void *entry)
{
    return COMPARE(*(const uint64_t *)batch_number,
                   (*(const struct journal_entry *const *)entry)->bounds.first_batch);
}

static bool count_down(void *context, struct rows *rows, struct error *err)
{
    (void)err;
    struct row_count *count = context;
    for (size_t row = 0; row < rows->count; row++)
        count->missing -=
            bsearch(&(uint64_t){origin_batch(rows->origin[row])}, count->entries->items,
                    count->entries->count, sizeof(void *), compare_with_entry) != NULL;
    return true;
}

static bool holds_all(const case_ranges *ranges, struct view *view, const entry_list *entries,
                      struct bounds bounds)
{
    struct row_count count = {entries};
    for (size_t i = 0; i < entries->count; i++)
        count.missing += entries->items[i]->records;
    /* A failure sticks to the view. */
    scan_case_ranges(&(struct selection){.view = view, .filter = FILTER_ALL}, ranges, bounds,
                     count_down, &count, &(struct error){0});
    return count.missing == 0;
}

case_ranges batch_cases_find(struct view *view, const entry_list *entries, struct bounds bounds)
{
    case_ranges ranges = {0};
    if (guess(&ranges, view, entries) && !holds_all(&ranges, view, entries, bounds)) {
        ranges.count = 0;
        for (size_t i = 0; i < entries->count; i++)
            add_range(&ranges, entries->items[i]);
        join(&ranges);
    }
    return ranges;
}
