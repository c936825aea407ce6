#include "common/job/roles.h"

#include "common/error.h"

_Static_assert(SCAND_MAX_FIELDS == 16, "each field has a name");

/* clang-format off */
#define NAME(list, number, member) list "[" #number "]" member
#define NAMES(l, m) {NAME(l, 0, m), NAME(l, 1, m), NAME(l, 2, m),  NAME(l, 3, m),  NAME(l, 4, m),  NAME(l, 5, m),  \
                     NAME(l, 6, m), NAME(l, 7, m), NAME(l, 8, m),  NAME(l, 9, m),  NAME(l, 10, m), NAME(l, 11, m), \
                     NAME(l, 12, m), NAME(l, 13, m), NAME(l, 14, m), NAME(l, 15, m)}
/* clang-format on */

const char *role_name(enum job_role role, bool has_fields, uint32_t field)
{
    static const char *const names[SIDE_COUNT][2][SCAND_MAX_FIELDS] = {
        {NAMES("in_fields", ".array"), NAMES("in_fields", ".index")},
        {NAMES("out_fields", ".array"), NAMES("out_fields", ".index")}};
    return has_fields ? names[role_side(role)][role_is_index(role)][field] : role_rules[role].name;
}

int check_field_count(enum job_side side, size_t count, scand_error *err)
{
    if (count <= SCAND_MAX_FIELDS)
        return 0;
    return fail(err, SCAND_ERR_INVALID, "%s_field_count is %zu: the limit is %d",
                role_rules[side_role(side)].name, count, SCAND_MAX_FIELDS);
}
