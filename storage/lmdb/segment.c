/*   segments: lane (1), first batch (8), id (8)         -> the rest of struct segment
 *   blocks:   segment id (8), last case (4), number (4) -> block
 */
#include "storage/lmdb/segment.h"

#include <stdlib.h>

/* Eight pages, less LMDB's header and the checksum. */
enum {
    BLOCK_BYTES = 8 * 4096 - 16 - 4
};

bool bounds_overlap(struct bounds a, struct bounds b)
{
    return a.first_ms <= b.last_ms && b.first_ms <= a.last_ms && a.first_batch <= b.last_batch &&
           b.first_batch <= a.last_batch && a.first_case <= b.last_case &&
           b.first_case <= a.last_case;
}

static void set_segment_key(struct db_key *key, const struct segment *segment)
{
    key_set_number(key, 1, segment->lane);
    key_add_number(key, 8, segment->bounds.first_batch);
    key_add_number(key, 8, segment->id);
}

static void write_segment(struct txn *txn, const struct segment *segment)
{
    const struct bounds *bounds = &segment->bounds;
    const uint64_t fields[] = {
        segment->sealed,
        segment->rows,
        segment->bytes,
        bounds->last_batch,
        (uint64_t)bounds->first_ms,
        (uint64_t)bounds->last_ms,
        bounds->first_case,
        bounds->last_case,
    };
    struct buffer value = {0};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        write_varint(&value, fields[i]);
    struct db_key key;
    set_segment_key(&key, segment);
    txn_put(txn, DB_SEGMENTS, &key, &value);
    buffer_free(&value);
}

void segments_read(struct txn *txn, enum segment_lane lane, segment_list *segments)
{
    struct db_key prefix;
    struct db_walk walk;
    key_set_number(&prefix, 1, lane);
    walk_open(&walk, txn, DB_SEGMENTS);
    for (bool more = walk_seek(&walk, &prefix); more && walk_has_prefix(&walk, &prefix);
         more = walk_next(&walk)) {
        struct segment *segment = array_push(segments);
        struct bytes *in = &walk.value;
        segment->lane = lane;
        segment->bounds.first_batch = walk_key_number(&walk, 1, 8);
        segment->id = walk_key_number(&walk, 9, 8);
        segment->sealed = read_varint(in);
        segment->rows = read_varint(in);
        segment->bytes = read_varint(in);
        segment->bounds.last_batch = read_varint(in);
        segment->bounds.first_ms = (int64_t)read_varint(in);
        segment->bounds.last_ms = (int64_t)read_varint(in);
        segment->bounds.first_case = (uint32_t)read_varint(in);
        segment->bounds.last_case = (uint32_t)read_varint(in);
        if (in->failed || bytes_left(in))
            txn_damaged(txn, "a segment's entry cannot be decoded");
    }
    walk_close(&walk);
}

void segment_delete(struct txn *txn, const struct segment *segment)
{
    struct db_key key;
    set_segment_key(&key, segment);
    txn_delete(txn, DB_SEGMENTS, &key);
    key_set_number(&key, 8, segment->id);
    txn_delete_prefix(txn, DB_BLOCKS, &key);
}

bool segment_is_current(struct txn *txn, const struct segment *segment)
{
    struct db_key key;
    struct bytes stored;
    set_segment_key(&key, segment);
    return txn_get(txn, DB_SEGMENTS, &key, &stored) && read_varint(&stored) == segment->sealed &&
           read_varint(&stored) == segment->rows;
}

void segment_trim(struct txn *txn, struct segment *segment, uint32_t first_case, uint64_t rows)
{
    segment->rows -= rows;
    if (segment->rows == 0) {
        segment_delete(txn, segment);
        return;
    }
    struct db_key prefix;
    struct db_walk walk;
    key_set_number(&prefix, 8, segment->id);
    walk_open(&walk, txn, DB_BLOCKS);
    walk.unchecked = true; /* only keys and sizes are looked at */
    while (walk_seek(&walk, &prefix) && walk_has_prefix(&walk, &prefix) &&
           walk_key_number(&walk, 8, 4) < first_case) {
        segment->bytes -= MIN(segment->bytes, walk.stored.mv_size);
        txn_check(txn, mdb_cursor_del(walk.cursor, 0), "delete");
    }
    walk_close(&walk);
    segment->bounds.first_case = first_case;
    write_segment(txn, segment);
}

