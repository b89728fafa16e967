/* The fast ways of sorting and writing answers, against plain ones. */
#include "agent/analysis/display.h"
#include "agent/api/series_heading.h"
#include "agent/output/parallel_list.h"
#include "proto/base/parallel.h"
#include "proto/base/text.h"
#include "proto/labels.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdlib.h>

struct item {
    struct labels labels;
    size_t tie;
};

static int compare_items(const void *a, const void *b)
{
    const struct item *x = a, *y = b;
    int order = labels_compare(&x->labels, &y->labels);
    return order ? order : COMPARE(y->tie, x->tie);
}

/* A quarter of the labels are missing, and with `copies` equal ones differ in their addresses. */
static struct labels random_labels(uint64_t *rng, struct arena *arena, size_t key_count,
                                   const char *const *values, size_t value_count, bool copies)
{
    static const char *const keys[] = {"a", "b\"", "commit", "shape.m", "x", "y", "z"};
    struct labels labels = {0};
    for (size_t k = 0; k < key_count; k++) {
        const char *value = values[rng_below(rng, value_count)];
        if (rng_below(rng, 4))
            *arena_push(arena, &labels) =
                (struct label){keys[k], copies ? arena_text(arena, value) : value};
    }
    return labels;
}

START_TEST(labels_sort_gives_the_order_of_a_comparison_sort)
{
    static const char *const values[] = {"9", "10", "1e1", "-1", "x", "X"};
    enum {
        COUNT = 700
    };
    uint64_t rng = 1;
    for (size_t key_count = 0; key_count <= 7; key_count++) {
        struct arena arena = {0};
        struct item *items = arena_new(&arena, COUNT, sizeof *items);
        size_t value_count = key_count % 2 ? COUNT_OF(values) : 2;
        for (size_t i = 0; i < COUNT; i++)
            items[i] = (struct item){
                random_labels(&rng, &arena, key_count, values, value_count, i % 3 == 0), i};
        struct item *expected = arena_copy(&arena, items, COUNT * sizeof *items);
        array_sort(expected, COUNT, sizeof *items, compare_items);
        labels_sort(items, COUNT, sizeof *items, compare_items);
        for (size_t i = 0; i < COUNT; i++)
            if (items[i].tie != expected[i].tie)
                ck_abort_msg("with %zu keys, item %zu is out of place", key_count, i);
        arena_free(&arena);
    }
}
END_TEST

static void check_headings(enum emit_syntax syntax, const char *const *keys)
{
    struct arena arena = {0};
    const char *values[] = {"4096",
                            "a\\b\n",
                            "·é",
                            arena_printf(&arena, "%031d", 1),
                            arena_printf(&arena, "%032d", 2),
                            arena_printf(&arena, "%04096d", 3)};
    struct heading_writer writer = {keys, "fallback"};
    struct buffer fast = {0}, plain = {0};
    uint64_t rng = 2;
    for (size_t i = 0; i < 600; i++) {
        struct labels labels = random_labels(&rng, &arena, 4, values, COUNT_OF(values), i % 2);
        struct emitter e;
        fast.length = plain.length = 0;
        emit_init(&e, syntax, &fast);
        emit_map(&e, NULL);
        heading_emit(&writer, &e, &labels);
        emit_null(&e, "next");
        emit_end(&e);
        emit_init(&e, syntax, &plain);
        emit_map(&e, NULL);
        labels_emit(&e, "labels", &labels);
        emit_text(&e, "name", display_series(&arena, &labels, keys, "fallback"));
        emit_null(&e, "next");
        emit_end(&e);
        if (fast.length != plain.length || memcmp(fast.data, plain.data, fast.length) != 0)
            ck_abort_msg("%.200s was written as %.200s", buffer_text(&plain), buffer_text(&fast));
    }
    heading_writer_free(&writer);
    buffer_free(&fast);
    buffer_free(&plain);
    arena_free(&arena);
}

START_TEST(headings_from_spelled_labels_are_those_of_the_emitter)
{
    for (enum emit_syntax syntax = EMIT_JSON; syntax <= EMIT_MSGPACK; syntax++) {
        check_headings(syntax, NULL);
        check_headings(syntax, TEXTS("shape.m", "a", "commit"));
    }
}
END_TEST

