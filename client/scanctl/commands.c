/* The commands, and what the help says of each. The tests run the examples, and compare what one prints with
 * its comment if that begins "prints". */
#include "client/scanctl/commands.h"

#include <stddef.h>

#define ABOUT_FILE                                                                                    \
    "FILE is .npy, raw (.bin or .raw, with --type), or text: a row, a column or a table of numbers. " \
    "Without "                                                                                        \
    "FILE, or with -, standard input is read.\n"

const struct subcommand subcommands[] = {
    {"scan", scanctl_scan, job_option_specs, "[FILE] [OPTION]...",
     .summary = "running sums, or the running results of another operator",
     .about = "Prints the running sums of an array. --op picks another operator.\n" ABOUT_FILE,
     .examples = "seq 5 | scanctl scan                         # prints 1 3 6 10 15\n"
                 "seq 5 | scanctl scan --exclusive             # prints 0 1 3 6 10\n"
                 "echo 3 1 4 1 5 | scanctl scan --op max       # prints 3 3 4 4 5\n"
                 "seq 6 | scanctl scan --segment-length 3      # prints 1 3 6 4 9 15\n"
                 "scanctl scan values.npy -o sums.npy\n"
                 "scanctl scan sales.csv --column amount\n"
                 "scanctl scan image.npy --axis 0 -o columns.npy\n"
                 "scanctl scan prices.txt --op-file moving_average.c\n"},
    {"reduce", scanctl_reduce, job_option_specs, "[FILE] [OPTION]...",
     .summary = "the sum, or another operator's result, of an array or of each segment",
     .about = "Prints the sum of an array, or of each of its lines or segments. --op picks another "
              "operator.\n" ABOUT_FILE,
     .examples = "seq 100 | scanctl reduce                     # prints 5050\n"
                 "echo 3 9 4 | scanctl reduce --op argmax      # prints 1\n"
                 "seq 6 | scanctl reduce --segment-length 2    # prints 3 7 11\n"
                 "scanctl reduce samples.bin --type f32 --op max\n"
                 "scanctl reduce sales.csv --key-column month --column amount\n"
                 "scanctl reduce image.npy --axis all\n"
                 "scanctl reduce values.npy --offsets indptr.npy   # the row sums of a CSR matrix\n"},
    {"op", scanctl_op, op_option_specs, "check FILE", .summary = "check your own operator",
     .about =
         "Shows the types of your own operator, or what is wrong with it, and tries its associativity and "
         "its identity on random values. It needs no daemon.\n",
     .examples = "scanctl op check moving_average.c\n"
                 "echo 'int combine(int a, int b) { return a | b; }' | scanctl op check -\n"},
    {"run", scanctl_run, run_option_specs, "[OPTION]... [SCAND OPTION]... -- COMMAND...",
     .summary = "give a command a private daemon for as long as it runs",
     .about = "Starts a private daemon for each GPU, or one if there is none, runs COMMAND with SCAND_SOCKET "
              "set, and exits with its status. Other options than these go to scand; see scand --help.\n",
     .examples = "scanctl run -- ./solver\n"
                 "scanctl run --engine cpu --threads 2 -- scanctl status\n"
                 "scanctl run -- mpirun -n 8 ./solver\n"
                 "srun scanctl run --shared -- ./solver\n"},
    {"status", scanctl_status, status_option_specs, "[OPTION]...",
     .summary = "the daemon's engines, jobs, limits and clients",
     .about = "Shows the daemon's engines, kernels, jobs, latency, limits and clients. It never starts a "
              "daemon.\n",
     .examples = "scanctl status\n"
                 "scanctl status --json\n"
                 "scanctl status --prometheus >scand.prom\n"},
    {"bench", scanctl_bench, bench_option_specs, "[OPTION]...",
     .summary = "how fast this machine scans, through the daemon",
     .about =
         "Times scans and reductions on each engine, in host and in device memory, and checks their results. "
         "It takes some seconds. If no daemon answers it starts a private one, with the GPU if there is "
         "one.\n",
     .examples = "scanctl bench\n"
                 "scanctl bench --engine cpu --size 4 --json\n"},
    {"doctor", scanctl_doctor, doctor_option_specs, "[OPTION]...",
     .summary = "why the GPU or the daemon is not being used, and what to do",
     .about =
         "Checks that a daemon answers, that it has a GPU, and that no limit is near, and says what to do "
         "if not. It exits with 1 if it finds a problem, and with 3 if no daemon answers.\n",
     .examples = "scanctl doctor\n"
                 "scanctl run -- scanctl doctor                # would a private daemon get the GPU?\n"},
    {.name = NULL},
};
