/* Tidying up when a signal such as Ctrl-C's ends the process. */
#ifndef SCANCTL_FATAL_H
#define SCANCTL_FATAL_H

enum cleanup_slot { CLEANUP_TEMP_FILES, CLEANUP_TERMINAL, CLEANUP_SLOTS };

/* `cleanup` runs in a signal handler, on any thread, and the signal then takes its course. One that the
 * process was told to ignore stays ignored. */
void before_fatal_signal(enum cleanup_slot slot, void (*cleanup)(void));

#endif
