/* The CPU engine's side of daemon/engine.h: the choice of instructions, memory, copies, and the two ends of a
 * fold. The middle is line.c's or columns.c's. */
#include "daemon/cpu/cpu.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/cpu/columns.h"
#include "daemon/cpu/line.h"
#include "daemon/cpu/offsets.h"

#define LEAST_COPY_PER_THREAD (512 * KIB)

struct cpu_engine {
    struct engine engine;
    struct crew *crew;
    struct isa_loops loops;
    char description[48];
};

static void *start_of(const struct operand *operand)
{
    return operand->buffer->data + operand->offset;
}

/* ---- Instruction sets ---- */

struct isa {
    const char *setting, *name;
    enum evaluator_isa evaluator;
    bool is_present;
    struct isa_loops loops;
};

#ifdef __x86_64__
#define IF_X86(feature, vectors) \
    __builtin_cpu_supports(feature), ((struct isa_loops){vectors, &avx2_end_loops})
#else
#define IF_X86(feature, vectors) false, ((struct isa_loops){0})
#endif

/* The best that the processor has, up to $SCAND_CPU_ISA. */
static int choose_isa(struct isa *chosen, scand_error *err)
{
    const struct isa isas[] = {
        {"portable", "portable", EVALUATOR_PORTABLE, true, {NULL, &portable_end_loops}},
        {"avx2", "AVX2", EVALUATOR_AVX2, IF_X86("avx2", avx2_loops)},
        {"avx512", "AVX-512", EVALUATOR_AVX512, IF_X86("avx512f", avx512_loops)},
    };
    const char *cap = getenv("SCAND_CPU_ISA");
    if (!cap || !*cap)
        cap = isas[COUNT_OF(isas) - 1].setting;
    *chosen = isas[0];
    for (size_t i = 0; i < COUNT_OF(isas); i++) {
        if (isas[i].is_present)
            *chosen = isas[i];
        if (strcmp(cap, isas[i].setting) == 0)
            return 0;
    }
    return fail(err, SCAND_ERR_INVALID, "SCAND_CPU_ISA is \"%s\": it must be portable, avx2 or avx512", cap);
}

/* ---- Copies ---- */

struct copy {
    const uint8_t *in;
    uint8_t *out;
    uint64_t size, piece;
    _Atomic uint64_t taken;
};

static void copy_pieces(void *argument, void *scratch)
{
    (void)scratch;
    struct copy *copy = argument;
    for (uint64_t at; (at = atomic_fetch_add(&copy->taken, copy->piece)) < copy->size;)
        memcpy(copy->out + at, copy->in + at, min_u64(copy->piece, copy->size - at));
}

/* One piece for each thread: memcpy goes by the size of a call to decide whether to bypass the cache. */
static void run_copy(struct cpu_engine *cpu, const struct plan *plan)
{
    if (plan->count == 0 || start_of(&plan->in) == start_of(&plan->out))
        return;
    unsigned threads = crew_threads_for(cpu->crew, plan->count / LEAST_COPY_PER_THREAD);
    struct copy copy = {
        .in = start_of(&plan->in),
        .out = start_of(&plan->out),
        .size = plan->count,
        .piece = divide_up(plan->count, threads),
    };
    crew_run(cpu->crew, threads, copy_pieces, &copy);
}

/* ---- Scans and reductions ---- */

/* Writes one fold as each of the first `count` totals. */
static void write_totals(const struct pipeline *pipeline, struct scratch *scratch, const scand_carry *total,
                         uint64_t count)
{
    scand_carry result, spare;
    if (!pipeline->totals.data || count == 0)
        return;
    pipeline_put_result(pipeline, scratch, total, result.accumulator);
    struct batch batch = {result.accumulator, spare.accumulator, 1, pipeline->loops_out, false};
    array_fill(&pipeline->totals, count, pipeline_finish(pipeline, scratch, batch, NULL));
}

/* A scan's offsets are checked beforehand, since its output may be its input. A reduce saves that pass over
 * memory: its tiles see every offset anyway. */
static int run_lines(struct cpu_engine *cpu, const struct pipeline *pipeline, struct outcome *outcome,
                     scand_error *err)
{
    const struct plan *plan = pipeline->plan;
    const struct segments *segments = &plan->segments;
    bool has_offsets = segments->cut == CUT_BY_OFFSETS, checks_first = plan->out.buffer || plan->count == 0;
    if (has_offsets &&
        (!offsets_span_the_input(pipeline) || (checks_first && !offsets_never_fall(pipeline, cpu->crew))))
        return offsets_diagnose(pipeline, err);

    struct progress progress = {.running = pipeline->init};
    for (uint32_t i = 0; i < plan->carry_count; i++)
        pipeline_append(pipeline, crew_scratch(cpu->crew), &progress.running,
                        (const scand_carry *)start_of(&plan->carries) + i);
    if (plan->count > 0) {
        bool is_in_order = line_on_cores(pipeline, cpu->crew, &progress);
        if (has_offsets && (!is_in_order || progress.segment != segments->count))
            return offsets_diagnose(pipeline, err);
    }

    if (segments->cut == CUT_BY_MARKS)
        outcome->segments = segments->counts_runs ? progress.segment : 0;
    else if (segments->cut == CUT_NONE || plan->count == 0)
        write_totals(pipeline, crew_scratch(cpu->crew), &progress.running, segments->count);
    if (plan->carry_out.buffer) {
        scand_carry carry = {.has_value = progress.running.has_value};
        memcpy(carry.accumulator, progress.running.accumulator, pipeline->monoid->size);
        memcpy(start_of(&plan->carry_out), &carry, sizeof carry);
    }
    return 0;
}

