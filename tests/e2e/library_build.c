/* What the build hands to users: the two libraries and the demo. Runs from the repository's root. */
#include "tests/e2e/library.h"

enum { TEXT_SIZE = 4096 };

/* The standard output of a shell command that must succeed, in which $FILE is that file of the build. */
static void output_of(const char *command, const char *file, char text[TEXT_SIZE])
{
    setenv("FILE", test_build_path(file), 1);
    FILE *pipe = popen(command, "re");
    unsetenv("FILE");
    REQUIRE(pipe);
    text[fread(text, 1, TEXT_SIZE - 1, pipe)] = 0;
    CHECK(pclose(pipe) == 0, "%s failed:\n%s", command, text);
}

#define DECLARED_IN(header) \
    "sed -n '/^static/d; s/^[a-z][^(]*[ *]\\(scand_[a-z0-9_]*[^_]\\)(.*/\\1/p' " header
#define LISTED_IN(version_script) "grep -o 'scand_[a-z0-9_]*;' " version_script " | tr -d ';'"
#define DYNAMIC_SYMBOLS "nm -DP --defined-only \"$FILE\" | grep -v '^SCAND_[A-Z0-9_.]* A' | sed 's/[@ ].*//'"
#define GLOBAL_SYMBOLS "nm -gP --defined-only \"$FILE\" | grep -v ':$' | sed 's/ .*//'"

/* Checks that two commands print the same names, and at least one. */
static void check_same_names(const char *wanted, const char *found, const char *file)
{
    char command[1024], text[TEXT_SIZE];
    snprintf(command, sizeof command, "{ %s | grep . || echo nothing; %s; } | sort | uniq -u", wanted, found);
    output_of(command, file, text);
    CHECK(!*text, "%s and its header differ in:\n%s", *file ? file : found, text);
}

TEST(the_libraries_export_the_functions_of_the_header_and_no_others)
{
    const char *declared = DECLARED_IN("include/scand.h");
    check_same_names(declared, LISTED_IN("client/lib/libscand.map"), "");
    check_same_names(declared, DYNAMIC_SYMBOLS, "lib/libscand.so");
    check_same_names(declared, GLOBAL_SYMBOLS, "lib/libscand.a");
}

TEST(the_mpi_library_exports_the_functions_of_its_header_and_no_others)
{
    const char *declared = DECLARED_IN("include/scand_mpi.h");
    check_same_names(declared, LISTED_IN("client/mpi/libscand-mpi.map"), "");
    if (access(test_build_path("lib/libscand-mpi.so"), F_OK) < 0)
        test_skip("libscand-mpi was not built, for lack of MPI");
    check_same_names(declared, DYNAMIC_SYMBOLS, "lib/libscand-mpi.so");
}

TEST(every_function_and_constant_of_the_header_is_pinned)
{
    check_same_names(DECLARED_IN("include/scand.h"),
                     "sed -n 's/^ *FUNCTION([^,]*, \\([a-z0-9_]*\\),.*/\\1/p' tests/e2e/library_abi.c", "");
    check_same_names("grep -o 'SCAND_[A-Z0-9_]* =' include/scand.h | tr -d ' ='",
                     "sed -n 's/^ *CONSTANT(\\([A-Z0-9_]*\\),.*/\\1/p' tests/e2e/library_abi.c", "");
}

static bool compiles(const char *compiler, const char *declarations)
{
    char command[512];
    snprintf(command, sizeof command,
             "echo '#include <scand.h>\n%s; int f(long *index) { return scand_gather(in, 1, index, out, 1, "
             "0); }' | "
             "%s -fsyntax-only -Iinclude - 2>/dev/null",
             declarations, compiler);
    return system(command) == 0;
}

TEST(a_one_line_move_compiles_only_between_pointers_to_one_type)
{
    const char *right[] = {"const double *in; double out[3]", "struct s { char c[9]; } in[2], *out"};
    const char *wrong[] = {"float *in; int *out", "void *in, *out", "void *in; char *out",
                           "struct a { int x; } *in; struct b { int x; } *out"};
    for (size_t i = 0; i < COUNT_OF(right); i++)
        CHECK(compiles("cc -std=c11 -pedantic -Wall -Wextra -Werror -x c", right[i]), "%s", right[i]);
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        CHECK(!compiles("cc -w -x c", wrong[i]), "%s", wrong[i]);

    if (system("command -v c++ >/dev/null") != 0)
        test_skip("there is no C++ compiler");
    for (size_t i = 0; i < COUNT_OF(right); i++)
        CHECK(compiles("c++ -std=c++11 -pedantic -Wall -Wextra -Werror -x c++", right[i]), "%s", right[i]);
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        CHECK(!compiles("c++ -w -x c++", wrong[i]), "%s", wrong[i]);
    CHECK(!compiles("c++ -w -x c++", "struct a { int x; } *out; struct b : a { int y; } *in"),
          "a derived class");
    CHECK(!compiles("c++ -w -x c++", "struct a { a(const a &); } *in, *out"),
          "a class that is more than its bytes");
}

TEST(the_shared_library_needs_no_cuda_libuv_or_libm)
{
    char needed[TEXT_SIZE];
    output_of("readelf -d \"$FILE\" | grep NEEDED", "lib/libscand.so", needed);
    CHECK(!strstr(needed, "[libcu") && !strstr(needed, "[libnv") && !strstr(needed, "[libuv") &&
              !strstr(needed, "[libm."),
          "%s", needed);
}

TEST(the_library_knows_its_version)
{
    REQUIRE(strcmp(scand_version(), SCAND_VERSION) == 0);
}

TEST(the_demo_gets_right_results_and_names_the_engine)
{
    char command[256], text[TEXT_SIZE];
    snprintf(command, sizeof command, "SCAND_SOCKET=%s \"$FILE\"", daemon_shared()->socket);
    output_of(command, "examples/demo", text);
    const char *engine = test_engine() == SCAND_ENGINE_GPU ? "the gpu engine" : "the cpu engine";
    CHECK(strstr(text, "4 of 4 processes") && strstr(text, engine), "%s", text);

    snprintf(command, sizeof command, "! SCAND_SOCKET=%s/absent \"$FILE\" 2>&1", test_folder());
    output_of(command, "examples/demo", text);
    CHECK(strstr(text, "no daemon at") && strstr(text, "scanctl run"), "%s", text);
}
