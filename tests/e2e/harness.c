/* What keeps a test run honest: a selection must match, and a skip must be expected. */
#include <stdlib.h>

#include "tests/support/command.h"
#include "tests/support/test.h"

#define SELECT "'" SOURCE_FOLDER "/tests/select' "
#define CHECK_SKIPS " | '" SOURCE_FOLDER "/.ci/check-skips' list"

TEST(a_test_program_refuses_a_word_that_matches_no_test)
{
    setenv("PROGRAM", test_build_path("tests/e2e"), 1);
    CHECK_PRINTS("\"$PROGRAM\" --list | grep -c '^tests/e2e/harness.c a_test_program_refuses'", "1");
    CHECK_REFUSES("\"$PROGRAM\" a_skip_fails_ci absent_word", 2, "No test matches \"absent_word\"");
}

TEST(each_word_of_a_selection_must_match_in_some_program)
{
    CHECK_PRINTS(
        "printf '#!/bin/sh\\n[ \"$1\" = --list ] && echo $HAS || { echo $HAS:$* >>ran; exit $STATUS; }'"
        " >program && chmod +x program",
        "");
#define PROGRAMS " -- HAS=apple STATUS=0 ./program -- HAS=pear STATUS=0 ./program"
#define RAN " >/dev/null && cat ran && rm ran"
    CHECK_PRINTS(SELECT "''" PROGRAMS RAN, "apple: pear:");
    CHECK_PRINTS(SELECT "ear" PROGRAMS RAN, "pear:ear");
    CHECK_PRINTS(SELECT "'app p'" PROGRAMS RAN, "apple:app p pear:p");
    CHECK_REFUSES(SELECT "'app plum'" PROGRAMS, 2, "No test matches \"plum\"");
    CHECK_PRINTS(SELECT "'' -- HAS=fig STATUS=3 ./program" PROGRAMS " >/dev/null; echo $?", "3");
}

TEST(a_skip_fails_ci_unless_its_reason_is_listed)
{
    /* As the C tests, the manual's, pytest, and make or a script report one. */
    static const char *const forms[] = {"skip  a_test", "skipped page.md:7", "SKIPPED [2] file.py:7",
                                        "Skipped"};
    CHECK_PRINTS("echo 'it needs a GPU' >list; echo '1 passed, 0 skipped'" CHECK_SKIPS,
                 "1 passed, 0 skipped");
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        setenv("FORM", forms[i], 1);
        CHECK_PRINTS("echo \"$FORM: it needs a GPU\"" CHECK_SKIPS " >said; echo $?", "0");
        CHECK_PRINTS("echo \"$FORM: it needs a\"" CHECK_SKIPS " >said; echo $?; grep -c 'it needs a$' said",
                     "1 2");
    }
}
