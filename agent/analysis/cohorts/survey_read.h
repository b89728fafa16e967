/* A look at a whole store, one cohort at a time. */
#pragma once

#include "agent/analysis/cohorts/cohorts.h"
#include "agent/analysis/cohorts/view_relay.h"
#include "agent/analysis/config.h"

struct store_survey {
    struct view_relay relay;
    const struct analysis_config *config;
    cohort_list cohorts;
    struct newest_results newest;
    sender_list senders;
    uint32_t stamp, first_stamp; /* of the host index that the cohorts were made from */
    struct arena arena;
};

/* Replaces the cohorts. */
void survey_divide(struct store_survey *, const struct host_index *, bool all_branches);
/* For one question. Its filter changes the cohorts only by its end, and by asking for probes or
 * telemetry. End the survey also after a failure. */
bool survey_begin(struct store_survey *, struct view *, const struct filter *,
                  const struct analysis_config *, bool all_branches, struct error *);
void survey_end(struct store_survey *);
/* Whether the hosts of some suite are in several cohorts. */
bool survey_is_wide(const struct store_survey *);

/* Visits the filter's cases: at once, unless that could be all of a wide fleet's, and then by
 * cohort. `skips` may be NULL, and is asked about each cohort in that case. */
bool survey_select(struct store_survey *, const struct filter *,
                   bool (*skips)(void *context, const struct cohort *),
                   bool (*visit)(void *context, const struct selection *, struct error *),
                   void *context, struct error *);

/* The cohort's cases among those of the filter. The selection's filter is in the arena. */
struct selection cohort_select(const struct cohort *, struct view *, const struct filter *,
                               struct arena *);
/* Adds the conditions that spare a store the cases of other cohorts. Some may pass all the same. */
void cohort_narrow(const struct cohort *, struct view *, struct arena *, struct filter *);