static int run_fold(struct cpu_engine *cpu, const struct plan *plan, struct outcome *outcome,
                    scand_error *err)
{
    struct pipeline pipeline;
    size_t scratch_size = pipeline_init(&pipeline, plan, cpu->loops);
    if (!crew_reserve(cpu->crew, scratch_size))
        return fail(err, SCAND_ERR_NO_MEMORY, "no memory for the %zu bytes that each thread needs",
                    scratch_size);
    pipeline_read_init(&pipeline, crew_scratch(cpu->crew));

    int status = 0;
    outcome->segments = plan->segments.count;
    if (plan->width == 0)
        status = run_lines(cpu, &pipeline, outcome, err);
    else
        columns_on_cores(&pipeline, cpu->crew);
    outcome->missed_identity = pipeline.user && pipeline.user->missed_identity;
    return status;
}

static int cpu_run(struct engine *engine, const struct plan *plan, struct turn *turn, struct outcome *outcome,
                   scand_error *err)
{
    (void)turn;
    struct cpu_engine *cpu = CONTAINER_OF(engine, struct cpu_engine, engine);
    uint64_t start = now_ns();
    int status = 0;
    *outcome = (struct outcome){0};
    if (plan->is_copy)
        run_copy(cpu, plan);
    else
        status = run_fold(cpu, plan, outcome, err);
    outcome->engine_ns = now_ns() - start;
    return status;
}

/* ---- Device buffers, which here are plain memory ---- */

static int cpu_allocate(struct engine *engine, uint64_t size, struct buffer *buffer, scand_error *err)
{
    (void)engine;
    /* mmap may promise any amount, and leave the kernel to kill us when it is used. */
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    if (size > memory)
        return fail(err, SCAND_ERR_NO_MEMORY,
                    "cannot allocate a buffer of %" PRIu64 " bytes: the machine has %" PRIu64, size, memory);
    void *data = mmap(NULL, max_u64(size, 1), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return fail(err, SCAND_ERR_NO_MEMORY, "cannot allocate a buffer of %" PRIu64 " bytes: %m", size);
    *buffer = (struct buffer){.size = size, .data = data};
    return 0;
}

static void cpu_free(struct engine *engine, struct buffer *buffer)
{
    (void)engine;
    munmap(buffer->data, max_u64(buffer->size, 1));
}

/* ---- The engine. It compiles nothing, pins nothing and cannot break. ---- */

static bool cpu_is_ready(struct engine *engine, const struct plan *plan)
{
    (void)engine, (void)plan;
    return true;
}

static int cpu_prepare(struct engine *engine, const struct plan *plan, scand_error *err)
{
    (void)engine, (void)plan, (void)err;
    return 0;
}

static const void *cpu_batch_key(struct engine *engine, const struct plan *plan)
{
    (void)engine, (void)plan;
    return NULL;
}

static void cpu_forget(struct engine *engine, struct buffer *buffer)
{
    (void)engine, (void)buffer;
}

static void cpu_forget_op(struct engine *engine, const scand_op *op)
{
    (void)engine, (void)op;
}

static bool cpu_is_broken(struct engine *engine)
{
    (void)engine;
    return false;
}

static void cpu_destroy(struct engine *engine)
{
    struct cpu_engine *cpu = CONTAINER_OF(engine, struct cpu_engine, engine);
    crew_destroy(cpu->crew);
    free(cpu);
}

int cpu_engine_create(unsigned threads, struct engine **out, scand_error *err)
{
    if (threads == 0)
        return fail(err, SCAND_ERR_INVALID, "the CPU engine cannot run on 0 threads");
    struct isa isa;
    int status = choose_isa(&isa, err);
    if (status < 0)
        return status;

    struct cpu_engine *cpu = malloc(sizeof *cpu);
    struct crew *crew = cpu ? crew_create(threads, sizeof(struct scratch)) : NULL;
    if (!crew) {
        free(cpu);
        return fail(err, SCAND_ERR_NO_MEMORY, "no memory for a CPU engine of %u threads", threads);
    }
    *cpu = (struct cpu_engine){.crew = crew, .loops = isa.loops};
    snprintf(cpu->description, sizeof cpu->description, "%u thread%s, %s", threads, threads == 1 ? "" : "s",
             isa.name);
    cpu->engine = (struct engine){
        .description = cpu->description,
        .isa = isa.evaluator,
        .is_ready = cpu_is_ready,
        .prepare = cpu_prepare,
        .run = cpu_run,
        .batch_key = cpu_batch_key,
        .allocate = cpu_allocate,
        .free = cpu_free,
        .forget = cpu_forget,
        .forget_op = cpu_forget_op,
        .is_broken = cpu_is_broken,
        .destroy = cpu_destroy,
    };
    *out = &cpu->engine;
    return 0;
}
