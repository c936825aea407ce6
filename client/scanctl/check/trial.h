/* The job with which scanctl doctor finds out whether an engine really works. */
#ifndef SCANCTL_TRIAL_H
#define SCANCTL_TRIAL_H

#include "scand.h"

/* Scans on that SCAND_ENGINE_. A wrong result is an error too. */
int trial_run(scand_client *client, uint32_t engine, scand_error *err);

#endif
