/* The series whose latest result breaks its budget. A daemon keeps them for each cohort. Blocks. */
#pragma once

#include "agent/analysis/config.h"
#include "storage/view.h"

struct budget_breach {
    struct labels labels;
    struct hash labels_hash;
    const char *metric, *run, *reason;
    size_t rule; /* rises with the first rule that gives its metric a budget */
    int64_t time_ms;
};

typedef ARRAY(struct budget_breach) breach_list;

struct budget_question {
    const struct analysis_config *config;
    int64_t since_ms;
    /* Whether imported results count on the branch of these labels. Scheduled ones always do. */
    bool (*is_watched)(void *context, const struct labels *);
    void *context;
};

/* By rule and labels. They are in the arena. */
bool broken_budgets_read(struct view *, const struct budget_question *, struct arena *,
                         breach_list *, struct error *);