struct share_of_work {
    size_t depth, steps, done;
};

static void do_share(void *context)
{
    struct share_of_work *share = context;
    if (share->depth == 0) {
        for (volatile size_t step = 0; step < share->steps; step++) {
        }
        share->done++;
        return;
    }
    struct share_of_work first = {share->depth - 1, share->steps}, second = first;
    work_on_both(do_share, &first, &second);
    share->done += first.done + second.done;
}

START_TEST(shared_work_is_done_once_whoever_takes_it)
{
    uint64_t rng = 3;
    struct partner partner;
    partner_begin(&partner);
    for (size_t round = 0; round < 200; round++) {
        struct share_of_work all = {1 + (round % 20 == 0), (size_t)1 << rng_below(&rng, 19)};
        do_share(&all);
        ck_assert_uint_eq(all.done, (size_t)1 << all.depth);
    }
    partner_end(&partner);
}
END_TEST

static void check_text(const char *text, const char *expected)
{
    struct buffer out = {0};
    struct emitter e;
    emit_init(&e, EMIT_JSON, &out);
    emit_text(&e, NULL, text);
    if (!text_equal(buffer_text(&out), expected))
        ck_abort_msg("%s was written as %s", expected, out.data);
    buffer_free(&out);
}

START_TEST(a_special_character_is_escaped_at_any_place_in_a_text)
{
    static const char *const spellings[][2] = {
        {"", ""},
        {" !#[]~", " !#[]~"},
        {"\"", "\\\""},
        {"\\", "\\\\"},
        {"\n", "\\n"},
        {"\x01", "\\u0001"},
        {"\x1f", "\\u001f"},
        {"\x7f", "\\u007f"},
        {"\xc2\x85", "\\u0085"},
        {"·", "·"},
        {"\xff", "\\ufffd"},
        {"\xe2\x82", "\\ufffd\\ufffd"},
        {"\xf0\x9f\x99\x82", "\xf0\x9f\x99\x82"},
    };
    const char *plain = "abcdefghijklmnopqrst";
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        for (int before = 0; before < 20; before++)
            for (int after = 0; after < 20; after++)
                check_text(arena_printf(&arena, "%.*s%s%.*s", before, plain, spellings[i][0], after,
                                        plain),
                           arena_printf(&arena, "\"%.*s%s%.*s\"", before, plain, spellings[i][1],
                                        after, plain));
    arena_free(&arena);
}
END_TEST

static void emit_sample(void *context, size_t item, struct emitter *e)
{
    (void)context;
    emit_numbers(e, NULL, (const double[]){(double)item, NAN, 0.5, -INFINITY}, item % 5);
}

static struct buffer written_list(enum emit_syntax syntax, size_t count, bool in_parallel)
{
    struct buffer out = {0};
    struct emitter e;
    emit_init(&e, syntax, &out);
    emit_list(&e, NULL);
    emit_items(&e, count, emit_sample, NULL, in_parallel ? &count : NULL);
    emit_end(&e);
    return out;
}

START_TEST(a_list_written_by_two_threads_is_the_same)
{
    for (size_t count = 0; count < 50000; count += 1 + count / 8) {
        for (enum emit_syntax syntax = EMIT_JSON; syntax <= EMIT_MSGPACK; syntax++) {
            struct buffer whole = written_list(syntax, count, false);
            struct buffer shared = written_list(syntax, count, true);
            ck_assert_uint_eq(whole.length, shared.length);
            ck_assert_mem_eq(whole.data, shared.data, whole.length);
            if (count == 5 && syntax == EMIT_JSON)
                ck_assert_str_eq(buffer_text(&whole),
                                 "[[],[1],[2,null],[3,null,0.5],[4,null,0.5,null]]");
            buffer_free(&whole);
            buffer_free(&shared);
        }
    }
}
END_TEST

UNIT_SUITE("output", labels_sort_gives_the_order_of_a_comparison_sort,
           headings_from_spelled_labels_are_those_of_the_emitter,
           shared_work_is_done_once_whoever_takes_it,
           a_special_character_is_escaped_at_any_place_in_a_text,
           a_list_written_by_two_threads_is_the_same)
