#include "agent/collect/probing.h"

#include "agent/collect/turn.h"

#include <stdlib.h>

struct probing {
    struct round round;
    struct turn holder;
};

struct probing *probing_new(struct runner *runner, struct checkout *checkout, const char *id,
                            struct error *err)
{
    struct probing *probing = memory_new(1, sizeof *probing);
    struct turn *holder = &probing->holder;
    probing->round.runner = runner;
    *holder = (struct turn){&probing->round, runner, .checkout = checkout,
                            .plan = runner->suite->plan, .is_probing = true};
    if (id)
        holder->plan.requirements.id = id;
    struct device_selection selection = {.why_not = "interrupted"};
    if (round_list_devices(&probing->round))
        selection = device_select(&holder->arena, &holder->plan, &probing->round.devices);
    if (!selection.count) {
        (void)error_set(err, ERROR_NOT_FOUND, "%s", selection.why_not);
        probing_free(probing);
        return NULL;
    }
    holder->group = selection.groups[0];
    holder->device_ids = device_group_ids(&holder->arena, &holder->group);
    return probing;
}

bool probing_hold(struct probing *probing, struct error *err)
{
    struct outcome obstacle = {0};
    turn_hold_devices(&probing->holder, &obstacle);
    if (probing->round.is_stopped)
        return error_set(err, ERROR_SYSTEM, "interrupted");
    return obstacle.status == STATUS_OK || error_set(err, ERROR_SYSTEM, "%s", obstacle.reason);
}

const char *probing_devices(const struct probing *probing)
{
    return probing->holder.device_ids;
}

const struct ledger_run *probing_run(struct probing *probing, const struct labels *only,
                                     const char **obstacle)
{
    const struct ledger *ledger = probing->round.runner->ledger;
    struct turn turn = probing->holder;
    struct outcome outcome = {0};
    turn.arena = (struct arena){0};
    turn.only = only;
    turn_look_again(&turn, &outcome);
    if (outcome.status == STATUS_OK)
        turn_take(&turn, outcome);
    *obstacle = probing->round.is_stopped ? "interrupted"
                                          : arena_text(&probing->holder.arena, outcome.reason);
    arena_free(&turn.arena);
    return *obstacle ? NULL : ledger->runs.items[ledger->runs.count - 1];
}

void probing_free(struct probing *probing)
{
    if (!probing)
        return;
    device_list_free(&probing->round.devices);
    arena_free(&probing->holder.arena);
    free(probing);
}
