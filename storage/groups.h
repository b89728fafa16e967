/* Which series of a rollup a row belongs to. That has two parts: the group of its case, and the
 * keys that vary from row to row. */
#pragma once

#include "storage/rollup.h"

enum row_part {
    ROW_PART_NONE,     /* no key varies */
    ROW_PART_TIMELINE, /* the same for all cases that share the timeline */
    ROW_PART_OWN,
};

struct group_plan {
    const char **values; /* the case's, for each key */
    uint32_t group;      /* groups are numbered as they first appear */
    uint16_t metric;
    uint8_t row_part;
};

struct groups {
    struct arena *arena; /* for the series' labels */
    bool by_labels;      /* every series by itself */
    ARRAY(struct group_key {
        const char *name;
        bool varies;
    })
    keys;                     /* sorted */
    struct group_plan *plans; /* for each selected case */
    const char **values;      /* what all plans point into; NULL in the other half of a split */
    bool mixed_units;         /* the cases differ in the metric's unit or direction */

    size_t count, first;          /* of the groups that these cases have */
    struct group_series *known;   /* for each of them */
    struct hash_map later_series; /* by group and variant, where `known` has no room */
    struct hash_map variants;     /* by the hash of their values */
    ARRAY(const char **) varying; /* for each variant, the values of the keys that vary */
    struct buffer spelled;
    char *room; /* of the arena */
    size_t room_bytes;
};

void groups_init(struct groups *, const struct rollup_query *, const struct selection *,
                 struct arena *);
/* Moves about half of the cases, with all others of their series, to an empty selection. It moves
 * none if the halves would be too unequal. */
void groups_split(struct groups *, struct selection *, struct groups *other,
                  struct selection *other_selection, struct arena *other_arena);
/* A number that stands for a row's values of the keys that vary. */
uint32_t groups_variant(struct groups *, const struct rows *, size_t row);
/* The series' position in the rollup. A new one takes the unit and direction of these rows. */
size_t groups_series(struct groups *, const struct rows *, uint32_t variant, struct rollup *);
/* arena_new() for the many small parts of series, with fewer calls. The size is a multiple of 8. */
static inline void *groups_take_room(struct groups *g, size_t bytes)
{
    if (bytes > g->room_bytes || !g->room) {
        g->room_bytes = MAX(bytes, MIN(g->arena->total, 8 * 1024));
        g->room = arena_new(g->arena, g->room_bytes, 1);
    }
    g->room_bytes -= bytes;
    g->room += bytes;
    return g->room - bytes;
}
void groups_free(struct groups *);
