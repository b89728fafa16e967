/* What a daemon keeps between questions about its whole store: a host index, and the state of each
 * subject. Any thread may call these. Those that ask about one subject take turns. */
#pragma once

#include "agent/analysis/cohorts/survey_read.h"

/* Something that is worked out for each cohort. Its state begins zeroed. */
struct kept_subject {
    size_t state_bytes;
    bool all_branches;
    /* Brings the state up to the survey, as the last question would have it. */
    bool (*update)(void *state, struct store_survey *, struct error *);
    /* Does ahead of time what only an answer needs. May be NULL. */
    void (*conclude)(void *state);
    void (*clear)(void *state);
};

/* Nothing is read until the first question. */
struct kept_findings *kept_findings_new(void);
/* Accepts NULL. */
void kept_findings_free(struct kept_findings *);
/* Whether a question has been asked. It does not block. */
bool kept_findings_in_use(const struct kept_findings *);
/* Follows what has arrived, so that the next question need not, and concludes if no results have
 * come since the last call. Sets `is_history` if results of more than a night or two arrived. */
bool kept_findings_update(struct kept_findings *, struct view *, bool *is_history, struct error *);

/* A subject's state, which the caller has to itself until it releases it. That bounds the memory of
 * such work, so memory_allocated() leaves it out, and a question waits for no turn on its account.
 */
struct kept_state {
    void *state;
    struct store_survey *survey; /* up to date, unlike the state */
    struct kept_slot *slot;
    struct kept_findings *own; /* or NULL */
};

/* From the configuration's `kept`. Without that, the state begins afresh and ends with its release.
 * Release it unless this fails. */
bool kept_findings_take(const struct kept_subject *, struct view *, const struct analysis_config *,
                        struct kept_state *, struct error *);
bool kept_state_update(const struct kept_state *, struct error *);
void kept_findings_release(struct kept_state *);

/* For survey_begin(): brings the survey's cohorts up to date. */
bool kept_findings_divide(struct kept_findings *, struct store_survey *, bool all_branches,
                          struct error *);
