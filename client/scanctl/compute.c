/* scanctl scan and reduce: one job, from a file to a file. Each step returns 0, or an exit status once it has
 * said why. What can be refused without a daemon is, and no output changes until all are written. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/sysinfo.h>

#include "client/scanctl/commands.h"
#include "client/scanctl/input.h"
#include "client/scanctl/job_options.h"
#include "client/scanctl/number.h"
#include "client/scanctl/output.h"
#include "client/scanctl/private_daemon.h"
#include "client/scanctl/report.h"
#include "common/util.h"

enum { RESULTS, TOTALS, OUTPUT_LIMIT };

struct computation {
    struct job_options options;
    struct input input;
    struct output outputs[OUTPUT_LIMIT];
    size_t output_count;
    struct private_daemon daemon;
    scand_client *client; /* owns the job's buffers */
    scand_job job;
    char init[TYPE_MAX_SIZE];
};

static int file_failed(const char *name, const scand_error *err)
{
    return complain(EXIT_FAILED, "%s: %s", name, err->message);
}

static int open_input(struct computation *c)
{
    scand_error err;
    struct text_options text = {.type = c->options.types.in,
                                .empty_is_nan = c->options.flags & SCAND_SKIP_NAN};
    if (input_open(&c->input, c->options.input, &text, &err) < 0)
        return file_failed(c->input.name, &err);
    if (c->input.layout.rank > 1)
        return complain(EXIT_FAILED,
                        "%s: the array has %u dimensions, and only one is supported; flatten it first",
                        c->input.name, c->input.layout.rank);
    return 0;
}

/* As in NumPy, sums and products of integers are 64 bits wide. 0 leaves the choice to the operator. */
static uint32_t widened(const scand_op *op, uint32_t in)
{
    enum type_class class = type_info(in)->class;
    if ((op != SCAND_SUM && op != SCAND_PROD) || class >= TYPE_FLOAT)
        return 0;
    return class == TYPE_SIGNED || in == SCAND_BOOL ? SCAND_I64 : SCAND_U64;
}

static int describe_job(struct computation *c)
{
    const struct job_options *options = &c->options;
    struct job_types types = {c->input.layout.type, options->types.acc, options->types.out};
    scand_error err;
    if (!types.out)
        types.out = widened(options->op, types.in);
    if (job_types_resolve(options->op, &types, &err) < 0)
        return complain(EXIT_FAILED, "%s (the input is %s); see --type, --acc-type and --out-type",
                        err.message, scand_type_name(types.in));
    if (options->init && number_parse(options->init, strchr(options->init, 0), types.acc, c->init, &err) < 0)
        return complain(EXIT_USAGE, "--init %s; it takes the accumulator's type, which follows --out-type",
                        err.message);
    c->job = (scand_job){.op = options->op,
                         .in.type = types.in,
                         .out.type = types.out,
                         .extents = {layout_count(&c->input.layout)},
                         .kind = options->kind,
                         .flags = options->flags,
                         .acc_type = types.acc,
                         .engine = options->engine,
                         .init = options->init ? c->init : NULL};
    return 0;
}

static int open_outputs(struct computation *c)
{
    const char *paths[OUTPUT_LIMIT] = {[RESULTS] = c->options.output, [TOTALS] = c->options.totals};
    for (size_t i = 0; i < OUTPUT_LIMIT && paths[i]; i++) {
        struct layout layout =
            i == RESULTS && c->job.kind == SCAND_SCAN ? c->input.layout : (struct layout){0};
        layout.type = c->job.out.type;
        scand_error err;
        c->output_count++;
        if (output_open(&c->outputs[i], paths[i], &layout, &err) < 0)
            return file_failed(c->outputs[i].name, &err);
    }
    if (*c->outputs[TOTALS].target && strcmp(c->outputs[TOTALS].target, c->outputs[RESULTS].target) == 0)
        return complain(EXIT_USAGE, "-o and --totals both name %s; give each its own file", paths[TOTALS]);
    return 0;
}

static bool works_in_place(const scand_job *job)
{
    return job->kind == SCAND_SCAN && scand_type_size(job->in.type) == scand_type_size(job->out.type);
}

/* Asking for shared memory that the machine lacks does not fail: it wakes the OOM killer. */
static int check_memory(struct computation *c)
{
    struct sysinfo machine;
    double needed = (double)layout_size(&c->input.layout);
    if (!works_in_place(&c->job))
        needed +=
            (double)layout_count(&c->outputs[RESULTS].layout) * (double)scand_type_size(c->job.out.type);
    double available =
        sysinfo(&machine) < 0 ? needed : (double)(machine.totalram + machine.totalswap) * machine.mem_unit;
    if (needed <= available)
        return 0;
    return complain(EXIT_FAILED,
                    "%s: the job needs %.1f GiB of memory, and this machine has %.1f; split the input",
                    c->input.name, needed / (double)GIB, available / (double)GIB);
}

