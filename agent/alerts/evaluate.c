#include "agent/alerts/evaluate.h"

#include "agent/alerts/detect.h"
#include "agent/alerts/footprint_notes.h"
#include "agent/alerts/lease_keeper.h"
#include "agent/alerts/post.h"
#include "agent/alerts/stored_settings.h"
#include "agent/analysis/health/fabric_checks.h"
#include "proto/base/log.h"
#include "proto/base/system.h"
#include "proto/base/text.h"
#include "storage/curation.h"

#include <inttypes.h>

#define LEASE_NAME "alerts"

enum {
    REST_FACTOR = 50, /* after reading records, it rests this many times as long */
    LONGEST_WAIT_ROUNDS = 20,
    MAX_TRIES = 16, /* for one webhook in a round */
    JOURNAL_PAGE_WEIGHT = 256 * 1024,
};

struct round {
    struct evaluator *evaluator;
    const struct alert_setup *setup;
    const struct alert_config *config;
    int64_t now_ms;
    struct clock_reading clock;
    bool leads;         /* it has the lease, and the daemon is not stopping */
    int64_t renewed_ms; /* on the monotonic clock */
    struct arena arena;
    struct problem_search detector;
};

static int64_t lease_ms(const struct round *round)
{
    return 2 * round->config->interval_ms + 2 * POST_TIMEOUT_MS;
}

static bool renew_lease(struct round *round, struct error *err)
{
    round->renewed_ms = clock_monotonic_ms();
    return store_lease(round->setup->store, LEASE_NAME, lease_ms(round), &round->leads, err);
}

/* Before each step that only the leader may take. The lease then outlasts a message. */
static bool keep_leading(struct round *round, struct error *err)
{
    round->leads &= !round->setup->activity->stopping;
    if (round->leads && clock_monotonic_ms() - round->renewed_ms > POST_TIMEOUT_MS / 2)
        renew_lease(round, err);
    return round->leads;
}

static bool update_stored_settings(struct round *round, struct error *err)
{
    struct view *view = view_open(round->setup->store);
    struct stored_settings stored = stored_settings_read(view, &round->arena);
    bool ok = view_ok(view, err);
    view_close(view);
    struct stored_settings settings = {
        round->config->grace_ms, round->config->max_age_ms,
        round->evaluator->was_unreachable ? round->now_ms : stored.unreachable_until_ms,
        round->config->branches};
    return ok && (stored_settings_equal(settings, stored) ||
                  stored_settings_save(round->setup->store, settings, err));
}

static bool note_arrival(void *arrived, const struct batch *batch, struct error *err)
{
    (void)err;
    *(bool *)arrived |= batch->deletions.count > 0;
    for (size_t i = 0; i < batch->records.count; i++) {
        const struct record *record = &batch->records.items[i];
        *(bool *)arrived |=
            record->run.kind != RUN_PROBE || labels_get(&record->labels, PROOF_LABEL) ||
            labels_get(&record->labels, FABRIC_LABEL) || curation_is_entry(&record->labels);
    }
    return true;
}

/* Telemetry never stops arriving, and changes no finding. Nor does a probe, unless it is a proof,
 * a check of the fabric or an entry of curation. */
static bool results_arrived(struct evaluator *evaluator, struct store *store)
{
    struct view *view = view_open(store);
    struct filter results = FILTER_ALL;
    results.without_telemetry = true;
    struct cursor end = journal_end(view);
    bool arrived = !journal_has(view, evaluator->journal);
    struct journal_page page = {evaluator->journal.batch_number, end.batch_number,
                                JOURNAL_PAGE_WEIGHT, note_arrival, &arrived};
    while (!arrived && page.after < page.until)
        arrived |= !journal_read(view, &results, &page, &(struct error){0});
    evaluator->journal = end;
    view_close(view);
    return arrived;
}

static bool digest_awaits_records(const struct round *round)
{
    const struct episodes *episodes = &round->detector.episodes;
    for (size_t i = 0; i < episodes->cursors.count; i++) {
        int64_t due_ms =
            webhook_cursor_next_digest(&episodes->cursors.items[i], round->now_ms).due_ms;
        if (due_ms <= round->now_ms && due_ms > round->evaluator->records_ms)
            return true;
    }
    return false;
}

/* Records are read again once new results have paused for a round, so that an import or a night's
 * runs are judged as a whole. */
