/* Calendar buckets in UTC. Weeks start on Monday. */
#pragma once

#include "proto/timestamp.h"

enum granularity {
    GRANULARITY_RAW,
    GRANULARITY_MINUTE,
    GRANULARITY_HOUR,
    GRANULARITY_DAY,
    GRANULARITY_WEEK,
    GRANULARITY_MONTH,
    GRANULARITY_YEAR,
    GRANULARITY_AUTO,
    GRANULARITY_COUNT,
};

#define GRANULARITY_CHOICES "raw|minute|hour|day|week|month|year|auto"

struct bucket {
    int64_t start_ms, end_ms; /* the end is exclusive */
};

const char *granularity_name(enum granularity);
/* What `auto` means for a range of this length. */
enum granularity granularity_for_span(int64_t span_ms);
/* A raw bucket is one millisecond. Requires time_ms >= 0, and a granularity other than auto. */
struct bucket granularity_bucket(enum granularity, int64_t time_ms);
