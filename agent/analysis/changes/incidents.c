#include "agent/analysis/changes/incidents.h"

#include "agent/analysis/changes/incident_keys.h"
#include "agent/analysis/display.h"
#include "agent/analysis/key_sort.h"
#include "agent/analysis/proof_text.h"
#include "proto/base/text.h"

#include <math.h>
#include <stdlib.h>

enum {
    FEW_CHANGES = 64,
    SIZE_BITS = 40,
};

int change_compare_series(const struct change *a, const struct change *b)
{
    int order = a->labels == b->labels ? 0 : labels_compare(a->labels, b->labels);
    order = order ? order : strcmp(a->metric, b->metric);
    order = order ? order : strcmp(unit_family(a->unit), unit_family(b->unit));
    return order ? order : COMPARE(a->time_ms, b->time_ms);
}

static double magnitude(const struct change *change)
{
    double pct = change_pct(change->before, change->after);
    return isnan(pct) ? 0 : fabs(pct);
}

/* Within an incident the worst come first. The verdicts are in that order. */
static int compare_severity(const void *left, const void *right)
{
    const struct change *a = *(struct change *const *)left, *b = *(struct change *const *)right;
    if (!a->proof != !b->proof)
        return a->proof ? -1 : 1;
    if (a->verdict != b->verdict)
        return COMPARE(a->verdict, b->verdict);
    if (a->confirmed != b->confirmed)
        return COMPARE(b->confirmed, a->confirmed);
    int order = COMPARE(magnitude(b), magnitude(a));
    return order ? order : change_compare_series(a, b);
}

/* Orders changes as compare_severity() does, but for the last bits of their sizes. */
static uint64_t severity_key(const struct change *change)
{
    double size = magnitude(change);
    uint64_t bits, sort = ((uint64_t)!change->proof * VERDICT_COUNT + change->verdict) * 2 +
                          !change->confirmed;
    memcpy(&bits, &size, sizeof bits);
    return sort << SIZE_BITS | (INT64_MAX - bits) >> (63 - SIZE_BITS);
}

static void rearrange(const struct change **changes, const struct sort_key *order, size_t count)
{
    const struct change **given = memory_resize(NULL, count + 1, sizeof *given);
    for (size_t i = 0; i < count; i++)
        given[i] = changes[i];
    for (size_t i = 0; i < count; i++)
        changes[i] = given[order[i].position];
    free(given);
}

static size_t end_of_key(const struct sort_key *order, size_t first, size_t count)
{
    size_t end = first;
    while (end < count && order[end].key == order[first].key)
        end++;
    return end;
}

static void sort_by_severity(const struct change **changes, size_t count)
{
    if (count <= FEW_CHANGES) {
        array_sort(changes, count, sizeof *changes, compare_severity);
        return;
    }
    struct sort_key *order = memory_resize(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++) {
        changes_fetch_ahead(changes + i, count - i, false);
        order[i] = (struct sort_key){severity_key(changes[i]), i};
    }
    key_sort(order, count);
    rearrange(changes, order, count);
    for (size_t first = 0, end; first < count; first = end) {
        end = end_of_key(order, first, count);
        array_sort(changes + first, end - first, sizeof *changes, compare_severity);
    }
    free(order);
}

struct incident_id incident_id_of(uint64_t key)
{
    struct incident_id id = {0};
    for (int i = 0; i < INCIDENT_ID_BYTES - 1; i++)
        id.text[i] = "0123456789abcdef"[key >> (60 - 4 * i) & 15];
    return id;
}

bool incident_answers_to(const struct incident *incident, const char *id)
{
    for (size_t i = 0; i < incident->aliases.count; i++)
        if (text_equal(incident->aliases.items[i].text, id))
            return true;
    return text_equal(incident->id.text, id);
}

/* For a loop over them all. */
static const struct change *incident_change(const struct incident *incident, size_t at)
{
    changes_fetch_ahead(incident->changes.items + at, incident->changes.count - at, false);
    return incident->changes.items[at];
}

const struct change *incident_typical_change(const struct incident *incident)
{
    const struct change *const *changes = incident->changes.items;
    size_t count = 1;
    while (count < incident->changes.count &&
           incident_change(incident, count)->verdict == changes[0]->verdict &&
           changes[count]->confirmed == changes[0]->confirmed)
        count++;
    return changes[count / 2];
}

