#include "agent/cli/manual.h"
#include "proto/base/text.h"

#include <ctype.h>

/* What may be typed as a flag's value or as an operand. Where all is empty, nothing is offered. */
struct offer {
    const char *words; /* parted by spaces, or NULL */
    bool files, folders;
};

struct flags {
    const struct setting **items;
    size_t count, capacity;
};

static struct flags flags_of(struct arena *arena, const struct command *command)
{
    static const struct setting help = {"help", SETTING_SWITCH, NULL, "Describe this command"};
    struct flags flags = {0};
    for (const struct setting *setting = command->settings; setting && setting->name; setting++)
        if (setting->type != SETTING_SECTION)
            *arena_push(arena, &flags) = setting;
    *arena_push(arena, &flags) = &command_config_setting;
    *arena_push(arena, &flags) = &help;
    return flags;
}

static struct offer offer_for_flag(struct arena *arena, const struct setting *flag)
{
    char *placeholder = arena_text(arena, flag->placeholder ? flag->placeholder : "");
    if (!strchr(placeholder, '|'))
        return (struct offer){.files = strstr(placeholder, "FILE"),
                              .folders = strstr(placeholder, "DIR")};
    for (char *bar = placeholder; (bar = strchr(bar, '|'));)
        *bar = ' ';
    return (struct offer){.words = placeholder};
}

/* In a usage such as "create NAME | list [flags]", the words in lower case are typed as they are.
 */
static struct offer offer_for_operand(struct arena *arena, const struct command *command)
{
    struct offer offer = {0};
    char *rest = arena_text(arena, command->max_operands ? command->usage : "");
    const char *previous = "";
    for (const char *word; (word = strtok_r(rest, " |[]()", &rest)); previous = word) {
        if (*previous == '-' || text_equal(word, "flags") || strchr(word, '/'))
            continue;
        if (islower((unsigned char)*word))
            offer.words = offer.words ? arena_printf(arena, "%s %s", offer.words, word) : word;
        offer.files |= strstr(word, "FILE") != NULL;
        offer.folders |= strstr(word, "DIR") != NULL;
    }
    return offer;
}

