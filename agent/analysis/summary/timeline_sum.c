#include "agent/analysis/summary/timeline_sum.h"

static struct timeline_bucket *find_bucket(struct timeline_sum *sum, const struct labels *labels,
                                           struct hash labels_key, int64_t start_ms)
{
    struct summary_timeline *timeline = &sum->timeline;
    size_t number = hash_map_intern(&sum->series_positions, labels_key, timeline->series.count);
    if (number == timeline->series.count)
        arena_push(sum->arena, &timeline->series)->labels = labels_copy(sum->arena, labels);
    struct timeline_series *series = &timeline->series.items[number];
    size_t at = hash_map_intern(&sum->bucket_positions, hash_of_ids(number, (uint64_t)start_ms),
                                series->buckets.count);
    if (at == series->buckets.count)
        *arena_push(sum->arena, &series->buckets) = arena_copy(
            sum->arena, &(struct timeline_bucket){start_ms}, sizeof(struct timeline_bucket));
    return series->buckets.items[at];
}

void timeline_sum_add(struct timeline_sum *sum, const struct summary_timeline *part,
                      int64_t from_ms)
{
    sum->timeline.granularity = part->granularity;
    for (size_t i = 0; i < part->series.count; i++) {
        const struct timeline_series *series = &part->series.items[i];
        struct hash key = labels_hash(&series->labels);
        for (size_t j = 0; j < series->buckets.count; j++) {
            const struct timeline_bucket *bucket = series->buckets.items[j];
            if (from_ms && bucket->start_ms < from_ms)
                continue;
            struct timeline_bucket *total =
                find_bucket(sum, &series->labels, key, bucket->start_ms);
            scoreboard_merge(&total->board, &bucket->board);
            if (bucket->previous_ms >= from_ms)
                mean_merge(&total->gain, &bucket->gain);
        }
    }
}

struct summary_timeline timeline_sum_finish(struct timeline_sum *sum)
{
    hash_map_free(&sum->series_positions);
    hash_map_free(&sum->bucket_positions);
    timeline_sort(&sum->timeline);
    return sum->timeline;
}
