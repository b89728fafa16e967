/* The runs of a job: one for each branch and group of devices. */
#include "agent/collect/turn.h"
#include "proto/base/text.h"

#include <stdio.h>

/* A resumed job stays with the commit that it began with. */
static bool pin_to_earlier_run(const struct runner *runner, struct checkout *checkout)
{
    for (size_t i = 0; i < runner->ledger->runs.count; i++) {
        const struct record *shared = &runner->ledger->runs.items[i]->shared;
        const char *branch = labels_get(&shared->labels, "branch");
        if (shared->run.commit && (!checkout->branch || text_equal(branch, checkout->branch))) {
            checkout->branch = branch;
            checkout->commit = shared->run.commit;
            return true;
        }
    }
    return false;
}

static bool is_free(const struct runner *runner, const struct device_group *group)
{
    for (size_t i = 0; i < group->count; i++)
        if (!locks_is_free(runner->site->lock_dir, group->devices[i].id))
            return false;
    return true;
}

/* The group of an interrupted run, else the first that is free, so that a long run of another suite
 * on one GPU does not keep `each` from the others. */
static size_t next_group(const struct runner *runner, struct arena *arena,
                         const struct device_group *groups, size_t count)
{
    const struct ledger_run *open = ledger_open_run(runner->ledger);
    for (size_t i = 0; open && i < count; i++)
        if (text_equal(labels_get(&open->shared.labels, "device"),
                       device_group_ids(arena, &groups[i])))
            return i;
    for (size_t i = 0; count > 1 && i < count; i++)
        if (is_free(runner, &groups[i]))
            return i;
    return 0;
}

static void run_branch(struct round *round, const struct device_selection *selection,
                       const char *branch)
{
    struct runner *runner = round->runner;
    struct checkout checkout = {.branch = branch, .commit = runner->ledger->request.commit};
    if (runner->suite->source.git)
        source_fetch(runner, &checkout, pin_to_earlier_run(runner, &checkout));
    round->is_stopped = checkout.is_stopped;
    struct device_group *left =
        arena_copy(&checkout.arena, selection->groups, selection->count * sizeof *left);
    for (size_t count = selection->count; count > 0 && !round->is_stopped; count--) {
        size_t next = next_group(runner, &checkout.arena, left, count);
        struct turn turn = {round, runner, .checkout = &checkout, .group = left[next],
                            .plan = runner->suite->plan};
        memmove(left + next, left + next + 1, (count - next - 1) * sizeof *left);
        turn.device_ids = device_group_ids(&turn.arena, &turn.group);
        const struct ledger_run *open = ledger_open_run(runner->ledger);
        if ((open && turn_is_for(&turn, open)) ||
            (!turn_has_ended(&turn) && !turn_skips_commit(&turn)))
            turn_take(&turn, checkout.outcome);
        arena_free(&turn.arena);
    }
    locks_release(&runner->locks, 0);
    arena_free(&checkout.arena);
}

static void run_branches(struct round *round, const struct device_selection *selection)
{
    const struct job_request *request = &round->runner->ledger->request;
    const char *const *branches = round->runner->suite->source.branches;
    if (!branches || request->branch || request->commit)
        run_branch(round, selection, request->branch);
    else
        for (; *branches && !round->is_stopped; branches++)
            run_branch(round, selection, *branches);
}

/* A fleet may share one folder of suites, so a suite for other hardware leaves no record. A lost
 * GPU or a failing driver does. */
static void note_no_devices(struct round *round, const struct device_selection *selection)
{
    struct checkout none = {0};
    struct turn turn = {round, round->runner, .checkout = &none};
    struct outcome obstacle = {0};
    round->omission->kind = OMITTED_UNMATCHED;
    snprintf(round->omission->reason, sizeof round->omission->reason, "%s", selection->why_not);
    outcome_fail(&turn.arena, &obstacle, STATUS_SKIPPED, "%s", selection->why_not);
    if (ledger_open_run(round->runner->ledger))
        runner_abandon(round->runner, selection->why_not);
    else if (selection->fault && !turn_has_ended(&turn))
        turn_take(&turn, obstacle);
    arena_free(&turn.arena);
}

/* A suite for every device must not pass while one of them is gone. */
static void note_lost_devices(struct round *round, const char *lost)
{
    struct checkout none = {0};
    struct turn turn = {round, round->runner, .checkout = &none};
    struct outcome obstacle = {0};
    outcome_fail(&turn.arena, &obstacle, STATUS_FAILED, "%s", lost);
    if (!turn_has_ended(&turn))
        turn_take(&turn, obstacle);
    arena_free(&turn.arena);
}

bool runner_run(struct runner *runner, struct omission *omission)
{
    struct round round = {runner, omission};
    struct arena arena = {0};
    if (round_list_devices(&round)) {
        struct device_selection selection =
            device_select(&arena, &runner->suite->plan, &round.devices);
        (selection.count ? run_branches : note_no_devices)(&round, &selection);
        if (selection.lost)
            note_lost_devices(&round, selection.lost);
    }
    if (!round.is_stopped)
        runner_abandon(runner, "its devices are no longer there");
    device_list_free(&round.devices);
    arena_free(&arena);
    return !round.is_stopped;
}
