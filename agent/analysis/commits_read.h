/* The commits that have records under a filter. */
#pragma once

#include "agent/analysis/commit_order.h"
#include "storage/view.h"

/* In order of suite and branch. A version may come in several parts, and its probes always come
 * apart, so merge them. The result points into the view and the arena. `reporters` is NULL, or the
 * only hosts whose reports are read for git's history. */
bool commits_read(struct view *, const struct filter *, const struct condition *reporters,
                  struct arena *, version_list *, struct error *);
