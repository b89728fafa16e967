#include "agent/analysis/compare/last_good_read.h"

#include "agent/analysis/compare/side_records_read.h"
#include "agent/analysis/keys.h"
#include "agent/analysis/latest_run.h"
#include "agent/analysis/proofs_read.h"

#include <stdlib.h>

/* A commit's depth is how many measured commits of its suite lie between it and the chosen one. */
#define NO_DEPTH SIZE_MAX

enum {
    MAX_FAILING_DEPTH = 64 /* the bits of `failed_at` */
};

/* What is known under one key: of a case, a value, a series, a device or a group. */
struct base_fact {
    bool on_base, on_new, is_good, is_needed, ever_passed;
    bool has_needs, is_lost, may_be_cut_off, is_judged; /* of a case */
    size_t depth;                                       /* the least at which the history has it */
    uint64_t failed_at;                                 /* a bit for each depth */
    int64_t first_new_ms;
};

struct case_keys {
    struct hash on_hardware, on_device; /* the case */
    struct hash device, group;          /* its suite on its device, and on its hardware */
};

struct last_run {
    size_t depth;
    struct latest_run run;
    bool is_taken;
};

/* A stored case of the base branch. */
struct past_case {
    const struct version *chosen;
    struct case_keys keys;
    struct last_run good, failure;
    enum record_role role;
};

struct last_good_finder {
    const struct side *base;
    const struct pairing_rules *rules;
    struct arena *arena;
    observation_list *records;
    size_t points;
    struct proof_marks marks;
    struct label_matcher *matcher;
    uint8_t *good_ids; /* a bit for each stored case that the base has a good record of */
    uint32_t last_id;
    size_t needs_on_hardware, needs_on_devices;

    struct hash_map positions;
    ARRAY(struct base_fact) facts;
    struct hash_map depths; /* by suite and commit */
    observation_list lost;  /* a failure on the base for each case that the new side lacks */
    struct past_case *cases;

    /* The depth of each row of the timeline under way. */
    uint64_t timeline;
    const struct version *timeline_of;
    ARRAY(size_t) row_depths;
};

/* Valid until the next call. */
static struct base_fact *fact_of(struct last_good_finder *f, struct hash key)
{
    size_t position = hash_map_intern(&f->positions, key, f->facts.count);
    if (position == f->facts.count)
        *array_push(&f->facts) = (struct base_fact){.depth = NO_DEPTH, .first_new_ms = INT64_MAX};
    return &f->facts.items[position];
}

static bool is_matched(const struct last_good_finder *f, const char *key)
{
    return text_find(key, f->rules->ignored, f->rules->ignored_count) < 0;
}

/* For reading, where a fact for each case of a fleet would be too many. Valid until the next
 * fact_of(). */
static struct base_fact *known_fact(struct last_good_finder *f, struct hash key)
{
    size_t position;
    return hash_map_get(&f->positions, key, &position) ? &f->facts.items[position] : NULL;
}

/* The small terms keep the kinds of keys apart. */
static struct case_keys keys_of(const struct last_good_finder *f, const struct stored_case *stored)
{
    struct label_sums sums = label_matcher_sum(f->matcher, &stored->labels);
    return (struct case_keys){sums.peers,
                              hash_sum(hash_sum(sums.peers, sums.device), hash_of_ids(1, 0)),
                              hash_sum(hash_sum(sums.group, sums.device), hash_of_ids(2, 0)),
                              hash_sum(sums.group, hash_of_ids(3, 0))};
}

static struct hash value_key(struct hash of_case, const struct stored_metric *metric)
{
    return hash_join_text(of_case, metric->name);
}

static struct hash series_key(const struct stored_case *stored)
{
    return hash_join(stored->labels_hash, stored->labels_hash);
}

/* A result that did not repeat when its agent ran it again is no better than a tainted one. */
static uint64_t flags_of(const struct last_good_finder *f, const struct stored_case *stored,
                         int64_t time_ms, uint64_t flags)
{
    return proof_marks_say_noise(proof_marks_at(&f->marks, stored->labels_hash, time_ms))
               ? flags | ROW_TAINTED
               : flags;
}

static bool is_good(uint64_t flags)
{
    return row_status(flags) == STATUS_OK && !(flags & ROW_TAINTED);
}

