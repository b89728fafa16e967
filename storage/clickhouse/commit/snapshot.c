/* A session's and a view's life, its snapshot, and the texts that it keeps. */
#include "storage/clickhouse/commit/lookups.h"
#include "storage/clickhouse/commit/transaction.h"

#include <stdlib.h>

enum {
    UNKNOWN_TABLE = 60,
    UNKNOWN_DATABASE = 81,
};

struct ch_session ch_session_begin(struct ch_store *store)
{
    struct ch_session session = {store->http};
    if (store->connected)
        return session;
    /* Not under the lock: while the server is away, every thread would wait for every other. */
    pthread_mutex_lock(&store->connect_lock);
    struct ch_layout layout = store->layout;
    pthread_mutex_unlock(&store->connect_lock);
    ch_connect(&session, store->local != NULL, &layout);
    pthread_mutex_lock(&store->connect_lock);
    if (!ch_failed(&session) && !store->connected) {
        store->layout = layout;
        store->connected = true;
    }
    pthread_mutex_unlock(&store->connect_lock);
    return session;
}

bool ch_session_end(struct ch_store *store, const struct ch_session *session, struct error *err)
{
    if (ch_failed(session))
        store->may_be_restored = true;
    if (session->code == UNKNOWN_TABLE || session->code == UNKNOWN_DATABASE)
        store->connected = false;
    return ch_ok(session, err);
}

void *ch_cache_get(const struct ch_cache *cache, struct hash key)
{
    size_t position;
    return hash_map_get(&cache->positions, key, &position) ? cache->items.items[position] : NULL;
}

void ch_cache_put(struct ch_cache *cache, struct hash key, void *item)
{
    size_t position = hash_map_intern(&cache->positions, key, cache->items.count);
    if (position == cache->items.count)
        (void)array_push(&cache->items);
    cache->items.items[position] = item;
}

void ch_cache_free(struct ch_cache *cache)
{
    hash_map_free(&cache->positions);
    free(cache->items.items);
    *cache = (struct ch_cache){0};
}

struct ch_view *ch_view_new(struct ch_store *store)
{
    struct ch_view *view = memory_new(1, sizeof *view);
    view->base.engine = store->engine;
    view->store = store;
    view->session = ch_session_begin(store);
    return view;
}

bool ch_view_end(struct ch_view *view, struct error *err)
{
    bool ok = ch_session_end(view->store, &view->session, err);
    struct ch_cache *caches[] = {&view->texts, &view->cases,        &view->metric_lists,
                                 &view->runs,  &view->environments, &view->environment_keys,
                                 &view->spans};
    for (size_t i = 0; i < COUNT_OF(caches); i++)
        ch_cache_free(caches[i]);
    if (view->details)
        view->free_details(view->details);
    hash_map_free(&view->met_origins);
    free(view->wanted_origins.items);
    free(view->wanted_cases.items);
    arena_free(&view->arena);
    free(view);
    return ok;
}

const struct ch_attempt *ch_horizon(struct ch_view *view)
{
    if (!view->has_horizon)
        view->horizon = ch_look_up_horizon(view->store, &view->session);
    view->has_horizon = true;
    return &view->horizon;
}

void ch_read_edits(struct ch_view *view)
{
    if (view->has_edits || ch_horizon(view)->state[CH_LAST_EDIT] == 0)
        return;
    view->has_edits = true;
    struct ch_answer answer;
    struct bytes *in = &answer.in;
    struct hash_map voids = {0};
    ch_askf(&view->session, &answer,
            "SELECT kind, batch, number, name, sipHash64(name), until_ms, first_ms, last_ms "
            "FROM edits WHERE kind != 'pass' AND batch <= %" PRIu64 " ORDER BY kind, batch",
            view->horizon.batch);
    while (ch_more(&answer)) {
        enum ch_edit_kind kind = take_byte(in, CH_EDIT_KINDS);
        struct ch_deletion edit = {.batch = read_fixed(in)};
        uint64_t number = read_fixed(in);
        const char *name = take_text(in, &view->arena);
        *(kind == CH_EDIT_RUN ? &edit.deletion.run : &edit.deletion.host) = name;
        edit.name_hash = read_fixed(in);
        edit.deletion.until_ms = take_time(in);
        edit.first_ms = take_time(in);
        edit.last_ms = take_time(in);
        size_t fresh = view->voids.count;
        if (kind == CH_EDIT_VOID && hash_map_intern(&voids, hash_of_ids(number, 0), fresh) == fresh)
            *arena_push(&view->arena, &view->voids) = number;
        else if (name && !hash_map_get(&voids, hash_of_ids(edit.batch, 0), &fresh))
            *arena_push(&view->arena, &view->deletions) = edit;
    }
    hash_map_free(&voids);
    ch_answer_end(&view->session, &answer);
}

const char *ch_take_text(struct ch_view *view, struct bytes *in)
{
    struct bytes bytes = read_sized(in);
    size_t length = bytes_left(&bytes);
    if (length == 0)
        return NULL;
    struct hash key = hash_bytes(bytes.at, length);
    char *text = ch_cache_get(&view->texts, key);
    if (!text)
        ch_cache_put(&view->texts, key,
                     text = arena_text_n(&view->arena, (const char *)bytes.at, length));
    return text;
}

static const char *take_word(struct ch_view *view, struct bytes *in)
{
    const char *text = ch_take_text(view, in);
    return text ? text : "";
}

struct labels ch_take_labels(struct ch_view *view, struct bytes *in)
{
    size_t count = take_length(in);
    count = count <= RECORD_MAX_LABELS ? count : bytes_fail(in);
    struct labels labels = {arena_new(&view->arena, count, sizeof *labels.items), count, count};
    for (size_t i = 0; i < count; i++)
        labels.items[i].key = take_word(view, in);
    expect_length(in, count);
    for (size_t i = 0; i < count; i++)
        labels.items[i].value = take_word(view, in);
    return labels;
}
