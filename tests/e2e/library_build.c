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

TEST(the_libraries_export_the_names_of_the_version_script_and_no_others)
{
    char listed[TEXT_SIZE], found[TEXT_SIZE];
    output_of("grep -o 'scand_[a-z_]*;' client/libscand.map | tr -d ';' | sort", "", listed);
    REQUIRE(strstr(listed, "scand_connect\n"));
    output_of("nm -DP --defined-only \"$FILE\" | grep -v '^SCAND_[0-9.]* A' | sed 's/[@ ].*//' | sort",
              "lib/libscand.so", found);
    CHECK(strcmp(listed, found) == 0, "libscand.so exports:\n%s", found);
    output_of("nm -gP --defined-only \"$FILE\" | grep -v ':$' | sed 's/ .*//' | sort", "lib/libscand.a",
              found);
    CHECK(strcmp(listed, found) == 0, "libscand.a exports:\n%s", found);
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
