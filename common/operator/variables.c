/* Each leaf of a local variable has a cell, which holds its value on the path being read, or 0 if some way
 * to here leaves it unset. Where two paths meet, cells that differ become selections. */
#include "common/operator/parser.h"

void variables_start(struct parser *p, uint32_t result_leaves)
{
    graph_start(&p->graph, &p->source);
    p->cell_count = p->first_variable_cell = CELL_RESULT + result_leaves;
    memset(p->cells, 0, p->cell_count * sizeof *p->cells);
    p->cells[CELL_RETURNED] = graph_zero(&p->graph, SCAND_BOOL);
}

struct value variable_declare(struct parser *p, const struct declared *declared)
{
    const struct ctype *type = declared->type;
    ctype_require_complete(p, declared->name, type);
    if (p->cell_count + type->leaf_count > MAX_CELLS)
        REFUSE_LIMIT(p, declared->name, "the variables in scope hold more than %d numbers: use fewer",
                     MAX_CELLS);
    struct symbol *symbol = scope_declare(p, declared->name, SPACE_ORDINARY, SYMBOL_VARIABLE);
    symbol->type = type;
    symbol->is_const = declared->is_const;
    symbol->first_cell = p->cell_count;
    memset(&p->cells[p->cell_count], 0, type->leaf_count * sizeof *p->cells);
    p->cell_count += type->leaf_count;
    return (struct value){.at = declared->name, .type = type, .variable = symbol};
}

static node read_leaf(struct parser *p, const struct token *at, const struct symbol *variable, uint32_t leaf)
{
    uint32_t type = variable->type->leaves[leaf].type;
    if (variable->constants)
        return graph_constant(&p->graph, type, variable->constants[leaf]);
    if (p->cells[variable->first_cell + leaf])
        return p->cells[variable->first_cell + leaf];
    if (p->unevaluated)
        return graph_zero(&p->graph, type);
    char path[48];
    ctype_path(variable->type, leaf, path, sizeof path);
    REFUSE(p, at,
           "'%.*s%s' may be read before it is set: give it a value on every path, or where it is declared",
           SHOWN(variable->declared_at), path);
}

struct value variable_read(struct parser *p, struct value value)
{
    if (value.type->kind == CTYPE_ARRAY)
        REFUSE(p, value.at,
               "an array used whole is a pointer, and an operator has none: "
               "index it, or put it in a struct");
    if (!value.variable)
        return value;
    node *leaves = ALLOCATE(p, node, value.type->leaf_count);
    for (uint32_t i = 0; i < value.type->leaf_count; i++)
        leaves[i] = read_leaf(p, value.at, value.variable, value.first_leaf + i);
    p->variable_reads += value.variable->kind == SYMBOL_VARIABLE && !p->unevaluated;
    return (struct value){.at = value.at, .type = value.type, .leaves = leaves};
}

void variable_initialise(struct parser *p, struct value variable, const node *leaves)
{
    memcpy(&p->cells[variable.variable->first_cell + variable.first_leaf], leaves,
           variable.type->leaf_count * sizeof *leaves);
}

struct value variable_assign(struct parser *p, struct value target, struct value value)
{
    if (!target.variable)
        REFUSE(p, target.at, "this cannot be assigned to: write a variable, or a member or element of one");
    if (target.is_const || target.type->has_const_member)
        REFUSE(p, target.at, "'%.32s' is const here, or has a const member: change a copy that is not",
               target.at->word->text);
    if (target.type->kind == CTYPE_ARRAY)
        REFUSE(p, target.at, "an array cannot be assigned whole: assign each element, or put it in a struct");
    value = value_cast(p, value, target.type);
    variable_initialise(p, target, value.leaves);
    return value;
}

/* ---- Paths ---- */

/* The code after a return is run like any other, and only its result is ignored. */
void path_return(struct parser *p, struct value result)
{
    node *cells = &p->cells[CELL_RESULT];
    for (uint32_t i = 0; i < result.type->leaf_count; i++)
        cells[i] =
            cells[i] ? graph_apply(&p->graph, DO_select, p->cells[CELL_RETURNED], cells[i], result.leaves[i])
                     : result.leaves[i];
    p->cells[CELL_RETURNED] = graph_constant(&p->graph, SCAND_BOOL, (union scalar){1});
}

struct fork path_fork(struct parser *p, node condition)
{
    return (struct fork){condition, source_copy(&p->source, p->cells, p->cell_count, sizeof *p->cells)};
}

void path_otherwise(struct parser *p, struct fork fork)
{
    for (uint32_t i = 0; i < p->cell_count; i++) {
        node before = fork.other_cells[i];
        fork.other_cells[i] = p->cells[i];
        p->cells[i] = before;
    }
}

void path_join(struct parser *p, struct fork fork)
{
    struct graph *graph = &p->graph;
    const node *yes = fork.other_cells;
    node *no = p->cells;
    bool yes_goes_on =
        !graph_is_integer(graph, yes[CELL_RETURNED], 1) && !graph_is_integer(graph, fork.condition, 0);
    bool no_goes_on =
        !graph_is_integer(graph, no[CELL_RETURNED], 1) && !graph_is_integer(graph, fork.condition, 1);
    for (uint32_t i = 0; i < p->cell_count; i++) {
        if (yes[i] == no[i])
            continue;
        bool is_variable = i >= p->first_variable_cell;
        bool yes_counts = is_variable ? yes_goes_on : yes[i] != 0,
             no_counts = is_variable ? no_goes_on : no[i] != 0;
        if (yes_counts && no_counts)
            no[i] = yes[i] && no[i] ? graph_apply(graph, DO_select, fork.condition, yes[i], no[i]) : 0;
        else if (yes_counts)
            no[i] = yes[i];
    }
}
