#include "storage/lmdb/write/prune.h"

#include "storage/lmdb/summaries.h"
#include "storage/lmdb/write/losses.h"
#include "storage/lmdb/write/sweep.h"

#include <stdlib.h>

/* A step ends with the block at which it reaches one of these. The first three bound the time for
 * which it holds the write lock, and the last the cases that its snapshot keeps in memory. */
enum {
    STEP_BYTES = 1024 * 1024,
    STEP_DROPPED_ROWS = 32 * 1024,
    STEP_BATCHES = 1024,
    STEP_JUDGED_CHUNKS = 32 * 1024,
};

/* How far the pruning of one segment has come. */
struct segment_progress {
    struct segment stored;
    uint32_t next_case, next_block;
    struct bounds kept; /* of the rows that stay in the blocks before that one */
    uint64_t kept_rows;
    bool ended;
};

struct prune_step {
    struct rows rows; /* of the draft; first, so that they lead to their step */
    const struct pruning *pruning;
    struct segment_progress progress;
    struct chunk_draft draft;
    bool dropped[COLUMN_MAX_ROWS];
    size_t judged_chunks;
    const uint8_t *timeline_outside; /* the last that has no row within the pruning's times */

    struct block_writer block;
    struct buffer blocks; /* for each, its place, its new last case and its sized bytes */
    uint64_t dropped_rows;
    struct losses losses;
    struct bounds emptied; /* of the chunks of which nothing is left */
    struct summariser *summariser;
};

static const double *values_of_draft(struct rows *rows, size_t column)
{
    return draft_values(&((struct prune_step *)rows)->draft, column);
}

static bool concerns(const struct pruning *pruning, const struct chunk *chunk)
{
    return bounds_overlap(bounds_of_chunk(chunk), pruning->within) &&
           (!pruning->cases || id_list_has(pruning->cases, chunk->case_id));
}

static void read_timeline(struct prune_step *step, const struct chunk *chunk)
{
    struct chunk_timeline *timeline = &step->draft.timeline;
    draft_begin(&step->draft, chunk->case_id, chunk_metric_count(chunk));
    if (chunk->count <= step->draft.max_rows && chunk_read_times(chunk, timeline->time_ms) &&
        chunk_read_origins(chunk, chunk_rows(chunk), timeline->origin) &&
        chunk_read_flags(chunk, chunk_rows(chunk), timeline->flags))
        timeline->count = chunk->count;
    else
        txn_damaged(&step->rows.view->txn, "a chunk cannot be decoded");
}

static void read_values(struct prune_step *step, const struct chunk *chunk)
{
    struct txn *txn = &step->rows.view->txn;
    struct bytes columns = chunk->columns;
    for (size_t i = 0; i < step->draft.metric_count && !txn->failed; i++) {
        struct bytes column = read_sized(&columns);
        column_read_doubles(&column, chunk->count, chunk_rows(chunk),
                            draft_values(&step->draft, i));
        if (column.failed)
            txn_damaged(txn, "a chunk cannot be decoded");
    }
}

/* Marks the draft's rows that go, and returns their number. */
static size_t judge(struct prune_step *step)
{
    const struct pruning *pruning = step->pruning;
    struct rows *rows = &step->rows;
    uint32_t case_id = step->draft.case_id;
    rows->stored = catalog_case(rows->view, case_id);
    rows->count = step->draft.timeline.count;
    rows->column_count = step->draft.metric_count;
    rows->timeline++;
    size_t metrics = rows->stored->metric_count, count = 0;
    if (rows->column_count !=
            (pruning->lane >= LANE_MINUTES ? summary_column_count(metrics) : metrics) ||
        metrics > RECORD_MAX_METRICS)
        txn_damaged(&rows->view->txn, "a chunk and its case disagree");
    for (size_t row = 0; row < rows->count && !rows->view->txn.failed; row++) {
        int64_t time_ms = rows->time_ms[row];
        uint64_t batch = origin_batch(rows->origin[row]);
        struct bounds place = {time_ms, time_ms, batch, batch, case_id, case_id};
        step->dropped[row] =
            bounds_overlap(place, pruning->within) && pruning->drops(pruning->context, rows, row);
        count += step->dropped[row];
    }
    step->judged_chunks++;
    return rows->view->txn.failed ? 0 : count;
}

