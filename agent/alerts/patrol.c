#include "agent/alerts/patrol.h"

#include "agent/alerts/inspection.h"
#include "agent/alerts/post.h"
#include "agent/alerts/watch.h"
#include "proto/base/log.h"
#include "proto/base/system.h"
#include "proto/base/text.h"

#include <inttypes.h>

#define LEASE_NAME "alerts"

enum {
    REST_FACTOR = 50, /* after reading records, it rests this many times as long */
    LONGEST_WAIT_ROUNDS = 20,
    JOURNAL_PAGE_WEIGHT = 256 * 1024,
};

struct round {
    struct patrol *patrol;
    const struct api *api;
    const struct alert_config *config;
    int64_t now_ms;
    bool leads;         /* it has the lease, and the daemon is not stopping */
    int64_t renewed_ms; /* on the monotonic clock */
    struct arena arena;
    struct inspection inspection;
};

static bool renew_lease(struct round *round, struct error *err)
{
    int64_t duration_ms = 2 * round->config->interval_ms + 2 * POST_TIMEOUT_MS;
    round->renewed_ms = clock_monotonic_ms();
    return store_lease(round->api->store, LEASE_NAME, duration_ms, &round->leads, err);
}

/* Before each step that only the leader may take. The lease then outlasts a message. */
static bool keep_leading(struct round *round, struct error *err)
{
    round->leads &= !round->api->activity->stopping;
    if (round->leads && clock_monotonic_ms() - round->renewed_ms > POST_TIMEOUT_MS / 2)
        renew_lease(round, err);
    return round->leads;
}

static bool update_watch(struct round *round, struct error *err)
{
    struct view *view = view_open(round->api->store);
    struct watch stored = watch_read(view, &round->arena);
    bool ok = view_ok(view, err);
    view_close(view);
    struct watch watch = {round->config->grace_ms, round->config->max_age_ms,
                          round->patrol->was_deaf ? round->now_ms : stored.deaf_until_ms,
                          round->config->branches};
    return ok && (watch_equal(watch, stored) || watch_save(round->api->store, watch, err));
}

static bool note_arrival(void *arrived, const struct batch *batch, struct error *err)
{
    (void)err;
    *(bool *)arrived |= batch->records.count || batch->deletions.count;
    return true;
}

/* Telemetry never stops arriving, and changes no finding. */
static bool results_arrived(struct patrol *patrol, struct view *view)
{
    struct filter results = FILTER_ALL;
    results.without_telemetry = results.without_probes = true;
    struct cursor end = journal_end(view);
    bool arrived = !journal_has(view, patrol->journal);
    struct journal_page page = {patrol->journal.batch_number, end.batch_number, JOURNAL_PAGE_WEIGHT,
                                note_arrival, &arrived};
    while (!arrived && page.after < page.until)
        arrived |= !journal_read(view, &results, &page, &(struct error){0});
    patrol->journal = end;
    return arrived;
}

static bool digest_awaits_records(const struct round *round)
{
    const struct episodes *episodes = &round->inspection.episodes;
    for (size_t i = 0; i < episodes->bookmarks.count; i++) {
        int64_t due_ms = bookmark_next_digest(&episodes->bookmarks.items[i], round->now_ms).due_ms;
        if (due_ms <= round->now_ms && due_ms > round->patrol->records_ms)
            return true;
    }
    return false;
}

/* Records are read again once new results have paused for a round, so that an import or a night's
 * runs are judged as a whole. */
static bool records_are_due(struct round *round)
{
    struct patrol *patrol = round->patrol;
    bool arrived = results_arrived(patrol, round->inspection.view);
    if (arrived && !patrol->stale_since_ms)
        patrol->stale_since_ms = round->now_ms;
    if (digest_awaits_records(round))
        return true;
    if (round->api->activity->measuring)
        return false;
    if (!patrol->records_ms || !hash_equal(patrol->triage, triage_hash(&round->inspection.triage)))
        return true;
    int64_t longest_wait_ms = LONGEST_WAIT_ROUNDS * round->config->interval_ms;
    int64_t rest_ms = MIN(patrol->records_cost_ms * REST_FACTOR, longest_wait_ms);
    return patrol->stale_since_ms &&
           (!arrived || round->now_ms - patrol->stale_since_ms > longest_wait_ms) &&
           imaxabs(round->now_ms - patrol->records_ms) >= patrol->records_cost_ms + rest_ms;
}

static bool look(struct round *round, struct error *err)
{
    struct patrol *patrol = round->patrol;
    const struct api *api = round->api;
    unsigned kinds = ALERT_KIND_BIT(ALERT_OVERDUE); /* the API needs these episodes in any case */
    for (size_t i = 0; i < round->config->webhooks.count; i++)
        kinds |= round->config->webhooks.items[i].kinds;
    struct view *view = view_open(api->store);
    round->inspection = inspection_begin(view, api->store, &api->analysis, round->config,
                                         round->now_ms, &round->arena);
    bool with_records = kinds != ALERT_KIND_BIT(ALERT_OVERDUE) && records_are_due(round);
    int64_t started_ms = clock_monotonic_ms();
    bool ok = inspection_run(&round->inspection, kinds, with_records, err);
    view_close(view);
    if (with_records) {
        patrol->records_ms = round->now_ms;
        patrol->records_cost_ms = clock_monotonic_ms() - started_ms;
        patrol->triage = triage_hash(&round->inspection.triage);
        patrol->stale_since_ms = 0;
        arena_reset(&patrol->arena);
        patrol->suspects = value_copy(&patrol->arena, round->inspection.suspects);
    }
    return ok;
}

