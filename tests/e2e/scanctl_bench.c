/* scanctl bench. Its figures are not judged, only that they are there. */
#include "tests/e2e/scanctl.h"

static void use_bench(void)
{
    if (test_is_simulated())
        test_skip("it would compile many kernels, and is about scanctl");
    setenv("AT", daemon_shared()->socket, 1);
}

TEST(scanctl_bench_measures_every_job_on_every_engine)
{
    use_bench();
    const struct command *got = command_run("scanctl bench --socket $AT --size 3 --json");
    CHECK(got->status == 0 && strstr(got->out, "\"size_mib\": 3,"), "%s%s", got->out, got->err);
    unsigned count = 0;
    for (const char *at = got->out; (at = strstr(at, "{\"job\"")); at++, count++) {
        char job[32];
        unsigned long ns = 0, bytes = 0;
        REQUIRE(sscanf(at, "{\"job\": \"%31[a-z_]\", %*[^,], %*[^,], \"ns\": %lu, \"bytes\": %lu}", job, &ns,
                       &bytes) == 3); /* NOLINT */
        CHECK(ns > 0 && bytes >= 2 * 16384UL, "%s moved %lu bytes in %lu ns", job, bytes, ns);
        if (strcmp(job, "scan") == 0 || strcmp(job, "reduce") == 0)
            CHECK(bytes == (*job == 's' ? 6 << 20 : (3 << 20) + 4), "%s moved %lu bytes", job, bytes);
    }
    CHECK(count == (test_engine() == SCAND_ENGINE_GPU ? 24 : 8), "there are %u results", count);
}

TEST(scanctl_bench_shrinks_to_the_daemons_limits_unless_told_a_size)
{
    use_bench();
    CHECK_PRINTS(
        "scanctl run --engine cpu --map-limit 5M -- scanctl bench >table; grep -o 'Sums of . MiB' table;"
        "grep -c '[0-9] GB/s' table",
        "Sums of 2 MiB 6");
    CHECK_REFUSES("scanctl run --engine cpu --map-limit 5M -- scanctl bench --size 4", 1, "--map-limit");
}

TEST(scanctl_bench_refuses_what_it_cannot_measure)
{
    use_bench();
    CHECK_REFUSES("scanctl bench --size 0", 2, "from 1 to");
    CHECK_REFUSES("scanctl bench --size 1G", 2, "number of MiB");
    CHECK_REFUSES("scanctl bench --socket $AT --size 1048576", 1, "too little memory");
    CHECK_REFUSES("scanctl bench --socket absent", 3, "absent");
    CHECK_REFUSES("scanctl run --engine cpu -- scanctl bench --engine gpu", 1, "no GPU");
}