/* A run lies within the bounds of a long segment's every chunk, but in the rows of only a few. */
static bool loses_rows(struct prune_step *step, const struct chunk *chunk)
{
    if (chunk->timeline.at == step->timeline_outside || !concerns(step->pruning, chunk))
        return false;
    read_timeline(step, chunk);
    const struct chunk_timeline *rows = &step->draft.timeline;
    const struct bounds *within = &step->pruning->within;
    size_t first = times_reach(rows->time_ms, 0, rows->count, within->first_ms);
    if (first < rows->count && rows->time_ms[first] <= within->last_ms)
        return judge(step) > 0;
    step->timeline_outside = chunk->timeline.at;
    return false;
}

static void note_kept(struct segment_progress *progress, const struct chunk *chunk)
{
    bounds_widen(&progress->kept, bounds_of_chunk(chunk));
    progress->kept_rows += chunk->count;
}

/* Counts a block as kept, unless it loses a row. The reader is at its first chunk that counts. */
static bool keep_block(struct prune_step *step, struct block_reader block)
{
    struct segment_progress progress = step->progress;
    do {
        if (loses_rows(step, &block.chunk))
            return false;
        note_kept(&progress, &block.chunk);
    } while (block_next(&block));
    step->progress = progress;
    return !block.rest.failed;
}

static void drop_marked_rows(struct prune_step *step, const struct chunk *chunk)
{
    struct chunk_draft *draft = &step->draft;
    struct chunk_timeline *timeline = &draft->timeline;
    bool is_summarised =
        step->summariser && summariser_add(step->summariser, &step->rows, step->dropped);
    timeline->count = 0;
    for (size_t row = 0; row < chunk->count; row++) {
        if (step->dropped[row]) {
            losses_add(&step->losses, &step->rows, row);
            step->dropped_rows++;
            continue;
        }
        size_t at = timeline->count++;
        timeline->time_ms[at] = timeline->time_ms[row];
        timeline->origin[at] = timeline->origin[row];
        timeline->flags[at] = timeline->flags[row];
        for (size_t column = 0; column < draft->metric_count; column++)
            draft_values(draft, column)[at] = draft_values(draft, column)[row];
    }
    if (timeline->count == 0 && !is_summarised)
        bounds_widen(&step->emptied, bounds_of_chunk(chunk));
}

static void rewrite_block(struct prune_step *step, struct block_reader block,
                          struct block_place place)
{
    struct txn *txn = &step->rows.view->txn;
    block_restart(&step->block);
    do {
        read_timeline(step, &block.chunk);
        read_values(step, &block.chunk);
        if (concerns(step->pruning, &block.chunk) && judge(step))
            drop_marked_rows(step, &block.chunk);
        if (step->draft.timeline.count == 0 || txn->failed)
            continue;
        block_prepare(&step->block, &step->draft);
        block_add(&step->block);
        note_kept(&step->progress, &step->block.prepared);
    } while (!txn->failed && block_next(&block));
    if (block.rest.failed)
        txn_damaged(txn, "a block cannot be decoded");
    write_varint(&step->blocks, place.last_case);
    write_varint(&step->blocks, place.number);
    write_varint(&step->blocks, step->block.last_case_id);
    write_sized(&step->blocks, step->block.bytes.data, step->block.bytes.length);
}

static bool is_full(const struct prune_step *step)
{
    return step->blocks.length >= STEP_BYTES || step->dropped_rows >= STEP_DROPPED_ROWS ||
           step->losses.batches.count >= STEP_BATCHES || step->judged_chunks >= STEP_JUDGED_CHUNKS;
}

static void read_step(struct prune_step *step, struct txn *snapshot)
{
    struct segment_progress *progress = &step->progress;
    struct segment_reader reader;
    segment_reader_open(&reader, snapshot, &progress->stored);
    const struct chunk *chunk = segment_seek(&reader, progress->next_case);
    for (; chunk && !is_full(step); chunk = segment_next_block(&reader)) {
        struct block_place place = segment_block_place(&reader);
        if (place.number >= progress->next_block && !keep_block(step, reader.block))
            rewrite_block(step, reader.block, place);
    }
    progress->ended = !chunk;
    if (chunk) {
        progress->next_case = chunk->case_id;
        progress->next_block = segment_block_place(&reader).number;
    } else if (progress->kept_rows + step->dropped_rows != progress->stored.rows) {
        txn_damaged(snapshot, "a segment lacks some of its records");
    }
    segment_reader_close(&reader);
}

/* Bounds that are wider than the rows would bring every later pruning here again. */
static bool must_write(const struct prune_step *step)
{
    const struct segment_progress *progress = &step->progress;
    return step->blocks.length ||
           (progress->ended &&
            memcmp(&progress->kept, &progress->stored.bounds, sizeof progress->kept) != 0);
}

