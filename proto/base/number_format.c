/* Printing is much of the time of a large answer, so the usual sizes do not go through printf. */
#include "proto/base/number.h"

#include <endian.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define GROUP UINT64_C(100000000)

/* digits / 10^places */
struct decimal {
    uint64_t digits;
    int places;
};

#define ZEROS UINT64_C(0x3030303030303030)

/* Its eight digits as bytes, the first lowest. Halves the number into groups of four, two and one
 * digits, all groups at once. */
static inline uint64_t digits_of_group(uint64_t number)
{
    uint64_t fours = (uint32_t)number / 10000 | (uint64_t)((uint32_t)number % 10000) << 32;
    uint64_t hundreds = fours * 5243 >> 19 & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - 10 * tens) << 8;
}

/* Writes the last `count` of eight digits, and may spoil the bytes up to the eighth. */
static inline char *write_group(char *text, uint64_t number, int count)
{
    uint64_t digits = digits_of_group(number) | ZEROS;
    memcpy(text, &(uint64_t){htole64(digits >> 8 * (8 - count))}, sizeof digits);
    return text + count;
}

/* With leading zeros up to the count. */
static inline char *write_digits(char *text, uint64_t number, int count)
{
    if (count <= 8)
        return write_group(text, number, count);
    uint64_t high = number / GROUP;
    if (count > 16)
        text = write_group(write_group(text, high / GROUP, count - 16), high % GROUP, 8);
    else
        text = write_group(text, high, count - 8);
    return write_group(text, number - high * GROUP, 8);
}

static inline char *write_whole(char *text, double value)
{
    static const uint64_t tens[] = {0,
                                    10,
                                    100,
                                    1000,
                                    10000,
                                    100000,
                                    1000000,
                                    10000000,
                                    GROUP,
                                    10 * GROUP,
                                    100 * GROUP,
                                    1000 * GROUP,
                                    10000 * GROUP,
                                    100000 * GROUP,
                                    1000000 * GROUP,
                                    10000000 * GROUP,
                                    GROUP * GROUP};
    uint64_t whole = (uint64_t)(int64_t)fabs(value);
    int fewest = (64 - __builtin_clzll(whole | 1)) * 1233 >> 12; /* times log10(2) */
    *text = '-';
    return write_digits(text + (value < 0), whole, fewest + (whole >= tens[fewest]));
}

static char *write_fraction(char *text, double size, struct decimal decimal)
{
    if (size >= 1)
        decimal.digits -= (uint64_t)((int64_t)size * (int64_t)number_power_of_ten[decimal.places]);
    *text = '.';
    return write_digits(text + 1, decimal.digits, decimal.places);
}

#ifdef __SIZEOF_INT128__
static void drop_zeros(struct decimal *decimal, int count, uint64_t power)
{
    if (decimal->digits % power == 0)
        *decimal = (struct decimal){decimal->digits / power, decimal->places - count};
}

/* For sizes from 1e-5 up that are not whole. Such a double is m / 2^e, and stands for all that lies
 * within half of 1 / 2^e. Scaled by the least 10^k that makes this interval wider than 1, it holds
 * an integer and at most one multiple of ten. That multiple is the shortest, else the nearest. */
static bool find_shortest(double size, struct decimal *decimal)
{
    static const uint64_t fives[] = {1,
                                     5,
                                     25,
                                     125,
                                     625,
                                     3125,
                                     15625,
                                     78125,
                                     390625,
                                     1953125,
                                     9765625,
                                     48828125,
                                     244140625,
                                     1220703125,
                                     6103515625,
                                     30517578125,
                                     152587890625,
                                     762939453125,
                                     3814697265625,
                                     19073486328125,
                                     95367431640625,
                                     476837158203125};
    if (!(size >= 1e-5 && size < 0x1p52))
        return false;
    uint64_t bits, implied = UINT64_C(1) << 52;
    memcpy(&bits, &size, sizeof bits);
    int e = 1075 - (int)(bits >> 52), k = (e * 1233 >> 12) + 1, shift = e - k + 1;
    __uint128_t scaled = (__uint128_t)((bits % implied + implied) * 2) * fives[k];
    uint64_t low = (uint64_t)((scaled - fives[k]) >> shift);
    uint64_t high = (uint64_t)((scaled + fives[k]) >> shift);
    if (low / 10 == high / 10) {
        uint64_t half = UINT64_C(1) << (shift - 1), is_odd = (uint64_t)(scaled >> shift) & 1;
        *decimal = (struct decimal){(uint64_t)((scaled + half - 1 + is_odd) >> shift), k};
        return true;
    }
    *decimal = (struct decimal){high / 10, k - 1};
    if (decimal->digits % 10)
        return true;
    drop_zeros(decimal, 8, GROUP);
    drop_zeros(decimal, 4, 10000);
    drop_zeros(decimal, 2, 100);
    drop_zeros(decimal, 1, 10);
    return true;
}
#else
#define find_shortest(size, decimal) false
#endif

bool number_is_integer(double value)
{
    return fabs(value) <= 0x1p53 && (double)(int64_t)value == value &&
           !(value == 0 && signbit(value));
}

static size_t print_slowly(double value, char text[NUMBER_TEXT_BYTES])
{
    if (value == 0) /* "-0" would read back as the integer 0 */
        return (size_t)snprintf(text, NUMBER_TEXT_BYTES, "-0.0");
    for (int precision = 15;; precision++) {
        int length = snprintf(text, NUMBER_TEXT_BYTES, "%.*g", precision, value);
        if (precision == 17 || strtod(text, NULL) == value)
            return (size_t)length;
    }
}

/* Most measurements have at most eight decimals. Below 1e7 that makes 15 digits, and no two such
 * numbers read as the same double, so none is shorter. NULL for any other value. */
static inline char *write_short(char *text, double value)
{
    if (!(value >= 1e-5 && value < 1e7))
        return NULL;
    int64_t scaled = (int64_t)(value * 1e8 + 0.5), whole = (int64_t)value;
    if ((double)scaled / 1e8 != value)
        return NULL;
    uint64_t before = digits_of_group((uint64_t)whole);
    uint64_t after = digits_of_group((uint64_t)scaled - (uint64_t)whole * GROUP);
    int zeros = __builtin_ctzll(before | UINT64_C(1) << 56) / 8;
    memcpy(text, &(uint64_t){htole64((before | ZEROS) >> 8 * zeros)}, sizeof before);
    text += 8 - zeros;
    *text = '.';
    memcpy(text + 1, &(uint64_t){htole64(after | ZEROS)}, sizeof after);
    return after ? text + 9 - __builtin_clzll(after) / 8 : text;
}

size_t number_format(double value, char text[NUMBER_TEXT_BYTES])
{
    char *end = write_short(text, value);
    if (end) {
        *end = '\0';
        return (size_t)(end - text);
    }
    struct decimal decimal = {0};
    if (!number_is_integer(value) && !find_shortest(fabs(value), &decimal))
        return print_slowly(value, text);
    end = write_whole(text, value);
    if (decimal.places)
        end = write_fraction(end, fabs(value), decimal);
    *end = '\0';
    return (size_t)(end - text);
}
