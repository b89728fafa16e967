#include "agent/config/quantity.h"

#include "proto/base/number.h"
#include "proto/base/text.h"
#include "proto/timestamp.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

bool quantity_parse_duration(const char *text, int64_t *duration_ms)
{
    return duration_parse(text_equal(text, "0") ? "0s" : text, duration_ms);
}

/* 0 for what is no unit. */
static double bytes_in(const char *unit)
{
    static const char prefixes[] = "KMGT";
    if (!*unit || strcasecmp(unit, "B") == 0)
        return 1;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*unit++));
    bool is_decimal = strcasecmp(unit, "B") == 0;
    if (!prefix || (*unit && !is_decimal && strcasecmp(unit, "iB") != 0))
        return 0;
    return pow(is_decimal ? 1000 : 1024, (double)(prefix - prefixes + 1));
}

bool quantity_parse_size(const char *text, uint64_t *bytes)
{
    char digits[NUMBER_TEXT_BYTES];
    int length = (int)strspn(text, "0123456789.");
    double size;
    if (snprintf(digits, sizeof digits, "%.*s", length, text) >= (int)sizeof digits ||
        !number_parse(digits, &size))
        return false;
    text += length;
    size *= bytes_in(text + strspn(text, " "));
    if (size < 1 || size > 0x1p60)
        return false;
    *bytes = (uint64_t)size;
    return true;
}
