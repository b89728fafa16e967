#include "storage/lmdb/write/merge.h"

#include "storage/interruption.h"

#include <stdlib.h>

/* Each step costs a sync, but the file grows by a few steps before their inputs' pages are free. */
enum {
    MIN_STEP_BYTES = 256 * 1024,
    MAX_STEP_BYTES = 1024 * 1024,
    STEPS_A_STORE = 32,
    SHORT_ROWS = 32,
};

#define NO_CASE UINT32_MAX

struct input {
    struct segment segment; /* as it is stored; without rows once it is gone */
    struct segment_reader reader;
    const struct chunk *chunk; /* NULL at the end */
    uint64_t taken_rows;       /* in this step */

    /* For a short chunk, decoding the timeline again would cost more than all the rest. */
    const uint8_t *timeline_bytes;
    int64_t time_ms[SHORT_ROWS];
    uint64_t origin[SHORT_ROWS], flags[SHORT_ROWS];
};

struct merge {
    struct input *inputs;
    size_t count;
    struct segment_writer *writer;
    struct segment output; /* as it is stored */

    /* Neighbouring cases tend to be a host's, and so to lie in the same few inputs. */
    ARRAY(struct input *) active;
    uint32_t first_idle_case; /* of all other inputs */
};

static uint32_t case_of(const struct input *input)
{
    return input->chunk ? input->chunk->case_id : NO_CASE;
}

/* The lowest case that is left. Every input that has it is then active. */
static uint32_t next_case(struct merge *m)
{
    uint32_t lowest = m->first_idle_case;
    for (size_t i = 0; i < m->active.count; i++)
        lowest = MIN(lowest, case_of(m->active.items[i]));
    if (lowest < m->first_idle_case)
        return lowest;
    m->active.count = 0;
    m->first_idle_case = NO_CASE;
    for (struct input *input = m->inputs; input < m->inputs + m->count; input++) {
        if (case_of(input) == lowest)
            *array_push(&m->active) = input;
        else
            m->first_idle_case = MIN(m->first_idle_case, case_of(input));
    }
    return lowest;
}

static bool read_timeline(const struct chunk *chunk, int64_t *time_ms, uint64_t *origin,
                          uint64_t *flags)
{
    return chunk_read_times(chunk, time_ms) &&
           chunk_read_origins(chunk, chunk_rows(chunk), origin) &&
           chunk_read_flags(chunk, chunk_rows(chunk), flags);
}

static bool take_timeline(struct input *input, struct chunk_timeline *rows)
{
    const struct chunk *chunk = input->chunk;
    size_t at = rows->count;
    if (chunk->count > SHORT_ROWS)
        return read_timeline(chunk, rows->time_ms + at, rows->origin + at, rows->flags + at);
    if (chunk->timeline.at != input->timeline_bytes &&
        !read_timeline(chunk, input->time_ms, input->origin, input->flags))
        return false;
    input->timeline_bytes = chunk->timeline.at;
    for (size_t i = 0; i < chunk->count; i++) {
        rows->time_ms[at + i] = input->time_ms[i];
        rows->origin[at + i] = input->origin[i];
        rows->flags[at + i] = input->flags[i];
    }
    return true;
}

static bool take_chunk(struct segment_writer *writer, struct input *input)
{
    const struct chunk *chunk = input->chunk;
    struct chunk_draft *draft = &writer->draft;
    struct chunk_timeline *rows = &draft->timeline;
    if (rows->count + chunk->count > draft->max_rows)
        segment_write_draft(writer);
    if (chunk->count > draft->max_rows || !take_timeline(input, rows))
        return false;
    struct bytes columns = chunk->columns;
    for (size_t metric = 0; metric < draft->metric_count; metric++) {
        struct bytes column = read_sized(&columns);
        column_read_doubles(&column, chunk->count, chunk_rows(chunk),
                            draft_values(draft, metric) + rows->count);
        if (column.failed)
            return false;
    }
    rows->count += chunk->count;
    return true;
}

static bool is_in_one_input(const struct merge *m, uint32_t case_id)
{
    size_t inputs = 0;
    for (size_t i = 0; i < m->active.count && inputs < 2; i++)
        inputs += case_of(m->active.items[i]) == case_id;
    return inputs == 1;
}

