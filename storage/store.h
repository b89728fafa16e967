/* A store of records, and the writes to it. view.h has the reads, and open/open.h opens one.
 *
 * Any thread may call these, and several processes may have one store open. All of them block,
 * so keep them off the event loop. */
#pragma once

#include "proto/batch.h"

struct store;

enum store_mode {
    STORE_CREATE,    /* read and write, creating the folder and the store if need be */
    STORE_READ,      /* the store must exist */
    STORE_EXCLUSIVE, /* as STORE_CREATE, but no other process may have it open */
};

/* Accepts NULL. Every view must be closed. */
void store_close(struct store *);
const char *store_dir(const struct store *);
/* The file that every transaction writes to, for those who watch for changes. */
const char *store_data_file(const struct store *);

/* For this process's appends; 0 is no limit. Past them an append fails with ERROR_SYSTEM and
 * ERROR_BUSY, and may be tried again. */
void store_set_limits(struct store *, uint64_t max_bytes, uint64_t max_new_series_per_host_hour);
/* Past it a host's new series fail with ERROR_LIMIT. It keeps one host from using up the store's
 * limit on series, so a store without that limit has no quota either. */
void store_set_host_quota(struct store *, uint64_t max_series);

/* Has a note for each host that is at its quota of series: its `host`, the `suite` that took it
 * there, the `quota`, and `since` in Unix milliseconds. */
#define FULL_HOSTS_TOPIC "full_hosts"

struct append_counts {
    size_t added, duplicates;
    size_t deleted; /* those of the duplicates that a deletion keeps out */
};

/* Stores the records that the store lacks, all or none. True means that they are on disk.
 * Threads that append at the same time share one transaction. Equal records count as one unless
 * their `repeat` differs: an intake numbers them. Deleted records count as duplicates, but
 * see corrections.h. A batch's
 * deletions have taken effect when it returns. Adds to `counts`. */
bool store_append(struct store *, const struct batch *, struct append_counts *counts,
                  struct error *);

/* The same for several batches, in their order. After a failure some may have been stored. */
bool store_append_all(struct store *, const struct batch *, size_t count,
                      struct append_counts *counts, struct error *);

/* Free bytes on its disk, or 0 if that is unknown. */
uint64_t store_disk_free_bytes(const struct store *);

enum seal_urge {
    SEAL_HEADS_IF_DUE, /* before an acknowledgement: the least */
    SEAL_IF_DUE,       /* after a write: only what keeps reads fast */
    SEAL_IF_IDLE,
    /* From here on, merges grow with the number of cases, and one may take minutes. */
    SEAL_UPKEEP_BUSY,
    SEAL_UPKEEP_IDLE,
    SEAL_ALL,
};

/* Seals heads into compressed chunks and merges small segments. Changes no answer, except that an
 * idle store and SEAL_ALL finish a deletion which a crash has interrupted. The thread's
 * interruption ends a merge early, and what that has done is kept. */
bool store_seal(struct store *, enum seal_urge, struct error *);

/* Notes are small values beside the records, such as a replication cursor, under a topic and a
 * name. They are not replicated. A NULL value removes the note. */
bool store_put_note(struct store *, const char *topic, const char *name, const struct value *,
                    struct error *);
/* The same for each member of a map, with one sync. A member that is null removes its note. */
bool store_put_notes(struct store *, const char *topic, const struct value *notes, struct error *);

/* Takes or renews a named lease among the daemons that share a store. While `held`, no other
 * daemon is granted it until `duration_ms` after this call began, so renew it well before that.
 * A store that only one daemon can use always grants it. After a failure it is not held. */
bool store_lease(struct store *, const char *name, int64_t duration_ms, bool *held, struct error *);
