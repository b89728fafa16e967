/* How each suite stands on each host: what its alerts say, or else its runs of the last day. It
 * counts the runs that can raise an alert, so none by hand and none of a pull request. Blocks. */
#pragma once

#include "agent/alerts/detect.h"

/* The worst first. */
enum standing {
    STANDING_FAILED,
    STANDING_ABSENT, /* it has an overdue alert */
    STANDING_LAPSED, /* it was imported the day before, and has no schedule to be overdue by */
    STANDING_SKIPPED,
    STANDING_TAINTED,
    STANDING_PASSED,
    STANDING_COUNT,
};

extern const char *const standing_names[STANDING_COUNT];

struct suite_standing {
    const char *host, *suite; /* NULL where the results have none */
    enum standing standing;
    const char *run; /* that decided it, or NULL */
    int64_t date_ms;
    const struct value *failing, *overdue; /* its alerts, or NULL */
    enum standing of_host;                 /* the worst of its host's */
};

struct standings {
    ARRAY(struct suite_standing) suites; /* by host, the worst hosts first */
    struct labels watched, unwatched;    /* sets of branches */
};

/* Whether the alert's cause is known to lie at or after this time. */
bool alert_is_after(const struct value *alert, int64_t time_ms);

/* Of the day before `to_ms`, or before now if that is earlier. The search has found its failing and
 * overdue suites. The result points into its view and arena. */
bool standings_read(struct problem_search *, int64_t to_ms, struct standings *, struct error *);
/* Only the branches, which are the same on any day. It needs no search for alerts. */
bool standings_read_branches(struct problem_search *, struct standings *, struct error *);
