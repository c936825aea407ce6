/* Cleaning up when a signal such as SIGINT ends the process. */
#ifndef SCANCTL_FATAL_H
#define SCANCTL_FATAL_H

enum cleanup_slot { CLEANUP_TEMP_FILES, CLEANUP_TERMINAL, CLEANUP_SLOTS };

/* `cleanup` runs in a signal handler, on any thread, and the process then dies of the signal. A signal that
 * is ignored stays ignored. */
void before_fatal_signal(enum cleanup_slot slot, void (*cleanup)(void));

#endif
