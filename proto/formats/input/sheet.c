#include "proto/formats/input/sheet.h"

#include "proto/formats/cells.h"

#include <csv.h>
#include <stdlib.h>

enum {
    LAYOUT_ROWS = 100,
    SURVEY_ROWS = 2000,
    SURVEY_LINES = 20000,
};

static void add_cell(void *data, size_t length, void *context)
{
    struct sheet *sheet = context;
    struct row *row = &sheet->row;
    if (++row->count > SHEET_MAX_COLUMNS)
        return;
    const char *cell = arena_text_n(&sheet->row_arena, data, length);
    *arena_push(&sheet->row_arena, &row->cells) = cell;
    row->width = cell[strspn(cell, " ")] ? row->count : row->width;
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    ((struct sheet *)context)->row_ended = true;
}

static void restart_parser(struct sheet *sheet)
{
    if (sheet->parser)
        csv_free(sheet->parser);
    else
        sheet->parser = memory_new(1, sizeof *sheet->parser);
    csv_init(sheet->parser, CSV_REPALL_NL);
    csv_set_delim(sheet->parser, (unsigned char)sheet->delimiter);
    csv_set_blk_size(sheet->parser, 64 * 1024);
}

void sheet_free(struct sheet *sheet)
{
    if (sheet->parser)
        csv_free(sheet->parser);
    free(sheet->parser);
    arena_free(&sheet->arena);
    arena_free(&sheet->row_arena);
}

/* Reads the next row that is not empty. If a quote is never closed, `row_ended` stays false. */
static bool read_row(struct sheet *sheet)
{
    struct row *row = &sheet->row;
    size_t bytes = 0;
    sheet->row_ended = true;
    for (struct line line; reader_next_line(sheet->reader, &line);) {
        if (sheet->reader->lines.holding && line.number > SURVEY_LINES)
            return false;
        if (sheet->row_ended) {
            arena_reset(&sheet->row_arena);
            *row = (struct row){.first_line = line.number};
            sheet->row_ended = false;
        }
        size_t skip = sheet->tagged ? line.tag_length : 0;
        row->last_line = line.number;
        bytes += line.length;
        csv_parse(sheet->parser, line.text + skip, line.length - skip, add_cell, end_row, sheet);
        csv_parse(sheet->parser, "\n", 1, add_cell, end_row, sheet);
        if (sheet->row_ended ? row->width > 0
                             : line.number - row->first_line >= SHEET_MAX_ROW_LINES ||
                                   bytes > READ_MAX_LINE_BYTES)
            return true;
    }
    return !sheet->row_ended;
}

static void start_over(struct sheet *sheet, char delimiter)
{
    sheet->delimiter = delimiter;
    lines_rewind(&sheet->reader->lines);
    restart_parser(sheet);
}

static bool is_comment(const struct row *row)
{
    return row->cells.count &&
           (row->cells.items[0][0] == '#' || text_starts(row->cells.items[0], "//"));
}

static bool looks_like_header(const struct row *row, size_t usual_width)
{
    size_t names = 0, values = 0;
    for (size_t i = 0; i < row->cells.count; i++) {
        enum cell_kind kind = cell_classify("", row->cells.items[i]);
        names += kind == CELL_TEXT;
        values += kind == CELL_NUMBER || kind == CELL_DATE;
    }
    return row->width >= usual_width && names * 2 >= usual_width &&
           (values == 0 || names > 2 * values) && row->count <= SHEET_MAX_COLUMNS;
}

/* A title can be as wide as the header, but has fewer words that usually head a column. */
static size_t count_usual_names(const struct sheet *sheet)
{
    size_t count = 0;
    for (size_t i = 0; i < sheet->row.cells.count; i++) {
        const char *cell = sheet->row.cells.items[i];
        count += !unit_is_known(cell) && (cell_is_label(sheet->reader->options, cell, NULL) ||
                                          direction_infer(cell, unit_from_name(cell)));
    }
    return count;
}

/* How well a delimiter divides the first rows. */
struct layout {
    char delimiter;
    size_t width, header_line, header_count;
    size_t rows, fitting_rows; /* below the header */
};

