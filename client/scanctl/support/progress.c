/* A thread of its own draws the line, so the clock runs while the work waits. It uses only \r and spaces,
 * which every terminal knows. The lock is standard error's. */
#include "client/scanctl/support/progress.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "client/scanctl/support/fatal.h"
#include "common/thread.h"
#include "common/util.h"

enum { DELAY_US = 500000, INTERVAL_US = 200000, LINE_MAX_WIDTH = 72, ECHO_WIDTH = sizeof "^C" - 1 };

static const char *_Atomic phase = "reading";
static _Atomic uint64_t done, total;
static atomic_size_t shown; /* columns */
static atomic_bool has_stopped;

/* Safe in a signal handler. */
static void show(const char *text, size_t length, size_t width)
{
    char line[LINE_MAX_WIDTH + ECHO_WIDTH + 2];
    memset(line, ' ', sizeof line);
    memcpy(line + 1, text, length);
    line[0] = line[width + 1] = '\r';
    shown = length > 0 ? width : 0;
    if (write(STDERR_FILENO, line, width + (length > 0 ? 1 : 2)) < 0)
        has_stopped = true;
}

void progress_wipe(void)
{
    if (shown)
        show("", 0, shown + ECHO_WIDTH);
}

static void stop(void)
{
    has_stopped = true;
    progress_wipe();
}

/* The columns that the line may use. It must not wrap, since \r returns only within a row. */
static size_t room(void)
{
    struct winsize window;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) < 0 || window.ws_col <= ECHO_WIDTH + 1)
        return LINE_MAX_WIDTH;
    return min_u64(window.ws_col - ECHO_WIDTH - 1U, LINE_MAX_WIDTH);
}

static void draw(uint64_t seconds)
{
    char text[2 * LINE_MAX_WIDTH], amount[LINE_MAX_WIDTH] = "";
    uint64_t all = total, part = done;
    if (all > 0)
        snprintf(amount, sizeof amount, ", %.0f%% of %" PRIu64 " MiB", 100 * (double)part / (double)all,
                 divide_up(all, MIB));
    else if (part > 0)
        snprintf(amount, sizeof amount, ", %" PRIu64 " MiB", part / MIB);
    snprintf(text, sizeof text, "scanctl: %s%s, %" PRIu64 " s", phase, amount, seconds);
    size_t length = min_u64(strlen(text), room());
    show(text, length, max_u64(length, shown));
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static void *keep_drawing(void *unused)
{
    uint64_t start = now_ns();
    for (usleep(DELAY_US); !has_stopped; usleep(INTERVAL_US)) {
        flockfile(stderr);
        if (!has_stopped && !is_in_background())
            draw((now_ns() - start) / SECOND);
        funlockfile(stderr);
    }
    return unused;
}

void progress_start(void)
{
    if (!isatty(STDERR_FILENO))
        return;
    before_fatal_signal(CLEANUP_TERMINAL, stop);
    pthread_t thread;
    if (thread_start(&thread, keep_drawing, NULL) == 0)
        pthread_detach(thread);
}

void progress_phase(const char *verb, uint64_t bytes)
{
    done = 0;
    total = bytes;
    phase = verb;
}

void progress_advance(uint64_t bytes)
{
    done += bytes;
}

void progress_stop(void)
{
    flockfile(stderr);
    stop();
    funlockfile(stderr);
}
