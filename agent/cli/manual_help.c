#include "agent/cli/manual.h"

enum {
    DESCRIPTION_COLUMNS = 88
};

const char *manual_description(struct arena *arena, const struct command *command)
{
    if (!command->describe_more)
        return command->description;
    struct buffer more = {0};
    command->describe_more(&more);
    for (char *line = buffer_text(&more); strlen(line) > DESCRIPTION_COLUMNS;) {
        if (!(line = memrchr(line, ' ', DESCRIPTION_COLUMNS + 1)))
            break;
        *line++ = '\n';
    }
    const char *text = arena_printf(arena, "%s\n%s\n", command->description, buffer_text(&more));
    buffer_free(&more);
    return text;
}

const char *manual_spelling(struct arena *arena, const struct setting *setting)
{
    return setting->type == SETTING_SECTION ? setting_key_of_name(arena, setting->name)
                                            : arena_printf(arena, "--%s", setting->name);
}

void help_print_overview(FILE *out)
{
    struct arena arena = {0};
    fputs("benchd runs GPU benchmarks on a schedule and keeps every number with the clocks and\n"
          "hardware that produced it.\n\nUsage: benchd COMMAND [flags]\n\n",
          out);
    for (const struct command *const *command = command_list_public(&arena); *command; command++)
        fprintf(out, "  %-12s%s\n", (*command)->name, (*command)->summary);
    arena_free(&arena);
    fputs(
        "\n\"benchd COMMAND --help\" describes a command; \"benchd --version\" names the version.\n"
        "Exit status: 0 fine; 1 a failure or a regression; 2 wrong usage, configuration or\n"
        "unreadable input; 3 too little data to tell.\n",
        out);
}

static void print_setting(const char *spelling, const struct setting *setting)
{
    enum {
        HELP_COLUMN = 28
    };
    int width = printf("  %s %s", spelling, setting->placeholder ? setting->placeholder : "");
    if (width >= HELP_COLUMN) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", setting->help);
}

void help_print(const struct command *command)
{
    struct arena arena = {0};
    printf("Usage: benchd %s %s\n\n%s\nFlags:\n", command->name, command->usage,
           manual_description(&arena, command));
    for (const struct setting *setting = command->settings; setting && setting->name; setting++)
        if (setting->type != SETTING_SECTION)
            print_setting(manual_spelling(&arena, setting), setting);
    print_setting("--config", &command_config_setting);
    const char *heading = "\nOnly in the configuration file:\n";
    for (const struct setting *setting = command->settings; setting && setting->name; setting++) {
        if (setting->type != SETTING_SECTION)
            continue;
        fputs(heading, stdout);
        heading = "";
        print_setting(manual_spelling(&arena, setting), setting);
    }
    arena_free(&arena);
}
