/* Help, man pages and shell completion, all from the commands' tables so that they agree. */
#pragma once

#include "agent/cli/command.h"
#include "proto/base/buffer.h"

#include <stdio.h>

const char *manual_description(struct arena *, const struct command *);
/* As a flag, or as a key of the file for a setting that has no flag. */
const char *manual_spelling(struct arena *, const struct setting *);

void help_print_overview(FILE *);
void help_print(const struct command *);

/* `commands` is NULL-terminated. */
void manual_overview(const struct command *const *commands, struct buffer *out);
void manual_page(const struct command *, struct buffer *out);

void completion_bash(const struct command *const *commands, struct buffer *out);
void completion_zsh(const struct command *const *commands, struct buffer *out);
void completion_fish(const struct command *const *commands, struct buffer *out);
