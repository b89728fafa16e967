/* What is remembered so that each alert is sent once. An episode lasts from when a problem is first
 * seen until it has stayed away for a while. Episodes are stamped in rising order, so a webhook
 * need only remember the last stamp that it was sent. Each episode and webhook is one note, which
 * only the holder of the lease writes. */
#pragma once

#include "agent/alerts/alert.h"
#include "agent/alerts/config.h"
#include "agent/alerts/footprints.h"
#include "agent/alerts/steady_clock.h"
#include "storage/view.h"

struct episode {
    const char *name; /* the id that its alert had first */
    const struct value *alert;
    int64_t raised_ms; /* its stamp */
    int64_t over_ms;   /* TIME_UNKNOWN while it is open */
    bool silenced;     /* acknowledged or muted */
    bool from_records; /* rather than from a heartbeat */
    bool untold;       /* silenced before anyone heard of it, so it is raised afresh afterwards */
    int64_t began_ms;  /* the time of its stamp, which is later if the clock was once ahead */
    bool is_splinter;  /* of an incident that has an episode, so it has not been raised itself */

    bool seen, forgotten;              /* set by episodes_update() */
    const struct footprint *footprint; /* likewise; NULL unless it is seen and no splinter */
    struct hash stored;                /* of its note */
};

/* How far a webhook has come. */
struct webhook_cursor {
    const struct webhook *webhook;
    int64_t since_ms;    /* when it was first configured */
    int64_t through_ms;  /* the last stamp that it was sent */
    int64_t slot_ms;     /* of its last digest, or TIME_UNKNOWN */
    int64_t sent_ms;     /* or TIME_UNKNOWN */
    int64_t retry_at_ms; /* what the receiver asked for, or TIME_UNKNOWN */
    const char *error;   /* of its last attempt, or NULL */
    struct hash stored;
};

struct episodes {
    ARRAY(struct episode) all;
    ARRAY(struct webhook_cursor) cursors; /* one for each webhook of the configuration */
};

/* A problem that is there now. */
struct active_problem {
    const struct value *alert;
    const char *const *aliases; /* NULL, or NULL-terminated: ids that it may have had */
    bool silenced, from_records;
    bool is_old;                       /* an incident that raises nothing any more */
    const struct footprint *footprint; /* of an incident, or NULL */
    const char *splinter_of; /* the name of an episode whose footprint covers it, or NULL */
};

struct active_problems {
    ARRAY(struct active_problem) all;
    ARRAY(struct active_problem) undone; /* incidents whose end is proved, and so is news */
    unsigned kinds, record_kinds;        /* of which all were found, in heartbeats and in records */
};

/* The configuration may be NULL. */
struct episodes episodes_read(struct view *, const struct alert_config *, int64_t now_ms,
                              struct arena *);
struct webhook_cursor webhook_cursor_read(struct view *, const struct webhook *, int64_t now_ms,
                                          struct arena *);
/* Each writes only what has changed. */
bool episodes_save(struct store *, const struct episodes *, struct error *);
bool webhook_cursor_save(struct store *, struct webhook_cursor *, struct error *);

/* The rest is pure. */
void episodes_update(struct episodes *, const struct active_problems *, int64_t grace_ms,
                     struct clock_reading, struct arena *);
/* SCHEDULE_NEVER for a webhook without a digest. */
struct schedule_tick webhook_cursor_next_digest(const struct webhook_cursor *, int64_t now_ms);
/* Whether the webhook has yet to hear of the episode. */
bool episode_is_news(const struct episode *, const struct webhook_cursor *);
