/* Their options, and what the help says of them. */
#include "client/scanctl/job/commands.h"

#include "client/scanctl/array/array.h"
#include "client/scanctl/job/compute.h"
#include "common/util.h"

static const char *format_name(uint32_t format)
{
    static const char *const names[] = {[FORMAT_TEXT] = "text", [FORMAT_NPY] = "npy", [FORMAT_RAW] = "raw"};
    return format < COUNT_OF(names) ? names[format] : NULL;
}

static const char *op_name(uint32_t number)
{
    return op_numbered(number) ? op_numbered(number)->name : NULL;
}

static const struct choices op_choices = {op_name, .otherwise = ", or give your own with --op-file"};
static const struct choices type_choices = {scand_type_name, .first = SCAND_BOOL};
static const struct choices format_choices = {format_name, .first = FORMAT_TEXT};

#define SCAN_AND_REDUCE "scan and reduce"

const struct option_spec job_option_specs[OPTION_LIMIT + 1] = {
    [MASK] = {"--mask", "FILE", "keep the elements for which this has true, or a number that is not zero",
              .only_for = "select"},
    [MASK_TYPE] = {"--mask-type", "T", "how to read that FILE, if it is text or raw",
                   .choices = &type_choices, .only_for = "select"},
    [INDEX] = {"--index", "FILE", "the positions to take, counting from 0", .only_for = "take"},
    [INDEX_TYPE] = {"--index-type", "T", "how to read that FILE, if it is raw", .choices = &type_choices,
                    .only_for = "take"},
    [OP] = {"--op", "OP", "the operator (default: sum)", .choices = &op_choices, .only_for = SCAN_AND_REDUCE},
    [OP_FILE] = {"--op-file", "FILE",
                 "your own operator, in C, which sets the types; a record is a table's row",
                 .only_for = "scan, reduce and select"},
    [POSITIONS] =
        {"--positions",
         .help = "print where the kept elements are, counting from 0; with --mask, FILE may be left out",
         .only_for = "select"},
    [FILL] = {"--fill", .help = "print the table, with each missing value replaced by the last one above it",
              .only_for = "scan"},
    [INIT] = {"--init", "VALUE", "fold this in first; a record is written 42,42",
              .only_for = SCAN_AND_REDUCE},
    [INITS] = {"--inits", "FILE", "the same, with one for each line or segment; for groups, key,value lines",
               .only_for = SCAN_AND_REDUCE},
    [EXCLUSIVE] = {"--exclusive", .help = "leave each element out of its own result", .only_for = "scan"},
    [REVERSE] = {"--reverse", .help = "go from the last element to the first", .only_for = SCAN_AND_REDUCE},
    [SKIP_NAN] = {"--skip-nan", .help = "pass over NaNs, empty cells and other missing values",
                  .only_for = SCAN_AND_REDUCE},
    [EXACT] = {"--exact", .help = "round a sum or mean of floats once, to the same bits on any machine",
               .only_for = SCAN_AND_REDUCE},
    [ACC_TYPE] = {"--acc-type", "T", "the type to accumulate in", .choices = &type_choices,
                  .only_for = SCAN_AND_REDUCE},

    [TYPE] = {"--type", "T",
              "how to read text or raw input (default for text: i64 if all are integers, otherwise f64)",
              .choices = &type_choices, .heading = "Input"},
    [FORMAT] = {"--format", "FORMAT",
                "the input's format, where no extension tells it, as for raw data from a pipe",
                .choices = &format_choices},
    [AXIS] = {"--axis", "K|all",
              "for more than one dimension: 0 runs down a table's columns, 1 along its rows, -1 along the "
              "last axis; all flattens in row-major order"},

    [COLUMN] = {"--column", "NAME",
                "read this column, by its name in the header or its number from 1; may be repeated",
                .heading = "Tables of text", .repeats = true},
    [TEST_COLUMN] = {"--test-column", "NAME",
                     "give this column to the keep of --op-file, and print whole rows; may be repeated",
                     .only_for = "select", .repeats = true},
    [SEPARATOR] = {"--separator", "C",
                   "what is between cells: a character, tab, space or none (default: as the text shows)"},
    [DECIMAL] = {"--decimal", "C", "the decimal mark, . or , (default: as each column shows)"},
    [UNIT] = {"--unit", "TEXT", "what may stand beside the numbers, such as '$', % or kg; 5% is then 5"},
    [MISSING] = {"--missing", "TEXT", "one more mark of a missing value, such as - or -999; may be repeated",
                 .repeats = true},
    [HEADER] = {"--header", "LINE",
                "the header is on this line, or on lines such as 1-2, and the data below it; none if there "
                "is no header"},
    [FOOTER] = {"--footer", "N", "leave out the last N rows, such as totals; with 0 all are data"},
    [RAGGED] = {"--ragged", .help = "rows may have more or fewer cells after the chosen columns"},
    [ENCODING] = {"--encoding", "NAME", "convert the text to UTF-8 from this, such as windows-1252"},

    [OUTPUT] = {"--output", "FILE",
                "write .npy, raw or text, by the extension (default: text on standard output)",
                .heading = "Output", .letter = 'o'},
    [OUT_FORMAT] = {"--out-format", "FORMAT", "the output's format, whatever its name",
                    .choices = &format_choices},
    [OUT_TYPE] = {"--out-type", "T", "the result's type (by default, sum and prod widen integers to 64 bits)",
                  .choices = &type_choices, .only_for = SCAN_AND_REDUCE},
    [APPEND] = {"--append", "NAME",
                "print the table as it came, with the result as a new column; give one for each",
                .only_for = "scan", .repeats = true},
    [VERBATIM] = {"--verbatim",
                  .help =
                      "write text cells as they came, even those that a spreadsheet would run as formulas"},
    [TOTALS] = {"--totals", "FILE", "write each line's or segment's total too; - prints them after the scan",
                .only_for = "scan"},

    [SEGMENT_LENGTH] = {"--segment-length", "L", "start afresh every L elements", .heading = "Segments",
                        .only_for = SCAN_AND_REDUCE},
    [OFFSETS] = {"--offsets", "FILE",
                 "the bounds of the segments, which rise from 0 to the number of elements in them all",
                 .only_for = "scan, reduce and repeat"},
    [HEADS] = {"--heads", "FILE", "start afresh wherever this array is not zero",
               .only_for = SCAN_AND_REDUCE},
    [KEYS] = {"--keys", "FILE", "start afresh wherever this array changes; reduce prints key,value",
              .only_for = SCAN_AND_REDUCE},
    [KEY_COLUMN] = {"--key-column", "NAME", "the same, with the keys in this column of the input's table",
                    .only_for = SCAN_AND_REDUCE},
    [GROUPS] = {"--groups", "FILE",
                "take all elements with the same key together, in any order; reduce prints key,value",
                .only_for = SCAN_AND_REDUCE},
    [GROUP_COLUMN] = {"--group-column", "NAME", "the same, with the keys in this column; may be repeated",
                      .only_for = SCAN_AND_REDUCE, .repeats = true},
    [SEGMENTS_TYPE] = {"--segments-type", "T", "how to read such a FILE, if it is text or raw",
                       .choices = &type_choices, .only_for = "scan, reduce and repeat"},
    [IGNORE_CASE] = {"--ignore-case", .help = "keys that differ only in case are one, spelt as at first",
                     .only_for = SCAN_AND_REDUCE},

    [ENGINE] = {"--engine", "ENGINE", "where the job runs (default: auto)", .choices = &engine_choices,
                .heading = "The daemon"},
    [SOCKET] = {"--socket", "PATH", SOCKET_OR_PRIVATE_HELP},
    [VERBOSE] = {"--verbose", .help = "say how a table was understood, which engine ran, and how fast"},
};

