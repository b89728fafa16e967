#include "proto/base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void append_cause(struct error *err, const char *cause)
{
    size_t used = strlen(err->text);
    snprintf(err->text + used, sizeof err->text - used, ": %s", cause);
}

void error_vset(struct error *err, enum error_kind kind, const char *format, va_list args)
{
    vsnprintf(err->text, sizeof err->text, format, args);
    err->kind = kind;
}

bool(error_set)(struct error *err, enum error_kind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error_vset(err, kind, format, args);
    va_end(args);
    return false;
}

bool(error_errno)(struct error *err, const char *format, ...)
{
    char scratch[128];
    const char *cause = strerror_r(errno, scratch, sizeof scratch);
    va_list args;
    va_start(args, format);
    error_vset(err, ERROR_SYSTEM, format, args);
    va_end(args);
    append_cause(err, cause);
    return false;
}

bool(error_prefix)(struct error *err, const char *format, ...)
{
    struct error cause = *err;
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof err->text / 2, format, args);
    va_end(args);
    append_cause(err, cause.text);
    return false;
}
