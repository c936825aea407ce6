/* scanctl: scans and reductions of files, from a shell. This file picks the command and prints the help. */
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/scanctl/commands.h"
#include "client/scanctl/report.h"
#include "client/scand.h"
#include "common/util.h"

static const char help[] =
    "Usage: scanctl scan   [FILE] [--exclusive] [--reverse] [--totals FILE] [options]\n"
    "       scanctl reduce [FILE] [options]\n"
    "       scanctl op check FILE\n"
    "       scanctl run [--shared] [scand options] -- COMMAND...\n"
    "       scanctl status [--json | --prometheus] [--socket PATH]\n"
    "       scanctl doctor [--socket PATH]\n"
    "\n"
    "scan prints the running sums of an array, and reduce its sum; --op picks another operator.\n"
    "op check shows the types of your own operator, and tries its associativity and its identity.\n"
    "run gives COMMAND a private daemon for each GPU, and exits with its status; see scand --help.\n"
    "With --shared, the ranks of a job that each run it on a node share those daemons.\n"
    "status shows the daemon's engines, jobs, limits and clients.\n"
    "doctor says why the GPU or the daemon is not being used, and what to do.\n"
    "\n"
    "FILE is .npy, raw (.bin or .raw, with --type), or text: a row, a column or a table of numbers.\n"
    "Without FILE, or with -, standard input is read.\n"
    "\n"
    "  -o, --output FILE  write .npy, raw or text, by the extension (default: text on standard output)\n"
    "  --op NAME          sum prod min max and or xor any all count argmin argmax logsumexp\n"
    "  --op-file FILE     your own operator, in C, which sets the types; a record is a table's row\n"
    "  --init VALUE       fold this in first; a record is written 42,42\n"
    "  --type T           how to read text or raw input (text: i64 if all are integers, otherwise f64)\n"
    "  --acc-type T       the type to accumulate in\n"
    "  --out-type T       the result's type (sum and prod widen integers to 64 bits by default)\n"
    "                     T: bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 c64 c128\n"
    "  --exclusive        leave each element out of its own result\n"
    "  --reverse          scan from the last element to the first\n"
    "  --totals FILE      write each line's or segment's total too; - prints them after the scan\n"
    "  --skip-nan         pass over NaNs and empty cells\n"
    "  --engine NAME      auto, cpu or gpu\n"
    "  --socket PATH      the daemon (default: $SCAND_SOCKET, the user's, the system's, a private one)\n"
    "  --verbose          say which engine ran, and how fast\n"
    "  -h, --help, --version\n"
    "\n"
    "  --axis K|all       for more than one dimension: 0 runs down a table's columns, 1 along its rows,\n"
    "                     -1 along the last axis; all flattens in row-major order\n"
    "\n"
    "One of these cuts the input into segments, each scanned or reduced by itself:\n"
    "  --segment-length L every L elements\n"
    "  --offsets FILE     at these positions, which rise from 0 to the number of elements\n"
    "  --heads FILE       wherever this array, of the input's shape, is not zero\n"
    "  --keys FILE        wherever this array, of the input's shape, changes; reduce prints key,value\n"
    "  --segments-type T  how to read that FILE, if it is text or raw\n"
    "\n"
    "Examples:\n"
    "  seq 16 | scanctl scan --exclusive\n"
    "  scanctl scan big.npy -o sums.npy --engine gpu\n"
    "  scanctl reduce samples.bin --type f32 --op argmax\n"
    "  scanctl scan image.npy --axis 0 -o columns.npy\n"
    "  scanctl reduce values.npy --offsets indptr.npy\n"
    "  scanctl reduce rain.txt --keys month.txt --op max\n"
    "  scanctl scan prices.txt --op-file moving_average.c\n"
    "  scanctl run -- mpirun -n 8 ./solver\n"
    "  srun scanctl run --shared -- ./solver\n"
    "\n"
    "Exit status: 0 done, 1 bad input or a failed job, 2 bad usage, 3 no daemon.\n";

static const struct {
    const char *name;
    int (*run)(char **arguments);
} commands[] = {{"scan", scanctl_scan}, {"reduce", scanctl_reduce}, {"op", scanctl_op},
                {"run", scanctl_run},   {"status", scanctl_status}, {"doctor", scanctl_doctor}};

static bool has_option(char **arguments, const char *option)
{
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (strcmp(*arguments, option) == 0)
            return true;
    return false;
}

static int print(const char *text)
{
    fputs(text, stdout);
    return flush_output();
}

/* A closed standard descriptor gets a stand-in that fails in the same way, or one of our files would take its
 * number, and with it our messages. */
static void reserve_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    if (argc < 2)
        return complain(EXIT_USAGE,
                        "give a command: scan, reduce, op, run, status or doctor; see scanctl --help");
    if (strcmp(argv[1], "help") == 0 || has_option(argv + 1, "--help") || has_option(argv + 1, "-h"))
        return print(help);
    if (has_option(argv + 1, "--version"))
        return print("scanctl " SCAND_VERSION "\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argv + 2);
    return complain(EXIT_USAGE,
                    "there is no command '%s'; start with scan, reduce, op, run, status or doctor", argv[1]);
}
