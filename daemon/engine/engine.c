/* What both engines say in the same words. */
#include "daemon/engine/engine.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/error.h"

int fail_at_offset(const struct plan *plan, uint64_t position, uint64_t value, scand_error *err)
{
    bool is_negative = type_info(plan->segments.mark_type)->class == TYPE_SIGNED && (int64_t)value < 0;
    char found[64];
    snprintf(found, sizeof found, "offsets[%" PRIu64 "] is %s%" PRIu64, position, is_negative ? "-" : "",
             is_negative ? 0 - value : value);
    if (position == plan->segments.count && value != plan->count)
        return fail(err, SCAND_ERR_INVALID,
                    "%s, but for a segment count of %" PRIu64
                    " it is the last, and must be the length, %" PRIu64,
                    found, plan->segments.count, plan->count);
    return fail(err, SCAND_ERR_INVALID, "%s, but offsets must run from 0 to %" PRIu64 " and never decrease",
                found, plan->count);
}
