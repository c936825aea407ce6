/* Every check that needs no daemon comes before connecting, and no output file changes until all are written.
 */
#include "client/scanctl/job/compute.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "client/scanctl/job/computation.h"
#include "client/scanctl/job/stream.h"
#include "client/scanctl/support/progress.h"
#include "client/scanctl/support/subcommand.h"
#include "client/scanctl/text/rewrite.h"
#include "common/util.h"

/* As in NumPy, sums and products of integers are 64 bits wide. 0 leaves the choice to the operator. */
static uint32_t widened(const scand_op *op, uint32_t in)
{
    enum type_class class = type_info(in)->class;
    if ((op != SCAND_SUM && op != SCAND_PROD) || class >= TYPE_FLOAT)
        return 0;
    return class == TYPE_SIGNED || in == SCAND_BOOL ? SCAND_I64 : SCAND_U64;
}

static int parse_init(struct computation *c)
{
    scand_error err;
    if (c->options.init && text_parse_element(c->options.init, c->accumulator, c->init, &err) < 0)
        return complain(EXIT_USAGE, "--init %s; it takes the accumulator's type, %s", err.message,
                        c->user.op ? "which is what combine returns" : "which follows --out-type");
    return 0;
}

static int take_built_in_types(struct computation *c)
{
    const struct job_options *options = &c->options;
    if (options->flags & SCAND_EXACT && options->op == SCAND_MEAN && computation_chose(c, SCAND_I64))
        input_retype(&c->input, element_of_type(SCAND_F64)); /* and one that this would round is refused */
    struct job_types types = {c->input.layout.element->type, options->types.acc, options->types.out};
    scand_error err;
    if (!types.out)
        types.out = widened(options->op, types.in);
    if ((options->flags & SCAND_EXACT ? job_types_resolve_exact : job_types_resolve)(options->op, &types,
                                                                                     &err) < 0)
        return complain(EXIT_FAILED, "%s (the input is %s); see --type, --acc-type and --out-type",
                        err.message, scand_type_name(types.in));
    c->result = element_of_type(types.out);
    c->job.acc_type = types.acc;
    c->accumulator = element_of_type(types.acc);
    return 0;
}

static int take_users_types(struct computation *c)
{
    if (c->options.flags & SCAND_EXCLUSIVE && !c->options.init && !c->options.inits &&
        !c->user.op->has_identity)
        return complain(EXIT_FAILED, "%s: --exclusive needs a first value; give --init, or define identity()",
                        c->user.name);
    c->job.flags &= ~(uint32_t)SCAND_SKIP_NAN; /* it only makes NaNs of missing values */
    c->result = c->user.elements[USER_OUT];
    c->accumulator = c->user.elements[USER_ACC];
    return 0;
}

static int describe_job(struct computation *c)
{
    const struct job_options *options = &c->options;
    c->job = (scand_job){.op = options->op,
                         .extents = {1},
                         .rank = c->input.layout.rank,
                         .axis = c->job.axis,
                         .kind = options->kind,
                         .flags = options->flags,
                         .engine = options->engine,
                         .init = options->init ? c->init : NULL,
                         .segment_length = options->segment_length};
    memcpy(c->job.extents, c->input.layout.extents, c->job.rank * sizeof *c->job.extents);
    return c->user.op ? take_users_types(c) : take_built_in_types(c);
}

static int check_rewriting(struct computation *c)
{
    scand_error err;
    const struct table *table = &c->input.table;
    if (!table_is_rewritten(&c->options.table))
        return 0;
    const uint64_t per_row = table->values_per_row / c->input.layout.element->field_count;
    return rewrite_check(table, per_row * c->result->field_count, &err) < 0 ? file_failed(c->input.name, &err)
                                                                            : 0;
}

static int open_output(struct computation *c, struct output *output, const char *path)
{
    scand_error err;
    if (!path)
        return 0;
    /* --out-format is for -o, and for totals that share its standard output. */
    uint32_t format = strcmp(path, c->options.output) == 0 ? c->options.out_format : FORMAT_BY_NAME;
    if (output_open(output, path, format, c->result, &err) < 0)
        return file_failed(output->name, &err);
    output->needs_fsync = output_is_file(output, c->options.input); /* the input cannot be recovered */
    return 0;
}