static bool records_are_due(struct round *round)
{
    struct evaluator *evaluator = round->evaluator;
    bool arrived = results_arrived(evaluator, round->setup->store);
    if (arrived && !evaluator->stale_since_ms)
        evaluator->stale_since_ms = round->now_ms;
    if (digest_awaits_records(round))
        return true;
    if (round->setup->activity->measuring)
        return false;
    if (!evaluator->records_ms ||
        !hash_equal(evaluator->triage, triage_hash(&round->detector.triage)))
        return true;
    int64_t longest_wait_ms = LONGEST_WAIT_ROUNDS * round->config->interval_ms;
    int64_t rest_ms = MIN(evaluator->records_cost_ms * REST_FACTOR, longest_wait_ms);
    return evaluator->stale_since_ms &&
           (!arrived || round->now_ms - evaluator->stale_since_ms > longest_wait_ms) &&
           imaxabs(round->now_ms - evaluator->records_ms) >= evaluator->records_cost_ms + rest_ms;
}

static void log_detection_failures(struct round *round, bool with_records)
{
    const struct active_problems *found = &round->detector.found;
    struct buffer failures = {0};
    for (size_t i = 0; i < found->all.count; i++)
        if (alert_is_among(found->all.items[i].alert, ALERT_KIND_BIT(ALERT_DETECTION)))
            buffer_printf(&failures, "%s%s", failures.length ? "; " : "",
                          member_text(found->all.items[i].alert, "text"));
    struct hash hash = hash_text(buffer_text(&failures)),
                *logged = &round->evaluator->logged[with_records];
    if (failures.length && !hash_equal(hash, *logged))
        log_warning("%s", buffer_text(&failures));
    *logged = hash;
    buffer_free(&failures);
}

/* A wide fleet's search outlasts the lease. Two daemons would then take it from each other's
 * searches, and neither would get as far as a message. */
static bool search_records(struct round *round, unsigned kinds)
{
    struct lease_keeper keeper = {round->setup->store, LEASE_NAME, lease_ms(round),
                                  round->config->interval_ms};
    lease_keeper_start(&keeper);
    bool complete = detect_run_apart(&round->detector, round->setup->store, kinds, true);
    lease_keeper_stop(&keeper);
    return complete;
}

static bool detect(struct round *round, struct error *err)
{
    struct evaluator *evaluator = round->evaluator;
    const struct alert_setup *setup = round->setup;
    unsigned kinds = ALERT_KIND_BIT(ALERT_OVERDUE); /* the API needs these episodes in any case */
    for (size_t i = 0; i < round->config->webhooks.count; i++)
        kinds |= round->config->webhooks.items[i].kinds;
    struct view *view = view_open_curated(setup->store);
    round->detector = detect_begin(view, setup->store, &setup->analysis, round->config,
                                   round->now_ms, &round->arena);
    if (clock_is_in_doubt(round->clock)) /* a jump ends no mute */
        round->detector.triage = triage_read(view, round->clock.trusted_ms, &round->arena);
    bool ok = view_ok(view, err);
    view_close(view);
    if (!ok)
        return false;
    bool with_records = kinds != ALERT_KIND_BIT(ALERT_OVERDUE) && records_are_due(round);
    int64_t started_ms = clock_monotonic_ms();
    bool complete = with_records ? search_records(round, kinds)
                                 : detect_run_apart(&round->detector, setup->store, kinds, false);
    if (with_records) {
        evaluator->records_ms = round->now_ms;
        evaluator->records_cost_ms = clock_monotonic_ms() - started_ms;
        evaluator->triage = triage_hash(&round->detector.triage);
        evaluator->stale_since_ms = complete ? 0 : round->now_ms; /* so it is tried again */
        arena_reset(&evaluator->arena);
        evaluator->suspects = value_copy(&evaluator->arena, round->detector.suspects);
    }
    log_detection_failures(round, with_records);
    return true;
}

static void catch_up(struct webhook_cursor *cursor, const struct webhook_cursor *other)
{
    cursor->through_ms = MAX(cursor->through_ms, other->through_ms);
    if (cursor->slot_ms != TIME_UNKNOWN)
        cursor->slot_ms = MAX(cursor->slot_ms, other->slot_ms);
}

/* So that a message which went out just as the store failed does not go out again. */
static void restore_unsaved(const struct evaluator *evaluator, struct episodes *episodes)
{
    for (size_t i = 0; i < episodes->cursors.count; i++) {
        struct webhook_cursor *cursor = &episodes->cursors.items[i];
        if (hash_equal(hash_text(cursor->webhook->name), evaluator->unsaved_for))
            catch_up(cursor, &evaluator->unsaved);
    }
}