/* Peers mostly share their list of metrics, and only the first of them need be looked at. */
static bool is_first_of_peers(struct last_good_finder *f, const struct case_keys *keys,
                              const struct stored_case *stored, enum side_name side)
{
    size_t count = f->facts.count;
    fact_of(f, hash_sum(keys->on_hardware, hash_of_ids((uintptr_t)stored->metrics, 1 + side)));
    return f->facts.count > count;
}

static bool is_spoilt(const struct base_fact *device)
{
    return device && device->on_base && !device->is_good;
}

/* A device is spoilt if it had a failure or a taint on the base. */
static void note_base(struct last_good_finder *f, const struct observation *record)
{
    const struct stored_case *stored = record->stored;
    struct case_keys keys = keys_of(f, stored);
    struct base_fact *device = fact_of(f, keys.device);
    device->is_good = is_good(record->flags) && (device->is_good || !device->on_base);
    device->on_base = true;
    fact_of(f, keys.group)->on_base = true;
    if (!is_good(record->flags))
        return;
    f->good_ids[stored->id / 8] |= 1U << stored->id % 8;
    if (is_first_of_peers(f, &keys, stored, SIDE_BASE))
        for (size_t i = 0; i < stored->metric_count; i++)
            fact_of(f, value_key(keys.on_hardware, &stored->metrics[i]))->is_good = true;
}

/* Returns how many values are newly needed. */
static size_t need_unless_good(struct last_good_finder *f, struct hash of_case,
                               const struct stored_case *stored)
{
    size_t count = 0;
    for (size_t i = 0; i < stored->metric_count; i++) {
        struct base_fact *value = fact_of(f, value_key(of_case, &stored->metrics[i]));
        count += !value->is_good && !value->is_needed;
        value->is_needed = !value->is_good;
    }
    fact_of(f, of_case)->has_needs |= count > 0;
    return count;
}

/* A device that the latest commit did not run on goes by its peers rather than by its own past. */
static void note_new(struct last_good_finder *f, const struct observation *record)
{
    const struct stored_case *stored = record->stored;
    struct case_keys keys = keys_of(f, stored);
    fact_of(f, keys.on_hardware)->on_new = true;
    struct base_fact *group = fact_of(f, keys.group);
    group->on_new = true;
    f->needs_on_hardware += !group->on_base;
    if (!observation_is_ok(record) ||
        (stored->id <= f->last_id && f->good_ids[stored->id / 8] >> stored->id % 8 & 1))
        return;
    if (is_first_of_peers(f, &keys, stored, SIDE_NEW))
        f->needs_on_hardware += need_unless_good(f, keys.on_hardware, stored);
    if (is_spoilt(known_fact(f, keys.device)))
        f->needs_on_devices += need_unless_good(f, keys.on_device, stored);
}

/* The values of a spoilt device may still be good on the base, under another stored case. */
static void withdraw_needs(struct last_good_finder *f, const struct observation *record)
{
    struct hash on_device = keys_of(f, record->stored).on_device;
    for (size_t i = 0; known_fact(f, on_device) && i < record->stored->metric_count; i++) {
        struct base_fact *value = known_fact(f, value_key(on_device, &record->stored->metrics[i]));
        if (value && value->is_needed) {
            value->is_needed = false;
            f->needs_on_devices--;
        }
    }
}

static void note_if_lost(struct last_good_finder *f, const struct observation *failure)
{
    struct base_fact *fact = fact_of(f, keys_of(f, failure->stored).on_hardware);
    if (!fact->on_new && !fact->is_lost)
        *array_push(&f->lost) = *failure;
    fact->is_lost = !fact->on_new;
}

/* Returns whether the history has to be read. */
static bool note_sides(struct last_good_finder *f)
{
    const observation_list *base = &f->records[SIDE_BASE], *next = &f->records[SIDE_NEW];
    for (size_t i = 0; i < base->count; i++)
        f->last_id = MAX(f->last_id, base->items[i].stored->id);
    f->good_ids = memory_new(f->last_id / 8 + 1, 1);
    for (size_t i = 0; i < base->count; i++)
        note_base(f, &base->items[i]);
    for (size_t i = 0; i < next->count; i++)
        note_new(f, &next->items[i]);
    for (size_t i = 0; i < base->count; i++)
        if (observation_is_failure(&base->items[i]))
            note_if_lost(f, &base->items[i]);
        else if (f->needs_on_devices && is_good(base->items[i].flags))
            withdraw_needs(f, &base->items[i]);
    return f->needs_on_hardware || f->needs_on_devices || f->lost.count;
}

