/* A user's program, in what C11 and C++11 have in common. It uses the header's macros, which only a use
 * compiles. */
#include <scand.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { COUNT = 100000 };

#ifdef __cplusplus
#include <complex>
typedef std::complex<float> pair;
#else
typedef float _Complex pair;
#endif

struct point {
    int x, y;
};

/* Given an argument, it stays until its input ends. */
int main(int argc, char **argv)
{
    (void)argv;
    static short values[COUNT];
    static long long sums[COUNT];
    for (int i = 0; i < COUNT; i++) {
        values[i] = (short)(i * 7919 % 2001 - 900);
        sums[i] = -1;
    }

    long long greatest, again; /* outputs need no value, and must draw no warning */
    scand_job job;
    memset(&job, 0, sizeof job);
    job.kind = SCAND_REDUCE;
    job.op = SCAND_MAX;
    job.in = scand_array_of(sums);
    job.out = scand_array_of(&again);
    job.extents[0] = COUNT;

    scand_error err;
    scand_result result;
    if (scand_cumsum(values, sums, COUNT, &err) < 0 ||
        scand_reduce_array(NULL, SCAND_MAX, sums, SCAND_I64, &greatest, 0, COUNT, &err) < 0 ||
        scand_run(NULL, &job, NULL, &err) < 0 || scand_submit(NULL, &job, 0, &err) < 0 ||
        scand_reap(NULL, &result, 1, 0, &err) < 0) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }

    long long sum = 0, highest = values[0];
    int wrong = again != greatest || SCAND_TYPE_OF((pair *)0) != SCAND_C64;
    for (int i = 0; i < COUNT; i++) {
        sum += values[i];
        highest = sum > highest ? sum : highest;
        wrong += sums[i] != sum;
    }

    static const bool keep[] = {false, true, true};
    struct point given[] = {{1, 2}, {3, 4}, {5, 6}}, kept[3];
    wrong += scand_compress(given, 3, keep, kept, 3, &err) != 2 || kept[0].x != 3 || kept[1].y != 6;
    printf("%s, with scand %s\n", wrong || greatest != highest ? "wrong" : "right", scand_version());
    fflush(stdout);
    return argc > 1 && getchar() != EOF;
}
