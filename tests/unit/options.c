/* The daemon's command line. */
#include "daemon/options.h"

#include "tests/support/test.h"

TEST(a_value_for_a_flag_that_takes_none_is_named_as_the_mistake)
{
    static struct options options;
    scand_error err = {0};
    options_parse(2, (char *[]){"scand", "--list-gpus=1", NULL}, &options, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "--list-gpus takes no value");
    REQUIRE_OK(options_parse(3, (char *[]){"scand", "--list-gpus", "--gpu=1", NULL}, &options, &err), err);
    REQUIRE(options.action == ACTION_LIST_GPUS && options.gpu == 1);
}