static int open_outputs(struct computation *c)
{
    bool is_scan = c->options.kind != SCAND_REDUCE; /* or a move */
    if (open_output(c, &c->scanned, is_scan ? c->options.output : NULL) != 0 ||
        open_output(c, &c->totals, is_scan ? c->options.totals : c->options.output) != 0)
        return EXIT_FAILED;
    return overwrite_check(c);
}

static int find_daemon(struct computation *c)
{
    /* Starting CUDA takes longer than the GPU would save on one job from host memory. */
    const char *engine = c->options.engine == SCAND_ENGINE_GPU ? "gpu" : "cpu";
    return connect_or_start_daemon(&c->daemon, c->options.socket, engine, &c->client);
}

static int register_operator(struct computation *c)
{
    scand_op *op;
    scand_error err;
    if (!c->user.op)
        return 0;
    if (scand_op_create(c->client, c->user.name, c->user.source, c->user.size, &op, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.message);
    c->job.op = op;
    return 0;
}

static void report_speed(const struct computation *c)
{
    const scand_result *result = &c->outcome;
    char texts[2][ELEMENT_TEXT_MAX], work[4 * ELEMENT_TEXT_MAX], rate[64] = "";
    if (job_options_move(&c->options)) { /* it need not read all of its input, so it has no rate */
        sprintf(work, "%" PRIu64 " into %" PRIu64, c->length, c->moved);
    } else {
        sprintf(work, "%" PRIu64 " %s into %s", layout_count(&c->input.layout),
                element_text(c->input.layout.element, texts[0]), element_text(c->result, texts[1]));
        sprintf(rate, ", %.3g GB/s read and written",
                operands_bytes(c) / (double)max_u64(result->engine_ns, 1));
    }
    const char *gpu = result->engine == SCAND_ENGINE_GPU ? scand_gpu_name(c->client) : NULL;
    const char *op = c->job.op ? c->job.op->name : c->options.command;
    report("%s of %s on the %s engine%s%s%s: %.3f ms%s", c->user.op ? c->user.name : op, work,
           result->engine == SCAND_ENGINE_GPU ? "gpu" : "cpu", gpu ? ", " : "", gpu ? gpu : "",
           c->daemon.is_held ? ", in a private daemon" : "", (double)result->engine_ns / 1e6, rate);
}

static int run_job(struct computation *c)
{
    scand_result result = {0};
    scand_error err;
    progress_phase("computing", 0);
    int status = scand_run(c->client, &c->job, &result, &err);
    if (computation_counts_runs(c) && (status == 0 || result.segments > c->segments)) {
        bool is_done = true;
        if (c->inits.name && result.segments != c->segments)
            return complain(EXIT_FAILED,
                            "%s: --inits takes one for each of %" PRIu64 " segments, and it has %" PRIu64,
                            c->inits.name, result.segments, c->segments);
        if (c->totals.name && operands_fit_runs(c, result.segments, &is_done) != 0)
            return EXIT_FAILED;
        if (!is_done)
            status = scand_run(c->client, &c->job, &result, &err);
    }
    if (status == SCAND_ERR_INVALID && c->options.cut == BY_OFFSETS) /* only the daemon checks offsets */
        return file_failed(c->marks.name, &err);
    if (status < 0)
        return complain(EXIT_FAILED, "%s", err.message);
    c->outcome = result;
    return 0;
}

static int write_outputs(struct computation *c)
{
    struct ndarray scanned = operand_array(&c->operands[SCANNED]),
                   totals = operand_array(&c->operands[TOTALS]), keys = operand_array(&c->operands[RUN_KEYS]);
    totals.layout = operands_totals_layout(c);
    scand_error err;
    progress_phase("writing", 0);
    if (c->scanned.name && (table_is_rewritten(&c->options.table)
                                ? output_write_table(&c->scanned, &c->input.table, &scanned, &err)
                                : output_write(&c->scanned, &scanned, NULL, &err)) < 0)
        return file_failed(c->scanned.name, &err);
    if (overwrite_check_formulas(c) != 0)
        return EXIT_FAILED;
    if (c->totals.name && output_write(&c->totals, &totals, keys.layout.element ? &keys : NULL, &err) < 0)
        return file_failed(c->totals.name, &err);
    return 0;
}

static int commit_outputs(struct computation *c)
{
    scand_error err;
    if (c->totals.name && output_commit(&c->totals, &err) < 0)
        return file_failed(c->totals.name, &err);
    if (c->scanned.name && output_commit(&c->scanned, &err) < 0)
        return file_failed(c->scanned.name, &err);
    return 0;
}

static int open_operator(struct computation *c)
{
    if (operator_file_open(&c->user, c->options.op_file) != 0)
        return EXIT_FAILED;
    if (c->options.kind == SCAND_SELECT && !c->user.op->has_keep)
        return complain(EXIT_FAILED, "%s: select needs a test, such as bool keep(double x) { return x > 0; }",
                        c->user.name);
    if (c->options.kind != SCAND_SELECT && !c->user.op->has_combine)
        return complain(EXIT_FAILED, "%s: %s needs a function combine, and it defines none", c->user.name,
                        c->options.command);
    return 0;
}

static int open_sources(struct computation *c)
{
    const char *first = c->options.input ? c->options.input : c->options.marks;
    if (strcmp(first, "-") != 0 || !isatty(STDIN_FILENO)) /* unless someone is typing it */
        progress_start();
    int status = c->options.op_file ? open_operator(c) : 0;
    return status == 0 && c->options.input ? sources_open_input(c) : status;
}

typedef int step(struct computation *c);

/* Runs the steps up to a NULL, or until one fails. */
static int take_steps(struct computation *c, step *const *steps)
{
    int status = 0;
    for (; status == 0 && *steps; steps++)
        status = (*steps)(c);
    return status;
}

static int fold(struct computation *c)
{
    static step *const in_chunks[] = {describe_job,   parse_init,     open_outputs,
                                      stream_prepare, find_daemon,    register_operator,
                                      stream_run,     commit_outputs, NULL};
    static step *const reading[] = {
        sources_measure, describe_job,    check_rewriting, inits_open,        parse_init,
        open_outputs,    operands_plan,   find_daemon,     register_operator, operands_allocate_sources,
        sources_read,    inits_read_keys, groups_number,   inits_read,        NULL};
    static step *const at_once[] = {
        missing_fill,   overflow_predict, operands_allocate, groups_list_keys, run_job,
        overflow_check, write_outputs,    commit_outputs,    sources_warn,     NULL};
    if (stream_suits(c))
        return take_steps(c, in_chunks);
    int status = take_steps(c, reading);
    return status == 0 ? take_steps(c, at_once) : status;
}

static int move(struct computation *c)
{
    static step *const steps[] = {sources_measure,
                                  move_describe,
                                  open_outputs,
                                  operands_plan,
                                  find_daemon,
                                  register_operator,
                                  operands_allocate_sources,
                                  sources_read,
                                  move_run,
                                  write_outputs,
                                  commit_outputs,
                                  sources_warn,
                                  NULL};
    return take_steps(c, steps);
}

int compute(struct arguments *arguments)
{
    struct computation c = {0};
    signal(SIGXFSZ, SIG_IGN); /* a limit on file sizes then shows as an error, with the file's name */
    signal(SIGPIPE, SIG_DFL); /* a reader that quits early is no error to report */
    int status = job_options_parse(arguments, &c.options);
    if (status == 0)
        status = open_sources(&c);
    if (status == 0)
        status = job_options_move(&c.options) ? move(&c) : fold(&c);
    progress_stop();
    if (status == 0 && c.options.verbose)
        report_speed(&c);

    sink_close(&c.scanned_sink);
    sink_close(&c.totals_sink);
    output_close(&c.scanned);
    output_close(&c.totals);
    input_close(&c.input);
    input_close(&c.marks);
    input_close(&c.inits);
    operator_file_close(&c.user);
    scand_disconnect(c.client);
    membership_end(&c.daemon, true);
    return status;
}
