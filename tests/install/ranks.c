/* A user's MPI program, in what C11 and C++11 have in common. */
#include <scand_mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int sizes[] = {3, 1, 4}, offsets[] = {-1, -1, -1}, total = -1;
    scand_error err;
    if (scand_mpi_scan_array(MPI_COMM_WORLD, NULL, SCAND_SUM, SCAND_EXCLUSIVE, sizes, SCAND_I32, offsets,
                             SCAND_I32, 3, &total, &err) < 0)
        fprintf(stderr, "%s\n", err.message);
    int is_right = offsets[0] == 8 * rank && offsets[1] == 8 * rank + 3 && offsets[2] == 8 * rank + 4 &&
                   total == 8 * ranks;
    printf("%s, with scand %s\n", is_right ? "right" : "wrong", scand_version());
    return MPI_Finalize();
}
