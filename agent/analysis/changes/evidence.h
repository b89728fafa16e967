/* What is known about a change, from which its cause and its incident are decided. */
#pragma once

#include "agent/analysis/changes/findings.h"
#include "agent/analysis/changes/run_table.h"

enum {
    CLOCK_POINTS = 4, /* read on each side of a change */
};

/* Between two points, where the change may have happened. */
struct change_place {
    int64_t before_ms, after_ms;
    uint32_t before_run, after_run;
    float chance;
    bool picked; /* of a proved change: the filter asks about it */
};

/* What other series did at the same commit, or on the same change of environment. */
struct peer_tally {
    uint8_t moved, still;
    uint8_t leaning, unclear; /* too noisy to say, and nearer to having moved or to not */
    uint8_t confounded;       /* moved, but their own environment changed there */
    bool lean_together;       /* the leaning ones are significant as a group */
};

struct peer_tallies {
    struct peer_tally model, others; /* on other hosts, with this model of GPU and with another */
    struct peer_tally siblings;      /* on this host */
};

/* A change of environment at one of the places. */
struct upgrade {
    struct change_place place;
    ARRAY(struct shift) shifts; /* the likeliest cause first */
    struct peer_tallies peers;  /* at that commit */
    struct peer_tally alike;    /* series whose environment made that first shift too */
    uint8_t elsewhere;          /* of those, how many moved at another commit */
};

struct clock_move {
    const char *name;
    double before_mhz, after_mhz;
};

/* Records whose conditions are wanted, and what they said. */
struct clock_readings {
    struct record_ref records[2][CLOCK_POINTS]; /* before and after; zeroed where there is none */
    float clocks_mhz[2][2][CLOCK_POINTS];       /* core and memory, likewise; 0 if unknown */
    const char *reasons, *devices;              /* of a taint */
    struct record_ref tainted; /* the last tainted one of a taint or at a step, or zeroed */
    const char *fault;         /* of the GPU, that tainted that record; or NULL */
};

struct change_evidence {
    const char *host, *device, *suite, *branch; /* from its labels */
    struct hash labels_hash;
    uint64_t series_key, peer_group_key, cohort_key;
    double size;  /* the logarithm of the ratio, or the like */
    double score; /* the square of its size in standard errors */
    struct change_place *places;
    size_t place_count, chosen;
    size_t own_place; /* what was chosen before other changes had a say */
    struct peer_tallies peers;
    struct upgrade *upgrade;             /* or NULL */
    struct clock_readings *readings;     /* or NULL */
    struct clock_move *clock;            /* one that accounts for it, or NULL */
    bool commit_changed;                 /* at the chosen place */
    uint32_t tainted_count, point_count; /* from the first point of a taint or drift to its last */
    uint32_t pool_series;                /* with how many series it was found, or 0 if by itself */
    bool is_jump;                        /* its own points leave no doubt about its place */
    bool is_rounding; /* the tool printed too few digits to tell the two levels apart */
    const struct change *undone_by;
    uint64_t incident_key;
};

typedef ARRAY(struct change *) change_list;

/* For loops over a wide fleet's changes, which are in no cache: asks for the memory of those that
 * follow the first of these. GCC drops a call to it that is not inlined, as it has no effect. */
__attribute__((always_inline)) static inline void
changes_fetch_ahead(const struct change *const *changes, size_t count, bool with_evidence)
{
    const size_t step = 8, line = 64;
    if (count <= 3 * step)
        return;
    for (size_t at = 0; at <= sizeof(struct change); at += line)
        __builtin_prefetch((const char *)changes[3 * step] + at);
    if (!with_evidence)
        return;
    for (size_t at = 0; at <= sizeof(struct change_evidence); at += line)
        __builtin_prefetch((const char *)changes[2 * step]->evidence + at);
    __builtin_prefetch(changes[step]->evidence->places);
}

static inline struct change *change_list_next(const change_list *changes, size_t at)
{
    changes_fetch_ahead((const struct change *const *)changes->items + at, changes->count - at,
                        true);
    return changes->items[at];
}

static inline void change_note_labels(const struct change *change)
{
    change->evidence->host = labels_get(change->labels, "host");
    change->evidence->device = labels_get(change->labels, "device");
    change->evidence->suite = labels_get(change->labels, "suite");
    change->evidence->branch = labels_get(change->labels, "branch");
}

static inline const struct change_place *change_place(const struct change *change)
{
    return &change->evidence->places[change->evidence->chosen];
}

static inline bool place_changes_commit(const struct run_table *run_table,
                                        const struct change_place *place)
{
    return run_table->runs.items[place->before_run].commit !=
           run_table->runs.items[place->after_run].commit;
}
