/* What was measured of which commit, and which commit is the later. Pure. */
#pragma once

#include "proto/filter.h"

/* Stands for a suite's default branch where users name one. */
#define DEFAULT_BRANCH_WORD "default"

/* The records of one suite on one branch at one commit. Any of the three may be NULL. */
struct version {
    const char *suite, *branch, *commit, *repo;
    int64_t commit_time_ms; /* 0 if unknown */
    int64_t first_ms, last_ms;
    uint64_t records, failures, tainted;
    bool only_probes, has_report;
    const struct condition *hosts; /* NULL, or the only ones whose reports need be read */

    /* What git's history adds. */
    int64_t order_ms; /* a time after that of its ancestors, or 0 */
    bool is_dropped;  /* a force-push took it off the branch */
    bool on_default_branch;
};

typedef ARRAY(struct version) version_list;

/* A commit is younger than its ancestors. Apart from that it is as old as its own time or its first
 * record, whichever is earlier, so that neither a wrong clock nor running it again makes it the
 * latest. Records without a commit are as old as the last of them. */
int64_t version_age_ms(const struct version *);
/* Returns less than 0 if `a` is the later. Dropped commits come last. */
int version_compare(const void *a, const void *b);
/* Adds the records of `other`, and keeps the suite, branch and commit. */
void version_merge(struct version *, const struct version *other);

enum version_key {
    VERSION_BY_SUITE,
    VERSION_BY_BRANCH,
};

/* One version for each commit and suite, or each commit and branch, the latest first. A commit on
 * several branches keeps the default one, or else the first by name that still has it. */
version_list versions_merged(struct arena *, const version_list *, enum version_key);
