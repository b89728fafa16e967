/*   block    = chunk...
 *   chunk    = case delta, timeline offset (0: sized timeline follows), sized(sized column...)
 *   timeline = count, first time, time span, first batch, batch span, any flags,
 *              sized columns of times, batches, run positions and flags
 */
#include "storage/codec/chunk.h"

#include <stdlib.h>

enum timeline_column {
    TIMELINE_TIMES,
    TIMELINE_BATCHES,
    TIMELINE_RUN_POSITIONS,
    TIMELINE_FLAGS,
};

enum {
    DRAFT_MAX_VALUES = 64 * 1024,
    PLAIN_MAX_ROWS = 3,
};

void block_open(struct block_reader *block, struct bytes bytes)
{
    *block = (struct block_reader){.all = bytes, .rest = bytes};
}

static bool read_timeline_header(struct bytes timeline, struct chunk *chunk)
{
    chunk->count = read_varint(&timeline);
    uint64_t first_ms = read_varint(&timeline), span_ms = read_varint(&timeline);
    chunk->first_batch = read_varint(&timeline);
    chunk->last_batch = chunk->first_batch + read_varint(&timeline);
    chunk->any_flags = read_varint(&timeline);
    chunk->first_ms = (int64_t)first_ms;
    chunk->last_ms = (int64_t)(first_ms + span_ms);
    chunk->timeline = timeline;
    return !timeline.failed && chunk->count > 0 && chunk->count <= COLUMN_MAX_ROWS &&
           first_ms <= TIME_MAX_MS && span_ms <= TIME_MAX_MS - first_ms;
}

bool block_next(struct block_reader *block)
{
    struct bytes *rest = &block->rest;
    if (bytes_left(rest) == 0)
        return false;
    block->chunk.case_id += (uint32_t)read_varint(rest);
    uint64_t offset = read_varint(rest);
    if (!offset || offset != block->timeline_offset) {
        struct bytes earlier = block->all;
        read_bytes(&earlier, offset);
        block->timeline_offset = offset ? offset : (uint64_t)(rest->at - block->all.at);
        if (!read_timeline_header(read_sized(offset ? &earlier : rest), &block->chunk))
            bytes_fail(rest);
    }
    block->chunk.columns = read_sized(rest);
    return !rest->failed;
}

void block_skip_to(struct block_reader *block, uint32_t case_id)
{
    struct bytes rest = block->rest;
    for (uint32_t id = block->chunk.case_id; bytes_left(&rest);) {
        id += (uint32_t)read_varint(&rest);
        if (id >= case_id)
            return;
        if (!read_varint(&rest))
            read_sized(&rest);
        read_sized(&rest);
        block->rest = rest;
        block->chunk.case_id = id;
    }
}

static bool read_integers(const struct chunk *chunk, enum timeline_column which,
                          struct row_range range, int64_t *numbers)
{
    struct bytes column = chunk_column_at(&chunk->timeline, which);
    column_read_integers(&column, chunk->count, range, numbers);
    return !column.failed;
}

bool chunk_read_times(const struct chunk *chunk, int64_t *time_ms)
{
    bool sound = read_integers(chunk, TIMELINE_TIMES, chunk_rows(chunk), time_ms);
    /* Times within bounds ascend if no difference between them has its sign bit set. */
    uint64_t signs = 0;
    for (size_t i = 1; i < chunk->count; i++)
        signs |= (uint64_t)time_ms[i] | ((uint64_t)time_ms[i] - (uint64_t)time_ms[i - 1]);
    return sound && signs >> 63 == 0 && time_ms[0] == chunk->first_ms &&
           time_ms[chunk->count - 1] == chunk->last_ms;
}

bool chunk_read_origins(const struct chunk *chunk, struct row_range range, uint64_t *origin)
{
    int64_t run_positions[COLUMN_MAX_ROWS];
    bool sound = read_integers(chunk, TIMELINE_BATCHES, range, (int64_t *)origin);
    sound &= read_integers(chunk, TIMELINE_RUN_POSITIONS, range, run_positions);
    for (size_t i = 0; i < range.end - range.first; i++)
        origin[i] = origin_of(origin[i], origin_run((uint64_t)run_positions[i]));
    return sound;
}

