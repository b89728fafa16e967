/* A view's insides, for this folder. An append wraps its transaction in one too. */
#pragma once

#include "storage/engine.h"
#include "storage/lmdb/cache.h"
#include "storage/lmdb/segment.h"

struct stored_run {
    struct run run;
    struct hash identity; /* of its id and commit */
};

struct view {
    struct view_base base;
    struct txn txn;
    struct view *twin;
    struct arena arena;
    const struct value *shapes;
    struct cache words, metric_lists, environments, cases, shapes_read, entries;
    struct buffer spelled; /* scratch */
    uint64_t timelines;    /* counts those that scans have handed out */
    bool has_excluded_spans;
    ARRAY(struct time_span) excluded_spans;

    ARRAY(struct arena *) selection_arenas;
    struct glanced_run *glanced; /* NULL, or the latest runs of batches that are not kept */

    struct arena details_arena;
    struct hash_map detail_positions; /* by batch and key; the key 0 marks a loaded batch */
    ARRAY(struct bytes) details;
};

struct view *view_begin(struct store *, bool writing);
/* The same snapshot for another thread, closed with the view. NULL if there has been a write. */
struct view *view_twin(struct view *);

/* What makes a record the same as another in this store. */
struct hash row_identity(uint32_t case_id, int64_t time_ms, uint64_t flags, struct hash run,
                         const double *values, size_t count);
struct hash rows_identity(struct rows *, size_t row);

static inline uint64_t details_key(struct hash identity)
{
    return identity.low | 1;
}

/* view_scan() within bounds. */
bool scan_within(const struct selection *, struct bounds,
                 bool (*visit)(void *context, struct rows *, struct error *), void *context,
                 struct error *);

struct case_range {
    uint32_t first, last;
};

typedef ARRAY(struct case_range) case_ranges; /* ascending, and apart */

#define EVERY_CASE (&(case_ranges){&(struct case_range){0, UINT32_MAX}, 1})

/* The same for the cases in the ranges, in place of the selection's unless they are NULL. */
bool scan_case_ranges(const struct selection *, const case_ranges *, struct bounds,
                      bool (*visit)(void *context, struct rows *, struct error *), void *context,
                      struct error *);
/* The cases that the index leaves a selection to read, or SIZE_MAX if it is of no help. */
size_t select_count_candidates(struct view *, const struct filter *);
/* view_select() without curation or shares, which may leave out cases beyond the ranges. */
struct selection select_within(struct view *, const struct filter *, const case_ranges *);
/* view_scan() of these lanes. */
bool scan_lanes(const struct selection *, enum segment_lane first, enum segment_lane last,
                bool (*visit)(void *context, struct rows *, struct error *), void *context,
                struct error *);
/* Every row of one segment. */
bool scan_segment(struct view *, const struct segment *,
                  bool (*visit)(void *context, struct rows *, struct error *), void *context,
                  struct error *);