static void set_block_key(struct db_key *key, uint64_t segment_id, struct block_place place)
{
    key_set_number(key, 8, segment_id);
    key_add_number(key, 4, place.last_case);
    key_add_number(key, 4, place.number);
}

void segment_replace_block(struct txn *txn, struct segment *segment, struct block_place place,
                           uint32_t last_case, struct bytes bytes)
{
    struct db_key key;
    struct bytes old;
    set_block_key(&key, segment->id, place);
    if (!txn_get(txn, DB_BLOCKS, &key, &old))
        txn_damaged(txn, "a block is missing");
    segment->bytes -= MIN(segment->bytes, bytes_left(&old));
    segment->bytes += bytes_left(&bytes);
    txn_delete(txn, DB_BLOCKS, &key);
    set_block_key(&key, segment->id, (struct block_place){last_case, place.number});
    if (bytes_left(&bytes))
        txn_put(txn, DB_BLOCKS, &key, &(struct buffer){(char *)bytes.at, bytes_left(&bytes)});
}

void segment_replace(struct txn *txn, const struct segment *stored, const struct segment *changed)
{
    if (changed->rows == 0) {
        segment_delete(txn, stored);
        return;
    }
    struct db_key key;
    set_segment_key(&key, stored);
    txn_delete(txn, DB_SEGMENTS, &key);
    write_segment(txn, changed);
}

struct segment_writer *segment_writer_new(struct txn *txn, enum segment_lane lane, bool sealed)
{
    struct segment_writer *writer = memory_resize(NULL, 1, sizeof *writer);
    memset(writer, 0, offsetof(struct segment_writer, draft.timeline.time_ms)); /* not the rows */
    writer->txn = txn;
    writer->block.short_lived = !sealed;
    buffer_reserve(&writer->block.bytes, BLOCK_BYTES);
    writer->segment = (struct segment){.id = txn ? txn_count(txn, "segments", 1) : 0,
                                       .lane = lane,
                                       .sealed = sealed,
                                       .bounds = BOUNDS_NONE};
    return writer;
}

static void put_block(struct segment_writer *writer, struct txn *txn, uint32_t last_case,
                      const struct buffer *bytes)
{
    struct db_key key;
    set_block_key(&key, writer->segment.id, (struct block_place){last_case, writer->block_count++});
    (writer->txn ? txn_append : txn_put)(txn, DB_BLOCKS, &key, bytes);
    writer->segment.bytes += bytes->length;
}

static void write_block(struct segment_writer *writer)
{
    const struct buffer *bytes = &writer->block.bytes;
    if (bytes->length == 0)
        return;
    if (writer->txn) {
        put_block(writer, writer->txn, writer->block.last_case_id, bytes);
    } else {
        write_varint(&writer->held, writer->block.last_case_id);
        write_sized(&writer->held, bytes->data, bytes->length);
    }
    block_restart(&writer->block);
}

static void add_prepared(struct segment_writer *writer, size_t bytes)
{
    if (bytes + writer->block.bytes.length > BLOCK_BYTES)
        write_block(writer);
    block_add(&writer->block);
    bounds_widen(&writer->segment.bounds, bounds_of_chunk(&writer->block.prepared));
    writer->segment.rows += writer->block.prepared.count;
}

void segment_write_draft(struct segment_writer *writer)
{
    if (writer->draft.timeline.count)
        add_prepared(writer, block_prepare(&writer->block, &writer->draft));
    writer->draft.timeline.count = 0;
}

void segment_copy_chunk(struct segment_writer *writer, const struct chunk *chunk)
{
    add_prepared(writer, block_prepare_copy(&writer->block, chunk));
}

size_t segment_add_row(struct segment_writer *writer, uint32_t case_id, size_t column_count,
                       int64_t time_ms, uint64_t origin, uint64_t flags)
{
    struct chunk_draft *draft = &writer->draft;
    if (draft->case_id != case_id || draft->timeline.count == draft->max_rows) {
        segment_write_draft(writer);
        draft_begin(draft, case_id, column_count);
    }
    size_t at = draft->timeline.count++;
    draft->timeline.time_ms[at] = time_ms;
    draft->timeline.origin[at] = origin;
    draft->timeline.flags[at] = flags;
    return at;
}

void segment_writer_finish(struct segment_writer *writer)
{
    segment_write_draft(writer);
    write_block(writer);
    if (writer->segment.rows)
        write_segment(writer->txn, &writer->segment);
    segment_writer_free(writer);
}