bool chunk_read_flags(const struct chunk *chunk, struct row_range range, uint64_t *flags)
{
    if (chunk->any_flags == 0) {
        memset(flags, 0, (range.end - range.first) * sizeof *flags);
        return true;
    }
    bool sound = read_integers(chunk, TIMELINE_FLAGS, range, (int64_t *)flags);
    for (size_t i = 0; i < range.end - range.first; i++)
        sound &= row_status(flags[i]) < STATUS_COUNT;
    return sound;
}

size_t chunk_metric_count(const struct chunk *chunk)
{
    size_t count = 0;
    for (struct bytes columns = chunk->columns; bytes_left(&columns); count++)
        read_sized(&columns);
    return count;
}

void draft_begin(struct chunk_draft *draft, uint32_t case_id, size_t metric_count)
{
    bool is_wide = metric_count > DRAFT_MAX_VALUES / COLUMN_MAX_ROWS;
    draft->case_id = case_id;
    draft->metric_count = metric_count;
    draft->max_rows = is_wide ? DRAFT_MAX_VALUES / metric_count : COLUMN_MAX_ROWS;
    draft->timeline.count = 0;
    if (draft->values_capacity < metric_count * draft->max_rows) {
        draft->values_capacity = metric_count * draft->max_rows;
        draft->values = memory_resize(draft->values, draft->values_capacity, sizeof(double));
    }
}

struct row_order {
    int64_t time_ms;
    size_t row;
};

static int compare_rows(const void *a, const void *b)
{
    const struct row_order *x = a, *y = b;
    return x->time_ms != y->time_ms ? COMPARE(x->time_ms, y->time_ms) : COMPARE(x->row, y->row);
}

static void reorder(void *column, const struct row_order *order, size_t count)
{
    uint64_t sorted[COLUMN_MAX_ROWS];
    for (size_t i = 0; i < count; i++)
        memcpy(&sorted[i], (char *)column + order[i].row * sizeof *sorted, sizeof *sorted);
    memcpy(column, sorted, count * sizeof *sorted);
}

static void sort_by_time(struct chunk_draft *draft)
{
    struct chunk_timeline *timeline = &draft->timeline;
    size_t count = timeline->count, ascending = 1;
    while (ascending < count && timeline->time_ms[ascending - 1] <= timeline->time_ms[ascending])
        ascending++;
    if (ascending >= count)
        return;
    struct row_order order[COLUMN_MAX_ROWS];
    for (size_t i = 0; i < count; i++)
        order[i] = (struct row_order){timeline->time_ms[i], i};
    array_sort(order, count, sizeof *order, compare_rows);
    reorder(timeline->time_ms, order, count);
    reorder(timeline->origin, order, count);
    reorder(timeline->flags, order, count);
    for (size_t metric = 0; metric < draft->metric_count; metric++)
        reorder(draft_values(draft, metric), order, count);
}

static void write_timeline_header(struct buffer *out, const struct chunk *chunk)
{
    write_varint(out, chunk->count);
    write_varint(out, (uint64_t)chunk->first_ms);
    write_varint(out, (uint64_t)(chunk->last_ms - chunk->first_ms));
    write_varint(out, chunk->first_batch);
    write_varint(out, chunk->last_batch - chunk->first_batch);
    write_varint(out, chunk->any_flags);
}

static void write_timeline(struct buffer *out, const struct chunk_timeline *timeline)
{
    size_t count = timeline->count;
    int64_t batches[COLUMN_MAX_ROWS], run_positions[COLUMN_MAX_ROWS];
    uint64_t first_batch = UINT64_MAX, last_batch = 0, any_flags = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t batch = origin_batch(timeline->origin[i]);
        first_batch = batch < first_batch ? batch : first_batch;
        last_batch = batch > last_batch ? batch : last_batch;
        batches[i] = (int64_t)batch;
        run_positions[i] = (int64_t)origin_run(timeline->origin[i]);
        any_flags |= timeline->flags[i];
    }
    write_timeline_header(out, &(struct chunk){0, count, timeline->time_ms[0],
                                               timeline->time_ms[count - 1], first_batch,
                                               last_batch, any_flags});
    const int64_t *columns[] = {timeline->time_ms, batches, run_positions,
                                (const int64_t *)timeline->flags};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        size_t start = begin_sized(out);
        column_write_integers(out, columns[i], count);
        end_sized(out, start);
    }
}

