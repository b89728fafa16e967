#include "storage/groups.h"

#include "proto/base/parallel.h"
#include "proto/base/text.h"
#include "proto/label_numbers.h"
#include "storage/codec/bytes.h"

#include <stdlib.h>

enum {
    CASES_WORTH_A_THREAD = 2000,
    MOST_KNOWN_LABELS = 64 * 1024,
    KNOWN_SERIES = 2,
    FIRST_SERIES = 16 * 1024, /* room for one series a group, up to this many */
    NO_KEY = -1,
};

/* A group's first series, which are usually all. Groups come up in order, so these are found with
 * no miss of the cache, as a map's would not be. */
struct group_series {
    struct {
        uint32_t variant, position_plus_one;
    } first[KNOWN_SERIES];
};

/* What a label means for its case's group. */
struct label_part {
    struct hash hash;
    int key;
};

/* Plans some of the cases, on one thread. A group is known by the sum of its labels' hashes. */
struct group_planner {
    _Alignas(128) const struct groups *groups;
    const char *metric_name;
    const struct selected_case *cases;
    size_t first, end;
    struct hash *hashes;

    bool has_dimensions, mixed_units;
    const struct stored_metric *metrics, *metric; /* of the latest case */
    struct hash family;
    struct label_numbers numbers;
    ARRAY(struct label_part) parts; /* by number */
};

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct group_key *)a)->name, ((const struct group_key *)b)->name);
}

static void plan_keys(struct groups *g, struct view *view, const char *const *group_by)
{
    struct arena *arena = g->arena;
    for (size_t i = 0; group_by && group_by[i]; i++)
        if (text_find(group_by[i], group_by, i) < 0)
            *arena_push(arena, &g->keys) =
                (struct group_key){group_by[i], view_key_varies(view, group_by[i])};
    array_sort(g->keys.items, g->keys.count, sizeof *g->keys.items, compare_keys);
}

static struct label_part part_of(const struct groups *g, struct label label)
{
    const struct group_key *key = bsearch(&(struct group_key){label.key}, g->keys.items,
                                          g->keys.count, sizeof *key, compare_keys);
    if (!key)
        return (struct label_part){.key = NO_KEY};
    const struct hash both[] = {hash_text(label.key), hash_text(label.value)};
    return (struct label_part){key->varies ? (struct hash){0} : hash_bytes(both, sizeof both),
                               (int)(key - g->keys.items)};
}

static inline const struct label_part *find_part(struct group_planner *p, struct label label)
{
    size_t number = label_number(&p->numbers, label);
    if (number == p->parts.count)
        *array_push(&p->parts) = part_of(p->groups, label);
    return &p->parts.items[number];
}

static bool differ(const struct stored_metric *a, const struct stored_metric *b)
{
    return a && b && (!text_equal(a->unit, b->unit) || a->direction != b->direction);
}

static void take_metrics(struct group_planner *p, const struct stored_case *stored)
{
    const struct stored_metric *previous = p->metric;
    p->metrics = stored->metrics;
    p->metric = &p->metrics[case_metric(stored, p->metric_name)];
    p->family = hash_text(unit_family(p->metric->unit));
    p->mixed_units |= differ(p->metric, previous);
}

static enum row_part row_part_of(const struct groups *g, const char *const *values)
{
    enum row_part part = ROW_PART_NONE;
    for (size_t i = 0; i < g->keys.count; i++) {
        if (!g->keys.items[i].varies)
            continue;
        if (values[i] || text_equal(g->keys.items[i].name, "run"))
            return ROW_PART_OWN; /* a derived id depends on the case */
        part = ROW_PART_TIMELINE;
    }
    return part;
}

