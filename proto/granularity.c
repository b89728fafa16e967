#include "proto/granularity.h"

static const char *const names[] = {"raw",  "minute", "hour", "day",
                                    "week", "month",  "year", "auto"};

const char *granularity_name(enum granularity granularity)
{
    return names[granularity];
}

enum granularity granularity_for_span(int64_t span_ms)
{
    return span_ms >= 90 * DAY_MS   ? GRANULARITY_WEEK
           : span_ms >= 14 * DAY_MS ? GRANULARITY_DAY
           : span_ms >= 6 * HOUR_MS ? GRANULARITY_HOUR
                                    : GRANULARITY_MINUTE;
}

static struct bucket calendar_bucket(int64_t time_ms, int months)
{
    struct civil_date start = civil_from_days(time_ms / DAY_MS);
    start.day = 1;
    start.month -= (start.month - 1) % months;
    struct civil_date end = {start.year, start.month + months, 1};
    if (end.month > 12)
        end = (struct civil_date){start.year + 1, 1, 1};
    return (struct bucket){days_from_civil(start) * DAY_MS, days_from_civil(end) * DAY_MS};
}

struct bucket granularity_bucket(enum granularity granularity, int64_t time_ms)
{
    static const int64_t widths[] = {1, MINUTE_MS, HOUR_MS, DAY_MS, 7 * DAY_MS};
    if (granularity >= GRANULARITY_MONTH)
        return calendar_bucket(time_ms, granularity == GRANULARITY_MONTH ? 1 : 12);
    /* 1 January 1970 was a Thursday. */
    int64_t since_monday = granularity == GRANULARITY_WEEK ? 3 * DAY_MS : 0;
    int64_t start = time_ms - (time_ms + since_monday) % widths[granularity];
    return (struct bucket){start, start + widths[granularity]};
}
