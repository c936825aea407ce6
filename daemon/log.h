/* The daemon's log: one line for each event, on standard error. Any thread may write to it. */
#ifndef SCAND_LOG_H
#define SCAND_LOG_H

enum log_level { LOG_LEVEL_ERROR, LOG_LEVEL_WARNING, LOG_LEVEL_INFO, LOG_LEVEL_DEBUG };

/* Drops lines less important than `level`, which starts as LOG_LEVEL_INFO. Call it before threads start. */
void log_set_level(enum log_level level);

/* Control characters become '?', so that no text can forge a second line. */
void log_write(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)

#endif
