/* Which records the two sides of a comparison are. */
#pragma once

#include "agent/analysis/compare/case_pairs.h"
#include "agent/analysis/compare/side_spec.h"

struct side {
    const char *text;                  /* as it was asked for; NULL for the default */
    const struct condition *reporters; /* of the new side, for commits_read(); may be NULL */
    struct side_spec spec;
    struct filter filter; /* the question's and the spec's, but for the commit */
    version_list
        candidates;      /* that pass the filter and have its commit, as commits_read() has them */
    version_list chosen; /* one for each suite; of a run, all that it has */
    struct hash_map chosen_suites; /* the position of each one's first version */
    struct condition kept_commits; /* of the base: excludes what a force-push took off its branch */
};

/* The first version that the side chose for the suite, or NULL. */
const struct version *side_chosen_for(const struct side *, const char *suite);
/* Those of the candidates on one branch of a suite, merged, the latest first. */
version_list side_versions_on(const struct side *, struct arena *, const char *suite,
                              const char *branch);
void side_free(struct side *);

/* Takes each side's `text` and sets the rest. A side that was named and has no results is
 * ERROR_NOT_FOUND, after which the view is good only for closing. By default the new side is each
 * suite's latest commit, and the base is its fork point on the default branch where it is on
 * another, or else the commit before it. */
bool sides_resolve(struct view *, const struct filter *, struct arena *, struct side[SIDE_COUNT],
                   struct error *);
