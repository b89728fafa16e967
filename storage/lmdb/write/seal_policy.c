#include "storage/lmdb/write/seal_policy.h"

/* A chunk has a fixed cost in bytes and in every read, so a segment needs room for many rows of
 * each case. But a question about one day passes over the whole segment that has it. */
enum {
    SHORT_MERGE_BYTES = 12 * 1024 * 1024,
    SHORT_MERGE_ROWS = 4 * 1024 * 1024,
    BYTES_A_CASE = 2048,
    ROWS_A_CASE = 800,
    MAX_CASES = 512 * 1024, /* that count, so that a merge reads at most 1 GiB */
    MERGE_MAX_SEGMENTS = 1024,
};

enum {
    LONG_CHUNK_ROWS = 12,
    MAX_HEADS = 4096,
    MAX_HEAD_BYTES = 48 * 1024 * 1024,
    RESTING_BATCHES = 256,
};

static const struct policy {
    size_t heads, head_bytes; /* either makes the heads due */
    /* A segment joins the newer ones once they have this many times its rows, so that a row is
     * rewritten only a few times in its life. A merge that leaves the chunks short costs the most
     * and gains the least, so it may wait for more. */
    uint64_t growth, growth_if_short;
} busy = {256, 3 * 1024 * 1024, 3, 15}, idle = {8, 256 * 1024, 1, 1}, all = {1, 0, 0, 0};

static const struct policy *const policies[] = {
    [SEAL_HEADS_IF_DUE] = &busy, [SEAL_IF_DUE] = &busy,      [SEAL_IF_IDLE] = &idle,
    [SEAL_UPKEEP_BUSY] = &busy,  [SEAL_UPKEEP_IDLE] = &idle, [SEAL_ALL] = &all,
};

struct merge_size {
    size_t count;
    uint64_t rows, cases; /* the second is an upper bound */
};

/* The segments from the first on that fit into one merge. */
static struct merge_size fitting(const struct segment *segments, size_t count, uint64_t cases)
{
    struct merge_size size = {0};
    struct bounds bounds = BOUNDS_NONE;
    for (uint64_t bytes = 0; size.count < MIN(count, MERGE_MAX_SEGMENTS); size.count++) {
        const struct segment *next = &segments[size.count];
        bounds_widen(&bounds, next->bounds);
        bytes += next->bytes;
        uint64_t spanned = MIN(cases, (uint64_t)bounds.last_case - bounds.first_case + 1),
                 counted = MIN(spanned, MAX_CASES);
        if (size.count > 0 &&
            (bytes > MAX(SHORT_MERGE_BYTES, counted * BYTES_A_CASE) ||
             size.rows + next->rows > MAX(SHORT_MERGE_ROWS, counted * ROWS_A_CASE)))
            break;
        size.rows += next->rows;
        size.cases = spanned;
    }
    return size;
}

bool merge_is_long(const struct segment *segments, size_t count)
{
    return fitting(segments, count, 0).count < count;
}

static size_t count_sealed(const struct segment *segments, size_t count)
{
    while (count > 0 && !segments[count - 1].sealed)
        count--;
    return count;
}

struct head_sizes {
    uint64_t count, rows, bytes;
    struct bounds bounds;
};

/* Of as many as one merge takes. */
static struct head_sizes add_up(const struct segment *heads, size_t count)
{
    struct head_sizes sum = {.bounds = BOUNDS_NONE};
    for (; sum.count < MIN(count, MAX_HEADS) && sum.bytes < MAX_HEAD_BYTES; sum.count++) {
        sum.rows += heads[sum.count].rows;
        sum.bytes += heads[sum.count].bytes;
        bounds_widen(&sum.bounds, heads[sum.count].bounds);
    }
    return sum;
}

/* Sealing results into short chunks would only copy them, so it waits if long ones are in reach. */
static bool gain_by_waiting(struct head_sizes sum)
{
    double cases = (double)sum.bounds.last_case - sum.bounds.first_case + 1,
           times = LONG_CHUNK_ROWS * cases / (double)sum.rows;
    return times > 1 && times * (double)sum.count <= MAX_HEADS &&
           times * (double)sum.bytes <= MAX_HEAD_BYTES;
}

/* How many of the heads to seal, if they have reached `times` the policy's. */
static size_t count_due(const struct segment *heads, size_t count, const struct policy *policy,
                        size_t times)
{
    struct head_sizes sum = add_up(heads, count);
    bool is_due = sum.count >= times * policy->heads || sum.bytes >= times * policy->head_bytes;
    if (is_due && policy == &busy && heads->lane == LANE_RESULTS)
        is_due = !gain_by_waiting(add_up(heads, (count + times - 1) / times));
    return is_due ? sum.count : 0;
}

bool seal_is_overdue(const struct segment *segments, size_t count)
{
    size_t sealed = count_sealed(segments, count);
    return sealed < count && count_due(segments + sealed, count - sealed, &busy, 2);
}

bool lane_rests(const struct segment *segments, size_t count, uint64_t last_batch)
{
    uint64_t own = 0;
    for (size_t i = 0; i < count; i++)
        own = MAX(own, segments[i].bounds.last_batch);
    return last_batch >= own + RESTING_BATCHES;
}

struct merge_plan plan_sealing(const struct segment *segments, size_t count,
                               struct merge_terms terms)
{
    size_t sealed = count_sealed(segments, count);
    if (sealed == count)
        return (struct merge_plan){0};
    return (struct merge_plan){
        sealed, count_due(segments + sealed, count - sealed, policies[terms.urge], 1)};
}

struct merge_plan plan_merging(const struct segment *segments, size_t count,
                               struct merge_terms terms)
{
    const struct policy *policy = policies[terms.urge];
    size_t sealed = count_sealed(segments, count);
    for (size_t first = 0; first + 1 < sealed; first++) {
        struct merge_size size = fitting(segments + first, sealed - first, terms.cases);
        uint64_t growth =
            size.rows < LONG_CHUNK_ROWS * size.cases ? policy->growth_if_short : policy->growth;
        if (first + size.count < sealed) /* it can get no larger */
            growth = MIN(growth, 1);
        if (size.count > 1 && size.rows >= (growth + 1) * segments[first].rows)
            return (struct merge_plan){first, size.count};
    }
    return (struct merge_plan){0};
}
