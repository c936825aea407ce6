/* An output may replace the input, of which it is the result. It may not destroy what the job does not write
 * back, such as a table's header or other columns, nor the job's other files. */
#include <fcntl.h>
#include <unistd.h>

#include "client/scanctl/job/computation.h"

static int check_each_other(const struct output *scanned, const struct output *totals)
{
    struct stat files[2];
    if (!scanned->name || !totals->name)
        return 0;
    if (*scanned->target && *totals->target)
        return strcmp(scanned->target, totals->target) != 0
                   ? 0
                   : complain(EXIT_USAGE, "-o and --totals both name %s; give each its own file",
                              totals->name);
    if (!output_stat(scanned, &files[0]) || !output_stat(totals, &files[1]) ||
        !is_same_file(&files[0], &files[1]) || !S_ISREG(files->st_mode))
        return 0;
    if (*scanned->target || *totals->target)
        return complain(
            EXIT_USAGE,
            "the scan and its totals would both go to %s; give each its own file, or send both to "
            "standard output with --totals -",
            *totals->target ? totals->name : scanned->name);
    /* Two descriptors of one file may each have a position of their own. The totals are to follow the scan.
     */
    if (dup3(fileno(scanned->file), fileno(totals->file), O_CLOEXEC) < 0)
        return complain(EXIT_FAILED, "%s: cannot write: %m", totals->name);
    return 0;
}

static bool has_unread_column(const struct table *table, bool keys_are_written)
{
    uint64_t filled = table->column_count ? cells_width(table_reference_row(table)).filled : 0;
    for (uint64_t i = 0; i < table->column_count; i++)
        if (!table->columns[i].place && (i < filled || table->given->column_count) &&
            !(keys_are_written && table->columns[i].key))
            return true;
    return table->given->is_ragged;
}

static bool has_comment_beside_header(const struct table *table)
{
    struct cells cells = table->dialect.start;
    do {
        while (cells_next_comment(&cells, NULL))
            if (cells.comment_line != table->header.line)
                return true;
    } while (cells_next_row(&cells));
    return false;
}

/* What the input holds beside the job's elements, or NULL. */
static const char *rest_of_input(const struct computation *c, const struct output *output)
{
    const struct input *input = &c->input;
    if (c->options.wants_positions)
        return "values";
    if (input->format != FORMAT_TEXT)
        return input->dtype && input->dtype->field_count > input->layout.element->field_count ? "other fields"
                                                                                              : NULL;
    if (output == &c->scanned && table_is_rewritten(input->table.given))
        return input->was_converted ? "encoding" : NULL;
    if (!input->table.given->moves_whole_rows &&
        has_unread_column(&input->table, c->job.kind == SCAND_REDUCE && output->format == FORMAT_TEXT))
        return "other columns";
    if (input->table.titles || input->table.given->footer)
        return "titles or footer";
    bool writes_header =
        input->cells.has_header && input->table.given->header_end <= input->table.header.line;
    if (table_has_header(&input->table) && !writes_header)
        return "header";
    return has_comment_beside_header(&input->table) ? "comments" : NULL;
}

/* A command that fails leaves an index empty or short, and nothing in it shows that. */
static int check_marks_are_whole(const struct computation *c, const struct output *output)
{
    struct stat file;
    const char *path = c->options.marks;
    if (!path || !job_options_move(&c->options))
        return 0;
    bool is_file = (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &file) : stat(path, &file)) == 0 &&
                   S_ISREG(file.st_mode);
    if (is_file && layout_count(&c->marks.layout))
        return 0;
    return complain(EXIT_FAILED,
                    "%s: it is the input, and %s %s, so a command that failed may cost it its rows; write to "
                    "another file",
                    output->name, c->options.cut_option, is_file ? "is empty" : "comes from a pipe");
}

static int check_sources(const struct computation *c, const struct output *output)
{
    struct stat file;
    if (!output->name || !output_stat(output, &file) || !S_ISREG(file.st_mode) ||
        (!*output->target && fcntl(fileno(output->file), F_GETFL) & O_APPEND))
        return 0; /* it destroys nothing */
    const char *option = output_is_file(output, c->options.op_file) ? "--op-file"
                         : output_is_file(output, c->options.inits) ? "--inits"
                         : output_is_file(output, c->options.marks) ? c->options.cut_option
                                                                    : NULL;
    if (option)
        return complain(EXIT_FAILED, "%s: it is the file of %s, which would be lost; write to another file",
                        output->name, option);
    if (!output_is_file(output, c->options.input))
        return 0;
    if (!*output->target && file.st_size == 0)
        return complain(EXIT_FAILED,
                        "%s: it is %s too, and the shell's > has emptied it; restore it, and write elsewhere",
                        c->input.name, output->name);
    const char *rest = rest_of_input(c, output);
    return rest ? complain(EXIT_FAILED, "%s: it is the input, and would lose its %s; write to another file",
                           output->name, rest)
                : check_marks_are_whole(c, output);
}

int overwrite_check(struct computation *c)
{
    int status = check_each_other(&c->scanned, &c->totals);
    if (status == 0)
        status = check_sources(c, &c->scanned);
    return status == 0 ? check_sources(c, &c->totals) : status;
}

int overwrite_check_formulas(const struct computation *c)
{
    const struct output *output = &c->scanned;
    if (!output->formulas || !*output->target || !output_is_file(output, c->options.input))
        return 0;
    return complain(
        EXIT_FAILED,
        "%s: it is the input, and %" PRIu64 " cell%s that a spreadsheet would run as a formula would "
        "get an apostrophe or quotes; give --verbatim to leave such cells as they are, or write to "
        "another file",
        output->name, output->formulas, output->formulas == 1 ? "" : "s");
}
