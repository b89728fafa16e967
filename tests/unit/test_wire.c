#include "agent/http/listen.h"
#include "agent/replicate/retry.h"
#include "proto/base/compress.h"
#include "proto/base/number.h"
#include "proto/filter.h"
#include "proto/granularity.h"
#include "proto/wire.h"
#include "tests/unit/random_record.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static bool decodes(const void *data, size_t length, struct error *err)
{
    struct batch batch = {0};
    size_t offset = 0;
    bool ok = wire_decode(data, length, &offset, &batch, err);
    batch_free(&batch);
    return ok;
}

static struct buffer random_batch(uint64_t *rng, size_t count, struct batch *batch)
{
    batch->id = (struct hash){rng_next(rng), rng_next(rng)};
    for (size_t i = 0; i < count; i++) {
        struct record record = random_record(rng, &batch->arena);
        record.repeat = (uint32_t)rng_below(rng, 2);
        batch_add_borrowed(batch, &record);
    }
    struct buffer bytes = {0};
    wire_encode(batch, &bytes);
    return bytes;
}

START_TEST(batches_come_back_whole)
{
    uint64_t rng = 1;
    for (size_t count = 0; count < 120; count++) {
        struct batch sent = {0}, received = {0};
        struct buffer bytes = random_batch(&rng, count, &sent);
        size_t offset = 0;
        assert_ok(wire_decode(bytes.data, bytes.length, &offset, &received, &err));
        ck_assert(offset == bytes.length && hash_equal(sent.id, received.id));
        ck_assert_uint_eq(received.records.count, count);
        for (size_t i = 0; i < count; i++)
            ck_assert_str_eq(record_text(&sent.arena, &received.records.items[i]),
                             record_text(&sent.arena, &sent.records.items[i]));
        batch_free(&sent);
        batch_free(&received);
        buffer_free(&bytes);
    }
}
END_TEST

START_TEST(every_prefix_of_a_batch_is_refused)
{
    uint64_t rng = 2;
    struct batch batch = {0};
    struct buffer bytes = random_batch(&rng, 12, &batch);
    for (size_t length = 1; length < bytes.length; length++)
        assert_refused(decodes(bytes.data, length, &err), "cut short");
    batch_free(&batch);
    buffer_free(&bytes);
}
END_TEST

START_TEST(counts_that_the_bytes_do_not_back_are_refused)
{
    assert_refused(decodes("\xdd\x7f\xff\xff\xff", 5, &err), "cut short");
    assert_refused(decodes("\x81\xa1x\xdf\xff\xff\xff\xff", 8, &err), "cut short");
    assert_refused(decodes("\x81\xa7version\x02", 10, &err), "version 2 is newer");
    static const char later[] = "\x83\xa7records\x07\xa3new\xd4\x01\x02\xa7version\x02";
    assert_refused(decodes(later, sizeof later - 1, &err), "version 2 is newer");
    assert_refused(decodes("\xc1", 1, &err), "not msgpack");
}
END_TEST

START_TEST(decompression_is_bounded)
{
    struct buffer zeros = {memory_new(1, 1 << 20), 1 << 20, 1 << 20}, packed = {0}, back = {0};
    compress_bytes(zeros.data, zeros.length, &packed);
    assert_refused(decompress_bytes(packed.data, packed.length, 1000, &back, &err), "limit");
    ck_assert_uint_eq(back.capacity, 0);
    assert_refused(decompress_bytes(packed.data, packed.length - 1, 1 << 20, &back, &err),
                   "cut short");
    back.length = 0;
    assert_ok(decompress_bytes(packed.data, packed.length, 1 << 20, &back, &err));
    ck_assert_uint_eq(back.length, zeros.length);
    buffer_free(&zeros);
    buffer_free(&packed);
    buffer_free(&back);
}
END_TEST

START_TEST(printed_numbers_read_back_as_the_same_bits)
{
    uint64_t rng = 3;
    char text[NUMBER_TEXT_BYTES];
    for (int i = 0; i < 60000; i++) {
        uint64_t bits = rng_next(&rng);
        double value = (double)(bits >> rng_below(&rng, 64)) / number_power_of_ten[i % 23];
        if (i % 3 == 0)
            memcpy(&value, &bits, sizeof value);
        if (!isfinite(value))
            continue;
        number_format(value, text);
        if (strtod(text, NULL) != value)
            ck_abort_msg("%a was printed as %s", value, text);
    }
    const struct {
        double value;
        const char *text;
    } known[] = {{171.2, "171.2"},
                 {0.00125, "0.00125"},
                 {-3, "-3"},
                 {-0.0, "-0.0"},
                 {0.1 + 0.2, "0.30000000000000004"},
                 {0, "0"},
                 {0x1p53, "9007199254740992"},
                 {0x1p52 - 0.5, "4503599627370495.5"},
                 {0x1p-16, "0.0000152587890625"},
                 {1e-5, "0.00001"},
                 {9999999.99999999, "9999999.99999999"},
                 {1000000.00000001, "1000000.00000001"},
                 {1e7, "10000000"},
                 {0.123456789, "0.123456789"},
                 {-1.0000000000000002e-5, "-0.000010000000000000003"},
                 {1e300, "1e+300"},
                 {1.5e-9, "1.5e-09"}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        number_format(known[i].value, text);
        ck_assert_str_eq(text, known[i].text);
    }
}
END_TEST

