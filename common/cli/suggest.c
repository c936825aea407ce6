#include "common/cli/suggest.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "common/util.h"

enum { LONGEST = 64, KEYS_PER_TYPO = 3, MOST_TYPOS = 3, SHORTEST_START = 3 };

/* A prefix of a name ranks behind one typo, and ahead of two. */
enum { TYPO_COST = 2, START_COST = 3 };

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The fewest insertions, deletions, changes and swaps of neighbours that turn one word into the other. */
static size_t count_typos(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned char typos[LONGEST + 1][LONGEST + 1]; /* between the first i keys of a, and j of b */
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            size_t least = i + j;
            if (i && j) {
                least = min_u64(typos[i - 1][j], typos[i][j - 1]) + 1;
                least = min_u64(least, typos[i - 1][j - 1] + (size_t)!same(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                least = min_u64(least, typos[i - 2][j - 2] + 1U);
            typos[i][j] = (unsigned char)least;
        }
    }
    return typos[a_length][b_length];
}

/* UINT_MAX if the name is not near. */
static unsigned cost_of(const char *typed, const char *name)
{
    size_t typed_length = strlen(typed), name_length = strlen(name);
    bool is_start = typed_length >= SHORTEST_START && strncasecmp(typed, name, typed_length) == 0;
    unsigned cost = is_start ? START_COST : UINT_MAX;
    size_t longer = max_u64(typed_length, name_length);
    if (longer > LONGEST)
        return cost;
    size_t typos = count_typos(typed, typed_length, name, name_length);
    if (typos > min_u64(longer / KEYS_PER_TYPO, MOST_TYPOS))
        return cost;
    return (unsigned)min_u64(cost, typos * TYPO_COST);
}

bool suggestion_consider(struct suggestion *suggestion, const char *name)
{
    unsigned cost = cost_of(suggestion->typed, name);
    if (cost >= (suggestion->nearest ? suggestion->cost : UINT_MAX))
        return false;
    suggestion->nearest = name;
    suggestion->cost = cost;
    return true;
}