static void plan_case(struct group_planner *p, size_t position)
{
    const struct groups *g = p->groups;
    const struct stored_case *stored = p->cases[position].stored;
    const char **values =
        memset(g->values + position * g->keys.count, 0, g->keys.count * sizeof *values);
    if (stored->metrics != p->metrics)
        take_metrics(p, stored);
    struct hash hash = g->by_labels ? hash_sum(p->family, stored->labels_hash) : p->family;
    const struct label *labels = stored->labels.items, *dimensions = stored->shape.dimensions.items;
    for (size_t i = 0, count = g->keys.count ? stored->labels.count : 0; i < count; i++) {
        const struct label_part *part = find_part(p, labels[i]);
        hash = hash_sum(hash, part->hash);
        if (part->key != NO_KEY)
            values[part->key] = labels[i].value;
    }
    for (size_t i = 0; p->has_dimensions && i < stored->shape.dimensions.count; i++) {
        const struct label_part *part = find_part(p, dimensions[i]);
        if (part->key == NO_KEY || values[part->key]) /* a label goes first */
            continue;
        hash = hash_sum(hash, part->hash);
        values[part->key] = dimensions[i].value;
    }
    p->hashes[position] = hash;
    g->plans[position] = (struct group_plan){values, .metric = (uint16_t)(p->metric - p->metrics),
                                             (uint8_t)row_part_of(g, values)};
}

static void plan_cases(void *context)
{
    struct group_planner *p = context;
    for (size_t position = p->first; position < p->end; position++) {
        if (p->parts.count > MOST_KNOWN_LABELS) {
            label_numbers_free(&p->numbers);
            p->parts.count = 0;
        }
        plan_case(p, position);
    }
    label_numbers_free(&p->numbers);
    free(p->parts.items);
}

/* The slots hold a case's position plus one, so they take a sixth of the room of a hash_map's. */
static void number_groups(struct groups *g, const struct hash *hashes, size_t cases)
{
    size_t capacity = 4;
    while (capacity < 3 * cases)
        capacity *= 2;
    uint32_t *slots = memory_new(capacity, sizeof *slots);
    for (uint32_t i = 0; i < cases; i++) {
        size_t place = hashes[i].low & (capacity - 1);
        while (slots[place] && !hash_equal(hashes[slots[place] - 1], hashes[i]))
            place = (place + 1) & (capacity - 1);
        g->plans[i].group = slots[place] ? g->plans[slots[place] - 1].group : (uint32_t)g->count++;
        slots[place] = i + 1;
    }
    free(slots);
}

void groups_init(struct groups *g, const struct rollup_query *query,
                 const struct selection *selection, struct arena *arena)
{
    size_t cases = selection->cases.count;
    *g = (struct groups){arena, .by_labels = !query->group_by};
    plan_keys(g, selection->view, query->group_by);
    g->plans = memory_resize(NULL, cases, sizeof *g->plans);
    g->values = memory_resize(NULL, cases, g->keys.count * sizeof *g->values);
    struct group_planner early = {g,
                                  query->filter.metric,
                                  selection->cases.items,
                                  0,
                                  cases,
                                  memory_resize(NULL, cases, sizeof(struct hash))};
    for (size_t i = 0; i < g->keys.count; i++)
        early.has_dimensions |= text_starts(g->keys.items[i].name, SHAPE_PREFIX);
    struct group_planner late = early;
    if (cases >= CASES_WORTH_A_THREAD) {
        early.end = late.first = cases / 2;
        work_on_both(plan_cases, &early, &late);
    } else {
        plan_cases(&early);
    }
    g->mixed_units = early.mixed_units || late.mixed_units || differ(early.metric, late.metric);
    number_groups(g, early.hashes, cases);
    free(early.hashes);
}

/* How many of the first groups take in half of the cases, and how many cases those have. */
static size_t count_early_groups(const struct groups *g, size_t cases, size_t *early_cases)
{
    uint32_t *sizes = memory_new(g->count, sizeof *sizes);
    size_t early = 0;
    for (size_t i = 0; i < cases; i++)
        sizes[g->plans[i].group]++;
    for (*early_cases = 0; *early_cases < cases / 2;)
        *early_cases += sizes[early++];
    free(sizes);
    return early;
}

void groups_split(struct groups *g, struct selection *selection, struct groups *other,
                  struct selection *other_selection, struct arena *other_arena)
{
    size_t cases = selection->cases.count, staying, early = count_early_groups(g, cases, &staying);
    if (staying > cases - cases / 8)
        return;
    *other = (struct groups){other_arena, g->by_labels, g->keys, .count = g->count - early, early};
    g->count = early;
    other->plans = memory_resize(NULL, cases - staying, sizeof *other->plans);
    struct selected_case *all = selection->cases.items;
    struct selected_case *moved = arena_new(other_arena, cases - staying, sizeof *moved);
    for (size_t i = 0, kept = 0; i < cases; i++) {
        if (g->plans[i].group < early) {
            g->plans[kept] = g->plans[i];
            all[kept++] = all[i];
        } else {
            other->plans[i - kept] = g->plans[i];
            moved[i - kept] = all[i];
        }
    }
    selection->cases.count = staying;
    other_selection->cases.items = moved;
    other_selection->cases.count = cases - staying;
}

