/* The daemon's log: one line for each event, on standard error. Any thread may write to it.
 *
 * Clients can cause events, and choose some of their words. So all but printable ASCII is escaped, and each
 * place that logs has a ration of lines a minute: a flood from one place silences no other. */
#ifndef SCAND_LOG_H
#define SCAND_LOG_H

#include <stdint.h>

enum log_level { LOG_LEVEL_ERROR, LOG_LEVEL_WARNING, LOG_LEVEL_INFO, LOG_LEVEL_DEBUG };

/* Drops lines less important than `level`, which starts as LOG_LEVEL_INFO. Call it before threads start. */
void log_set_level(enum log_level level);

/* Start from zeros. */
struct log_ration {
    uint64_t renewal_ns;
    uint64_t left, dropped;
};

void log_write(struct log_ration *ration, enum log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define log_at(level, ...)                       \
    do {                                         \
        static struct log_ration ration_;        \
        log_write(&ration_, level, __VA_ARGS__); \
    } while (0)

#define log_error(...) log_at(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_at(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_at(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LOG_LEVEL_DEBUG, __VA_ARGS__)

#endif
