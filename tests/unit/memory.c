#include "client/scanctl/support/memory.h"

#include "common/util.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

static uint64_t available_after(const char *script)
{
    CHECK_PRINTS(script, "");
    return memory_available_under(test_folder());
}

TEST(available_memory_is_the_least_of_the_machine_s_and_the_control_groups)
{
    REQUIRE(available_after("mkdir -p proc/self sys/fs/cgroup/job/step sys/fs/cgroup/memory/old") >=
            INT64_MAX);
    REQUIRE(
        available_after("printf 'MemFree: 1 kB\\nMemAvailable:  90 kB\\nSwapFree: 10 kB\\n' >proc/meminfo") ==
        100 * KIB);
    REQUIRE(available_after("echo 0::/job/step >proc/self/cgroup; cd sys/fs/cgroup;"
                            "echo max >job/step/memory.max; echo 5000 >job/memory.max") == 5000);
    REQUIRE(available_after("echo 4000 >sys/fs/cgroup/memory.max") == 4000);
    REQUIRE(available_after("echo 7:memory:/old >>proc/self/cgroup;"
                            "echo 3000 >sys/fs/cgroup/memory/old/memory.limit_in_bytes") == 3000);
    REQUIRE(available_after("echo VmRSS: 2 kB >proc/self/status") == 3000 - 2 * KIB);
}
