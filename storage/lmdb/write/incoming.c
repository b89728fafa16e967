#include "storage/lmdb/write/incoming.h"

#include "storage/lmdb/entry.h"

#include <stdlib.h>

struct hash incoming_identity(const struct incoming *row)
{
    const struct record *record = row->record;
    double values[RECORD_MAX_METRICS];
    values[0] = 0;
    for (size_t i = 0; i < record->metrics.count; i++)
        values[i] = record->metrics.items[i].value;
    return row_identity(row->case_id, row->time_ms, row->flags, run_identity(&record->run), values,
                        record->metrics.count);
}

static int compare_places(const struct incoming *x, uint32_t case_id, int64_t time_ms)
{
    return x->case_id != case_id ? COMPARE(x->case_id, case_id) : COMPARE(x->time_ms, time_ms);
}

static int compare_rows(const void *a, const void *b)
{
    const struct incoming *x = a, *y = b;
    int order = compare_places(x, y->case_id, y->time_ms);
    return order ? order : COMPARE(x->record, y->record);
}

static bool is_sorted(const incoming_list *rows)
{
    for (size_t i = 1; i < rows->count; i++)
        if (compare_rows(&rows->items[i - 1], &rows->items[i]) > 0)
            return false;
    return true;
}

/* A stable radix sort, a byte at a time. */
static void sort_by_case(incoming_list *rows)
{
    uint32_t differing = 0;
    for (size_t i = 0; i < rows->count; i++)
        differing |= rows->items[i].case_id ^ rows->items[0].case_id;
    for (unsigned shift = 0; shift < 32 && differing >> shift; shift += 8) {
        size_t starts[256 + 1] = {0};
        for (size_t i = 0; i < rows->count; i++)
            starts[(rows->items[i].case_id >> shift & 0xff) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        struct incoming *sorted = memory_resize(NULL, rows->count, sizeof *sorted);
        for (size_t i = 0; i < rows->count; i++)
            sorted[starts[rows->items[i].case_id >> shift & 0xff]++] = rows->items[i];
        free(rows->items);
        *rows = (incoming_list){sorted, rows->count, rows->count};
    }
}

void incoming_sort(incoming_list *rows)
{
    if (is_sorted(rows))
        return;
    sort_by_case(rows); /* enough if each case's rows came in order of time */
    if (!is_sorted(rows))
        array_sort(rows->items, rows->count, sizeof *rows->items, compare_rows);
}

struct duplicate_search {
    const incoming_list *rows;
    struct hash_map stored; /* the identities of stored rows that have a row's case and time */
};

static bool has_row_at(const incoming_list *rows, uint32_t case_id, int64_t time_ms)
{
    for (size_t low = 0, high = rows->count; low < high;) {
        int order = compare_places(&rows->items[(low + high) / 2], case_id, time_ms);
        if (order == 0)
            return true;
        if (order < 0)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return false;
}

static bool note_stored(void *context, struct rows *stored, struct error *err)
{
    (void)err;
    struct duplicate_search *search = context;
    for (size_t i = 0; i < stored->count; i++)
        if (has_row_at(search->rows, stored->stored->id, stored->time_ms[i]))
            hash_map_intern(&search->stored, rows_identity(stored, i), SIZE_MAX - 1);
    return true;
}

/* Looks at what is stored for these cases at these times. */
static void search_store(struct duplicate_search *search, struct view *view)
{
    struct selection selection = {.view = view, .filter = FILTER_ALL};
    struct arena cases = {0};
    struct bounds bounds = BOUNDS_NONE;
    for (size_t i = 0; i < search->rows->count; i++) {
        const struct incoming *row = &search->rows->items[i];
        if (!row->may_be_stored)
            continue;
        if (row->case_id != bounds.last_case) {
            struct stored_case *stored = arena_new(&cases, 1, sizeof *stored);
            stored->id = row->case_id;
            stored->metric_count = row->record->metrics.count;
            array_push(&selection.cases)->stored = stored;
        }
        bounds_widen(&bounds, incoming_bounds(row));
    }
    struct error err; /* it sticks to the transaction */
    if (selection.cases.count)
        scan_within(&selection, bounds, note_stored, search, &err);
    free(selection.cases.items);
    arena_free(&cases);
}

void incoming_drop_duplicates(incoming_list *rows, struct view *view)
{
    struct duplicate_search search = {rows};
    search_store(&search, view);
    bool store_has_some = search.stored.count > 0, like_previous = false;
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        struct incoming row = rows->items[i];
        bool like_next = i + 1 < rows->count &&
                         compare_places(&rows->items[i + 1], row.case_id, row.time_ms) == 0;
        bool doubtful = like_previous || like_next || (row.may_be_stored && store_has_some);
        if (!doubtful || hash_map_intern(&search.stored, incoming_identity(&row), i) == i)
            rows->items[kept++] = row;
        like_previous = like_next;
    }
    rows->count = kept;
    hash_map_free(&search.stored);
}