static int compare_keys(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

struct maker {
    struct arena *arena;
    struct key_maker *keys; /* NULL if the changes have their incidents already */
    struct hash_map live;   /* the keys of all incidents */
};

static void list_aliases(struct maker *maker, const struct change **changes, size_t count,
                         struct incident *incident)
{
    key_list own = {0}, all = {0};
    struct hash_map seen = {0};
    for (size_t i = 0; i < count; i++) {
        changes_fetch_ahead(changes + i, count - i, true);
        own.count = 0;
        incident_keys_add_others(maker->keys, changes[i], &own);
        for (size_t j = 0; j < own.count; j++) {
            struct hash key = hash_of_ids(own.items[j], 0);
            size_t known = seen.count;
            if (hash_map_intern(&seen, key, known) == known &&
                !hash_map_get(&maker->live, key, &(size_t){0}))
                *array_push(&all) = own.items[j];
        }
    }
    array_sort(all.items, all.count, sizeof *all.items, compare_keys);
    incident->aliases.items = arena_new(maker->arena, all.count, sizeof(struct incident_id));
    for (size_t i = 0; i < all.count; i++)
        incident->aliases.items[incident->aliases.count++] = incident_id_of(all.items[i]);
    hash_map_free(&seen);
    free(own.items);
    free(all.items);
}

struct distinct_texts {
    ARRAY(const char *) all;
    struct hash_map addresses; /* which the changes of a cohort share */
};

static void add_text(struct distinct_texts *texts, const char *text)
{
    size_t count = texts->all.count;
    if (text && (!count || texts->all.items[count - 1] != text) &&
        hash_map_intern(&texts->addresses, hash_of_ids((uintptr_t)text, 0), count) == count)
        *array_push(&texts->all) = text;
}

/* Sorted, and NULL if there are none. Frees the rest. */
static const char **finish_texts(struct arena *arena, struct distinct_texts *texts, size_t *count)
{
    const char **all = texts->all.items;
    *count = 0;
    array_sort(all, texts->all.count, sizeof *all, compare_texts);
    for (size_t i = 0; i < texts->all.count; i++)
        if (*count == 0 || strcmp(all[i], all[*count - 1]) != 0)
            all[(*count)++] = all[i];
    const char **kept = *count ? arena_copy(arena, all, *count * sizeof *all) : NULL;
    hash_map_free(&texts->addresses);
    free(all);
    return kept;
}

/* `changes` are the incident's, in any order. */
static void list_places(struct arena *arena, struct incident *incident,
                        const struct change *const *changes)
{
    struct distinct_texts hosts = {0}, devices = {0}, suites = {0};
    for (size_t i = 0; i < incident->changes.count; i++) {
        changes_fetch_ahead(changes + i, incident->changes.count - i, true);
        add_text(&hosts, changes[i]->evidence->host);
        add_text(&devices, changes[i]->evidence->device);
        add_text(&suites, changes[i]->evidence->suite);
    }
    incident->hosts.items = finish_texts(arena, &hosts, &incident->hosts.count);
    incident->devices.items = finish_texts(arena, &devices, &incident->devices.count);
    incident->suites.items = finish_texts(arena, &suites, &incident->suites.count);
}

/* The undoing of a faint change can go unseen, so four in five are enough. Returns how many
 * changes have the incident's verdict. */
static size_t judge(struct incident *incident)
{
    const struct change *worst = incident->changes.items[0];
    size_t alike = 0, counted = 0, undone = 0;
    int64_t undone_ms = TIME_UNKNOWN;
    incident->verdict = worst->verdict;
    incident->confirmed = worst->confirmed;
    incident->time_ms = incident->sure_ms = INT64_MAX;
    for (size_t i = 0; i < incident->changes.count; i++) {
        const struct change *change = incident_change(incident, i);
        incident->time_ms = MIN(incident->time_ms, change->time_ms);
        incident->last_ms = MAX(incident->last_ms, change->time_ms);
        alike += change->verdict == worst->verdict;
        if (change->kind == CHANGE_TAINT && change->confirmed)
            incident->confirmed = true;
        if (worst->proof && !change->proof)
            continue;
        if (change->kind != CHANGE_TAINT &&
            (change->verdict != worst->verdict || change->confirmed != worst->confirmed))
            continue;
        counted++;
        if (change->confirmed || !incident->confirmed)
            incident->sure_ms = MIN(incident->sure_ms, change->sure_ms);
        undone += change->undone_ms != TIME_UNKNOWN;
        undone_ms = MAX(undone_ms, change->undone_ms);
    }
    incident->undone_ms = 5 * undone >= 4 * counted ? undone_ms : TIME_UNKNOWN;
    return alike;
}

/* The change that speaks for the incident: the worst of those with the narrowest range. */
static const struct change *find_witness(const struct incident *incident)
{
    const struct change *witness = incident->changes.items[0];
    for (size_t i = 1; i < incident->changes.count && witness->kind == CHANGE_STEP; i++) {
        const struct change *change = incident_change(incident, i);
        if (change->verdict == witness->verdict && change->confirmed == witness->confirmed &&
            4 * (change->time_ms - change->before_ms) < 3 * (witness->time_ms - witness->before_ms))
            witness = change;
    }
    return witness;
}

static const char *name_subject(struct arena *arena, const struct incident *incident)
{
    const char *commit = display_value(arena, "commit", incident->commit_after);
    const char *device = incident->devices.count == 1 ? incident->devices.items[0] : NULL;
    if (incident->changes.items[0]->kind == CHANGE_DRIFT)
        return "Drift";
    switch (incident->cause) {
    case CAUSE_COMMIT:
        return arena_printf(arena, "Commit %s", commit);
    case CAUSE_ENVIRONMENT:
        if (shift_is_edit(incident->environment.items[0]))
            return "An edit of the suite";
        return arena_printf(arena, "%s %s", incident->environment.items[0].key,
                            incident->environment.items[0].after);
    case CAUSE_THROTTLING:
        return device ? arena_printf(arena, "Throttling of %s", device) : "Throttling";
    case CAUSE_DEVICE:
        return device ? arena_printf(arena, "Device %s", device) : "One host";
    default:
        return !text_equal(incident->commit_before, incident->commit_after)
                   ? arena_printf(arena, "Unknown cause at commit %s", commit)
                   : "Unknown cause";
    }
}

static const char *make_title(struct arena *arena, const struct incident *incident, size_t count)
{
    const char *verb =
        incident->verdict == VERDICT_INCONCLUSIVE ? "tainted" : verdict_name(incident->verdict);
    const char *where = "";
    if (incident->hosts.count == 1)
        where = arena_printf(arena, " on %s", incident->hosts.items[0]);
    else if (incident->hosts.count)
        where = arena_printf(arena, " on %zu hosts", incident->hosts.count);
    return arena_printf(arena, "%s: %zu series %s%s", name_subject(arena, incident), count, verb,
                        where);
}

/* The size in percent, as a logarithm so that doubling and halving weigh the same. It counts less
 * while it is in doubt, and twice as much with ten times the series. */
static double priority_of(const struct incident *incident, size_t alike)
{
    const struct change *typical = incident_typical_change(incident);
    double ratio = typical->after / typical->before, score = typical->evidence->score;
    double size = ratio > 0 && isfinite(ratio)      ? fabs(log(ratio))
                  : isnan(ratio) && !typical->proof ? 0
                                                    : 1;
    double certainty =
        typical->kind == CHANGE_TAINT || typical->proof ? 1 : 1 - 25 / (25 + score * (double)alike);
    return 100 * size * certainty * (incident->confirmed ? 1 : 0.25) * (1 + log10((double)alike));
}

static void summarise(struct arena *arena, struct incident *incident, size_t alike)
{
    incident->priority = priority_of(incident, alike);
    struct arena scratch = {0};
    incident->title = arena_text(arena, make_title(&scratch, incident, alike));
    arena_free(&scratch);
}

static void describe(struct maker *maker, struct incident *incident)
{
    size_t alike = judge(incident);
    incident->cause = incident->changes.items[0]->cause;
    const struct change *witness = find_witness(incident);
    const struct upgrade *upgrade = witness->evidence->upgrade;
    incident->commit_before = witness->commit_before;
    incident->commit_after = witness->commit_after;
    if (maker->keys)
        incident->repo =
            maker->keys->run_table->runs.items[change_place(witness)->after_run].run->repo;
    if (upgrade && (witness->cause == CAUSE_ENVIRONMENT || witness->cause == CAUSE_UNKNOWN)) {
        incident->environment.items = upgrade->shifts.items;
        incident->environment.count = upgrade->shifts.count;
    }
    struct arena scratch = {0};
    incident->evidence = arena_text(maker->arena, change_explain(&scratch, witness));
    arena_free(&scratch);
    summarise(maker->arena, incident, alike);
}

static void describe_proof(struct arena *arena, struct incident *incident)
{
    const struct proof *proof = incident->proof;
    size_t count = 0;
    for (size_t i = 0; i < incident->changes.count; i++)
        count += incident->changes.items[i]->verdict == VERDICT_REGRESSED;
    incident->cause = cause_of_proof(proof);
    incident->confirmed = true;
    incident->environment.items = proof->environment.items;
    incident->environment.count = proof->environment.count;
    incident->title = proof_title(arena, proof, count);
    incident->evidence = proof_evidence(arena, proof);
}

void incident_describe_anew(struct arena *arena, struct incident *incident)
{
    struct maker maker = {arena};
    list_places(arena, incident, incident->changes.items);
    sort_by_severity(incident->changes.items, incident->changes.count);
    describe(&maker, incident);
    if (incident->proof)
        describe_proof(arena, incident);
}

struct incident *incident_narrow(struct arena *arena, const struct incident *whole,
                                 const struct change **changes, size_t count)
{
    struct incident *part = arena_copy(arena, whole, sizeof *whole);
    for (size_t i = 0; i < count; i++) {
        struct change *copy = arena_copy(arena, changes[i], sizeof *copy);
        copy->incident = part;
        changes[i] = copy;
    }
    part->changes.items = arena_copy(arena, changes, count * sizeof(void *));
    part->changes.count = count;
    part->last_ms = 0;
    part->memo = NULL;
    list_places(arena, part, changes);
    summarise(arena, part, judge(part));
    return part;
}

/* The changes come in the order of their cohorts, in which they are quickest to go through. */
static struct incident *make_incident(struct maker *maker, const struct change **changes,
                                      size_t count)
{
    struct incident *incident = arena_new(maker->arena, 1, sizeof *incident);
    incident->id = incident_id_of(changes[0]->evidence->incident_key);
    incident->changes.items = arena_copy(maker->arena, changes, count * sizeof(void *));
    incident->changes.count = count;
    incident->memo = arena_new(maker->arena, 1, sizeof *incident->memo);
    for (size_t i = 0; i < count; i++)
        ((struct change *)incident_change(incident, i))->incident = incident;
    list_aliases(maker, changes, count, incident);
    list_places(maker->arena, incident, changes);
    sort_by_severity(incident->changes.items, count);
    describe(maker, incident);
    return incident;
}

/* An edit of a suite touches all of its series, so it backs only one whose peers moved too. */
static bool is_backed(const struct change *change)
{
    const struct upgrade *upgrade = change->evidence->upgrade;
    if (change->cause == CAUSE_ENVIRONMENT && shift_is_edit(upgrade->shifts.items[0]))
        return upgrade->alike.moved > upgrade->alike.still;
    return change->cause != CAUSE_DEVICE && change->cause != CAUSE_UNKNOWN;
}

/* Among thousands of series some look changed every night. A suspicion alone becomes an incident
 * if a commit, an upgrade or a clock backs it, or if it is stronger or wider than that many
 * series would give by chance. */
static bool is_credible(const struct change **changes, size_t count, size_t searched)
{
    double needed_score = 4 + 2.5 * log((double)searched);
    const struct change *worst = changes[0];
    for (size_t i = 0; i < count; i++) {
        const struct change *change = changes[i];
        if (change->confirmed || change->evidence->score >= needed_score || is_backed(change))
            return true;
        worst = i && compare_severity(&change, &worst) < 0 ? change : worst;
    }
    size_t cases = 0; /* the metrics of one case share their flukes */
    for (size_t i = 0; i < count; i++)
        cases += text_equal(changes[i]->metric, worst->metric);
    return cases >= 3 + searched / 500;
}

void incidents_make(change_list *list, const struct run_table *run_table, struct findings *findings)
{
    struct maker maker = {&findings->arena, &(struct key_maker){run_table}};
    const struct change **changes = (const struct change **)list->items;
    size_t count = list->count;
    struct sort_key *order = memory_new(count, sizeof *order);
    struct hash_map numbers = {0};
    for (size_t i = 0; i < count; i++) {
        struct hash key = hash_of_ids(change_list_next(list, i)->evidence->incident_key, 0);
        order[i] = (struct sort_key){hash_map_intern(&numbers, key, numbers.count), i};
    }
    key_sort(order, count);
    rearrange(changes, order, count);
    for (size_t first = 0, end; first < count; first = end) {
        end = end_of_key(order, first, count);
        if (is_credible(changes + first, end - first, findings->series))
            hash_map_intern(&maker.live, hash_of_ids(changes[first]->evidence->incident_key, 0), 0);
    }
    for (size_t first = 0, end, ignored; first < count; first = end) {
        end = end_of_key(order, first, count);
        struct hash key = hash_of_ids(changes[first]->evidence->incident_key, 0);
        if (hash_map_get(&maker.live, key, &ignored))
            *array_push(&findings->incidents) = make_incident(&maker, changes + first, end - first);
    }
    hash_map_free(&maker.live);
    hash_map_free(&numbers);
    free(order);
}
