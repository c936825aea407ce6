/* Whether a request's fields have values that exist, and go together. Where its arrays lie is not asked. */
#ifndef SCAND_FIELDS_H
#define SCAND_FIELDS_H

#include "daemon/plan/plan.h"

/* What every kind of job must get right. The other two rely on it. */
int fields_check(const struct request *request, scand_error *err);

int fields_check_copy(const struct request *request, scand_error *err);

/* For a scan or a reduce, whose types have been resolved. */
int fields_check_fold(const struct request *request, const struct job_types *types, scand_error *err);

#endif
