#include "storage/clickhouse/notes.h"

#include "proto/base/json.h"
#include "proto/base/system.h"
#include "proto/base/text.h"

#include <stdlib.h>

enum {
    ROUND_BYTES = 16 * 1024 * 1024
};

struct note {
    const char *topic, *name;
    struct buffer json; /* empty removes it */
};

static bool is_local(const struct ch_store *store, const char *topic)
{
    for (const char *const *local = store->local_topics; store->local && local && *local; local++)
        if (text_equal(*local, topic))
            return true;
    return false;
}

/* Above those that are stored, whatever the clocks of their writers said. */
static uint64_t next_version(struct ch_session *session, const struct ch_request *requests)
{
    struct ch_query query = {0};
    struct buffer *wanted = ch_table(&query, "wanted", "wanted_topic String, wanted_name String");
    for (; requests; requests = requests->next) {
        put_text(wanted, ((const struct note *)requests->item)->topic);
        put_text(wanted, ((const struct note *)requests->item)->name);
    }
    ch_sql(&query,
           "SELECT max(version) FROM notes WHERE topic IN (SELECT wanted_topic FROM wanted) "
           "AND name IN (SELECT wanted_name FROM wanted)");
    uint64_t stored = ch_ask_number(session, &query), now_us = (uint64_t)clock_wall_ms() * 1000;
    return MAX(stored + 1, now_us);
}

static struct ch_request *write_round(void *context)
{
    struct ch_store *store = context;
    struct ch_session session = ch_session_begin(store);
    struct ch_request *requests = ch_queue_take(&store->notes, ROUND_BYTES);
    uint64_t version = next_version(&session, requests);
    struct buffer rows = {0};
    for (struct ch_request *request = requests; request; request = request->next) {
        const struct note *note = request->item;
        put_text(&rows, note->topic);
        put_text(&rows, note->name);
        write_fixed(&rows, version++);
        write_sized(&rows, note->json.data, note->json.length);
    }
    ch_insert(&session, CH_NOTES, &rows);
    struct error err;
    if (!ch_session_end(store, &session, &err))
        for (struct ch_request *request = requests; request; request = request->next)
            ch_request_fail(request, &err);
    return requests;
}

bool ch_put_notes(struct store *public, const char *topic, const struct value *values,
                  struct error *err)
{
    struct ch_store *store = ch_store_of(public);
    if (is_local(store, topic))
        return store_put_notes(store->local, topic, values, err);
    struct note *notes = memory_new(values->count, sizeof *notes);
    struct ch_request *requests = memory_new(values->count, sizeof *requests);
    size_t count = 0;
    value_each (value, values) {
        struct note *note = &notes[count];
        *note = (struct note){topic, value->key};
        if (value->type != VALUE_NULL)
            value_write(value, EMIT_JSON, &note->json);
        requests[count++] = (struct ch_request){.item = note, .weight = note->json.length};
    }
    bool ok = ch_queue_wait(&store->notes, requests, count, write_round, store, err);
    for (size_t i = 0; i < count; i++)
        buffer_free(&notes[i].json);
    free(notes);
    free(requests);
    return ok;
}

static struct value *read_local(struct ch_view *view, const char *topic, struct arena *arena)
{
    struct view *local = view_open(view->store->local);
    struct value *notes = view_notes(local, topic, arena);
    struct error err;
    if (!view_ok(local, &err))
        ch_fail(&view->session, err.kind, "%s", err.text);
    view_close(local);
    return notes;
}

struct value *ch_notes(struct view *public, const char *topic, struct arena *arena)
{
    struct ch_view *view = ch_view_of(public);
    if (is_local(view->store, topic))
        return read_local(view, topic, arena);
    struct ch_query query = {0};
    ch_sql(&query, "SELECT name, argMax(note, version) AS latest FROM notes WHERE topic IN ");
    ch_sql_texts(&query, &topic, 1);
    ch_sql(&query, " GROUP BY name HAVING latest != '' ORDER BY name");
    struct value *notes = value_new(arena, VALUE_MAP);
    struct ch_answer answer;
    for (ch_ask(&view->session, &query, &answer); ch_more(&answer);) {
        const char *name = take_text(&answer.in, arena);
        struct bytes json = read_sized(&answer.in);
        struct error err;
        struct value *note = json_read(arena, (const char *)json.at, bytes_left(&json), &err);
        if (!note) {
            bytes_fail(&answer.in);
            break;
        }
        note->key = name ? name : "";
        value_link(notes, note);
    }
    ch_answer_end(&view->session, &answer);
    return notes;
}
