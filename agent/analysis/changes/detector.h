/* Turns a peer group's steps and lasting taints into changes with their evidence. Pure. */
#pragma once

#include "agent/analysis/changes/evidence.h"
#include "agent/analysis/changes/peer_groups_read.h"
#include "agent/analysis/changes/stepped_series.h"

struct detector {
    const struct analysis_config *config;
    struct run_table *run_table;
    struct arena *arena;       /* of the changes, whose places have the runs of that table */
    change_list *changes;      /* with no cause or time yet */
    ARRAY(const char *) texts; /* of the changes, each once */
    struct hash_map text_positions;
};

/* Adds those of one of the stepped series, which are the peer group's in its order. */
void detect_changes(struct detector *, const struct peer_group *, const struct stepped_series *,
                    size_t own);

/* Call it at the end, and when the arena is freed. */
void detector_forget_texts(struct detector *);

/* For detect_taints(). */
struct change *detector_add(struct detector *, const struct series *);
struct change_place detector_place(const struct point *before, const struct point *after,
                                   double chance);
/* Adds the stretches in which the series' results keep being tainted. */
void detect_taints(struct detector *, const struct peer_group *, const struct series *);