static void note_first_new_times(struct last_good_finder *f)
{
    const observation_list *next = &f->records[SIDE_NEW];
    for (size_t i = 0; i < next->count; i++) {
        struct base_fact *series = fact_of(f, series_key(next->items[i].stored));
        series->first_new_ms = MIN(series->first_new_ms, next->items[i].time_ms);
    }
}

static struct hash commit_key(const char *suite, const char *commit)
{
    return hash_join_text(hash_text(suite ? suite : ""), commit);
}

static void number_commits(struct last_good_finder *f, const struct version *chosen)
{
    version_list own = side_versions_on(f->base, f->arena, chosen->suite, chosen->branch);
    for (size_t i = 0, depth = 0; i < own.count; i++)
        if (depth ? !own.items[i].is_dropped : text_equal(own.items[i].commit, chosen->commit))
            hash_map_intern(&f->depths, commit_key(chosen->suite, own.items[i].commit), depth++);
}

static const size_t *depths_of(struct last_good_finder *f, const struct rows *rows)
{
    const struct version *chosen = f->cases[rows->position].chosen;
    if (rows->timeline == f->timeline && chosen == f->timeline_of)
        return f->row_depths.items;
    f->timeline = rows->timeline;
    f->timeline_of = chosen;
    f->row_depths.count = 0;
    for (size_t row = 0, depth; row < rows->count; row++) {
        struct hash key =
            commit_key(chosen->suite, view_run(rows->view, rows->origin[row])->commit);
        *array_push(&f->row_depths) = hash_map_get(&f->depths, key, &depth) ? depth : NO_DEPTH;
    }
    return f->row_depths.items;
}

/* NULL for a row that is of no use. */
static struct last_run *last_run_for(struct past_case *past, uint64_t flags)
{
    enum status status = row_status(flags);
    return is_good(flags)                                    ? &past->good
           : status != STATUS_OK && status != STATUS_SKIPPED ? &past->failure
                                                             : NULL;
}

static bool find_last_runs(void *context, struct rows *rows, struct error *err)
{
    (void)err;
    struct last_good_finder *f = context;
    struct past_case *past = &f->cases[rows->position];
    const size_t *depths = depths_of(f, rows);
    /* Without commits, both sides are of one series. */
    int64_t before_ms =
        past->chosen->commit ? INT64_MAX : fact_of(f, series_key(rows->stored))->first_new_ms;
    for (size_t row = rows->count; row-- > 0;) {
        struct last_run *last =
            last_run_for(past, flags_of(f, rows->stored, rows->time_ms[row], rows->flags[row]));
        if (!last || depths[row] == NO_DEPTH || rows->time_ms[row] >= before_ms)
            continue;
        if (last == &past->failure && depths[row] < MAX_FAILING_DEPTH)
            fact_of(f, past->keys.on_hardware)->failed_at |= UINT64_C(1) << depths[row];
        if (depths[row] < last->depth)
            *last = (struct last_run){depths[row]};
        if (depths[row] == last->depth)
            latest_run_note(&last->run, rows->time_ms[row],
                            view_run(rows->view, rows->origin[row])->id);
    }
    return true;
}

static void note_depth(struct last_good_finder *f, struct hash key, size_t depth)
{
    struct base_fact *fact = fact_of(f, key);
    fact->depth = MIN(fact->depth, depth);
}

static void note_depths(struct last_good_finder *f, const struct past_case *past,
                        const struct stored_case *stored)
{
    note_depth(f, past->keys.group, MIN(past->good.depth, past->failure.depth));
    if (past->good.depth == NO_DEPTH)
        return;
    fact_of(f, past->keys.on_hardware)->ever_passed = true;
    note_depth(f, past->keys.on_hardware, past->good.depth);
    for (size_t i = 0; i < stored->metric_count; i++) {
        note_depth(f, value_key(past->keys.on_hardware, &stored->metrics[i]), past->good.depth);
        note_depth(f, value_key(past->keys.on_device, &stored->metrics[i]), past->good.depth);
    }
}

static bool is_last_of_needed(struct last_good_finder *f, struct hash key, size_t depth)
{
    const struct base_fact *value = fact_of(f, key);
    return value->is_needed && value->depth == depth;
}

