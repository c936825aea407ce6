/* Moves in device memory, beside CUB, PyTorch or cuSPARSE. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "tests/bench/device.h"
#include "tests/bench/moves.h"

struct trial {
    struct device_memory memory;
    const struct move *move;
    struct row *row;
};

static void copy(const struct trial *trial, scand_array to, scand_array from, uint64_t size)
{
    request_run(&(struct request){trial->memory.client,
                                  .job = {.kind = SCAND_COPY, .in = from, .out = to, .extents = {size}}});
}

static void measure_ours(struct trial *trial)
{
    const struct device_memory *memory = &trial->memory;
    const struct move *move = trial->move;
    scand_array host = scand_array_at(memory->host, 0);
    poison(memory->host, move->out_size);
    copy(trial, memory->our_out, host, move->out_size);
    struct timing timing =
        move_measure(move, memory->client, SCAND_ENGINE_GPU, memory->our_in, memory->our_out);
    if (timing.wall_ns == 0)
        return;
    copy(trial, host, memory->our_out, move->out_size);
    move_check(move, memory->host, "scand", NO_LATITUDE);
    trial->row->ours_ns = timing.ns;
    trial->row->wait_ns = timing.wait_ns;
}

/* One way of a rival's. Checking takes longer than timing, so only the fastest so far is checked. */
static void measure_way(struct trial *trial, const char *label, uint64_t (*run)(void *), void *context)
{
    const struct device_memory *memory = &trial->memory;
    rivals[0]->fill(memory->rival_out, POISON, trial->move->out_size);
    double ns = measure_briefly(run, context).ns;
    if (!row_offer_rival(trial->row, label, ns))
        return;
    rivals[0]->copy(memory->host, memory->rival_out, trial->move->out_size);
    move_check(trial->move, memory->host, label, AS_CUB_DOES);
}

/* ---- CUB ---- */

struct attempt {
    const struct rival *rival;
    struct rival_select select;
};

static uint64_t run_attempt(void *argument)
{
    struct attempt *attempt = argument;
    return attempt->rival->select(&attempt->select);
}

/* Only a partition takes either width of count. */
static void measure_cub(struct trial *trial)
{
    const struct move *move = trial->move;
    const uint8_t *in = trial->memory.rival_in;
    struct rival_select select = {.in = in,
                                  .mask = move->kind == &select_by_test ? NULL : in + move->input_at[1],
                                  .out = trial->memory.rival_out,
                                  .count = move->count,
                                  .has_records = move->words > 1,
                                  .partitions = move->kind == &partition_by_mask};
    for (const struct rival **rival = rivals; *rival; rival++) {
        for (int is_wide = 0; is_wide <= select.partitions; is_wide++) {
            struct attempt attempt = {*rival, select};
            attempt.select.wide_count = is_wide;
            measure_way(trial, cub_label(*rival), run_attempt, &attempt);
            move_check_kept(move, attempt.select.kept, cub_label(*rival));
        }
    }
}

struct group_attempt {
    const struct rival *rival;
    struct rival_groups groups;
};

static uint64_t run_group_attempt(void *argument)
{
    struct group_attempt *attempt = argument;
    return attempt->rival->group(&attempt->groups);
}

/* Atomics are the same beside every version. */
static void measure_cub_groups(struct trial *trial, enum rival_grouping way)
{
    const struct move *move = trial->move;
    uint8_t *in = trial->memory.rival_in;
    struct rival_groups groups = {way,         in + group_keys_at(move), in, trial->memory.rival_out,
                                  move->count, (uint32_t)move->detail};
    for (const struct rival **rival = rivals; *rival && (rival == rivals || way != ATOMIC_SUMS); rival++)
        measure_way(trial, way == ATOMIC_SUMS ? "atomicAdd" : cub_label(*rival), run_group_attempt,
                    &(struct group_attempt){*rival, groups});
}

/* ---- cuSPARSE ---- */

static uint64_t run_product(void *sparse)
{
    return ((const struct rival_sparse *)sparse)->multiply();
}

static void measure_cusparse(struct trial *trial)
{
    void *library = dlopen(beside_us("rival-sparse.so"), RTLD_NOW | RTLD_LOCAL);
    struct rival_sparse *sparse = library ? dlsym(library, "rival_interface") : NULL;
    snprintf(trial->row->rival, sizeof trial->row->rival, "no cuSPARSE");
    if (!sparse) {
        printf("     cuSPARSE is left out: %s\n", dlerror());
        return;
    }
    const struct move *move = trial->move;
    uint8_t *in = trial->memory.rival_in;
    struct rival_product product = {move->count,
                                    move->total,
                                    in + move->input_at[CSR_OFFSETS],
                                    in + move->input_at[CSR_COLUMNS],
                                    in + move->input_at[CSR_VALUES],
                                    in + move->input_at[CSR_VECTOR],
                                    trial->memory.rival_out};
    for (unsigned algorithm = 1; algorithm <= SPARSE_ALGORITHMS; algorithm++) {
        char label[24];
        snprintf(label, sizeof label, "cuSPARSE ALG%u", algorithm);
        const char *refusal = sparse->prepare(&product, algorithm);
        if (refusal)
            fault("%s: %s", label, refusal);
        else
            measure_way(trial, label, run_product, sparse);
    }
}

/* ---- Rows ---- */

void move_measure_on_device(const struct move *move, struct row *row)
{
    struct trial trial = {device_borrow(), move, row};
    row->copy_ns = (double)move->moved / trial.memory.copy_bytes_per_ns;
    move_fill(move, trial.memory.host);
    copy(&trial, trial.memory.our_in, scand_array_at(trial.memory.host, 0), move->in_size);
    rivals[0]->copy(trial.memory.rival_in, trial.memory.host, move->in_size);
    measure_ours(&trial);
}

void move_measure_device_rival(const struct move *move, struct row *row)
{
    struct trial trial = {device_borrow(), move, row};
    const struct move_kind *kind = move->kind;
    if (kind == &repeat_by_offsets || kind == &dot_product)
        measure_library_move(PYTORCH, move, row);
    else if (kind == &sparse_product)
        measure_cusparse(&trial);
    else if (kind == &select_by_test || kind == &select_by_mask || kind == &partition_by_mask)
        measure_cub(&trial);
    else if (kind == &group_count || kind == &group_sort || kind == &group_sum)
        measure_cub_groups(&trial, kind == &group_count  ? HISTOGRAM
                                   : kind == &group_sort ? PAIR_SORT
                                                         : ATOMIC_SUMS);
    else
        row->target.speed_up = 0;
}

static void bench_device_move(const struct move_spec *spec)
{
    struct move move = move_create(spec, DEVICE_MOVE_SIZE);
    struct row row = {spec->name, .target = device_target(spec->target)};
    snprintf(row.job, sizeof row.job, "%s", spec->job);
    move_measure_on_device(&move, &row);
    move_measure_device_rival(&move, &row);
    print_row(&row);
    move_destroy(&move);
}

void bench_device_moves(const char *name)
{
    if (device_is_skipped(name))
        return;
    if (name[0] == 'G')
        library_start(PYTORCH);
    for (const struct move_spec *spec = move_specs; spec->name; spec++)
        if (strcmp(spec->name, name) == 0)
            bench_device_move(spec);
}
