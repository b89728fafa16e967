/* A segment holds the records of some consecutive batches, as blocks keyed by segment and case.
 * A head is the segment of one batch; sealing merges segments into one. A merge moves the lowest
 * cases of its inputs to the end of its output, and a pruning replaces blocks. */
#pragma once

#include "storage/codec/chunk.h"
#include "storage/lmdb/txn.h"

/* Telemetry has segments of its own, or its volume would cut the results' chunks short. */
enum segment_lane {
    LANE_RESULTS,
    LANE_TELEMETRY,
    LANE_MINUTES, /* summaries of expired telemetry */
    LANE_HOURS,
    LANE_COUNT,
};

/* Inclusive bounds on rows. */
struct bounds {
    int64_t first_ms, last_ms;
    uint64_t first_batch, last_batch;
    uint32_t first_case, last_case;
};

#define BOUNDS_ALL ((struct bounds){0, TIME_MAX_MS, 0, UINT64_MAX, 0, UINT32_MAX})
#define BOUNDS_NONE ((struct bounds){TIME_MAX_MS, 0, UINT64_MAX, 0, UINT32_MAX, 0})

static inline void bounds_widen(struct bounds *bounds, struct bounds other)
{
    bounds->first_ms = MIN(bounds->first_ms, other.first_ms);
    bounds->last_ms = MAX(bounds->last_ms, other.last_ms);
    bounds->first_batch = MIN(bounds->first_batch, other.first_batch);
    bounds->last_batch = MAX(bounds->last_batch, other.last_batch);
    bounds->first_case = MIN(bounds->first_case, other.first_case);
    bounds->last_case = MAX(bounds->last_case, other.last_case);
}

bool bounds_overlap(struct bounds a, struct bounds b);

static inline struct bounds bounds_of_chunk(const struct chunk *chunk)
{
    return (struct bounds){chunk->first_ms,   chunk->last_ms, chunk->first_batch,
                           chunk->last_batch, chunk->case_id, chunk->case_id};
}

struct segment {
    uint64_t id;
    enum segment_lane lane;
    bool sealed;
    struct bounds bounds;
    uint64_t rows, bytes;
};

typedef ARRAY(struct segment) segment_list;

/* Appends the lane's segments, oldest first. The caller frees the items. */
void segments_read(struct txn *, enum segment_lane, segment_list *);
void segment_delete(struct txn *, const struct segment *);
/* Whether it is still stored, with the same rows. */
bool segment_is_current(struct txn *, const struct segment *);
/* Takes away the cases before `first_case`, which have this many rows, and with its last rows the
 * segment. Their chunks may stay in the first block, where readers pass over them. */
void segment_trim(struct txn *, struct segment *, uint32_t first_case, uint64_t rows);

/* Where a block lies in its segment. Both numbers ascend. */
struct block_place {
    uint32_t last_case, number;
};

/* Puts other bytes in a block's place, or with none removes it. Only `segment->bytes` follows. */
void segment_replace_block(struct txn *, struct segment *, struct block_place, uint32_t last_case,
                           struct bytes);
/* Stores what a segment has become, and deletes it if it has no rows. */
void segment_replace(struct txn *, const struct segment *stored, const struct segment *changed);

struct segment_writer {
    struct txn *txn;    /* NULL: blocks are held until segment_writer_release() */
    struct buffer held; /* for each, its last case and its sized bytes */
    struct segment segment;
    struct block_writer block;
    uint32_t block_count;
    struct chunk_draft draft; /* the caller fills it; last, like its rows */
};

struct segment_writer *segment_writer_new(struct txn *, enum segment_lane, bool sealed);
/* Adds a row to the draft and returns its position, at which the caller sets its values. */
size_t segment_add_row(struct segment_writer *, uint32_t case_id, size_t column_count,
                       int64_t time_ms, uint64_t origin, uint64_t flags);
/* Turns the draft's rows, if any, into a chunk, and empties the draft. */
void segment_write_draft(struct segment_writer *);
/* Adds a chunk of another segment as it is. The draft must be empty. */
void segment_copy_chunk(struct segment_writer *, const struct chunk *);
/* Writes the rest and frees the writer. */
void segment_writer_finish(struct segment_writer *);
/* Stores what a writer without a transaction has so far, and can be called again later. `stored`
 * is zeroed at first, and follows the segment as it is stored. */
void segment_writer_release(struct segment_writer *, struct txn *, struct segment *stored);
void segment_writer_free(struct segment_writer *);

/* Moves forward through a segment's chunks. Its first move must be a seek. */
struct segment_reader {
    struct db_walk walk;
    struct block_reader block;
    uint64_t segment_id;
    uint32_t first_case, last_case, block_last_case;
    bool at_chunk, ended;
};

void segment_reader_open(struct segment_reader *, struct txn *, const struct segment *);
/* The current chunk if its case is at least `case_id`, else the first such. NULL at the end. */
const struct chunk *segment_seek(struct segment_reader *, uint32_t case_id);
const struct chunk *segment_next(struct segment_reader *);
/* The first chunk of the next block. */
const struct chunk *segment_next_block(struct segment_reader *);
/* Of the current chunk. */
struct block_place segment_block_place(const struct segment_reader *);
void segment_reader_close(struct segment_reader *);