static const char **keep_varying(struct groups *g, const struct rows *rows, size_t row)
{
    const char **values = arena_new(g->arena, g->keys.count, sizeof *values);
    for (size_t i = 0; i < g->keys.count; i++) {
        char scratch[RUN_ID_BYTES];
        if (g->keys.items[i].varies)
            values[i] = rows_label(rows, row, g->keys.items[i].name, scratch);
        if (values[i] && !*values[i])
            values[i] = NULL;
        else if (values[i] == scratch)
            values[i] = arena_text(g->arena, scratch);
    }
    return values;
}

uint32_t groups_variant(struct groups *g, const struct rows *rows, size_t row)
{
    if (g->plans[rows->position].row_part == ROW_PART_NONE)
        return 0;
    char scratch[RUN_ID_BYTES];
    g->spelled.length = 0;
    for (size_t i = 0; i < g->keys.count; i++)
        if (g->keys.items[i].varies)
            write_text(&g->spelled, rows_label(rows, row, g->keys.items[i].name, scratch));
    size_t variant = hash_map_intern(&g->variants, hash_bytes(g->spelled.data, g->spelled.length),
                                     g->varying.count);
    if (variant == g->varying.count)
        *array_push(&g->varying) = keep_varying(g, rows, row);
    return (uint32_t)variant;
}

static struct labels labels_of(struct groups *g, const struct group_plan *plan, uint32_t variant)
{
    const struct group_key *keys = g->keys.items;
    const char *const *varying = plan->row_part ? g->varying.items[variant] : plan->values;
    struct label *items = groups_take_room(g, g->keys.count * sizeof *items);
    size_t count = 0;
    for (size_t i = 0, end = g->keys.count; i < end; i++) {
        const char *value = (keys[i].varies ? varying : plan->values)[i];
        if (value)
            items[count++] = (struct label){keys[i].name, value};
    }
    return (struct labels){items, count, count};
}

/* A new series gets `fresh`. */
static size_t find_series(struct groups *g, uint32_t group, uint32_t variant, size_t fresh)
{
    if (!g->known)
        g->known = memory_new(g->count, sizeof *g->known);
    struct group_series *known = &g->known[group - g->first];
    for (size_t i = 0; i < KNOWN_SERIES; i++) {
        if (!known->first[i].position_plus_one) {
            known->first[i].variant = variant;
            known->first[i].position_plus_one = (uint32_t)fresh + 1;
        }
        if (known->first[i].variant == variant)
            return known->first[i].position_plus_one - 1;
    }
    return hash_map_intern(&g->later_series, hash_of_ids(group, variant), fresh);
}

size_t groups_series(struct groups *g, const struct rows *rows, uint32_t variant,
                     struct rollup *rollup)
{
    const struct group_plan *plan = &g->plans[rows->position];
    size_t position = find_series(g, plan->group, variant, rollup->series.count);
    if (position < rollup->series.count)
        return position;
    if (position == rollup->series.capacity) {
        rollup->series.capacity = MAX(2 * position, MIN(g->count, FIRST_SERIES));
        rollup->series.items = memory_resize(rollup->series.items, rollup->series.capacity,
                                             sizeof *rollup->series.items);
    }
    const struct stored_metric *metric = &rows->stored->metrics[plan->metric];
    rollup->series.items[rollup->series.count++] =
        (struct rollup_series){g->by_labels ? rows->stored->labels : labels_of(g, plan, variant),
                               metric->unit, metric->direction};
    return position;
}

void groups_free(struct groups *g)
{
    free(g->plans);
    free(g->values);
    free(g->known);
    free(g->varying.items);
    hash_map_free(&g->later_series);
    hash_map_free(&g->variants);
    buffer_free(&g->spelled);
}
