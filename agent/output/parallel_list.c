/* Each thread writes a piece of the list at a time, into a buffer that stays in its cache. Whoever
 * finds the next piece finished adds it to the list. So a thread that is late or slow just writes
 * fewer pieces. */
#include "agent/output/parallel_list.h"

#include "proto/base/parallel.h"

enum {
    MOST_ITEMS_A_PIECE = 128,
    FEWEST_PIECES = 32,
    PIECES_AHEAD = 8,
    MOST_RESERVED_BYTES = 6 * 1024 * 1024,
};

struct list_piece {
    struct buffer bytes;
    size_t items; /* 0 until it is finished */
    struct list_writer *writer;
};

struct shared_list {
    struct emitter *emitter;
    item_emitter *emit;
    size_t count, items_a_piece;

    pthread_mutex_t lock; /* guards what follows, and the writers' spare buffers */
    pthread_cond_t piece_added;
    size_t taken, added; /* pieces */
    bool is_adding;
    struct list_piece pieces[PIECES_AHEAD];
};

/* Aligned, so that the threads write to no cache line that they share. */
struct list_writer {
    _Alignas(128) struct shared_list *list;
    void *context;
    struct buffer spares[PIECES_AHEAD];
    size_t spare_count;
};

static void write_items(struct emitter *e, item_emitter *emit, void *context, size_t first,
                        size_t end)
{
    for (size_t item = first; item < end; item++)
        emit(context, item, e);
}

static void write_piece(struct list_piece *piece, size_t first)
{
    const struct shared_list *list = piece->writer->list;
    struct emitter e;
    emit_init(&e, list->emitter->syntax, &piece->bytes);
    emit_list(&e, NULL);
    piece->bytes.length = 0; /* the items alone */
    piece->items = MIN(list->items_a_piece, list->count - first);
    write_items(&e, list->emit, piece->writer->context, first, first + piece->items);
}

/* A buffer that grows by steps is copied at each. */
static void reserve_by_sample(const struct shared_list *list, const struct list_piece *sample)
{
    size_t bytes_an_item = (sample->bytes.length + sample->bytes.length / 8) / sample->items;
    buffer_reserve(list->emitter->out, MIN(bytes_an_item * list->count, MOST_RESERVED_BYTES));
}

/* Lets go of the lock meanwhile. */
static void add_finished_pieces(struct shared_list *list)
{
    struct list_piece *piece;
    while (!list->is_adding && (piece = &list->pieces[list->added % PIECES_AHEAD])->items) {
        bool is_first = list->added == 0;
        list->is_adding = true;
        pthread_mutex_unlock(&list->lock);
        if (is_first)
            reserve_by_sample(list, piece);
        emit_written_items(list->emitter, &piece->bytes, piece->items);
        pthread_mutex_lock(&list->lock);
        piece->writer->spares[piece->writer->spare_count++] = piece->bytes;
        piece->items = 0;
        list->added++;
        list->is_adding = false;
        pthread_cond_signal(&list->piece_added);
    }
}

static void write_pieces(void *context)
{
    struct list_writer *writer = context;
    struct shared_list *list = writer->list;
    pthread_mutex_lock(&list->lock);
    while (list->taken * list->items_a_piece < list->count) {
        if (list->taken - list->added == PIECES_AHEAD) {
            pthread_cond_wait(&list->piece_added, &list->lock);
            continue;
        }
        size_t number = list->taken++;
        struct list_piece piece = {.writer = writer};
        if (writer->spare_count)
            piece.bytes = writer->spares[--writer->spare_count];
        pthread_mutex_unlock(&list->lock);
        write_piece(&piece, number * list->items_a_piece);
        pthread_mutex_lock(&list->lock);
        list->pieces[number % PIECES_AHEAD] = piece;
        add_finished_pieces(list);
    }
    pthread_mutex_unlock(&list->lock);
}

void emit_items(struct emitter *e, size_t count, item_emitter *emit, void *context,
                void *second_context)
{
    if (!second_context) {
        write_items(e, emit, context, 0, count);
        return;
    }
    struct shared_list list = {e,
                               emit,
                               count,
                               MIN(1 + count / FEWEST_PIECES, MOST_ITEMS_A_PIECE),
                               PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                               PTHREAD_COND_INITIALIZER};
    struct list_writer writers[] = {{&list, context}, {&list, second_context}};
    work_on_both(write_pieces, &writers[0], &writers[1]);
    for (struct list_writer *writer = writers; writer < writers + COUNT_OF(writers); writer++)
        while (writer->spare_count)
            buffer_free(&writer->spares[--writer->spare_count]);
    pthread_cond_destroy(&list.piece_added);
    pthread_mutex_destroy(&list.lock);
}