static int find_daemon(struct computation *c)
{
    scand_error err;
    if (scand_connect(c->options.socket, &c->client, &err) == 0)
        return 0;
    const char *from_environment = getenv("SCAND_SOCKET");
    bool named = c->options.socket || (from_environment && *from_environment);
    if (named || err.code != SCAND_ERR_NO_DAEMON)
        return complain(EXIT_NO_DAEMON, "%s", err.message);
    /* Starting CUDA takes longer than the GPU would save on one job from host memory. */
    const char *options[] = {"--engine", c->options.engine == SCAND_ENGINE_GPU ? "gpu" : "cpu", NULL};
    return private_daemon_start(&c->daemon, NULL, options, &c->client);
}

static int allocate(struct computation *c, const struct layout *layout, scand_array *array)
{
    scand_error err;
    array->type = layout->type;
    if (scand_buffer_create(c->client, SCAND_HOST, layout_size(layout), &array->buffer, &err) < 0)
        return file_failed(c->input.name, &err);
    return 0;
}

static int fill_buffers(struct computation *c)
{
    scand_error err;
    if (allocate(c, &c->input.layout, &c->job.in) != 0)
        return EXIT_FAILED;
    if (input_read(&c->input, scand_buffer_data(c->job.in.buffer), &err) < 0)
        return file_failed(c->input.name, &err);
    if (works_in_place(&c->job))
        c->job.out.buffer = c->job.in.buffer;
    else if (allocate(c, &c->outputs[RESULTS].layout, &c->job.out) != 0)
        return EXIT_FAILED;
    return c->options.totals ? allocate(c, &c->outputs[TOTALS].layout, &c->job.totals) : 0;
}

static void report_speed(const struct computation *c, const scand_result *result)
{
    const char *gpu = result->engine == SCAND_ENGINE_GPU ? scand_gpu_name(c->client) : NULL;
    double bytes = (double)(layout_size(&c->input.layout) + layout_size(&c->outputs[RESULTS].layout));
    report("%s of %" PRIu64 " %s into %s on the %s engine%s%s%s: %.3f ms, %.3g GB/s read and written",
           c->job.op->name, c->job.extents[0], scand_type_name(c->job.in.type),
           scand_type_name(c->job.out.type), result->engine == SCAND_ENGINE_GPU ? "gpu" : "cpu",
           gpu ? ", " : "", gpu ? gpu : "", c->daemon.pid ? ", in a private daemon" : "",
           (double)result->engine_ns / 1e6, bytes / (double)max_u64(result->engine_ns, 1));
}

static int run_job(struct computation *c)
{
    scand_result result;
    scand_error err;
    if (scand_run(c->client, &c->job, &result, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.message);
    if (c->options.verbose)
        report_speed(c, &result);
    return 0;
}

static int write_outputs(struct computation *c)
{
    scand_error err;
    for (size_t i = 0; i < c->output_count; i++) {
        scand_buffer *buffer = i == RESULTS ? c->job.out.buffer : c->job.totals.buffer;
        if (output_write(&c->outputs[i], scand_buffer_data(buffer), &err) < 0)
            return file_failed(c->outputs[i].name, &err);
    }
    for (size_t i = 0; i < c->output_count; i++)
        if (output_commit(&c->outputs[i], &err) < 0)
            return file_failed(c->outputs[i].name, &err);
    return 0;
}

static int compute(uint32_t kind, char **arguments)
{
    static int (*const steps[])(struct computation *) = {
        open_input,  describe_job, open_outputs, check_memory,
        find_daemon, fill_buffers, run_job,      write_outputs,
    };
    struct computation c = {0};
    signal(SIGXFSZ, SIG_IGN); /* a limit on file sizes then shows as an error, with the file's name */
    int status = job_options_parse(kind, arguments, &c.options);
    for (size_t i = 0; status == 0 && i < COUNT_OF(steps); i++)
        status = steps[i](&c);

    for (size_t i = 0; i < c.output_count; i++)
        output_close(&c.outputs[i]);
    input_close(&c.input);
    scand_disconnect(c.client);
    private_daemon_stop(&c.daemon);
    return status;
}

int scanctl_scan(char **arguments)
{
    return compute(SCAND_SCAN, arguments);
}

int scanctl_reduce(char **arguments)
{
    return compute(SCAND_REDUCE, arguments);
}
