/* What `benchd check` prints. */
#pragma once

#include "proto/base/value.h"

/* `results` has a map for each file. A refusal is printed only as JSON: it has been logged. */
void check_report_print(const struct value *results, bool as_json);
