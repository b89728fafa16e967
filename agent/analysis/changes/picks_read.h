/* The part of a store's findings that a filter asks about. It changes no cause, commit or id. */
#pragma once

#include "agent/analysis/changes/store_changes_read.h"

/* Fills in the lists and the counts, which may point into `all`. A failure sticks to the view. */
bool picks_read(struct store_survey *, const struct filter *, struct store_changes *,
                struct findings *, struct error *);