static bool has_needed_value(struct last_good_finder *f, const struct past_case *past,
                             const struct stored_case *stored)
{
    for (size_t i = 0; i < stored->metric_count; i++)
        if (is_last_of_needed(f, value_key(past->keys.on_hardware, &stored->metrics[i]),
                              past->good.depth) ||
            is_last_of_needed(f, value_key(past->keys.on_device, &stored->metrics[i]),
                              past->good.depth))
            return true;
    return false;
}

static bool is_under(const struct last_good_finder *f, const struct labels *labels,
                     const struct labels *command)
{
    for (size_t i = 0; i < command->count; i++) {
        struct label label = command->items[i];
        if (is_matched(f, label.key) && !key_names_device(label.key) &&
            !text_equal(labels_get(labels, label.key), label.value))
            return false;
    }
    return true;
}

/* Whether a command above the case has failed at every commit since the case's last result. */
static bool was_cut_off(struct last_good_finder *f, const struct past_case *past,
                        const struct stored_case *stored)
{
    size_t depth = past->good.depth;
    if (depth == 0 || depth >= MAX_FAILING_DEPTH ||
        fact_of(f, past->keys.on_hardware)->depth != depth)
        return false;
    for (size_t i = 0; i < f->lost.count; i++) {
        const struct stored_case *command = f->lost.items[i].stored;
        if (!is_under(f, &stored->labels, &command->labels))
            continue;
        uint64_t since = (UINT64_C(1) << depth) - 1;
        if ((fact_of(f, keys_of(f, command).on_hardware)->failed_at & since) == since)
            return true;
    }
    return false;
}

/* A failure whose labels never had a result is that of a whole command. */
static void keep_lost_commands(struct last_good_finder *f)
{
    size_t kept = 0;
    for (size_t i = 0; i < f->lost.count; i++)
        if (!fact_of(f, keys_of(f, f->lost.items[i].stored).on_hardware)->ever_passed)
            f->lost.items[kept++] = f->lost.items[i];
    f->lost.count = kept;
}

static bool choose_runs(struct last_good_finder *f, struct past_case *past,
                        const struct stored_case *stored)
{
    struct base_fact group = *fact_of(f, past->keys.group);
    bool lags = group.on_new && !group.on_base && group.depth != NO_DEPTH && group.depth > 0;
    past->failure.is_taken = lags && past->failure.depth == group.depth;
    bool is_expected = (lags && past->good.depth == group.depth) || was_cut_off(f, past, stored);
    past->role = is_expected ? ROLE_EXPECTED : ROLE_SPARE;
    past->good.is_taken =
        past->good.depth != NO_DEPTH && (is_expected || has_needed_value(f, past, stored));
    return past->good.is_taken || past->failure.is_taken;
}

static bool take_rows(void *context, struct rows *rows, struct error *err)
{
    struct last_good_finder *f = context;
    struct past_case *past = &f->cases[rows->position];
    const size_t *depths = depths_of(f, rows);
    for (size_t row = 0; row < rows->count; row++) {
        const struct last_run *last =
            last_run_for(past, flags_of(f, rows->stored, rows->time_ms[row], rows->flags[row]));
        if (!last || !last->is_taken || depths[row] != last->depth ||
            !latest_run_has(&last->run, rows->time_ms[row],
                            view_run(rows->view, rows->origin[row])->id))
            continue;
        observation_list *base = &f->records[SIDE_BASE];
        if (!side_take_row(f->arena, base, &f->points, rows, row, err))
            return false;
        base->items[base->count - 1].role = last == &past->good ? past->role : ROLE_EXPECTED;
    }
    return true;
}

/* Whether choose_runs() could take the case, or what it decides depends on the case's history. */
static bool may_matter(struct last_good_finder *f, const struct stored_case *stored,
                       const struct case_keys *keys)
{
    const struct base_fact *group = known_fact(f, keys->group);
    const struct base_fact *own = f->needs_on_devices ? known_fact(f, keys->on_device) : NULL;
    if ((group && group->on_new && !group->on_base) || (own && own->has_needs))
        return true;
    struct base_fact *peers = fact_of(f, keys->on_hardware);
    for (size_t i = 0; !peers->is_judged && !peers->may_be_cut_off && i < f->lost.count; i++)
        peers->may_be_cut_off = is_under(f, &stored->labels, &f->lost.items[i].stored->labels);
    peers->is_judged = true;
    return peers->has_needs || peers->may_be_cut_off;
}

