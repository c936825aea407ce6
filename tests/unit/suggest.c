/* Suggestions for mistyped names. */
#include <string.h>

#include "common/cli/suggest.h"
#include "common/util.h"
#include "tests/support/test.h"

static const char *const names[] = {"rain", "region", "temperature", "Unit Price", "id"};

static void check_suggests(const char *typed, const char *want)
{
    struct suggestion suggestion = {.typed = typed};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        suggestion_consider(&suggestion, names[i]);
    const char *got = suggestion.nearest ? suggestion.nearest : "nothing";
    CHECK(strcmp(got, want) == 0, "'%s' suggests %s, not %s", typed, got, want);
}

TEST(any_one_slip_suggests_the_name)
{
    for (int trial = 0; trial < 400; trial++) {
        const char *name = names[test_random_below(COUNT_OF(names) - 1)];
        size_t length = strlen(name), at = test_random_below(length - 1);
        char missed[32], added[32], changed[32], swapped[32];
        snprintf(missed, sizeof missed, "%.*s%s", (int)at, name, name + at + 1);
        snprintf(added, sizeof added, "%.*sx%s", (int)at, name, name + at);
        snprintf(changed, sizeof changed, "%.*sx%s", (int)at, name, name + at + 1);
        snprintf(swapped, sizeof swapped, "%.*s%c%c%s", (int)at, name, name[at + 1], name[at], name + at + 2);
        check_suggests(missed, name);
        check_suggests(added, name);
        check_suggests(changed, name);
        check_suggests(swapped, name);
    }
}

TEST(case_and_a_missing_end_are_forgiven)
{
    check_suggests("ID", "id");
    check_suggests("unit_price", "Unit Price");
    check_suggests("temp", "temperature");
}

TEST(a_word_like_no_name_suggests_nothing)
{
    char endless[1000] = "";
    memset(endless, 'r', sizeof endless - 1);
    const char *const words[] = {"", "r", "if", "snow", "humidity", endless};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        check_suggests(words[i], "nothing");
}
