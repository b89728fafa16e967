#include "agent/analysis/compare/unmatched.h"

#include "agent/analysis/keys.h"
#include "proto/base/text.h"

static struct unmatched_hardware pair_of(const struct observation *observation, bool by_suite)
{
    const struct labels *labels = &observation->stored->labels;
    return (struct unmatched_hardware){by_suite ? labels_get(labels, "suite") : NULL,
                                       labels_get(labels, "hardware")};
}

/* Neighbours mostly share their texts, and so their answer. */
static bool is_same(struct unmatched_hardware a, struct unmatched_hardware b)
{
    return a.suite == b.suite && a.hardware == b.hardware;
}

static struct hash suite_key(const char *suite)
{
    return hash_join_text((struct hash){0}, suite);
}

static struct hash pair_key(const char *suite, const char *hardware)
{
    return hash_join_text(suite_key(suite), hardware);
}

static bool has(const struct hash_map *set, struct hash key)
{
    return hash_map_get(set, key, &(size_t){0});
}

/* A record that names no hardware, such as the failure of a whole command, may be of any. */
static bool ran_only_elsewhere(const struct hash_map *ran, struct unmatched_hardware pair)
{
    return pair.hardware && has(ran, suite_key(pair.suite)) &&
           !has(ran, pair_key(pair.suite, pair.hardware)) &&
           !has(ran, pair_key(pair.suite, NULL)) && !has(ran, pair_key(NULL, NULL));
}

/* The suites that both sides ran on the same hardware. */
static struct hash_map common_suites(const struct hash_map *ran, const observation_list *base,
                                     bool by_suite)
{
    struct hash_map common = {0};
    struct unmatched_hardware last = {0};
    for (size_t i = 0; i < base->count; i++) {
        struct unmatched_hardware pair = pair_of(&base->items[i], by_suite);
        if (pair.hardware && !is_same(pair, last) && has(ran, pair_key(pair.suite, pair.hardware)))
            hash_map_intern(&common, suite_key(pair.suite), 0);
        last = pair;
    }
    return common;
}

static bool must_stay(struct unmatched_rules rules, const struct hash_map *common,
                      struct unmatched_hardware pair)
{
    const struct condition *required = rules.required;
    return (rules.needs_common && !has(common, suite_key(pair.suite))) ||
           (required &&
            text_find(pair.hardware, required->any_of.items, required->any_of.count) >= 0);
}

int unmatched_compare(const void *a, const void *b)
{
    const struct unmatched_hardware *x = a, *y = b;
    int order = strcmp(x->suite ? x->suite : "", y->suite ? y->suite : "");
    return order ? order : strcmp(x->hardware, y->hardware);
}

unmatched_list unmatched_take_out(struct arena *arena, observation_list sides[SIDE_COUNT],
                                  struct unmatched_rules rules)
{
    struct hash_map ran = {0}, listed = {0};
    struct unmatched_hardware last = {0};
    for (size_t i = 0; i < sides[SIDE_NEW].count; i++) {
        struct unmatched_hardware pair = pair_of(&sides[SIDE_NEW].items[i], rules.by_suite);
        if (i > 0 && is_same(pair, last))
            continue;
        hash_map_intern(&ran, suite_key(pair.suite), 0);
        hash_map_intern(&ran, pair_key(pair.suite, pair.hardware), 0);
        last = pair;
    }
    unmatched_list list = {0};
    observation_list *base = &sides[SIDE_BASE];
    struct hash_map common = common_suites(&ran, base, rules.by_suite);
    size_t kept = 0;
    bool unmatched = false;
    for (size_t i = 0; i < base->count; i++) {
        struct unmatched_hardware pair = pair_of(&base->items[i], rules.by_suite);
        if (i == 0 || !is_same(pair, last))
            unmatched = ran_only_elsewhere(&ran, pair) && !must_stay(rules, &common, pair);
        last = pair;
        if (!unmatched)
            base->items[kept++] = base->items[i];
        else if (hash_map_intern(&listed, pair_key(pair.suite, pair.hardware), i) == i)
            *arena_push(arena, &list) = pair;
    }
    base->count = kept;
    hash_map_free(&ran);
    hash_map_free(&common);
    hash_map_free(&listed);
    array_sort(list.items, list.count, sizeof *list.items, unmatched_compare);
    return list;
}
