/* The daemon's command line. */
#include "daemon/options.h"

#include <string.h>

#include "tests/support/test.h"

TEST(a_value_for_a_flag_that_takes_none_is_named_as_the_mistake)
{
    static struct options options;
    scand_error err = {0};
    options_parse((char *[]){"--list-gpus=1", NULL}, &options, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "--list-gpus takes no value");
    REQUIRE_OK(options_parse((char *[]){"--list-gpus", "--gpu=1", NULL}, &options, &err), err);
    REQUIRE(options.action == ACTION_LIST_GPUS && options.gpu == 1);
}

TEST(the_last_of_a_repeated_flag_of_the_daemon_wins)
{
    static struct options options;
    scand_error err = {0};
    char *words[] = {"--threads", "3",   "--engine=gpu", "--log-level", "debug",       "--threads=5",
                     "--engine",  "cpu", "--cache-dir",  "x",           "--cache-dir", "",
                     NULL};
    REQUIRE_OK(options_parse(words, &options, &err), err);
    REQUIRE(options.threads == 5 && options.engine == SCAND_ENGINE_CPU && !*options.cache_dir);
    REQUIRE(options.log_level == LOG_LEVEL_DEBUG);
}

TEST(each_limit_flag_sets_its_own_limit_and_no_other)
{
    static struct options options;
    scand_error err = {0};
    for (int quota = 0; quota < QUOTA_COUNT; quota++) {
        for (int scope = 0; scope < SCOPE_COUNT; scope++) {
            char *flag = (char *)quotas[quota].flags[scope];
            if (!flag)
                continue;
            struct limits wanted = limits_default();
            wanted.most[quota][scope] = 7 << 10;
            REQUIRE_OK(options_parse((char *[]){flag, "7K", NULL}, &options, &err), err);
            CHECK(memcmp(options.limits.most, wanted.most, sizeof wanted.most) == 0, "%s", flag);
        }
    }
}