/* So that a message which went out just as the store failed does not go out again. */
static void restore_unsaved(const struct bookmark *unsaved, struct episodes *episodes)
{
    for (size_t i = 0; unsaved->webhook && i < episodes->bookmarks.count; i++) {
        struct bookmark *bookmark = &episodes->bookmarks.items[i];
        if (!text_equal(bookmark->webhook->name, unsaved->webhook->name))
            continue;
        bookmark->through_ms = MAX(bookmark->through_ms, unsaved->through_ms);
        if (bookmark->slot_ms != TIME_UNKNOWN)
            bookmark->slot_ms = MAX(bookmark->slot_ms, unsaved->slot_ms);
    }
}

static bool save(struct round *round, struct error *err)
{
    struct store *store = round->api->store;
    struct episodes *episodes = &round->inspection.episodes;
    const struct triage *triage = &round->inspection.triage;
    bool ok = true;
    for (size_t i = 0; ok && i < episodes->bookmarks.count; i++)
        ok = keep_leading(round, err) && bookmark_save(store, &episodes->bookmarks.items[i], err);
    ok = ok && keep_leading(round, err) && episodes_save(store, episodes, err);
    for (size_t i = 0; ok && i < triage->expired_ids.count; i++)
        ok = store_put_note(store, MUTES_TOPIC, triage->expired_ids.items[i], NULL, err);
    return ok;
}

/* Another daemon may have held the lease while this one read the records. */
static bool remember(struct round *round, struct error *err)
{
    struct inspection *inspection = &round->inspection;
    struct store *store = round->api->store;
    struct view *view = view_open(store);
    inspection->episodes = episodes_read(view, round->config, round->now_ms, &round->arena);
    bool ok = view_ok(view, err);
    view_close(view);
    restore_unsaved(&round->patrol->unsaved, &inspection->episodes);
    episodes_update(&inspection->episodes, &inspection->found, round->config->grace_ms,
                    round->now_ms, &round->arena);
    return ok && save(round, err);
}

static void note_failure(struct round *round, struct bookmark *bookmark, const char *error,
                         int64_t retry_after_ms)
{
    if (!text_equal(bookmark->error, error))
        log_warning("webhook \"%s\": cannot send, and will keep trying: %s",
                    bookmark->webhook->name, error);
    bookmark->error = arena_text(&round->arena, error);
    bookmark->retry_at_ms = retry_after_ms ? clock_wall_ms() + retry_after_ms : TIME_UNKNOWN;
}

static void note_success(struct round *round, struct bookmark *bookmark,
                         const struct bulletin *bulletin)
{
    log_info("webhook \"%s\": sent %s%zu new alert%s", bookmark->webhook->name,
             bulletin->type == BULLETIN_DIGEST ? "the digest, with " : "", bulletin->news.count,
             bulletin->news.count == 1 ? "" : "s");
    if (bulletin->type == BULLETIN_DIGEST)
        bookmark->slot_ms = bookmark_next_digest(bookmark, round->now_ms).slot_ms;
    bookmark->through_ms = bulletin->through_ms;
    bookmark->sent_ms = round->now_ms;
    bookmark->retry_at_ms = TIME_UNKNOWN;
    bookmark->error = NULL;
}

static bool tell(struct round *round, struct bookmark *bookmark, struct error *err)
{
    bool is_digest = bookmark->slot_ms != TIME_UNKNOWN;
    if (bookmark->retry_at_ms > round->now_ms ||
        (is_digest && bookmark_next_digest(bookmark, round->now_ms).due_ms > round->now_ms))
        return true;
    struct bulletin bulletin =
        bulletin_plan(is_digest ? BULLETIN_DIGEST : BULLETIN_ALERTS, &round->inspection.episodes,
                      bookmark, round->config->dashboard_url, round->now_ms, &round->arena);
    if (is_digest)
        bulletin_add_suspects(&bulletin, round->patrol->suspects, &round->arena);
    else if (!bulletin.news.count)
        return true;
    if (!keep_leading(round, err))
        return false;
    struct error failure;
    int64_t retry_after_ms;
    if (bulletin_post(&bulletin, &retry_after_ms, &failure))
        note_success(round, bookmark, &bulletin);
    else
        note_failure(round, bookmark, failure.text, retry_after_ms);
    if (bookmark_save(round->api->store, bookmark, err))
        return true;
    round->patrol->unsaved = *bookmark;
    return false;
}

/* False without an error if it has ceased to lead. */
static bool lead(struct round *round, struct error *err)
{
    bool ok = update_watch(round, err) && look(round, err) && keep_leading(round, err) &&
              remember(round, err);
    struct episodes *episodes = &round->inspection.episodes;
    for (size_t i = 0; ok && i < episodes->bookmarks.count; i++)
        ok = tell(round, &episodes->bookmarks.items[i], err);
    return ok;
}

bool patrol_round(struct patrol *patrol, const struct api *api, struct error *err)
{
    struct round round = {patrol, api, api->alerts, clock_wall_ms()};
    int64_t longest_gap_ms = round.config->interval_ms + round.config->grace_ms / 2;
    patrol->was_deaf |= patrol->began_ms && round.now_ms - patrol->began_ms > longest_gap_ms;
    patrol->began_ms = round.now_ms;
    *err = (struct error){0};
    bool finished = renew_lease(&round, err) && round.leads && lead(&round, err);
    patrol->was_deaf = !finished && err->kind;
    if (!finished) /* what it found may not be remembered */
        patrol->records_ms = 0;
    arena_free(&round.arena);
    return !patrol->was_deaf;
}

void patrol_free(struct patrol *patrol)
{
    arena_free(&patrol->arena);
}
