/* Asks what the dashboard's Overview, Fleet and Health ask, so that their first visitor after a
 * start finds it kept. Blocks. */
#pragma once

#include "agent/api/api.h"

/* Whether the store is so large that its first answers take seconds. */
bool warm_up_is_due(struct view *);
/* Logs its end. A failure is left for the next question to meet and report. */
void warm_up(struct api *);
