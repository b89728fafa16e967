#include "agent/cli/check_report.h"

#include "proto/base/emit.h"
#include "proto/base/text.h"

#include <stdio.h>

/* Quoted as a shell would need it, so that the line can be pasted. */
static void add_words(struct buffer *line, const struct value *words, bool are_variables)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "_-+=/.,:@%";
    value_each (word, words) {
        const char *text = word->text;
        size_t name_length = are_variables ? strspn(text, plain) : 0;
        buffer_printf(line, " %.*s", (int)name_length, text);
        text += name_length;
        if (!text[strspn(text, plain)] && *word->text) {
            buffer_add_text(line, text);
            continue;
        }
        buffer_add_char(line, '\'');
        for (; *text; text++)
            buffer_add(line, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
        buffer_add_char(line, '\'');
    }
}

static void print_line(struct buffer *line)
{
    struct buffer printable = {0};
    text_add_printable(&printable, buffer_text(line));
    puts(buffer_text(&printable));
    buffer_free(&printable);
    line->length = 0;
}

static const char *text_or(const struct value *map, const char *key, const char *fallback)
{
    return value_get(map, key) ? value_get(map, key)->text : fallback;
}

static void print_schedule(const struct value *suite, struct buffer *line)
{
    const struct value *local = value_first(value_get(suite, "next_runs_local"));
    buffer_printf(line, "  schedule: %s", text_or(suite, "schedule", "none; use \"benchd run\""));
    if (local)
        buffer_printf(line, " in %s", text_or(suite, "timezone", "the host's time zone"));
    if (value_get(suite, "jitter"))
        buffer_printf(line, ", up to %s later", text_or(suite, "jitter", ""));
    print_line(line);
    value_each (run, value_get(suite, "next_runs")) {
        buffer_printf(line, "  next run: %s", run->text);
        if (local) {
            buffer_printf(line, "  (%s)", local->text);
            local = local->next;
        }
        print_line(line);
    }
}

static void print_suite(const struct value *suite, struct buffer *line)
{
    const struct value *cases = value_get(suite, "cases");
    size_t count = (size_t)value_get(suite, "case_count")->number;
    buffer_printf(line, "%s: suite %s is fine, with %zu case%s", text_or(suite, "file", ""),
                  text_or(suite, "name", ""), count, count == 1 ? "" : "s");
    print_line(line);
    print_schedule(suite, line);
    value_each (item, cases) {
        buffer_printf(line, "  case %s:", text_or(item, "title", ""));
        add_words(line, value_get(item, "env"), true);
        add_words(line, value_get(item, "command"), false);
        print_line(line);
    }
    if (cases->count < count)
        printf("  and %zu more; --all lists them\n", count - cases->count);
    value_each (folder, value_get(suite, "folders")) {
        buffer_printf(line, "  in folder %s", folder->text);
        print_line(line);
    }
}

void check_report_print(const struct value *results, bool as_json)
{
    struct buffer line = {0};
    if (as_json) {
        value_write(results, EMIT_JSON, &line);
        puts(buffer_text(&line));
    }
    value_each (result, as_json ? NULL : results) {
        const char *kind = text_or(result, "kind", "");
        if (text_equal(kind, "suite")) {
            print_suite(result, &line);
        } else if (text_equal(kind, "configuration")) {
            buffer_printf(&line, "%s: the configuration is fine", text_or(result, "file", ""));
            print_line(&line);
        }
    }
    buffer_free(&line);
}