#define ABOUT_FILE                                                                                    \
    "FILE is .npy, raw (.bin or .raw, with --type), or text: a row, a column or a table of numbers. " \
    "Without FILE, or with -, standard input is read.\n"

const struct subcommand scan_command = {
    .name = "scan",
    .run = compute,
    .options = job_option_specs,
    .usage = "[FILE] [OPTION]...",
    .summary = "running sums, or the running results of another operator",
    .about = "Prints the running sums of an array. --op picks another operator.\n" ABOUT_FILE,
    .examples = "seq 5 | scanctl scan                         # prints 1 3 6 10 15\n"
                "seq 5 | scanctl scan --exclusive             # prints 0 1 3 6 10\n"
                "echo 3 1 4 1 5 | scanctl scan --op max       # prints 3 3 4 4 5\n"
                "seq 6 | scanctl scan --segment-length 3      # prints 1 3 6 4 9 15\n"
                "scanctl scan values.npy -o sums.npy\n"
                "scanctl scan sales.csv --column amount\n"
                "scanctl scan sales.csv --column amount --group-column month --append so_far\n"
                "scanctl scan sales.csv --fill --column amount\n"
                "scanctl scan image.npy --axis 0 -o columns.npy\n"
                "scanctl scan prices.txt --op-file moving_average.c\n"};

