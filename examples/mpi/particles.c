/* Writes the particles that are still inside the unit sphere to one file, in order and without gaps. Each
 * rank marks those of its own that stay, and one exclusive scan of all the marks gives each its place in the
 * file.
 *
 *     mpirun -n 4 ./particles inside.bin
 */
#include <scand_mpi.h>

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { PARTICLES = 1000000 };

struct particle {
    int32_t id;
    float x, y, z;
};

/* Stands in for a simulation: a number from -1 to 1, whichever rank asks. */
static float coordinate(int32_t id, uint32_t axis)
{
    uint32_t bits = ((uint32_t)id * 3 + axis) * 0x9e3779b1;
    bits = (bits ^ bits >> 15) * 0x85ebca6b;
    return (float)(bits >> 16) / 32768 - 1;
}

static void check(bool is_ok, const char *message)
{
    if (is_ok)
        return;
    fprintf(stderr, "particles: %s\n", message);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static void write_file(const char *path, const struct particle *kept, int64_t count, int64_t first,
                       int64_t total)
{
    const int64_t size = sizeof *kept;
    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_set_size(file, total * size);
    MPI_File_write_at(file, first * size, kept, (int)(count * size), MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    check(argc == 2, "name the file to write");
    int32_t begin = (int32_t)((int64_t)PARTICLES * rank / ranks);
    size_t count = (size_t)((int64_t)PARTICLES * (rank + 1) / ranks - begin);

    /* What the daemon works on is best shared with it. Other memory would be copied. */
    scand_error err;
    bool *stays = scand_alloc(NULL, count * sizeof *stays, &err);
    int64_t *places = scand_alloc(NULL, count * sizeof *places, &err);
    check(stays && places, err.message);
    struct particle *particles = calloc(count, sizeof *particles);
    check(particles, "out of memory");

    for (size_t i = 0; i < count; i++) {
        int32_t id = begin + (int32_t)i;
        struct particle p = particles[i] =
            (struct particle){id, coordinate(id, 0), coordinate(id, 1), coordinate(id, 2)};
        stays[i] = (double)p.x * p.x + (double)p.y * p.y + (double)p.z * p.z < 1;
    }

    int64_t total;
    int status = scand_mpi_scan_array(MPI_COMM_WORLD, NULL, SCAND_SUM, SCAND_EXCLUSIVE, stays, SCAND_BOOL,
                                      places, SCAND_I64, count, &total, &err);
    check(status == 0, err.message);

    int64_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (stays[i]) {
            particles[places[i] - places[0]] = particles[i];
            kept++;
        }
    }
    write_file(argv[1], particles, kept, places[0], total);
    if (rank == 0)
        printf("%" PRId64 " of %d particles are inside\n", total, PARTICLES);

    free(particles);
    scand_free(stays);
    scand_free(places);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
