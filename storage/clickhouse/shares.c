#include "storage/clickhouse/shares.h"

#include "storage/clickhouse/where.h"

/* Only a host with too many series for one share has several parts. */
struct planned_share {
    ARRAY(const char *) hosts;
    uint64_t series, part, parts;
};

void ch_plan_shares(struct view *public, struct filter *filter, uint64_t series_a_share,
                    struct arena *arena)
{
    struct ch_view *view = ch_view_of(public);
    filter->shares = 1;
    if (ch_horizon(view)->state[CH_SERIES_COUNT] < series_a_share)
        return;
    struct ch_query query = {.may_take_long = true};
    ch_sql(&query, "SELECT host, sum(greatest(length(`metrics.name`), 1)) FROM cases");
    ch_where_committed(&query, view);
    ch_and_switches(&query, &(struct filter){.without_telemetry = filter->without_telemetry});
    ch_sql(&query, " GROUP BY host ORDER BY host");
    ARRAY(struct planned_share) plan = {0};
    struct ch_answer answer;
    for (ch_ask(&view->session, &query, &answer); ch_more(&answer);) {
        const char *host = take_text(&answer.in, arena);
        uint64_t series = read_fixed(&answer.in), parts = 1 + series / series_a_share;
        for (uint64_t part = 0; part < parts; part++) {
            if (!plan.count || plan.items[plan.count - 1].series + series >= series_a_share)
                *arena_push(arena, &plan) = (struct planned_share){.part = part, .parts = parts};
            struct planned_share *last = &plan.items[plan.count - 1];
            *arena_push(arena, &last->hosts) = host;
            last->series += series;
        }
    }
    ch_answer_end(&view->session, &answer);
    filter->shares = (uint32_t)MAX(plan.count, 1);
    filter->share_plan = plan.items;
}

void ch_and_share(struct ch_query *query, const struct filter *filter)
{
    if (filter->shares <= 1)
        return;
    const struct planned_share *share = &filter->share_plan[filter->share];
    ch_sql(query, " AND case_id %% %" PRIu64 " = %" PRIu64 " AND host IN ", share->parts,
           share->part);
    ch_sql_texts(query, share->hosts.items, share->hosts.count);
}
