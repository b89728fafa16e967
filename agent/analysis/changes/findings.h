/* What changed in a store, why, and which changes belong together. docs/changes.md has the rules.
 * Findings depend only on the records, never on their order of arrival or on a clock. */
#pragma once

#include "agent/analysis/config.h"
#include "agent/analysis/proof.h"
#include "agent/analysis/verdict.h"
#include "proto/base/text.h"
#include "storage/view.h"

enum cause {
    CAUSE_COMMIT,
    CAUSE_ENVIRONMENT,
    CAUSE_THROTTLING,
    CAUSE_DEVICE,
    CAUSE_UNKNOWN,
    CAUSE_COUNT,
};

extern const char *const cause_names[CAUSE_COUNT];

const char *cause_name(enum cause);

static inline enum cause cause_of_proof(const struct proof *proof)
{
    if (proof->result == PROOF_UNDECIDED && (!proof->good || proof->next_step == PROOF_NEXT_PAIRS))
        return CAUSE_UNKNOWN;
    return proof->result == PROOF_ENVIRONMENT ? CAUSE_ENVIRONMENT
           : proof->result == PROOF_DEVICE    ? CAUSE_DEVICE
                                              : CAUSE_COMMIT;
}

enum change_kind {
    CHANGE_STEP,
    CHANGE_DRIFT,
    CHANGE_TAINT, /* not a change of level: the results keep being tainted */
    CHANGE_KIND_COUNT,
};

extern const char *const change_kind_names[CHANGE_KIND_COUNT];

enum {
    INCIDENT_ID_BYTES = 17
};

struct incident_id {
    char text[INCIDENT_ID_BYTES]; /* 16 hexadecimal digits */
};

struct change {
    const struct labels *labels;
    const char *metric, *unit;
    int64_t time_ms, before_ms; /* of the first point after it, and of the last before or unknown */
    int64_t end_ms;       /* of the last point of a drift, or of a taint; otherwise `time_ms` */
    int64_t sure_ms;      /* by when it was confirmed, or suspected if it is not */
    int64_t undone_ms;    /* when the series came back, or TIME_UNKNOWN */
    double before, after; /* the levels; `before` is NAN for a series that began tainted */
    const char *commit_before, *commit_after;
    enum change_kind kind;
    enum direction direction;
    enum verdict verdict; /* regressed, improved or changed; inconclusive if tainted */
    enum cause cause;
    bool confirmed;
    bool scheduled;                   /* the first run after it was */
    const struct incident *incident;  /* NULL for a suspicion that chance explains as well */
    const struct proof *proof;        /* NULL for one that the detector found */
    struct change_evidence *evidence; /* for change_explain() */
};

/* Text that one answer wrote about an incident, and that the next may use again. */
struct incident_memo {
    const char *text;
    size_t length;
};

struct incident {
    struct incident_id id;
    /* Ids that it may have had when there was less data. Remember ids only, and take an incident
     * whose id or any alias is remembered as the same one. No alias is another incident's id. */
    ARRAY(struct incident_id) aliases;
    enum cause cause;
    enum verdict verdict; /* the worst of its changes: regressed, inconclusive, changed, improved */
    bool confirmed;       /* one of the changes with that verdict is */
    int64_t time_ms, last_ms; /* of its first and its last change */
    int64_t sure_ms;          /* by when it was confirmed, or suspected if it is not */
    double priority;          /* by its size, its certainty and how many series it has; from 0 up */
    int64_t undone_ms;        /* TIME_UNKNOWN while it is open */
    const char *title, *evidence;
    const struct proof *proof;                       /* or NULL */
    const char *commit_before, *commit_after, *repo; /* of its first change; each may be NULL */
    ARRAY(struct shift) environment;
    ARRAY(const char *) hosts, devices, suites; /* sorted */
    ARRAY(const struct change *) changes;       /* the worst first; at least one */
    struct incident_memo *memo;                 /* NULL if it was made for one question */
};

struct findings {
    ARRAY(const struct change *) changes;     /* in no order */
    ARRAY(const struct incident *) incidents; /* the newest first */
    size_t series, judged;                    /* that pass the filter; of those, the long enough */
    struct arena arena;
    struct arena *memos; /* lasts as long as the incidents; NULL if they do not outlast this */
    /* What the lists point into: a daemon's, or else their own. */
    struct kept_state *taken;
    struct store_changes *own;
    struct findings *whole; /* theirs, if these have all of its changes and no others */
    bool has_sorted_changes;
};

/* The filter picks among the findings of the whole store. Records from `to_ms` on are not read, nor
 * probes unless it names that kind of run. From scratch it takes about a second for 20,000 series
 * of a year. The result points into the view. The caller frees it, also after a failure, and soon:
 * with `kept` in the configuration, any other such call waits until then. */
bool findings_read(struct view *, const struct filter *, const struct analysis_config *,
                   struct findings *, struct error *);
/* These two put the newest first. */
void findings_sort_changes(struct findings *);
void findings_sort_incidents(struct findings *);
/* The incidents, the highest first. */
void findings_sort_by_priority(struct findings *);
void findings_free(struct findings *);

/* Whether `id` is the incident's id or one of its aliases. */
bool incident_answers_to(const struct incident *, const char *id);
/* The change of median size among those that are as bad and as certain as the worst. */
const struct change *incident_typical_change(const struct incident *);
/* The percentage that a drift adds in a day, compounded. NAN for any other kind. */
double change_rate_pct(const struct change *);
/* A sentence or two. */
const char *change_explain(struct arena *, const struct change *);

static inline bool shift_is_edit(struct shift shift)
{
    return text_equal(shift.key, SUITE_DIGEST_KEY);
}
