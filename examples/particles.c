/* Particles wander in a box. Those that leave it are dropped, and now and then one splits in two. A step is
 * four jobs: a copy through an operator, a select, a scan and a repeat. The particles cross to the GPU once
 * and come back once; in between, this program sees only how many there are. At the end three more jobs
 * bin them by cell and sum each cell's mass, and a plain loop checks that.
 *
 *     ./particles [COUNT] [cpu]
 *
 * With "cpu" the same jobs run on the CPU engine, in host buffers, and give the same particles.
 */
#include <stddef.h>

#include "harness.h"

enum { STEPS = 40, DEFAULT_COUNT = 4000000, MAX_COUNT = 1000000000, CELLS = 8 * 8 * 8 };

/* The same type, for this program and for its operators. */
typedef struct {
    float x, y, z, vx, vy, vz, mass;
    uint32_t dice;
} particle;

#define PARTICLE "typedef struct { float x, y, z, vx, vy, vz, mass; uint32_t dice; } particle;\n"

/* The index enters the dice, so the two halves of a split particle go their own ways. */
static const char move_source[] = PARTICLE
    "float kicked(float v, uint16_t roll) { return 0.5f * v + (roll - 32767.5f) / 1048576; }\n"
    "particle load(particle p, int64_t index)\n"
    "{\n"
    "    uint64_t dice = (p.dice + index + 1) * 0x9e3779b97f4a7c15;\n"
    "    float vx = kicked(p.vx, dice >> 8), vy = kicked(p.vy, dice >> 24), vz = kicked(p.vz, dice >> 40);\n"
    "    return (particle){p.x + vx, p.y + vy, p.z + vz, vx, vy, vz, p.mass, dice >> 32};\n"
    "}\n";

static const char inside_source[] =
    PARTICLE "bool keep(particle p) { return fabsf(p.x) < 1 && fabsf(p.y) < 1 && fabsf(p.z) < 1; }\n";

/* One in 64 splits, into two just like it. */
static const char offspring_source[] = PARTICLE "uint32_t load(particle p) { return p.dice >> 26 ? 1 : 2; }\n"
                                                "uint32_t combine(uint32_t a, uint32_t b) { return a + b; }\n"
                                                "uint32_t identity(void) { return 0; }\n";

static const char cell_source[] =
    PARTICLE "uint32_t eighth(double place) { return (uint32_t)(4 * (place + 1)); }\n"
             "uint32_t load(particle p) { return 64 * eighth(p.x) + 8 * eighth(p.y) + eighth(p.z); }\n";

static scand_op *move, *inside, *offspring, *cell;

/* Returns how many elements a select kept. */
static uint64_t run(scand_job job)
{
    scand_result result;
    job.engine = engine;
    require(scand_run(NULL, &job, &result, &err) == 0, err.message);
    return result.segments;
}

static void copy(scand_array to, scand_array from, uint64_t bytes)
{
    from.type = to.type = SCAND_U8;
    run((scand_job){.kind = SCAND_COPY, .in = from, .out = to, .extents = {bytes}});
}

/* Returns how many particles `all` has afterwards. The other two arrays are scratch. */
static uint64_t step(scand_array all, uint64_t count, scand_array kept, scand_array offsets)
{
    run((scand_job){.kind = SCAND_COPY, .op = move, .in = all, .out = all, .extents = {count}});
    count = run((scand_job){
        .kind = SCAND_SELECT, .op = inside, .in = all, .out = kept, .extents = {count}, .room = count});

    /* The first offset stays 0. Each of the others is where a particle's offspring end. */
    uint32_t total = 0;
    scand_array ends = {offsets.buffer, .offset = sizeof total};
    run((scand_job){
        .op = offspring, .in = kept, .out = ends, .totals = scand_array_of(&total), .extents = {count}});
    run((scand_job){.kind = SCAND_REPEAT,
                    .record_size = sizeof(particle),
                    .in = kept,
                    .offsets = offsets,
                    .segment_count = count,
                    .out = all,
                    .extents = {total}});
    return total;
}

/* The particles in cell c are order[k], for k from starts[c] up to starts[c + 1]. */
struct bins {
    scand_array order, starts, masses;
};

