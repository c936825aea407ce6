/* The daemon's status, on standard output. Its strings are untrusted, so they are escaped. */
#ifndef SCANCTL_STATUS_H
#define SCANCTL_STATUS_H

#include <stdbool.h>

#include "proto/client/status.h"

#define UNLIMITED UINT64_MAX

void status_print_table(const Wire__Status *status);
void status_print_json(const Wire__Status *status);
void status_print_prometheus(const Wire__Status *status);

/* Whatever is not printable UTF-8 is spelt \xNN. NULL is empty. The quoted form suits JSON and Prometheus. */
void print_text(const char *text);
void print_quoted(const char *text);

uint64_t latency_job_count(const Wire__Latency *latency);

/* The upper bound of the bucket that holds that percentile. UNLIMITED if it is past the last, or there were
 * no jobs. */
uint64_t latency_percentile_ns(const Wire__Latency *latency, unsigned percent);

#endif
