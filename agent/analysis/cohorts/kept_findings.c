#include "agent/analysis/cohorts/kept_findings.h"

#include "agent/analysis/cohorts/host_index_read.h"
#include "proto/base/emit.h"
#include "storage/interruption.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    MOST_SUBJECTS = 9,
    FRESH_DAYS = 3,
};

struct kept_slot {
    pthread_mutex_t lock;
    const struct kept_subject *_Atomic subject; /* NULL while the slot is free */
    void *state;
    struct store_survey survey;

    /* A copy of what the state depends on, since a reload frees the settings. */
    struct analysis_config config;
    struct hash config_hash;
    struct arena arena;
};

struct kept_findings {
    struct kept_slot slots[MOST_SUBJECTS];
    atomic_bool in_use;
    pthread_mutex_t host_index_lock; /* taken after a slot's */
    struct store_host_index host_index;
    uint32_t updated_stamp; /* that it had at the last kept_findings_update() */
};

struct kept_findings *kept_findings_new(void)
{
    struct kept_findings *kept = memory_new(1, sizeof *kept);
    pthread_mutex_init(&kept->host_index_lock, NULL);
    for (size_t i = 0; i < MOST_SUBJECTS; i++)
        pthread_mutex_init(&kept->slots[i].lock, NULL);
    return kept;
}

static void clear_slot(struct kept_slot *slot)
{
    if (slot->state)
        slot->subject->clear(slot->state);
    free(slot->state);
    slot->state = NULL;
    arena_free(&slot->arena);
}

void kept_findings_free(struct kept_findings *kept)
{
    if (!kept)
        return;
    for (struct kept_slot *slot = kept->slots; slot < kept->slots + MOST_SUBJECTS; slot++) {
        clear_slot(slot);
        arena_free(&slot->survey.arena);
        pthread_mutex_destroy(&slot->lock);
    }
    host_index_clear(&kept->host_index.host_index);
    pthread_mutex_destroy(&kept->host_index_lock);
    free(kept);
}

bool kept_findings_in_use(const struct kept_findings *kept)
{
    return kept->in_use;
}

static struct hash hash_config(const struct analysis_config *config)
{
    const struct value *parts[] = {config->directions, config->shapes, config->sol,
                                   config->thresholds, config->rules};
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_printf(&text, ";");
        if (parts[i])
            value_write(parts[i], EMIT_MSGPACK, &text);
    }
    struct hash hash = hash_bytes(text.data, text.length);
    buffer_free(&text);
    return hash;
}

static void adopt_config(struct kept_slot *slot, const struct analysis_config *config)
{
    struct hash hash = hash_config(config);
    if (hash_equal(hash, slot->config_hash))
        return;
    clear_slot(slot);
    slot->state = memory_new(1, slot->subject->state_bytes);
    slot->config_hash = hash;
    slot->config = (struct analysis_config){
        value_copy(&slot->arena, config->directions), value_copy(&slot->arena, config->shapes),
        value_copy(&slot->arena, config->sol), value_copy(&slot->arena, config->thresholds),
        value_copy(&slot->arena, config->rules)};
    slot->survey.config = &slot->config;
}

bool kept_findings_divide(struct kept_findings *kept, struct store_survey *survey,
                          bool all_branches, struct error *err)
{
    pthread_mutex_lock(&kept->host_index_lock);
    kept->in_use = true;
    memory_count_pause();
    struct interruption *askers = interruption_set(NULL); /* the next question needs it too */
    bool ok =
        store_host_index_update(&kept->host_index, &survey->relay, survey->config->shapes, err);
    interruption_set(askers);
    if (ok && survey->stamp != kept->host_index.host_index.stamp)
        survey_divide(survey, &kept->host_index.host_index, all_branches);
    memory_count_resume();
    pthread_mutex_unlock(&kept->host_index_lock);
    return ok;
}

/* The given view may have read cases already, and named their dimensions by other settings. */
static bool begin_survey(struct kept_findings *kept, struct kept_slot *slot, struct view *view,
                         struct error *err)
{
    slot->survey.relay = (struct view_relay){view, view};
    view_relay_renew_later(&slot->survey.relay);
    return kept_findings_divide(kept, &slot->survey, slot->subject->all_branches, err);
}

static bool update_slot(struct kept_findings *kept, struct kept_slot *slot, struct view *view,
                        bool has_paused, struct error *err)
{
    pthread_mutex_lock(&slot->lock);
    bool ok = !slot->state || (begin_survey(kept, slot, view, err) &&
                               slot->subject->update(slot->state, &slot->survey, err));
    if (ok && slot->state && has_paused && slot->subject->conclude)
        slot->subject->conclude(slot->state);
    view_relay_end(&slot->survey.relay);
    pthread_mutex_unlock(&slot->lock);
    return ok;
}

bool kept_findings_update(struct kept_findings *kept, struct view *view, bool *is_history,
                          struct error *err)
{
    struct view_relay relay = {view, view};
    struct store_host_index *all = &kept->host_index;
    pthread_mutex_lock(&kept->host_index_lock);
    uint32_t stamp = all->host_index.stamp;
    uint64_t revision = all->revision;
    bool was_read = all->is_read, is_read = store_host_index_update(all, &relay, NULL, err);
    *is_history = was_read && revision == all->revision &&
                  host_index_days_since(&all->host_index, stamp) > FRESH_DAYS;
    bool has_paused = kept->updated_stamp == all->host_index.stamp, ok = is_read;
    kept->updated_stamp = all->host_index.stamp;
    pthread_mutex_unlock(&kept->host_index_lock);
    for (size_t i = 0; is_read && i < MOST_SUBJECTS; i++)
        ok &= update_slot(kept, &kept->slots[i], relay.view, has_paused, err);
    view_relay_end(&relay);
    return ok;
}

static struct kept_slot *find_slot(struct kept_findings *kept, const struct kept_subject *subject)
{
    for (struct kept_slot *slot = kept->slots;; slot++) {
        assert(slot < kept->slots + MOST_SUBJECTS);
        const struct kept_subject *holder = NULL;
        if (atomic_compare_exchange_strong(&slot->subject, &holder, subject) || holder == subject)
            return slot;
    }
}

bool kept_findings_take(const struct kept_subject *subject, struct view *view,
                        const struct analysis_config *config, struct kept_state *taken,
                        struct error *err)
{
    struct kept_findings *own = config->kept ? NULL : kept_findings_new();
    struct kept_findings *kept = own ? own : config->kept;
    struct kept_slot *slot = find_slot(kept, subject);
    pthread_mutex_lock(&slot->lock);
    memory_count_pause();
    adopt_config(slot, config);
    *taken = (struct kept_state){slot->state, &slot->survey, slot, own};
    if (begin_survey(kept, slot, view, err))
        return true;
    kept_findings_release(taken);
    return false;
}

bool kept_state_update(const struct kept_state *taken, struct error *err)
{
    return taken->slot->subject->update(taken->state, taken->survey, err);
}

void kept_findings_release(struct kept_state *taken)
{
    view_relay_end(&taken->survey->relay);
    memory_count_resume();
    pthread_mutex_unlock(&taken->slot->lock);
    kept_findings_free(taken->own);
    *taken = (struct kept_state){0};
}