/* For use between single quotes, in any of the three shells. `special` gets a backslash. */
static const char *quotable(struct arena *arena, const char *text, const char *special)
{
    struct buffer out = {0};
    for (; *text; text++) {
        if (strchr(special, *text))
            buffer_add_char(&out, '\\');
        buffer_add(&out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    }
    const char *result = arena_text(arena, buffer_text(&out));
    buffer_free(&out);
    return result;
}

static const char *bash_action(struct arena *arena, struct offer offer)
{
    return offer.words     ? arena_printf(arena, "offer=(-W '%s')", offer.words)
           : offer.files   ? "offer=(-f)"
           : offer.folders ? "offer=(-d)"
                           : "return";
}

static void add_bash_command(struct arena *arena, const struct command *command, struct buffer *out)
{
    struct flags flags = flags_of(arena, command);
    buffer_printf(out, "    %s)\n        case $previous,$word in\n", command->name);
    for (size_t i = 0; i < flags.count; i++)
        if (flags.items[i]->type != SETTING_SWITCH)
            buffer_printf(out, "        --%s,*) %s ;;\n", flags.items[i]->name,
                          bash_action(arena, offer_for_flag(arena, flags.items[i])));
    buffer_add_text(out, "        *,-*) offer=(-W '");
    for (size_t i = 0; i < flags.count; i++)
        buffer_printf(out, "%s--%s", i ? " " : "", flags.items[i]->name);
    buffer_printf(out, "') ;;\n        *) %s ;;\n        esac\n        ;;\n",
                  bash_action(arena, offer_for_operand(arena, command)));
}

void completion_bash(const struct command *const *commands, struct buffer *out)
{
    struct arena arena = {0};
    buffer_add_text(out, "# shellcheck shell=bash\n"
                         "_benchd() {\n"
                         "    local word=$2 previous=$3 command=${COMP_WORDS[1]} offer\n"
                         "    COMPREPLY=()\n"
                         "    # Bash makes three words of --flag=value.\n"
                         "    [ \"$previous\" != = ] || previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
                         "    [ \"$COMP_CWORD\" -gt 1 ] || command=help\n"
                         "    case $command in\n"
                         "    help) offer=(-W '--help --version");
    for (const struct command *const *command = commands; *command; command++)
        buffer_printf(out, " %s", (*command)->name);
    buffer_add_text(out, "') ;;\n");
    for (; *commands; commands++)
        add_bash_command(&arena, *commands, out);
    buffer_add_text(out, "    *) return ;;\n"
                         "    esac\n"
                         "    [ \"${offer[0]}\" = -W ] || compopt -o filenames 2>/dev/null\n"
                         "    mapfile -t COMPREPLY < <(compgen \"${offer[@]}\" -- \"$word\")\n"
                         "}\n"
                         "complete -F _benchd benchd\n");
    arena_free(&arena);
}

static const char *zsh_action(struct arena *arena, struct offer offer)
{
    return offer.words     ? arena_printf(arena, "(%s)", offer.words)
           : offer.files   ? "_files"
           : offer.folders ? "_files -/"
                           : " ";
}

static void add_zsh_command(struct arena *arena, const struct command *command, struct buffer *out)
{
    struct flags flags = flags_of(arena, command);
    buffer_printf(out, "%s)\n    _arguments", command->name);
    for (size_t i = 0; i < flags.count; i++) {
        const struct setting *flag = flags.items[i];
        bool has_value = flag->type != SETTING_SWITCH;
        buffer_printf(out, " \\\n        '%s--%s%s[%s]",
                      flag->type == SETTING_TEXTS || flag->type == SETTING_WORDS ? "*" : "",
                      flag->name, has_value ? "=" : "", quotable(arena, flag->help, "\\[]"));
        if (has_value)
            buffer_printf(out, ":%s:%s", flag->name,
                          zsh_action(arena, offer_for_flag(arena, flag)));
        buffer_add_char(out, '\'');
    }
    struct offer operand = offer_for_operand(arena, command);
    /* With the action " ", zsh would offer no flags where an operand may stand. */
    bool has_offer = operand.words || operand.files || operand.folders;
    if (command->max_operands)
        buffer_printf(out, " \\\n        '*:operand:%s'",
                      has_offer ? zsh_action(arena, operand) : "()");
    buffer_add_text(out, "\n    ;;\n");
}

void completion_zsh(const struct command *const *commands, struct buffer *out)
{
    struct arena arena = {0};
    buffer_add_text(out, "#compdef benchd\nlocal -a subcommands=(\n");
    for (const struct command *const *command = commands; *command; command++)
        buffer_printf(out, "    '%s:%s'\n", (*command)->name,
                      quotable(&arena, (*command)->summary, ""));
    buffer_add_text(out, ")\n"
                         "if ((CURRENT == 2)); then\n"
                         "    _describe command subcommands\n"
                         "    return\n"
                         "fi\n"
                         "shift words\n"
                         "((CURRENT--))\n"
                         "case $words[1] in\n");
    for (; *commands; commands++)
        add_zsh_command(&arena, *commands, out);
    buffer_add_text(out, "esac\n");
    arena_free(&arena);
}

static const char *fish_action(struct arena *arena, struct offer offer)
{
    return offer.words     ? arena_printf(arena, "-f -a '%s'", offer.words)
           : offer.files   ? "-F"
           : offer.folders ? "-f -a '(__fish_complete_directories)'"
                           : "-f";
}

static void add_fish_command(struct arena *arena, const struct command *command, struct buffer *out)
{
    const char *rule = arena_printf(arena, "complete -c benchd -n '__benchd_is %s'", command->name);
    buffer_printf(out, "\ncomplete -c benchd -n __fish_use_subcommand -f -a %s -d '%s'\n",
                  command->name, quotable(arena, command->summary, "\\"));
    buffer_printf(out, "%s %s\n", rule, fish_action(arena, offer_for_operand(arena, command)));
    struct flags flags = flags_of(arena, command);
    for (size_t i = 0; i < flags.count; i++) {
        const struct setting *flag = flags.items[i];
        buffer_printf(out, "%s -l %s -d '%s'", rule, flag->name, quotable(arena, flag->help, "\\"));
        if (flag->type != SETTING_SWITCH)
            buffer_printf(out, " -r %s", fish_action(arena, offer_for_flag(arena, flag)));
        buffer_add_char(out, '\n');
    }
}

void completion_fish(const struct command *const *commands, struct buffer *out)
{
    struct arena arena = {0};
    buffer_add_text(out, "function __benchd_is\n"
                         "    set -l words (commandline -opc)\n"
                         "    test \"$words[2]\" = $argv[1]\n"
                         "end\n");
    for (; *commands; commands++)
        add_fish_command(&arena, *commands, out);
    arena_free(&arena);
}
