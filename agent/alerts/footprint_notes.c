/*   footprints:  episode's name -> {from, until, runners, measures}, each set as hexadecimal hashes
 */
#include "agent/alerts/footprint_notes.h"

#include <inttypes.h>
#include <stdlib.h>

#define TOPIC "footprints"

enum {
    HASH_DIGITS = 8
};

static hash_set read_set(const char *text, struct arena *arena)
{
    hash_set set = {0};
    for (size_t at = 0, end = text ? strlen(text) : 0; at + HASH_DIGITS <= end; at += HASH_DIGITS) {
        char digits[HASH_DIGITS + 1] = "";
        memcpy(digits, text + at, HASH_DIGITS);
        *arena_push(arena, &set) = (uint32_t)strtoul(digits, NULL, 16);
    }
    return set;
}

footprint_list footprints_read(struct view *view, struct arena *arena)
{
    footprint_list all = {0};
    value_each (note, view_notes(view, TOPIC, arena))
        *arena_push(arena, &all) =
            (struct footprint){note->key, member_time(note, "from"), member_time(note, "until"),
                               read_set(member_text(note, "runners"), arena),
                               read_set(member_text(note, "measures"), arena)};
    return all;
}

static void add_set(struct arena *arena, struct value *note, const char *key, const hash_set *set)
{
    struct buffer text = {0};
    for (size_t i = 0; i < set->count; i++)
        buffer_printf(&text, "%08" PRIx32, set->items[i]);
    value_add_text(arena, note, key, buffer_text(&text));
    buffer_free(&text);
}

static void add_note(struct arena *arena, struct value *notes, const char *name,
                     const struct footprint *footprint)
{
    struct value *note = value_add(arena, notes, name, VALUE_MAP);
    member_add_time(arena, note, "from", footprint->from_ms);
    member_add_time(arena, note, "until", footprint->until_ms);
    add_set(arena, note, "runners", &footprint->runners);
    add_set(arena, note, "measures", &footprint->measures);
}

bool footprints_save(struct store *store, const footprint_list *stored,
                     const struct episodes *episodes, struct error *err)
{
    struct arena arena = {0};
    struct hash_map positions = {0};
    struct value *changed = value_new(&arena, VALUE_MAP);
    bool *has_episode = arena_new(&arena, stored->count + 1, sizeof *has_episode);
    for (size_t i = 0; i < stored->count; i++)
        hash_map_intern(&positions, hash_text(stored->items[i].name), i);
    for (size_t i = 0; i < episodes->all.count; i++) {
        const struct episode *episode = &episodes->all.items[i];
        size_t at = stored->count;
        hash_map_get(&positions, hash_text(episode->name), &at);
        has_episode[at] = !episode->forgotten;
        struct footprint whole =
            at < stored->count ? stored->items[at] : (struct footprint){.from_ms = TIME_MAX_MS};
        if (episode->footprint && footprint_merge(&whole, episode->footprint, &arena))
            add_note(&arena, changed, episode->name, &whole);
    }
    for (size_t i = 0; i < stored->count; i++)
        if (!has_episode[i])
            value_add(&arena, changed, stored->items[i].name, VALUE_NULL);
    bool ok = store_put_notes(store, TOPIC, changed, err);
    hash_map_free(&positions);
    arena_free(&arena);
    return ok;
}