START_TEST(printed_numbers_have_the_fewest_digits_and_the_nearest)
{
    uint64_t rng = 4;
    char text[NUMBER_TEXT_BYTES], expected[NUMBER_TEXT_BYTES];
    for (int i = 0; i < 20000; i++) {
        double value = ldexp((double)(rng_next(&rng) >> 11 | UINT64_C(1) << 52), -1 - i % 68);
        if (i % 2)
            value = (double)(rng_next(&rng) >> 14 >> i / 2 % 45) / number_power_of_ten[i % 7];
        if (value < 1e-5)
            continue;
        int places = 0;
        do
            snprintf(expected, sizeof expected, "%.*f", places++, value);
        while (strtod(expected, NULL) != value);
        number_format(value, text);
        if (strcmp(text, expected) != 0)
            ck_abort_msg("%s was printed as %s", expected, text);
    }
}
END_TEST

static int64_t at(const char *text)
{
    int64_t time_ms = 0;
    ck_assert_msg(timestamp_parse(text, &time_ms, NULL), "%s", text);
    return time_ms;
}

START_TEST(times_and_buckets_follow_the_calendar)
{
    int64_t time_ms;
    ck_assert_int_eq(at("2026-03-02T03:00:07.4129+01:00"), 1772416807412);
    ck_assert(!timestamp_parse("2026-02-29", &time_ms, NULL));
    ck_assert(!timestamp_parse("2026-03-02T24:00", &time_ms, NULL));
    ck_assert(filter_parse_time("2026-03-02", 0, true, &time_ms) && time_ms == at("2026-03-03"));
    ck_assert(filter_parse_time("-7d", at("2026-03-09"), false, &time_ms) &&
              time_ms == at("2026-03-02"));
    ck_assert(!filter_parse_time("-7", 0, false, &time_ms));

    int64_t sunday_night = at("2024-12-29T23:59:59.999Z");
    ck_assert_int_eq(granularity_bucket(GRANULARITY_WEEK, sunday_night).start_ms, at("2024-12-23"));
    ck_assert_int_eq(granularity_bucket(GRANULARITY_WEEK, sunday_night + 1).start_ms,
                     at("2024-12-30"));
    ck_assert_int_eq(granularity_bucket(GRANULARITY_MONTH, sunday_night).end_ms, at("2025-01-01"));
    ck_assert_int_eq(granularity_bucket(GRANULARITY_MONTH, at("2024-02-29")).end_ms,
                     at("2024-03-01"));
    ck_assert_int_eq(granularity_bucket(GRANULARITY_YEAR, sunday_night).start_ms, at("2024-01-01"));
    ck_assert_int_eq(granularity_for_span(90 * DAY_MS), GRANULARITY_WEEK);
    ck_assert_int_eq(granularity_for_span(14 * DAY_MS), GRANULARITY_DAY);
    ck_assert_int_eq(granularity_for_span(14 * DAY_MS - 1), GRANULARITY_HOUR);
}
END_TEST

START_TEST(retries_back_off_and_honour_retry_after)
{
    uint64_t rng = 4;
    for (unsigned failures = 1; failures < 100000; failures *= 3) {
        ck_assert_int_le(retry_delay_ms(failures, 0, rng_next(&rng)), 30000);
        ck_assert_int_ge(retry_delay_ms(failures, 90, rng_next(&rng)), 90000);
    }
    ck_assert_int_le(retry_delay_ms(1, 0, rng_next(&rng)), 250);
    ck_assert_int_ge(retry_delay_ms(20, 0, rng_next(&rng)), 15000);
    ck_assert_int_le(retry_delay_ms(1, INT64_MAX, rng_next(&rng)), HOUR_MS + 250);
    ck_assert_int_eq(retry_verdict(415), REPLY_TRY_AGAIN);
    ck_assert_int_eq(retry_verdict(413), REPLY_REFUSED);
}
END_TEST

START_TEST(only_requests_meant_for_loopback_are_allowed)
{
    ck_assert(listen_names_loopback("127.0.0.1:8470") && listen_names_loopback("[::1]"));
    ck_assert(!listen_names_loopback("127.0.0.1.example.org:8470"));
    ck_assert(listen_is_same_origin("localhost:9000", "http://localhost:9000"));
    ck_assert(!listen_is_same_origin("localhost:9000", "http://localhost:9001"));
    ck_assert(!listen_is_same_origin("127.0.0.1:8470", "null"));
}
END_TEST

UNIT_SUITE("wire", batches_come_back_whole, every_prefix_of_a_batch_is_refused,
           counts_that_the_bytes_do_not_back_are_refused, decompression_is_bounded,
           printed_numbers_read_back_as_the_same_bits,
           printed_numbers_have_the_fewest_digits_and_the_nearest,
           times_and_buckets_follow_the_calendar, retries_back_off_and_honour_retry_after,
           only_requests_meant_for_loopback_are_allowed)