const struct subcommand reduce_command = {
    .name = "reduce",
    .run = compute,
    .options = job_option_specs,
    .usage = "[FILE] [OPTION]...",
    .summary = "the sum, or another operator's result, of an array or of each segment",
    .about = "Prints the sum of an array, or of each of its lines or segments. --op picks another "
             "operator.\n" ABOUT_FILE,
    .examples = "seq 100 | scanctl reduce                     # prints 5050\n"
                "echo 3 9 4 | scanctl reduce --op argmax      # prints 1\n"
                "seq 6 | scanctl reduce --segment-length 2    # prints 3 7 11\n"
                "scanctl reduce samples.bin --type f32 --op max\n"
                "scanctl reduce sales.csv --group-column month --column amount\n"
                "scanctl reduce image.npy --axis all\n"
                "scanctl reduce values.npy --offsets indptr.npy   # the row sums of a CSR matrix\n"};

#define ABOUT_MOVES                                                                                       \
    "Whole rows of a table or an array move together, unless --axis says otherwise. From text to text, "  \
    "cells may hold anything, and are printed as they came, under the header.\n"                          \
    "FILE is .npy, raw (.bin or .raw, with --type), or text. Without FILE, or with -, standard input is " \
    "read.\n"

const struct subcommand select_command = {
    .name = "select",
    .run = compute,
    .options = job_option_specs,
    .usage = "[FILE] --mask FILE | --op-file FILE [OPTION]...",
    .summary = "the elements or rows that a mask or a test keeps, or their positions",
    .about = "Prints the elements that a mask keeps, or those for which an operator's keep holds, in "
             "order.\n" ABOUT_MOVES,
    .examples = "echo 0 1 0 1 >mask; seq 5 8 | scanctl select --mask mask   # prints 6 8\n"
                "echo 0 1 0 1 | scanctl select --mask - --positions         # prints 1 3\n"
                "scanctl select values.npy --op-file positive.c -o kept.npy\n"
                "scanctl select sales.csv --op-file positive.c --test-column amount\n"};

const struct subcommand take_command = {
    .name = "take",
    .run = compute,
    .options = job_option_specs,
    .usage = "[FILE] --index FILE [OPTION]...",
    .summary = "the elements or rows at the positions that an index lists",
    .about = "Prints the element at each position that the index lists. Positions count from 0, and may come "
             "in any order and more than once.\n" ABOUT_MOVES,
    .examples = "echo 2 0 0 | scanctl take values.npy --index - -o taken.npy\n"
                "echo 1 0 | scanctl take sales.csv --index -\n"
                "echo 1 0 | scanctl take image.npy --index - --axis 1   # columns\n"};

const struct subcommand repeat_command = {
    .name = "repeat",
    .run = compute,
    .options = job_option_specs,
    .usage = "[FILE] --offsets FILE [OPTION]...",
    .summary = "each element or row, as many times as its segment is long",
    .about = "Prints each element throughout its segment of the result, so there is one offset more than "
             "there are elements. An equal pair leaves an element out.\n" ABOUT_MOVES,
    .examples = "echo 0 2 2 3 >ends; seq 7 9 | scanctl repeat --offsets ends   # prints 7 7 9\n"
                "echo 0 3 4 | scanctl repeat sales.csv --offsets -\n"};
