/* The files of the kernel cache. */
#include "daemon/engine/gpu/cache.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

enum { VALUE_BYTES = 100, ENTRY_BYTES = 1 + VALUE_BYTES + 8 };

/* A key is one letter, and its value that letter many times. */
static void put(const struct cache *cache, char key)
{
    char value[VALUE_BYTES];
    memset(value, key, sizeof value);
    cache_put(cache, (struct bytes){&key, 1}, (struct bytes){value, sizeof value});
}

static bool has(const struct cache *cache, char key)
{
    struct bytes value;
    char want[VALUE_BYTES];
    if (!cache_get(cache, (struct bytes){&key, 1}, &value))
        return false;
    memset(want, key, sizeof want);
    CHECK(value.size == sizeof want && memcmp(value.data, want, sizeof want) == 0, "%c has a wrong value",
          key);
    free(value.data);
    return true;
}

/* Its path within the test's folder. */
static void name_only_entry(char *name, size_t size)
{
    glob_t found;
    snprintf(name, size, "%s/kernels/*", test_folder());
    REQUIRE(glob(name, 0, NULL, &found) == 0 && found.gl_pathc == 1);
    snprintf(name, size, "%s", found.gl_pathv[0] + strlen(test_folder()) + 1);
    globfree(&found);
}

TEST(the_cache_is_private_whatever_the_umask)
{
    char parent[64];
    snprintf(parent, sizeof parent, "%s/new", test_folder());
    mode_t mask = umask(0);
    struct cache cache = cache_open(parent, MIB);
    put(&cache, 'a');
    umask(mask);
    CHECK(has(&cache, 'a') && !has(&cache, 'b'), "the wrong entries are there");
    CHECK_PRINTS("stat -c %a new new/kernels new/kernels/*", "700 700 600");
    cache_close(&cache);
}

TEST(a_cache_that_others_can_write_to_is_neither_read_nor_written)
{
    struct cache cache = cache_open(test_folder(), MIB);
    put(&cache, 'a');
    cache_close(&cache);
    CHECK_PRINTS("chmod g+w kernels", "");
    cache = cache_open(test_folder(), MIB);
    put(&cache, 'b');
    CHECK(!has(&cache, 'a'), "it was read");
    CHECK_PRINTS("ls kernels | wc -l", "1");
    cache_close(&cache);
}

TEST(a_full_cache_drops_the_entry_used_least_recently)
{
    enum { CLOCK_TICK_US = 20000 }; /* of files' times */
    struct cache cache = cache_open(test_folder(), (uint64_t)3 * ENTRY_BYTES);
    for (const char *key = "abc"; *key; key++) {
        put(&cache, *key);
        usleep(CLOCK_TICK_US);
    }
    REQUIRE(has(&cache, 'a'));
    put(&cache, 'd');
    CHECK(has(&cache, 'a') && !has(&cache, 'b') && has(&cache, 'c') && has(&cache, 'd'), "b alone must go");
    CHECK_PRINTS("ls kernels | wc -l", "3");
    cache_close(&cache);
}

TEST(a_cache_entry_cut_or_changed_anywhere_is_a_miss_and_can_be_replaced)
{
    struct cache cache = cache_open(test_folder(), MIB);
    char name[128];
    uint8_t entry[ENTRY_BYTES + 1] = {0};
    put(&cache, 'a');
    name_only_entry(name, sizeof name);
    REQUIRE(command_read_file(name, entry, sizeof entry) == ENTRY_BYTES);

    for (size_t size = 0; size <= sizeof entry; size++) {
        command_write_file(name, entry, size);
        CHECK(has(&cache, 'a') == (size == ENTRY_BYTES), "an entry of %zu bytes was misjudged", size);
    }
    for (size_t i = 0; i < ENTRY_BYTES; i++) {
        entry[i] ^= 1;
        command_write_file(name, entry, ENTRY_BYTES);
        CHECK(!has(&cache, 'a'), "a change to byte %zu went unnoticed", i);
        entry[i] ^= 1;
    }
    put(&cache, 'a');
    CHECK(has(&cache, 'a'), "the damaged entry was not replaced");
    cache_close(&cache);
}
