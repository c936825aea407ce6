/* Writes an operator as kernel source. It prints only our own tables and numbers, never a client's word. */
#ifndef SCAND_OPERATOR_EMIT_H
#define SCAND_OPERATOR_EMIT_H

#include "common/operator/operator.h"

/* From malloc; NULL if memory ran out. */
char *user_op_emit(const struct user_op *op);

#endif
