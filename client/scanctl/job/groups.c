/* From keys of any kind to what a job takes: the numbers of their groups, from 0 in order of first
 * appearance. */
#include "client/scanctl/array/runs.h"
#include "client/scanctl/job/computation.h"
#include "client/scanctl/support/progress.h"
#include "common/job/job.h"

int groups_number(struct computation *c)
{
    if (c->options.cut != BY_GROUPS)
        return 0;
    progress_phase("grouping", 0);
    if (operands_allocate_one(c, GROUPS) != 0)
        return EXIT_FAILED;
    const struct ndarray keys = operand_array(&c->operands[MARKS]);
    if (!runs_number_groups(&keys, scand_buffer_data(c->operands[GROUPS].buffer), &c->segments))
        return complain(EXIT_FAILED, "%s: out of memory for its groups", c->marks.name);
    if (c->segments > JOB_MAX_GROUPS)
        return complain(EXIT_FAILED, "%s: its %" PRIu64 " groups are past the limit of 2^31", c->marks.name,
                        c->segments);
    return operands_plan(c);
}

int groups_list_keys(struct computation *c)
{
    if (c->options.cut != BY_GROUPS || !c->totals.name)
        return 0;
    const char *keys = scand_buffer_data(c->operands[MARKS].buffer);
    const uint32_t *groups = scand_buffer_data(c->operands[GROUPS].buffer),
                   size = c->marks.layout.element->size;
    char *list = scand_buffer_data(c->operands[RUN_KEYS].buffer);
    for (uint64_t i = 0, listed = 0; listed < c->segments; i++)
        if (groups[i] == listed)
            memcpy(list + listed++ * size, keys + i * size, size);
    return 0;
}