void segment_writer_release(struct segment_writer *writer, struct txn *txn, struct segment *stored)
{
    write_block(writer);
    if (stored->rows) { /* its key may change */
        struct db_key key;
        set_segment_key(&key, stored);
        txn_delete(txn, DB_SEGMENTS, &key);
    } else {
        writer->segment.id = txn_count(txn, "segments", 1);
    }
    for (struct bytes held = bytes_of(writer->held.data, writer->held.length); bytes_left(&held);) {
        uint32_t last_case = (uint32_t)read_varint(&held);
        struct bytes bytes = read_sized(&held);
        put_block(writer, txn, last_case, &(struct buffer){(char *)bytes.at, bytes_left(&bytes)});
    }
    writer->held.length = 0;
    write_segment(txn, &writer->segment);
    *stored = writer->segment;
}

void segment_writer_free(struct segment_writer *writer)
{
    buffer_free(&writer->held);
    block_writer_free(&writer->block);
    free(writer->draft.values);
    free(writer);
}

void segment_reader_open(struct segment_reader *reader, struct txn *txn,
                         const struct segment *segment)
{
    *reader = (struct segment_reader){.segment_id = segment->id,
                                      .first_case = segment->bounds.first_case,
                                      .last_case = segment->bounds.last_case,
                                      .ended = segment->rows == 0};
    walk_open(&reader->walk, txn, DB_BLOCKS);
}

static void enter_block(struct segment_reader *reader, bool found)
{
    reader->ended = !found || walk_key_number(&reader->walk, 0, 8) != reader->segment_id;
    if (reader->ended)
        return;
    reader->block_last_case = (uint32_t)walk_key_number(&reader->walk, 8, 4);
    block_open(&reader->block, reader->walk.value);
}

/* Damage to the next segment's first block is none of this one's. Two fields of its key agree that
 * it is that block, which one damaged field could not feign. */
static bool next_block(struct segment_reader *reader)
{
    struct db_walk *walk = &reader->walk;
    return walk_next_key(walk) &&
           (walk_key_number(walk, 0, 8) == reader->segment_id ||
            walk_key_number(walk, 12, 4) > 0) &&
           walk_check_value(walk);
}

const struct chunk *segment_next(struct segment_reader *reader)
{
    while (!reader->ended && !block_next(&reader->block)) {
        if (reader->block.rest.failed)
            txn_damaged(reader->walk.txn, "a block cannot be decoded");
        enter_block(reader, next_block(reader));
    }
    reader->at_chunk = !reader->ended;
    return reader->ended ? NULL : &reader->block.chunk;
}

const struct chunk *segment_next_block(struct segment_reader *reader)
{
    reader->block.rest = (struct bytes){0};
    return segment_next(reader);
}

struct block_place segment_block_place(const struct segment_reader *reader)
{
    return (struct block_place){reader->block_last_case,
                                (uint32_t)walk_key_number(&reader->walk, 12, 4)};
}

/* Checking the block before would double the cost of a seek. It cannot hold the case if this one is
 * the segment's first, or begins with a lower case. */
static const struct chunk *seek_block(struct segment_reader *reader, uint32_t case_id)
{
    struct db_key key;
    key_set_number(&key, 8, reader->segment_id);
    key_add_number(&key, 4, case_id);
    enter_block(reader, walk_jump(&reader->walk, &key));
    const struct chunk *chunk = segment_next(reader);
    if (!chunk)
        txn_damaged(reader->walk.txn, "a block is missing");
    else if (chunk->case_id >= case_id && walk_key_number(&reader->walk, 12, 4) > 0)
        walk_check_jump(&reader->walk, &key, true);
    return chunk;
}

const struct chunk *segment_seek(struct segment_reader *reader, uint32_t case_id)
{
    reader->ended |= case_id > reader->last_case;
    if (reader->ended)
        return NULL;
    case_id = MAX(case_id, reader->first_case);
    const struct chunk *chunk = &reader->block.chunk;
    if (!reader->at_chunk || case_id > reader->block_last_case)
        chunk = seek_block(reader, case_id);
    while (chunk && chunk->case_id < case_id) {
        block_skip_to(&reader->block, case_id);
        chunk = segment_next(reader);
    }
    return chunk;
}

void segment_reader_close(struct segment_reader *reader)
{
    walk_close(&reader->walk);
}