static bool save(struct round *round, struct error *err)
{
    struct store *store = round->setup->store;
    struct episodes *episodes = &round->detector.episodes;
    const struct triage *triage = &round->detector.triage;
    bool ok = true;
    for (size_t i = 0; ok && i < episodes->cursors.count; i++)
        ok = keep_leading(round, err) &&
             webhook_cursor_save(store, &episodes->cursors.items[i], err);
    ok = ok && keep_leading(round, err) && episodes_save(store, episodes, err);
    if (ok && round->detector.found.record_kinds & ALERT_KIND_BIT(ALERT_INCIDENT))
        ok = footprints_save(store, &round->detector.footprints, episodes, err);
    for (size_t i = 0; ok && clock_allows_deletion(round->clock) && i < triage->expired_ids.count;
         i++)
        ok = store_put_note(store, MUTES_TOPIC, triage->expired_ids.items[i], NULL, err);
    return ok;
}

/* Another daemon may have held the lease while this one read the records. */
static bool save_episodes(struct round *round, struct error *err)
{
    struct problem_search *detector = &round->detector;
    struct store *store = round->setup->store;
    struct view *view = view_open(store);
    detector->episodes = episodes_read(view, round->config, round->now_ms, &round->arena);
    bool ok = view_ok(view, err);
    view_close(view);
    restore_unsaved(round->evaluator, &detector->episodes);
    episodes_update(&detector->episodes, &detector->found, round->config->grace_ms, round->clock,
                    &round->arena);
    return ok && save(round, err);
}

static void note_failure(struct round *round, struct webhook_cursor *cursor, const char *error,
                         int64_t retry_after_ms)
{
    if (!text_equal(cursor->error, error))
        log_warning("webhook \"%s\": cannot send, and will keep trying: %s", cursor->webhook->name,
                    error);
    cursor->error = arena_text(&round->arena, error);
    cursor->retry_at_ms = retry_after_ms ? clock_wall_ms() + retry_after_ms : TIME_UNKNOWN;
}

static void note_success(struct round *round, struct webhook_cursor *cursor,
                         const struct alert_message *message)
{
    log_info("webhook \"%s\": sent %s%zu new alert%s", cursor->webhook->name,
             message->type == ALERT_MESSAGE_DIGEST ? "the digest, with " : "", message->news.count,
             message->news.count == 1 ? "" : "s");
    if (message->type == ALERT_MESSAGE_DIGEST)
        cursor->slot_ms = webhook_cursor_next_digest(cursor, round->now_ms).slot_ms;
    cursor->through_ms = message->through_ms;
    cursor->sent_ms = round->now_ms;
    cursor->retry_at_ms = TIME_UNKNOWN;
    cursor->error = NULL;
}

static struct alert_message plan(struct round *round, const struct webhook_cursor *cursor)
{
    bool is_digest = cursor->slot_ms != TIME_UNKNOWN;
    struct alert_message message = alert_message_plan(
        is_digest ? ALERT_MESSAGE_DIGEST : ALERT_MESSAGE_ALERTS, &round->detector.episodes, cursor,
        round->config->dashboard_url, round->now_ms, &round->arena);
    if (is_digest)
        alert_message_add_suspects(&message, round->evaluator->suspects, &round->arena);
    return message;
}

/* Gives up the alert of a refused message, but only for the sake of later ones that wait. */
static bool pass_over(struct round *round, struct webhook_cursor *cursor,
                      struct alert_message *refused)
{
    struct webhook_cursor moved = *cursor;
    moved.through_ms = refused->through_ms;
    struct alert_message later = plan(round, &moved);
    if (!later.news.count)
        return false;
    log_error("webhook \"%s\": the receiver refuses the alert %s, which is left out",
              cursor->webhook->name, member_text(refused->news.items[0]->alert, "id"));
    *cursor = moved;
    *refused = later;
    return true;
}

static void post_until_taken(struct round *round, struct webhook_cursor *cursor,
                             struct alert_message *message, struct error *err)
{
    struct error failure;
    struct post_reply reply;
    int tries = 0;
    do {
        if (alert_message_post(message, &reply, &failure)) {
            note_success(round, cursor, message);
            return;
        }
    } while (reply.refused &&
             (alert_message_shrink(message) || pass_over(round, cursor, message)) &&
             ++tries < MAX_TRIES && keep_leading(round, err));
    note_failure(round, cursor, failure.text, reply.retry_after_ms);
}

/* A wait beyond the longest was noted while the clock was ahead. */
static bool must_wait(const struct webhook_cursor *cursor, int64_t now_ms)
{
    return cursor->retry_at_ms > now_ms && cursor->retry_at_ms - now_ms <= LONGEST_RETRY_AFTER_MS;
}

/* If this daemon was frozen during its message, another may have led and sent more. Putting the
 * cursor back would send all that again. */
