/* Chunks hold the records of one case as columns, in order of time. Blocks hold chunks in order
 * of case, and spell a timeline that several share once. Pure. */
#pragma once

#include "storage/codec/column.h"
#include "storage/codec/row.h"

/* The columns that say when and whence. The cases of one suite and host tend to share them. */
struct chunk_timeline {
    size_t count;
    int64_t time_ms[COLUMN_MAX_ROWS];
    uint64_t origin[COLUMN_MAX_ROWS], flags[COLUMN_MAX_ROWS];
};

/* A chunk as it lies in a block. */
struct chunk {
    uint32_t case_id;
    size_t count;
    int64_t first_ms, last_ms;
    uint64_t first_batch, last_batch;
    uint64_t any_flags; /* the rows' flags, ORed */
    struct bytes timeline, columns;
};

struct block_reader {
    struct bytes all, rest;
    struct chunk chunk;
    uint64_t timeline_offset; /* of the chunk */
};

void block_open(struct block_reader *, struct bytes bytes);
/* False at the end, and with `rest.failed` set if the block is damaged. */
bool block_next(struct block_reader *);
/* Passes over the next chunks of lower cases. Only block_next() makes `chunk` valid again. */
void block_skip_to(struct block_reader *, uint32_t case_id);

static inline struct row_range chunk_rows(const struct chunk *chunk)
{
    return (struct row_range){0, chunk->count};
}

/* Each is false if the chunk is damaged. The rows of a range are stored from position 0 on. */
bool chunk_read_times(const struct chunk *, int64_t *time_ms);
bool chunk_read_origins(const struct chunk *, struct row_range, uint64_t *origin);
bool chunk_read_flags(const struct chunk *, struct row_range, uint64_t *flags);

static inline struct bytes chunk_column_at(const struct bytes *columns, size_t position)
{
    struct bytes rest = {columns->at, columns->end, columns->failed};
    for (size_t i = 0; i < position; i++)
        read_sized(&rest);
    return read_sized(&rest);
}

/* A metric's column of doubles, for the reads of column.h. */
static inline struct bytes chunk_column(const struct chunk *chunk, size_t metric)
{
    return chunk_column_at(&chunk->columns, metric);
}

size_t chunk_metric_count(const struct chunk *);

/* Rows on their way into a chunk, in any order. A zeroed one is ready for draft_begin(). */
struct chunk_draft {
    uint32_t case_id;
    size_t metric_count, max_rows;
    double *values; /* `max_rows` for each metric */
    size_t values_capacity;
    struct chunk_timeline timeline;
};

void draft_begin(struct chunk_draft *, uint32_t case_id, size_t metric_count);

static inline double *draft_values(const struct chunk_draft *draft, size_t metric)
{
    return draft->values + metric * draft->max_rows;
}

/* A zeroed one is empty. */
struct block_writer {
    bool short_lived; /* so that speed counts for more than size */
    struct buffer bytes;
    uint32_t last_case_id;
    struct hash_map timelines; /* their offsets */
    struct chunk prepared;     /* its case, count and bounds */
    struct buffer timeline, columns;
    struct buffer timeline_rows;    /* the same timeline before its encoding */
    const uint8_t *copied_timeline; /* or where it was copied from */
    size_t timeline_offset;         /* 0 if the block lacks it */
};

/* Sorts the draft by time and encodes it, ready for block_add(). Returns about its size. */
size_t block_prepare(struct block_writer *, struct chunk_draft *);
/* Whether encoding a chunk of another block again would gain nothing. */
bool block_may_copy(const struct block_writer *, const struct chunk *);
/* block_prepare() for such a chunk. Its bytes must stay until the block is restarted. */
size_t block_prepare_copy(struct block_writer *, const struct chunk *);
/* Adds the prepared chunk. Cases must not descend. */
void block_add(struct block_writer *);
/* Starts the next block, and keeps a prepared chunk. */
void block_restart(struct block_writer *);
void block_writer_free(struct block_writer *);
