/* The CPU engine's side of daemon/engine/engine.h: the choice of instructions, and memory. */
#include "daemon/engine/cpu/cpu.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/error.h"
#include "daemon/engine/cpu/turns.h"

/* ---- Instruction sets ---- */

struct isa {
    const char *setting, *name;
    enum evaluator_isa evaluator;
    bool is_present;
    struct isa_loops loops;
};

#ifdef __x86_64__
#define IF_X86(feature, isa)                                                                             \
    __builtin_cpu_supports(feature), ((struct isa_loops){&avx2_end_loops, isa##_loops, avx2_exact_loops, \
                                                         isa##_flagged_loops, isa##_dot_loops})
#else
#define IF_X86(feature, isa) false, ((struct isa_loops){0})
#endif

/* The best that the processor has, up to $SCAND_CPU_ISA. */
static int choose_isa(struct isa *chosen, scand_error *err)
{
    const struct isa isas[] = {
        {"portable", "portable", EVALUATOR_PORTABLE, true, {.ends = &portable_end_loops}},
        {"avx2", "AVX2", EVALUATOR_AVX2, IF_X86("avx2", avx2)},
        {"avx512", "AVX-512", EVALUATOR_AVX512, IF_X86("avx512dq", avx512)},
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

/* ---- Device buffers, which here are plain memory ---- */

static int cpu_allocate(struct engine *engine, struct buffer *buffer, scand_error *err)
{
    (void)engine;
    uint64_t size = buffer->size;
    /* mmap may promise any amount, and leave the kernel to kill us when it is used. */
    uint64_t memory = physical_memory();
    if (size > memory)
        return fail(err, SCAND_ERR_NO_MEMORY,
                    "cannot allocate a buffer of %" PRIu64 " bytes: the machine has %" PRIu64, size, memory);
    void *data = mmap(NULL, max_u64(size, 1), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return fail(err, SCAND_ERR_NO_MEMORY, "cannot allocate a buffer of %" PRIu64 " bytes: %m", size);
    /* A temporary is new to each job, and small pages would take longer to fault in than the job to run. */
    madvise(data, size, MADV_HUGEPAGE);
    buffer->data = data;
    return 0;
}

static void cpu_free(struct engine *engine, struct buffer *buffer)
{
    (void)engine;
    munmap(buffer->data, max_u64(buffer->size, 1));
}

/* ---- The engine. It compiles nothing, pins nothing and cannot break. ---- */

static void cpu_destroy(struct engine *engine)
{
    struct cpu_engine *cpu = CONTAINER_OF(engine, struct cpu_engine, engine);
    thread_pool_destroy(cpu->threads);
    free(cpu->spare_cursor);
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

    struct cpu_engine *cpu = calloc(1, sizeof *cpu);
    if (!cpu)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for the CPU engine");
    if ((status = thread_pool_create("scand-cpu", threads, TEAM_SPIN_NS, &cpu->threads, err)) < 0) {
        free(cpu);
        return status;
    }
    cpu->loops = isa.loops;
    snprintf(cpu->description, sizeof cpu->description, "%u thread%s, %s", threads, threads == 1 ? "" : "s",
             isa.name);
    cpu->engine = (struct engine){
        .description = cpu->description,
        .isa = isa.evaluator,
        .slots = threads,
        .news = &cpu->news,
        .examine = cpu_examine,
        .submit = cpu_submit,
        .poll = cpu_poll,
        .run_here = cpu_run_here,
        .discard = cpu_discard,
        .allocate = cpu_allocate,
        .free = cpu_free,
        .destroy = cpu_destroy,
    };
    *out = &cpu->engine;
    return 0;
}