/* Neighbouring cases tend to have one timeline, and comparing is cheaper than encoding. */
static bool has_new_timeline(struct block_writer *block, const struct chunk_timeline *timeline)
{
    size_t count = timeline->count;
    uint64_t changes = count * 3 * sizeof(uint64_t) ^ block->timeline_rows.length;
    block->timeline_rows.length = 0;
    uint64_t *known = (uint64_t *)buffer_reserve(&block->timeline_rows, 3 * count * sizeof *known);
    for (size_t i = 0; i < count && !changes; i++)
        changes = (known[3 * i] ^ (uint64_t)timeline->time_ms[i]) |
                  (known[3 * i + 1] ^ timeline->origin[i]) |
                  (known[3 * i + 2] ^ timeline->flags[i]);
    for (size_t i = 0; i < count && changes; i++) {
        known[3 * i] = (uint64_t)timeline->time_ms[i];
        known[3 * i + 1] = timeline->origin[i];
        known[3 * i + 2] = timeline->flags[i];
    }
    block->timeline_rows.length = 3 * count * sizeof *known;
    return changes != 0;
}

static void find_timeline(struct block_writer *block)
{
    const struct buffer *bytes = &block->timeline;
    read_timeline_header(bytes_of(bytes->data, bytes->length), &block->prepared);
    if (!hash_map_get(&block->timelines, hash_bytes(bytes->data, bytes->length),
                      &block->timeline_offset))
        block->timeline_offset = 0;
}

static size_t prepared_size(const struct block_writer *block)
{
    return 12 + block->columns.length + (block->timeline_offset ? 0 : block->timeline.length);
}

size_t block_prepare(struct block_writer *block, struct chunk_draft *draft)
{
    sort_by_time(draft);
    if (has_new_timeline(block, &draft->timeline)) {
        block->copied_timeline = NULL;
        block->timeline.length = 0;
        write_timeline(&block->timeline, &draft->timeline);
        find_timeline(block);
    }
    block->prepared.case_id = draft->case_id;
    block->columns.length = 0;
    for (size_t metric = 0; metric < draft->metric_count; metric++) {
        size_t start = begin_sized(&block->columns);
        const double *values = draft_values(draft, metric);
        if (block->short_lived && draft->timeline.count <= PLAIN_MAX_ROWS)
            column_write_plain(&block->columns, values, draft->timeline.count);
        else
            column_write_doubles(&block->columns, values, draft->timeline.count);
        end_sized(&block->columns, start);
    }
    return prepared_size(block);
}

bool block_may_copy(const struct block_writer *block, const struct chunk *chunk)
{
    return block->short_lived || !column_is_plain(chunk_column(chunk, 0));
}

size_t block_prepare_copy(struct block_writer *block, const struct chunk *chunk)
{
    if (chunk->timeline.at != block->copied_timeline) {
        block->copied_timeline = chunk->timeline.at;
        block->timeline.length = block->timeline_rows.length = 0;
        write_timeline_header(&block->timeline, chunk);
        buffer_add(&block->timeline, chunk->timeline.at, bytes_left(&chunk->timeline));
        find_timeline(block);
    }
    block->prepared.case_id = chunk->case_id;
    block->columns.length = 0;
    buffer_add(&block->columns, chunk->columns.at, bytes_left(&chunk->columns));
    return prepared_size(block);
}

void block_add(struct block_writer *block)
{
    uint32_t case_id = block->prepared.case_id;
    write_varint(&block->bytes, case_id - block->last_case_id);
    block->last_case_id = case_id;
    write_varint(&block->bytes, block->timeline_offset);
    if (!block->timeline_offset) {
        const struct buffer *timeline = &block->timeline;
        block->timeline_offset = hash_map_intern(
            &block->timelines, hash_bytes(timeline->data, timeline->length), block->bytes.length);
        write_sized(&block->bytes, timeline->data, timeline->length);
    }
    write_sized(&block->bytes, block->columns.data, block->columns.length);
}

void block_restart(struct block_writer *block)
{
    block->bytes.length = block->timeline_offset = 0;
    block->last_case_id = 0;
    block->copied_timeline = NULL;
    hash_map_free(&block->timelines);
}

void block_writer_free(struct block_writer *block)
{
    hash_map_free(&block->timelines);
    buffer_free(&block->bytes);
    buffer_free(&block->timeline);
    buffer_free(&block->columns);
    buffer_free(&block->timeline_rows);
}
