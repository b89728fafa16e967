/* Frees the runs, commits, repositories and environments that no journal entry names. */
#pragma once

#include "storage/lmdb/txn.h"

/* It reads the whole journal, in short steps. So it waits until the store has lost about as many
 * results as it has to read, or, if the room is `needed`, any. */
bool runs_free_unused(struct store *, bool needed, struct error *);
