/*   alerts:    id -> {alert, raised, began, over, silenced, untold, from_records, splinter}
 *   webhooks:  name -> {since, through, slot, sent, retry_at, error} */
#include "agent/alerts/episodes.h"
#include "proto/base/emit.h"
#include "proto/base/text.h"

#define EPISODES_TOPIC "alerts"
#define CURSORS_TOPIC "webhooks"

static struct hash hash_note(const struct value *note)
{
    if (!note)
        return (struct hash){0};
    struct buffer packed = {0};
    value_write(note, EMIT_MSGPACK, &packed);
    struct hash hash = hash_bytes(packed.data, packed.length);
    buffer_free(&packed);
    return hash;
}

static struct webhook_cursor read_cursor(const struct value *note, const struct webhook *webhook,
                                         int64_t now_ms)
{
    struct webhook_cursor cursor = {
        .webhook = webhook,
        .since_ms = note ? member_time(note, "since") : now_ms,
        .through_ms = MAX(member_time(note, "through"), 0),
        .slot_ms = member_time(note, "slot"),
        .sent_ms = member_time(note, "sent"),
        .retry_at_ms = member_time(note, "retry_at"),
        .error = member_text(note, "error"),
        .stored = hash_note(note),
    };
    if (webhook->digest.kind == SCHEDULE_NONE)
        cursor.slot_ms = TIME_UNKNOWN;
    else if (cursor.slot_ms == TIME_UNKNOWN)
        cursor.slot_ms = now_ms;
    return cursor;
}

struct webhook_cursor webhook_cursor_read(struct view *view, const struct webhook *webhook,
                                          int64_t now_ms, struct arena *arena)
{
    const struct value *notes = view_notes(view, CURSORS_TOPIC, arena);
    return read_cursor(value_get(notes, webhook->name), webhook, now_ms);
}

struct episodes episodes_read(struct view *view, const struct alert_config *config, int64_t now_ms,
                              struct arena *arena)
{
    struct episodes episodes = {0};
    value_each (note, view_notes(view, EPISODES_TOPIC, arena))
        *arena_push(arena, &episodes.all) = (struct episode){
            .name = note->key,
            .alert = value_get(note, "alert"),
            .raised_ms = MAX(member_time(note, "raised"), 0),
            .over_ms = member_time(note, "over"),
            .silenced = value_true(value_get(note, "silenced")),
            .from_records = value_true(value_get(note, "from_records")),
            .untold = value_true(value_get(note, "untold")),
            .began_ms = member_time(note, value_get(note, "began") ? "began" : "raised"),
            .is_splinter = value_true(value_get(note, "splinter")),
            .stored = hash_note(note),
        };
    const struct value *notes = view_notes(view, CURSORS_TOPIC, arena);
    for (size_t i = 0; config && i < config->webhooks.count; i++) {
        const struct webhook *webhook = &config->webhooks.items[i];
        *arena_push(arena, &episodes.cursors) =
            read_cursor(value_get(notes, webhook->name), webhook, now_ms);
    }
    return episodes;
}

static struct value *episode_note(struct arena *arena, const struct episode *episode)
{
    struct value *note = value_new(arena, VALUE_MAP);
    value_add_copy(arena, note, "alert", episode->alert);
    member_add_time(arena, note, "raised", episode->raised_ms);
    if (episode->began_ms != episode->raised_ms)
        member_add_time(arena, note, "began", episode->began_ms);
    member_add_time(arena, note, "over", episode->over_ms);
    value_add_bool(arena, note, "silenced", episode->silenced);
    if (episode->untold)
        value_add_bool(arena, note, "untold", true);
    if (episode->is_splinter)
        value_add_bool(arena, note, "splinter", true);
    value_add_bool(arena, note, "from_records", episode->from_records);
    return note;
}

bool webhook_cursor_save(struct store *store, struct webhook_cursor *cursor, struct error *err)
{
    struct arena arena = {0};
    struct value *note = value_new(&arena, VALUE_MAP);
    member_add_time(&arena, note, "since", cursor->since_ms);
    member_add_time(&arena, note, "through", cursor->through_ms);
    member_add_time(&arena, note, "slot", cursor->slot_ms);
    member_add_time(&arena, note, "sent", cursor->sent_ms);
    member_add_time(&arena, note, "retry_at", cursor->retry_at_ms);
    value_add_text(&arena, note, "error", cursor->error);
    struct hash hash = hash_note(note);
    bool ok = hash_equal(hash, cursor->stored) ||
              store_put_note(store, CURSORS_TOPIC, cursor->webhook->name, note, err);
    if (ok)
        cursor->stored = hash;
    arena_free(&arena);
    return ok;
}

bool episodes_save(struct store *store, const struct episodes *episodes, struct error *err)
{
    struct arena arena = {0};
    struct value *changed = value_new(&arena, VALUE_MAP);
    for (size_t i = 0; i < episodes->all.count; i++) {
        const struct episode *episode = &episodes->all.items[i];
        struct value *note = episode->forgotten ? NULL : episode_note(&arena, episode);
        if (hash_equal(hash_note(note), episode->stored))
            continue;
        note = note ? note : value_new(&arena, VALUE_NULL);
        note->key = episode->name;
        value_link(changed, note);
    }
    bool ok = store_put_notes(store, EPISODES_TOPIC, changed, err);
    arena_free(&arena);
    return ok;
}