static bool save_outcome(struct round *round, struct webhook_cursor *cursor, struct error *err)
{
    struct view *view = view_open(round->setup->store);
    struct webhook_cursor stored =
        webhook_cursor_read(view, cursor->webhook, round->now_ms, &round->arena);
    bool ok = view_ok(view, err);
    view_close(view);
    if (ok && !hash_equal(stored.stored, cursor->stored)) {
        catch_up(&stored, cursor);
        *cursor = stored;
        round->leads = false;
    }
    return ok && webhook_cursor_save(round->setup->store, cursor, err);
}

static bool send_due(struct round *round, struct webhook_cursor *cursor, struct error *err)
{
    bool is_digest = cursor->slot_ms != TIME_UNKNOWN;
    if (must_wait(cursor, round->now_ms) ||
        (is_digest && webhook_cursor_next_digest(cursor, round->now_ms).due_ms > round->now_ms))
        return true;
    struct alert_message message = plan(round, cursor);
    if (!is_digest && !message.news.count)
        return true;
    if (!keep_leading(round, err))
        return false;
    post_until_taken(round, cursor, &message, err);
    if (save_outcome(round, cursor, err))
        return true;
    round->evaluator->unsaved = *cursor;
    round->evaluator->unsaved_for = hash_text(cursor->webhook->name);
    return false;
}

/* False without an error if it has ceased to lead. */
static bool run_as_leader(struct round *round, struct error *err)
{
    bool ok = update_stored_settings(round, err) && detect(round, err) &&
              keep_leading(round, err) && save_episodes(round, err);
    struct episodes *episodes = &round->detector.episodes;
    for (size_t i = 0; ok && i < episodes->cursors.count; i++)
        ok = send_due(round, &episodes->cursors.items[i], err);
    return ok;
}

/* Without a store there is no lease and no note, so each daemon tells for itself, from memory. */
static void send_store_failure(struct round *round, const char *reason)
{
    struct evaluator *evaluator = round->evaluator;
    if (!evaluator->failing_since_ms) {
        evaluator->failing_since_ms = clock_monotonic_ms();
        evaluator->failure_stamp_ms = round->now_ms;
    }
    if (clock_monotonic_ms() - evaluator->failing_since_ms < round->config->grace_ms)
        return;
    struct episode episode = {.alert =
                                  alert_about_detection(&round->arena, NULL, reason, round->now_ms),
                              .raised_ms = evaluator->failure_stamp_ms,
                              .over_ms = TIME_UNKNOWN,
                              .began_ms = round->now_ms};
    episode.name = member_text(episode.alert, "id");
    for (size_t i = 0; i < round->config->webhooks.count && !round->setup->activity->stopping;
         i++) {
        const struct webhook *webhook = &round->config->webhooks.items[i];
        struct alert_message message = {ALERT_MESSAGE_ALERTS, webhook, round->now_ms,
                                        round->config->dashboard_url};
        *arena_push(&round->arena, &message.news) = &episode;
        struct hash name = hash_text(webhook->name);
        if (webhook->digest.kind == SCHEDULE_NONE &&
            !hash_map_get(&evaluator->told_of_failure, name, &(size_t){0}) &&
            alert_message_post(&message, &(struct post_reply){0}, &(struct error){0}))
            hash_map_intern(&evaluator->told_of_failure, name, 0);
    }
}

static void forget_failure(struct evaluator *evaluator)
{
    evaluator->failing_since_ms = 0;
    hash_map_free(&evaluator->told_of_failure);
    evaluator->told_of_failure = (struct hash_map){0};
}

bool evaluate_round(struct evaluator *evaluator, const struct alert_setup *setup, struct error *err)
{
    struct round round = {evaluator, setup, setup->alerts, clock_wall_ms()};
    round.clock = steady_clock_read(&evaluator->clock, round.now_ms, clock_monotonic_ms(),
                                    round.config->grace_ms);
    if (round.clock.jumped) /* what it read was judged by another clock */
        evaluator->records_ms = 0;
    int64_t longest_gap_ms = round.config->interval_ms + round.config->grace_ms / 2;
    evaluator->was_unreachable |=
        evaluator->began_ms && imaxabs(round.now_ms - evaluator->began_ms) > longest_gap_ms;
    evaluator->began_ms = round.now_ms;
    *err = (struct error){0};
    bool finished = renew_lease(&round, err) && round.leads && run_as_leader(&round, err);
    evaluator->was_unreachable = !finished && err->kind;
    if (!finished) /* what it found may not be remembered */
        evaluator->records_ms = 0;
    if (evaluator->was_unreachable)
        send_store_failure(&round, err->text);
    else
        forget_failure(evaluator);
    arena_free(&round.arena);
    return !evaluator->was_unreachable;
}

void evaluator_free(struct evaluator *evaluator)
{
    forget_failure(evaluator);
    arena_free(&evaluator->arena);
}