static void write_step(struct prune_step *step, struct view *view)
{
    struct txn *txn = &view->txn;
    struct segment_progress *progress = &step->progress;
    struct segment changed = progress->stored;
    for (struct bytes in = bytes_of(step->blocks.data, step->blocks.length); bytes_left(&in);) {
        struct block_place place;
        place.last_case = (uint32_t)read_varint(&in);
        place.number = (uint32_t)read_varint(&in);
        uint32_t last_case = (uint32_t)read_varint(&in);
        segment_replace_block(txn, &changed, place, last_case, read_sized(&in));
    }
    changed.rows -= step->dropped_rows;
    changed.bounds = progress->ended ? progress->kept : changed.bounds;
    segment_replace(txn, &progress->stored, &changed);
    progress->stored = changed;
    if (step->summariser)
        summariser_write(step->summariser, txn);
    losses_settle(&step->losses, view, step->pruning);
    if (step->emptied.last_case)
        sweep_later(txn, step->emptied.first_case, step->emptied.last_case);
}

static void free_step(struct prune_step *step)
{
    free(step->draft.values);
    block_writer_free(&step->block);
    buffer_free(&step->blocks);
    losses_free(&step->losses);
    summariser_free(step->summariser);
    free(step);
}

/* `*disturbed` says that a merge or another pruning has changed the segment, and nothing was done.
 */
static bool take_step(struct store *store, const struct pruning *pruning,
                      struct segment_progress *progress, bool *disturbed, struct error *err)
{
    struct view *view = view_open(store);
    struct prune_step *step = memory_new(1, sizeof *step);
    const struct chunk_timeline *timeline = &step->draft.timeline;
    step->rows = (struct rows){view, .time_ms = timeline->time_ms, .origin = timeline->origin,
                               .flags = timeline->flags, .values = values_of_draft};
    step->pruning = pruning;
    step->progress = *progress;
    step->block.short_lived = !progress->stored.sealed;
    step->emptied = BOUNDS_NONE;
    step->summariser = pruning->summarises ? summariser_new(pruning->lane) : NULL;
    *disturbed = !segment_is_current(&view->txn, &progress->stored);
    if (!*disturbed)
        read_step(step, &view->txn);
    bool ok = view_ok(view, err);
    view_close(view);
    if (ok && must_write(step)) {
        view = view_begin(store, true);
        *disturbed = !segment_is_current(&view->txn, &progress->stored);
        if (!*disturbed)
            write_step(step, view);
        ok = txn_commit(&view->txn, err);
        view_close(view);
    }
    *progress = step->progress;
    free_step(step);
    return ok;
}

static bool prune_segment(struct store *store, const struct pruning *pruning,
                          const struct segment *segment, bool *disturbed, struct error *err)
{
    struct segment_progress progress = {*segment, .kept = BOUNDS_NONE};
    while (!progress.ended && !*disturbed)
        if (!take_step(store, pruning, &progress, disturbed, err))
            return false;
    return true;
}

static bool find_segment(struct txn *txn, const struct pruning *pruning, uint64_t first_id,
                         struct segment *found)
{
    segment_list segments = {0};
    segments_read(txn, pruning->lane, &segments);
    found->id = UINT64_MAX;
    for (size_t i = 0; i < segments.count; i++)
        if (segments.items[i].id >= first_id && segments.items[i].id < found->id &&
            bounds_overlap(segments.items[i].bounds, pruning->within))
            *found = segments.items[i];
    free(segments.items);
    return found->id != UINT64_MAX;
}

/* Goes by id, because a segment that a merge makes has a greater one than its inputs. */
static bool prune_segments(struct store *store, const struct pruning *pruning, struct error *err)
{
    struct error damage = {0};
    for (uint64_t first_id = 1;;) {
        struct txn txn;
        struct segment segment;
        txn_begin(&txn, store, false);
        bool more = find_segment(&txn, pruning, first_id, &segment), disturbed = false;
        if (!txn_commit(&txn, err) || !more)
            return !txn.failed && met_no_damage(&damage, err);
        bool ok = prune_segment(store, pruning, &segment, &disturbed, err);
        if (!go_past_damage(ok, err, &damage))
            return false;
        first_id = ok && disturbed ? segment.id : segment.id + 1;
    }
}

bool prune(struct store *store, const struct pruning *pruning, struct error *err)
{
    store->prunings++;
    bool ok = prune_segments(store, pruning, err);
    store->prunings--;
    return ok;
}
