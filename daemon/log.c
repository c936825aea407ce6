#include "daemon/log.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util.h"

enum { RATION_SECONDS = 60, MAX_TEXT = 960, MAX_NOTE = 64 };

static const struct {
    const char *label, *journal_priority;
    unsigned ration;
} levels[] = {
    [LOG_LEVEL_ERROR] = {"scand: error: ", "<3>", 10},
    [LOG_LEVEL_WARNING] = {"scand: warning: ", "<4>", 10},
    [LOG_LEVEL_INFO] = {"scand: ", "<6>", 10},
    [LOG_LEVEL_DEBUG] = {"scand: debug: ", "<7>", 200},
};

static enum log_level threshold = LOG_LEVEL_INFO;

void log_set_level(enum log_level level)
{
    threshold = level;
}

/* Whether a line may be written. If so, `note` gets a remark on the lines that were or will be dropped. */
static bool draw_ration(struct log_ration *ration, enum log_level level, char note[MAX_NOTE])
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    uint64_t now = now_ns();
    if (now >= ration->renewal_ns) {
        if (ration->dropped > 0)
            snprintf(note, MAX_NOTE, " (%" PRIu64 " such lines were dropped)", ration->dropped);
        *ration =
            (struct log_ration){.renewal_ns = now + RATION_SECONDS * SECOND, .left = levels[level].ration};
    }
    bool has_some = ration->left > 0;
    if (!has_some)
        ration->dropped++;
    else if (--ration->left == 0)
        snprintf(note, MAX_NOTE, " (no more such lines for up to %d s)", RATION_SECONDS);
    pthread_mutex_unlock(&lock);
    return has_some;
}

/* `out` has room for four bytes for each of the text's. */
static void escape(const char *text, char *out)
{
    for (; *text; text++) {
        if (*text >= ' ' && *text <= '~')
            *out++ = *text;
        else
            out += sprintf(out, "\\x%02x", (unsigned char)*text);
    }
    *out = 0;
}

/* The variable alone does not tell: it is inherited by a process whose output has been redirected. */
static bool goes_to_journal(void)
{
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat stream;
    if (!journal || fstat(STDERR_FILENO, &stream) < 0)
        return false;
    char ours[48];
    snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino);
    return strcmp(journal, ours) == 0;
}

void log_write(struct log_ration *ration, enum log_level level, const char *format, ...)
{
    if (level > threshold)
        return;
    char text[MAX_TEXT], line[4 * MAX_TEXT], note[MAX_NOTE] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!draw_ration(ration, level, note))
        return;
    escape(text, line);
    fprintf(stderr, "%s%s%s\n", goes_to_journal() ? levels[level].journal_priority : levels[level].label,
            line, note);
}
