/* The passes that make a validated request into a step, in the order that plan.c takes them. */
#ifndef SCAND_PLAN_PASSES_H
#define SCAND_PLAN_PASSES_H

#include "common/job/operands.h"
#include "daemon/plan/plan.h"

/* ---- fields.c ---- */

/* Gives the operands of the plan's whole step their fields, if they need any, with all but their layouts. */
int fields_make(const struct request *request, const struct operand_table *table, struct plan *plan,
                scand_error *err);

/* What an array of a job is to an engine: its operand, or one of that's fields, or the field's index. */
struct operand *fields_operand_of(struct step *step, const struct operand_row *row, uint32_t kind);

/* Calls `change` for an operand, or for each of its fields and their indices. Some may be absent. */
typedef void array_change(struct operand *array, uint64_t argument);
void fields_change_arrays(array_change *change, struct operand *operand, uint64_t argument);

/* ---- move.c ---- */

/* The passes from here on, for a copy, a select or a repeat. */
void move_step(const struct request *request, const struct operand_table *table, struct step *step);

/* The same for a group job. */
void group_step(const struct request *request, const struct operand_table *table, struct step *step);

/* Makes a copy of packed records one of bytes. */
void move_bytes_if_able(struct step *step);

/* ---- init.c ---- */

/* Turns the client's init into an accumulator. The step must have its operator and types. */
int init_step(const struct request *request, struct step *step, scand_error *err);

/* ---- walk.c ---- */

/* Sets the step's count, line_length, width and every operand, for a job that runs forwards. */
void walk_lay_out(const struct request *request, const struct operand_table *table, struct step *step);

/* Leaves the arrays of a step without a width no more wraps than they need. */
void walk_merge_step(struct step *step);

/* ---- cut.c ---- */

/* Fills in step->segments: the sequence is cut between lines, and in whichever way the request asks. */
void cut_step(const struct request *request, const struct operand_table *table, struct step *step);

/* Sets the bits of a mark that count: all of a key's, and those that make a head other than zero. */
void cut_mask_bits(uint64_t mask[2], uint32_t type, bool is_head);

/* Whether the results are positions, and a segment may start at another position than its line does. */
bool cut_shifts_positions(const struct step *step);

/* ---- reverse.c: an engine only ever scans from its first element to its last ---- */

/* Makes the operand's first `count` elements come in the opposite order. They must be whole rows. */
void reverse_operand(struct operand *operand, uint64_t count);

/* Doing it twice changes nothing. The step's count must not be 0. Totals and keys by marks stay as they are,
 * since the last of them is known only once they have been counted: see backwards.c. */
void reverse_step(struct step *step);

/* ---- user.c: a user's operator gives the job its types, and may have no identity ---- */

/* The type of an element that is one number, or 0. Equal operators are one object, so a struct of one number
 * cannot be told from the number. */
static inline uint32_t user_sole_type(const struct user_type *type)
{
    return type->leaf_count == 1 ? type->leaves[0].type : 0;
}

/* For request_validate. */
void user_describe(const struct user_op *op, struct element_type types[USER_ROLES]);

/* Refuses a request whose operator lacks what its kind needs. */
int user_check_functions(const struct request *request, scand_error *err);

/* Refuses a step, of any operator, that is sure to need an identity that it lacks. */
int user_check_identity(const struct step *step, scand_error *err);

/* The error of a job that turns out to need one. Returns its code. */
int user_fail_for_identity(const struct step *step, scand_error *err);

/* ---- route.c ---- */

/* Sets step->resource, given the SCAND_ENGINE_ value that the client asked for. */
int route_step(uint32_t engine, const struct plan_settings *settings, struct step *step, scand_error *err);

/* That of one of the steps of a job whose own is `whole`. */
enum resource route_part(enum resource whole, const struct step *step);

#endif
