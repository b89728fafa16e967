/* Decides which changes belong together, and gives each group a key that comes from its cause
 * alone. Pure. */
#pragma once

#include "agent/analysis/changes/evidence.h"

/* Sets each change's `incident_key`, and may move it to another of its places. */
void incident_keys_assign(const change_list *, struct run_table *);

typedef ARRAY(uint64_t) key_list;

enum {
    KNOWN_KEYS = 256
};

/* Remembers recent keys by the addresses of their texts, so it must not outlast the changes. Set
 * the first member. */
struct key_maker {
    const struct run_table *run_table;
    struct known_key {
        const char *kind, *first, *second;
        int64_t number;
        uint64_t key;
    } known[KNOWN_KEYS];
};

/* Appends the keys that a change could have had with another cause or at another place. */
void incident_keys_add_others(struct key_maker *, const struct change *, key_list *);
