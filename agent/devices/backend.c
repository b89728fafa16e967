#include "agent/devices/backend.h"

#include "proto/base/text.h"

#define BACKEND_ROW(name) &backend_##name,
const struct backend *const backends[] = {BACKENDS(BACKEND_ROW) NULL};

const struct backend *backend_find(const char *vendor)
{
    for (const struct backend *const *backend = backends; *backend; backend++)
        if (text_equal((*backend)->vendor, vendor))
            return *backend;
    return NULL;
}