/* The commonest width above 1; of equally common ones, the widest. */
static size_t usual_width(struct sheet *sheet, char delimiter)
{
    size_t widths[LAYOUT_ROWS], count = 0, best = 0, best_votes = 0;
    start_over(sheet, delimiter);
    for (size_t rows = 0; rows < SURVEY_ROWS && count < LAYOUT_ROWS && read_row(sheet); rows++)
        if (sheet->row.count > 1 && sheet->row_ended)
            widths[count++] = is_comment(&sheet->row) ? 0 : sheet->row.width;
    for (size_t i = 0; i < count; i++) {
        size_t votes = 0;
        for (size_t j = 0; j < count; j++)
            votes += widths[j] == widths[i] && widths[i] > 1;
        if (votes > best_votes || (votes && votes == best_votes && widths[i] > best)) {
            best = widths[i];
            best_votes = votes;
        }
    }
    return best;
}

static struct layout measure_layout(struct sheet *sheet, char delimiter)
{
    struct layout layout = {delimiter, usual_width(sheet, delimiter)};
    const struct row *row = &sheet->row;
    bool header_is_comment = false;
    size_t usual_names = 0;
    start_over(sheet, delimiter);
    for (size_t i = 0;
         layout.width && i < SURVEY_ROWS && layout.rows < LAYOUT_ROWS && read_row(sheet); i++) {
        bool may_be_header =
            !layout.header_line ||
            (!layout.rows && (header_is_comment || count_usual_names(sheet) > usual_names));
        if (may_be_header && looks_like_header(row, layout.width)) {
            layout.header_line = row->first_line;
            layout.header_count = row->count;
            header_is_comment = is_comment(row);
            usual_names = count_usual_names(sheet);
        } else if (layout.header_line && !is_comment(row)) {
            layout.rows++;
            layout.fitting_rows += row->width > 1 && row->width <= layout.header_count &&
                                   row->count + 1 >= layout.header_count;
        }
    }
    return layout;
}

/* The comma comes last: where another delimiter fits as well, commas are decimal marks. */
static struct layout choose_layout(struct sheet *sheet)
{
    struct layout best = {0};
    for (const char *delimiter = "\t;|,"; *delimiter; delimiter++) {
        struct layout layout = measure_layout(sheet, *delimiter);
        if (layout.header_line && (!best.header_line || layout.fitting_rows > best.fitting_rows))
            best = layout;
    }
    return best;
}

static void take_header(struct sheet *sheet)
{
    while (read_row(sheet) && sheet->row.first_line < sheet->header_line)
        continue;
    for (size_t i = 0; i < sheet->row.width; i++) {
        const char *name = sheet->row.cells.items[i];
        name += i == 0 && text_starts(name, "# ") ? 2 : 0;
        arena_push(&sheet->arena, &sheet->columns)->name = cell_trim(&sheet->arena, name);
    }
}

static bool is_header_again(struct sheet *sheet)
{
    for (size_t i = sheet->columns.count; i-- > 0;)
        if (!text_equal(cell_trim(&sheet->row_arena, sheet->row.cells.items[i]),
                        sheet->columns.items[i].name))
            return false;
    return true;
}

static bool row_fits(const struct sheet *sheet)
{
    const struct row *row = &sheet->row;
    return sheet->row_ended && row->count >= sheet->columns.count &&
           row->count <= SHEET_MAX_COLUMNS && row->width <= sheet->columns.count;
}

static bool take_units(struct sheet *sheet)
{
    const char **units = arena_new(&sheet->row_arena, sheet->columns.count, sizeof *units);
    for (size_t i = 0; i < sheet->columns.count; i++) {
        const char *cell = sheet->row.cells.items[i];
        size_t bracket = *cell == '(' || *cell == '[', length = strlen(cell);
        if (spelling_is_missing(cell))
            continue;
        units[i] = arena_text_n(&sheet->arena, cell + bracket,
                                length > 1 ? length - 2 * bracket : 1 - bracket);
        if (!unit_is_known(units[i]) || cell_classify("", cell) != CELL_TEXT)
            return false;
    }
    for (size_t i = 0; i < sheet->columns.count; i++)
        sheet->columns.items[i].unit = units[i];
    sheet->header_line = sheet->row.last_line;
    return true;
}

/* How often the first rows show each way of writing numbers and dates. */
struct evidence {
    size_t marks[DECIMAL_COMMA + 1], orders[DATE_ORDER_MONTH_FIRST + 1];
    size_t open_points; /* numbers such as 1.234 */
};