static struct selection select_branch(struct view *view, struct last_good_finder *f)
{
    struct selection selection = view_select(view, &f->base->filter);
    ARRAY(struct past_case) cases = {0};
    for (size_t i = 0; i < selection.cases.count; i++) {
        const struct stored_case *stored = selection.cases.items[i].stored;
        const struct version *chosen = side_version_of(f->base, stored, true);
        if (!chosen)
            continue;
        struct case_keys keys = keys_of(f, stored);
        if (!may_matter(f, stored, &keys))
            continue;
        selection.cases.items[cases.count] = selection.cases.items[i];
        *array_push(&cases) = (struct past_case){chosen, keys, {NO_DEPTH}, {NO_DEPTH}};
    }
    f->cases = cases.items;
    selection.cases.count = cases.count;
    return selection;
}

static bool read_history(struct view *view, struct last_good_finder *f, struct error *err)
{
    if (side_lacks_commits(f->base))
        note_first_new_times(f);
    for (size_t i = 0; i < f->base->chosen.count; i++)
        number_commits(f, &f->base->chosen.items[i]);
    struct selection selection = select_branch(view, f);
    if (!view_scan(&selection, find_last_runs, f, err))
        return false;
    for (size_t i = 0; i < selection.cases.count; i++)
        note_depths(f, &f->cases[i], selection.cases.items[i].stored);
    keep_lost_commands(f);
    size_t kept = 0;
    for (size_t i = 0; i < selection.cases.count; i++) {
        if (!choose_runs(f, &f->cases[i], selection.cases.items[i].stored))
            continue;
        f->cases[kept] = f->cases[i];
        selection.cases.items[kept++] = selection.cases.items[i];
    }
    selection.cases.count = kept;
    f->timeline_of = NULL;
    bool ok = !kept || view_scan(&selection, take_rows, f, err);
    selection_release(&selection);
    return ok;
}

/* Two sides on one branch differ in labels, and meet at one commit. */
static bool is_branch(const struct side sides[SIDE_COUNT])
{
    const struct side_spec *base = &sides[SIDE_BASE].spec;
    const char *branch = side_spec_get(base, "branch");
    return !sides[SIDE_BASE].text ||
           (branch && !side_spec_get(base, "commit") && !side_spec_get(base, "run") &&
            !text_equal(branch, side_spec_get(&sides[SIDE_NEW].spec, "branch")));
}

/* A proof has the suite and host of its case. Without them, ClickHouse reads the labels of the
 * whole fleet, and the Overview asks once for each cohort. */
static struct filter filter_of_proofs(struct view *view, const struct filter *base,
                                      struct arena *arena)
{
    struct filter filter = FILTER_ALL;
    filter.shapes = base->shapes;
    for (const char *const *key = TEXTS("suite", "host"); *key; key++) {
        const struct condition *condition = filter_condition(base, *key);
        if (condition && !view_key_varies(view, *key))
            *arena_push(arena, &filter.conditions) = *condition;
    }
    return filter;
}

bool last_good_read(struct view *view, const struct side sides[SIDE_COUNT],
                    const struct pairing_rules *rules, struct arena *arena,
                    observation_list records[SIDE_COUNT], struct error *err)
{
    struct last_good_finder f = {&sides[SIDE_BASE], rules, arena, records};
    if (!is_branch(sides) || !f.base->chosen.count)
        return true;
    struct filter proofs = filter_of_proofs(view, &f.base->filter, arena);
    f.marks = proof_marks_read(view, &proofs);
    for (size_t i = 0; f.marks.results.count && i < records[SIDE_BASE].count; i++) {
        struct observation *record = &records[SIDE_BASE].items[i];
        record->flags = flags_of(&f, record->stored, record->time_ms, record->flags);
    }
    f.matcher = label_matcher_new(rules);
    bool ok = !note_sides(&f) || read_history(view, &f, err) || error_prefix(err, "base");
    proof_marks_free(&f.marks);
    hash_map_free(&f.positions);
    hash_map_free(&f.depths);
    free(f.facts.items);
    free(f.lost.items);
    free(f.cases);
    free(f.matcher);
    free(f.good_ids);
    free(f.row_depths.items);
    return ok;
}
