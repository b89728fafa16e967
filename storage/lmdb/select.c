/* Finds a filter's cases through the label index. */
#include "proto/base/parallel.h"
#include "proto/base/text.h"
#include "storage/lmdb/catalog.h"

#include <stdlib.h>

/* The index knows labels as they were stored: not missing ones, and not what a shape implies. */
static bool index_can_answer(const struct condition *condition)
{
    return condition->any_of.count > 0 && !text_equal(condition->key, "shape") &&
           !text_starts(condition->key, SHAPE_PREFIX) &&
           text_find("", condition->any_of.items, condition->any_of.count) < 0;
}

static void add_word(struct view *view, struct index_term *term, uint32_t word)
{
    *arena_push(&view->arena, &term->words) = word;
    term->cases += catalog_count_postings(&view->txn, word);
}

static int compare_terms(const void *a, const void *b)
{
    return COMPARE(((const struct index_term *)a)->cases, ((const struct index_term *)b)->cases);
}

/* Returns their number. The rarest come first. */
static size_t find_terms(struct view *view, const struct filter *filter, uint64_t varying,
                         struct index_term *terms)
{
    size_t count = 0;
    for (size_t i = 0; i < filter->conditions.count; i++) {
        const struct condition *condition = &filter->conditions.items[i];
        if (varying >> i & 1 || !index_can_answer(condition))
            continue;
        struct index_term *term = &terms[count++];
        for (size_t j = 0; j < condition->any_of.count; j++)
            add_word(view, term,
                     catalog_find_label(&view->txn, condition->key, condition->any_of.items[j]));
        id_list_sort(&term->words);
    }
    if (filter->metric) {
        terms[count].metric = filter->metric;
        add_word(view, &terms[count++], catalog_find_metric(&view->txn, filter->metric));
    }
    array_sort(terms, count, sizeof *terms, compare_terms);
    return count;
}

/* A case has one value for a key, so no two of the words list the same case. */
static id_list read_term(struct txn *txn, const struct index_term *term)
{
    id_list ids = {0};
    const uint32_t *words = term->words.items;
    for (size_t i = 0; i < term->words.count; i++)
        if (i == 0 || words[i] != words[i - 1])
            catalog_read_postings(txn, words[i], &ids);
    if (term->words.count == 1)
        return ids;
    id_list_sort(&ids);
    for (size_t i = 1; i < ids.count; i++)
        if (ids.items[i] == ids.items[i - 1])
            catalog_index_damaged(txn);
    return ids;
}

/* Shares take turns at stretches of ids, whose cases lie together in the blocks. */
enum {
    IDS_A_STRETCH = 2048
};

static void keep_share(const struct filter *filter, id_list *ids)
{
    size_t kept = 0;
    for (size_t i = 0; i < ids->count; i++)
        if (ids->items[i] / IDS_A_STRETCH % filter->shares == filter->share)
            ids->items[kept++] = ids->items[i];
    ids->count = kept;
}

static void list_share(struct txn *txn, const struct filter *filter, id_list *ids)
{
    uint64_t last = txn_last_number(txn, DB_CASES, 4);
    for (uint64_t first = (uint64_t)filter->share * IDS_A_STRETCH; first <= last;
         first += (uint64_t)filter->shares * IDS_A_STRETCH) {
        catalog_list_cases(txn, (uint32_t)MAX(first, 1), IDS_A_STRETCH, ids);
        while (ids->count && ids->items[ids->count - 1] >= first + IDS_A_STRETCH)
            ids->count--;
    }
}

/* A second thread can be neither interrupted nor held to a question's memory, so it gets no more
 * than a moment's work. */
enum {
    CASES_WORTH_A_THREAD = 1000,
    MOST_CASES_FOR_A_THREAD = 32000,
    CASES_A_STEP = 128,
};

struct candidates {
    id_list ids;
    struct selected_case *selected; /* one for each of the ids */
    const struct index_term *terms;
    size_t term_count;
    struct filter filter;
    uint64_t varying;
};

/* Moves those of these candidates that pass to the front of them, and returns their number. */
static size_t select_some(struct view *view, const struct candidates *all, size_t first,
                          size_t count)
{
    id_list ids = {all->ids.items + first, count};
    struct selected_case *selected = all->selected + first;
    catalog_load_cases(view, &ids, all->terms, all->term_count);
    size_t kept = 0;
    for (size_t i = 0; i < ids.count && !view->txn.failed; i++) {
        selected[kept] = (struct selected_case){catalog_case(view, ids.items[i])};
        if (case_judge(&all->filter, all->varying, &selected[kept]))
            ids.items[kept++] = ids.items[i];
    }
    return kept;
}

/* One thread goes forwards and one backwards until they meet, since the second starts late. */
struct case_steps {
    const struct candidates *all;
    size_t count;
    atomic_size_t taken;
    uint8_t kept[MOST_CASES_FOR_A_THREAD / CASES_A_STEP];
};

struct case_loader {
    _Alignas(128) struct view *view;
    struct case_steps *steps;
    bool backwards;
    size_t done;
};

