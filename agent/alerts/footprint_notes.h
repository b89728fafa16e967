/* The footprints of the incidents that have episodes. They are notes of their own, since only a
 * search of the records needs them. */
#pragma once

#include "agent/alerts/episodes.h"
#include "agent/alerts/footprints.h"

footprint_list footprints_read(struct view *, struct arena *);
/* Adds where each episode's incident is now to `stored`, and drops those without an episode. */
bool footprints_save(struct store *, const footprint_list *stored, const struct episodes *,
                     struct error *);
