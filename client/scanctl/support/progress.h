/* A progress line on the terminal. Any thread may call these functions, even before progress_start. */
#ifndef SCANCTL_PROGRESS_H
#define SCANCTL_PROGRESS_H

#include <stdint.h>

/* If standard error is a terminal, the line shows from half a second on. Once only. */
void progress_start(void);

/* `verb` is a literal, such as "reading". `bytes` is how far the phase has to go, or 0 if nobody knows. */
void progress_phase(const char *verb, uint64_t bytes);
void progress_advance(uint64_t bytes);

/* Erases the line before a message. Hold flockfile(stderr) until the message is written. */
void progress_wipe(void);

/* Erases the line, and stops drawing it. */
void progress_stop(void);

#endif