static void take_steps(void *context)
{
    struct case_loader *loader = context;
    struct case_steps *steps = loader->steps;
    for (; steps->taken++ < steps->count; loader->done++) {
        size_t step = loader->backwards ? steps->count - 1 - loader->done : loader->done;
        size_t first = step * CASES_A_STEP,
               count = MIN(steps->all->ids.count - first, CASES_A_STEP);
        steps->kept[step] = (uint8_t)select_some(loader->view, steps->all, first, count);
    }
}

/* The view holds one copy of each case. */
static const struct stored_case *adopt(struct view *view, uint32_t id,
                                       const struct stored_case *of_twin)
{
    const struct stored_case *known = cache_get(&view->cases, id);
    if (!known)
        cache_put(&view->cases, id, of_twin);
    return known ? known : of_twin;
}

/* Returns how many pass. */
static size_t select_cases(struct view *view, const struct candidates *all)
{
    size_t count = all->ids.count;
    bool is_shared = count >= CASES_WORTH_A_THREAD && count <= MOST_CASES_FOR_A_THREAD &&
                     view->cases.count < count / 2;
    struct view *twin = is_shared ? view_twin(view) : NULL;
    if (!twin)
        return count ? select_some(view, all, 0, count) : 0;
    struct case_steps steps = {all, (count + CASES_A_STEP - 1) / CASES_A_STEP};
    struct case_loader early = {view, &steps}, late = {twin, &steps, true};
    cache_reserve(&view->cases, count);
    cache_reserve(&twin->cases, count / 2);
    work_on_both(take_steps, &early, &late);
    struct error err;
    if (!txn_ok(&twin->txn, &err))
        txn_fail(&view->txn, &err);
    size_t kept = 0;
    for (size_t step = 0; step < steps.count && !view->txn.failed; step++) {
        for (size_t i = step * CASES_A_STEP, end = i + steps.kept[step]; i < end; i++, kept++) {
            all->selected[kept] = all->selected[i];
            if (step >= early.done)
                all->selected[kept].stored =
                    adopt(view, all->ids.items[i], all->selected[i].stored);
        }
    }
    return kept;
}

/* Postings have no checksum. But if a list has its length and no repeats, and each of its cases has
 * the word, then none is missing. So only the rarest term's are read, and the cases answer the
 * other terms. */
static id_list find_candidates(struct view *view, const struct filter *filter,
                               const struct index_term *terms, size_t term_count)
{
    id_list ids = term_count ? read_term(&view->txn, terms) : (id_list){0};
    if (filter->shares > 1 && term_count)
        keep_share(filter, &ids);
    else if (filter->shares > 1)
        list_share(&view->txn, filter, &ids);
    else if (!term_count)
        catalog_list_cases(&view->txn, 1, SIZE_MAX, &ids);
    return ids;
}

static uint64_t find_varying(struct view *view, const struct filter *filter)
{
    uint64_t varying = 0;
    for (size_t i = 0; i < filter->conditions.count; i++)
        varying |= (uint64_t)view_key_varies(view, filter->conditions.items[i].key) << i;
    return varying;
}

size_t select_count_candidates(struct view *view, const struct filter *filter)
{
    struct index_term terms[FILTER_MAX_KEYS + 1] = {0};
    return find_terms(view, filter, find_varying(view, filter), terms) ? terms[0].cases : SIZE_MAX;
}

static uint64_t count_ids(const case_ranges *ranges)
{
    uint64_t ids = 0;
    for (size_t i = 0; i < ranges->count; i++)
        ids += (uint64_t)ranges->items[i].last - ranges->items[i].first + 1;
    return ids;
}

static id_list list_ranges(struct txn *txn, const case_ranges *ranges)
{
    id_list ids = {0};
    for (size_t i = 0; i < ranges->count; i++) {
        struct case_range range = ranges->items[i];
        catalog_list_cases(txn, range.first, (size_t)range.last - range.first + 1, &ids);
        while (ids.count && ids.items[ids.count - 1] > range.last)
            ids.count--;
    }
    return ids;
}

struct selection select_within(struct view *view, const struct filter *filter,
                               const case_ranges *ranges)
{
    struct selection selection = {.view = view, .filter = *filter};
    if (!view->shapes)
        view->shapes = filter->shapes;
    uint64_t varying = find_varying(view, filter);
    struct index_term terms[FILTER_MAX_KEYS + 1] = {0};
    size_t term_count = find_terms(view, filter, varying, terms);
    bool by_ranges = ranges && (!term_count || count_ids(ranges) < terms[0].cases);
    id_list ids = by_ranges ? list_ranges(&view->txn, ranges)
                            : find_candidates(view, filter, terms, term_count);
    selection.own_arena = arena_new(&view->arena, 1, sizeof *selection.own_arena);
    *arena_push(&view->arena, &view->selection_arenas) = selection.own_arena;
    selection.cases.items =
        arena_new(selection.own_arena, ids.count, sizeof *selection.cases.items);
    selection.cases.capacity = ids.count;
    struct candidates all = {
        ids, selection.cases.items, terms, by_ranges ? 0 : term_count, *filter, varying};
    if (!by_ranges)
        all.filter.metric = NULL; /* it is one of the terms */
    selection.cases.count = select_cases(view, &all);
    free(ids.items);
    return selection;
}

struct selection lmdb_view_select(struct view *view, const struct filter *filter)
{
    return select_within(view, filter, NULL);
}