/* The more cases a fleet has, the more often a merge has nothing to join a chunk with. */
static void take_case(struct merge *m, uint32_t case_id, struct txn *snapshot)
{
    struct segment_writer *writer = m->writer;
    bool may_copy = is_in_one_input(m, case_id);
    for (size_t i = 0; i < m->active.count; i++) {
        struct input *input = m->active.items[i];
        for (; case_of(input) == case_id; input->chunk = segment_next(&input->reader)) {
            input->taken_rows += input->chunk->count;
            may_copy = may_copy && block_may_copy(&writer->block, input->chunk);
            if (may_copy) {
                segment_copy_chunk(writer, input->chunk);
                continue;
            }
            if (writer->draft.case_id != case_id)
                draft_begin(&writer->draft, case_id, chunk_metric_count(input->chunk));
            if (!take_chunk(writer, input))
                txn_damaged(snapshot, "a chunk cannot be decoded");
        }
    }
    segment_write_draft(writer);
}

static bool is_undisturbed(const struct merge *m, struct txn *txn)
{
    for (size_t i = 0; i < m->count; i++)
        if (m->inputs[i].segment.rows && !segment_is_current(txn, &m->inputs[i].segment))
            return false;
    return !m->output.rows || segment_is_current(txn, &m->output);
}

/* Fills the writer from a snapshot, without the write lock. Returns the first case that is left. */
static uint32_t read_step(struct merge *m, struct txn *snapshot)
{
    for (struct input *input = m->inputs; input < m->inputs + m->count; input++) {
        segment_reader_open(&input->reader, snapshot, &input->segment);
        input->chunk = segment_seek(&input->reader, 0);
        input->timeline_bytes = NULL;
        input->taken_rows = 0;
    }
    m->active.count = 0;
    m->first_idle_case = NO_CASE;
    for (size_t i = 0; i < m->count; i++)
        m->first_idle_case = MIN(m->first_idle_case, case_of(&m->inputs[i]));
    uint64_t share = txn_used_bytes(snapshot) / STEPS_A_STORE,
             step_bytes = MAX(MIN_STEP_BYTES, MIN(share, MAX_STEP_BYTES));
    uint32_t case_id;
    while ((case_id = next_case(m)) != NO_CASE && !snapshot->failed &&
           m->writer->held.length < step_bytes)
        take_case(m, case_id, snapshot);
    for (struct input *input = m->inputs; input < m->inputs + m->count; input++) {
        if ((input->chunk == NULL) != (input->taken_rows == input->segment.rows) ||
            input->taken_rows > input->segment.rows)
            txn_damaged(snapshot, "a segment lacks some of its records");
        segment_reader_close(&input->reader);
    }
    return case_id;
}

static void write_step(struct merge *m, struct txn *txn, uint32_t first_case_left)
{
    for (struct input *input = m->inputs; input < m->inputs + m->count; input++)
        if (input->taken_rows)
            segment_trim(txn, &input->segment, first_case_left, input->taken_rows);
    segment_writer_release(m->writer, txn, &m->output);
}

static bool step(struct merge *m, struct store *store, bool *more, struct error *err)
{
    struct txn txn;
    txn_begin(&txn, store, false);
    bool go_on = is_undisturbed(m, &txn);
    uint32_t first_case_left = go_on ? read_step(m, &txn) : NO_CASE;
    *more = false;
    if (!txn_commit(&txn, err) || !go_on)
        return !txn.failed;
    txn_begin(&txn, store, true);
    if (is_undisturbed(m, &txn)) {
        write_step(m, &txn, first_case_left);
        *more = first_case_left != NO_CASE;
    }
    return txn_commit(&txn, err);
}

bool merge_segments(struct store *store, const struct segment *segments, size_t count,
                    struct merge_manner manner, struct error *err)
{
    struct merge m = {.inputs = memory_new(count, sizeof *m.inputs),
                      .count = count,
                      .writer = segment_writer_new(NULL, segments[0].lane, true)};
    m.writer->block.short_lived = manner.short_lived;
    for (size_t i = 0; i < count; i++)
        m.inputs[i].segment = segments[i];
    bool ok = true;
    for (bool more = true; ok && more && !(manner.gives_way && store->prunings);)
        ok = interruption_check(err) && step(&m, store, &more, err);
    segment_writer_free(m.writer);
    free(m.active.items);
    free(m.inputs);
    return ok;
}