static void survey_row(struct sheet *sheet, struct evidence *evidence)
{
    for (size_t i = 0; i < sheet->columns.count; i++) {
        struct column *column = &sheet->columns.items[i];
        const char *cell = cell_trim(&sheet->row_arena, sheet->row.cells.items[i]);
        enum cell_kind kind = cell_classify(column->name, cell);
        column->numbers += kind == CELL_NUMBER;
        column->dates += kind == CELL_DATE;
        column->others += kind == CELL_TEXT;
        if (kind != CELL_MISSING && !column->example)
            column->example = arena_text(&sheet->arena, cell);
        if (kind == CELL_NUMBER && !cell_is_label(sheet->reader->options, column->name, NULL)) {
            enum decimal_mark mark = spelling_decimal_mark(cell);
            evidence->marks[mark]++;
            evidence->open_points += !mark && strchr(cell, '.');
        }
        if (kind == CELL_DATE)
            evidence->orders[spelling_date_order(cell)]++;
    }
}

static void learn_spellings(struct sheet *sheet, const struct evidence *evidence)
{
    struct reader *reader = sheet->reader;
    bool points = evidence->marks[DECIMAL_POINT], commas = evidence->marks[DECIMAL_COMMA];
    bool days = evidence->orders[DATE_ORDER_DAY_FIRST];
    /* One slip of the hand must not make thousands of all the other numbers. */
    sheet->mixes_marks = !reader->decimal_mark && commas && !points &&
                         evidence->open_points >= evidence->marks[DECIMAL_COMMA];
    if (!reader->decimal_mark && points != commas)
        reader->decimal_mark = points ? DECIMAL_POINT : DECIMAL_COMMA;
    if (!reader->date_order && days != (evidence->orders[DATE_ORDER_MONTH_FIRST] > 0))
        reader->date_order = days ? DATE_ORDER_DAY_FIRST : DATE_ORDER_MONTH_FIRST;
}

static bool starts_with_tag(struct reader *reader)
{
    struct line line;
    lines_rewind(&reader->lines);
    return lines_next(&reader->lines, &line) && line.tag_length > 0;
}

bool sheet_survey(struct sheet *sheet, struct reader *reader)
{
    sheet->reader = reader;
    sheet->tagged = starts_with_tag(reader);
    struct layout layout = choose_layout(sheet);
    if (!layout.header_line)
        return false;
    sheet->header_line = layout.header_line;
    sheet->is_regular = layout.rows > 0 && layout.fitting_rows * 10 >= layout.rows * 9;
    start_over(sheet, layout.delimiter);
    take_header(sheet);
    struct evidence evidence = {0};
    for (size_t rows = 0; rows < SURVEY_ROWS && read_row(sheet); rows++)
        if (row_fits(sheet) && !is_header_again(sheet) && !(rows == 0 && take_units(sheet)))
            survey_row(sheet, &evidence);
    learn_spellings(sheet, &evidence);
    restart_parser(sheet);
    return true;
}

static void reject_row(struct sheet *sheet)
{
    const struct row *row = &sheet->row;
    if (!sheet->row_ended)
        reader_fail(sheet->reader, ERROR_INPUT, "a quote opens here and is not closed by line %zu",
                    row->last_line);
    else if (row->last_line > row->first_line)
        reader_reject(sheet->reader, "a quote that opens here takes in the lines up to %zu",
                      row->last_line);
    else
        reader_reject(sheet->reader, "the row has %zu cells, but the header has %zu",
                      row->count < sheet->columns.count ? row->count : row->width,
                      sheet->columns.count);
}

const char *const *sheet_next(struct sheet *sheet)
{
    const struct row *row = &sheet->row;
    if (sheet->mixes_marks) {
        sheet->reader->line = sheet->header_line;
        reader_fail(sheet->reader, ERROR_INPUT,
                    "the numbers below are ambiguous, because some have a decimal comma and others "
                    "look like 1.234; give --decimal");
    }
    while (!reader_stopped(sheet->reader) && read_row(sheet)) {
        sheet->reader->line = row->first_line;
        bool is_remark = is_comment(row) && sheet->row_ended && row->width < sheet->columns.count;
        if (row->first_line <= sheet->header_line || is_remark)
            continue;
        if (!row_fits(sheet)) {
            /* In a tool's output, a line without a delimiter is chatter. */
            if (row->count > 1 || !sheet->row_ended || !reader_is_live(sheet->reader))
                reject_row(sheet);
        } else if (!is_header_again(sheet)) {
            return row->cells.items;
        }
    }
    return NULL;
}

int sheet_find(const struct sheet *sheet, const char *names)
{
    for (size_t i = 0; i < sheet->columns.count; i++)
        if (name_among(sheet->columns.items[i].name, names))
            return (int)i;
    return -1;
}