static struct bins bin_by_cell(scand_array all, uint64_t count)
{
    scand_array cells = zeros(count * sizeof(uint32_t), SCAND_U32);
    struct bins bins = {zeros(count * sizeof(uint32_t), SCAND_U32),
                        zeros((CELLS + 1) * sizeof(uint32_t), SCAND_U32),
                        zeros(CELLS * sizeof(double), SCAND_F64)};
    scand_array mass = {all.buffer, offsetof(particle, mass), (int64_t[]){sizeof(particle)},
                        .type = SCAND_F32};
    run((scand_job){.kind = SCAND_COPY, .op = cell, .in = all, .out = cells, .extents = {count}});
    run((scand_job){.kind = SCAND_GROUP,
                    .groups = cells,
                    .segment_count = CELLS,
                    .order = bins.order,
                    .group_offsets = bins.starts,
                    .extents = {count}});
    run((scand_job){.kind = SCAND_REDUCE,
                    .in = mass,
                    .groups = cells,
                    .segment_count = CELLS,
                    .out = bins.masses,
                    .extents = {count}});
    scand_buffer_destroy(cells.buffer);
    return bins;
}

static uint32_t eighth(double place)
{
    return (uint32_t)(4 * (place + 1));
}

/* Returns the mass of the heaviest cell. Masses are quarters, so their sums are exact in any order. */
static double check_bins(struct bins bins, const particle *particles, uint64_t count)
{
    uint32_t *order = scand_alloc(NULL, count * sizeof *order, &err), starts[CELLS + 1] = {0};
    double masses[CELLS] = {0}, heaviest = 0;
    require(order, err.message);
    copy(scand_array_of(order), bins.order, count * sizeof *order);
    copy(scand_array_of(starts), bins.starts, sizeof starts);
    copy(scand_array_of(masses), bins.masses, sizeof masses);

    require(starts[0] == 0 && starts[CELLS] == count, "the cells do not hold every particle");
    for (uint32_t c = 0; c < CELLS; c++) {
        double mass = 0;
        for (uint32_t k = starts[c]; k < starts[c + 1]; k++) {
            const particle *p = &particles[order[k]];
            require(64 * eighth(p->x) + 8 * eighth(p->y) + eighth(p->z) == c,
                    "a particle is in the wrong cell");
            require(k == starts[c] || order[k - 1] < order[k], "a cell's particles are out of order");
            mass += p->mass;
        }
        require(masses[c] == mass, "a cell has the wrong mass");
        heaviest = mass > heaviest ? mass : heaviest;
    }
    scand_free(order);
    return heaviest;
}

int main(int argc, char **argv)
{
    uint64_t count = parse_arguments(argc, argv, DEFAULT_COUNT, MAX_COUNT,
                                     "give a count from 1 to 1000000000, \"cpu\", both or neither");
    move = compile("move", move_source);
    inside = compile("inside", inside_source);
    offspring = compile("offspring", offspring_source);
    cell = compile("cell", cell_source);

    /* A job that outgrew this room would fail, and say so. */
    uint64_t room = 2 * count + 100;
    scand_array all = zeros(room * sizeof(particle), 0), kept = zeros(room * sizeof(particle), 0);
    scand_array offsets = zeros((room + 1) * sizeof(uint32_t), SCAND_U32);
    particle *particles = scand_alloc(NULL, room * sizeof *particles, &err);
    require(particles, err.message);

    /* They start at rest, in a line across the box. */
    for (uint64_t i = 0; i < count; i++)
        particles[i] = (particle){
            .x = (float)(2 * i + 1) / (float)count - 1, .mass = (float)(1 + i % 8) / 4, .dice = (uint32_t)i};
    copy(all, scand_array_at(particles, 0), count * sizeof *particles);

    count = step(all, count, kept, offsets); /* not timed, since it may compile the kernels */
    double start = seconds();
    for (int i = 0; i < STEPS; i++)
        count = step(all, count, kept, offsets);
    double taken = seconds() - start;
    struct bins bins = bin_by_cell(all, count);

    copy(scand_array_at(particles, 0), all, count * sizeof *particles);
    double inertia = 0;
    for (const particle *p = particles; p < particles + count; p++)
        inertia += p->y * p->y + p->z * p->z;
    printf("%zu particles, whose moment of inertia is %.9g\n", (size_t)count, inertia);
    printf("%d steps took %.6f s\n", STEPS, taken);
    printf("the heaviest of %d cells weighs %.2f\n", CELLS, check_bins(bins, particles, count));
    return EXIT_SUCCESS;
}
