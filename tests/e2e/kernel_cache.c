/* The cache of compiled kernels, from one daemon to the next. tests/unit/cache.c has the rules for its files.
 */
#include "tests/e2e/library.h"
#include "tests/support/command.h"

/* Runs a daemon for one sum, and checks that its log says `how` it came by the kernel. */
static void check_kernel_is(const char *how)
{
    enum { COUNT = 1000 };
    struct daemon *daemon = daemon_start("--cache-dir", test_folder(), "--log-level", "debug", NULL);
    scand_client *client = daemon_connect(daemon);
    int32_t *x = random_ints(client, COUNT), *y = random_ints(client, COUNT);
    scand_job job = sum_job(0, x, y, COUNT);
    scand_error err;
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
    REQUIRE(is_running_sum(x, y, COUNT));
    REQUIRE(daemon_signal(daemon, SIGTERM) == 0);

    char words[64];
    snprintf(words, sizeof words, "%s sum scan of i32 in i32 to i32", how);
    CHECK(strstr(daemon_log(daemon), words), "wanted \"%s\" in:\n%s", words, daemon_log(daemon));
}

TEST(a_restarted_daemon_compiles_a_kernel_again_only_if_its_entry_is_damaged)
{
    if (test_engine() == SCAND_ENGINE_CPU)
        test_skip("only the GPU engine compiles");
    check_kernel_is("compiled");
    check_kernel_is("loaded");
    CHECK_PRINTS("truncate --size -100 kernels/*.kernel", "");
    check_kernel_is("compiled");
    check_kernel_is("loaded");
}
