/* The instructions of one function, as they are made. Equal ones are shared, and constants are folded. */
#ifndef SCAND_OPERATOR_GRAPH_H
#define SCAND_OPERATOR_GRAPH_H

#include "common/operator/operations.h"
#include "common/operator/operator.h"
#include "common/operator/source.h"

/* An instruction's place in the graph, standing for its result. 0 is none. */
typedef uint32_t node;

struct graph {
    struct source *source;
    struct instruction *nodes;
    node *table; /* open addressing, with twice `capacity` places */
    uint32_t count, capacity;
    uint32_t written; /* operations asked for, before any was shared or dropped: what the limit counts */
};

void graph_start(struct graph *graph, struct source *source);

/* `type` may be narrow here, provided the value is in its range. */
node graph_constant(struct graph *graph, uint32_t type, union scalar value);
node graph_input(struct graph *graph, uint32_t type, uint32_t number);

/* The operands have the types that the operation's definition takes; a selection's first is a truth. */
node graph_apply(struct graph *graph, enum operation operation, node a, node b, node c);

/* Inlines a routine, which took `written` operations to write. */
void graph_call(struct graph *graph, const struct routine *routine, uint32_t written, const node *inputs,
                node *results);

/* What the results depend on, in an order that they alone decide. Its memory is the source's. */
struct routine graph_extract(struct graph *graph, const node *results, uint32_t count);

static inline node graph_zero(struct graph *graph, uint32_t type)
{
    return graph_constant(graph, type, (union scalar){0});
}

static inline bool graph_is_constant(const struct graph *graph, node n)
{
    return n && graph->nodes[n].operation == DO_constant;
}

static inline bool graph_is_integer(const struct graph *graph, node n, uint32_t value)
{
    return graph_is_constant(graph, n) && graph->nodes[n].result_type == SCAND_I32 &&
           graph->nodes[n].immediate.u32 == value;
}

#endif
