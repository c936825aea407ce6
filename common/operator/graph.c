#include "common/operator/graph.h"

#include <string.h>

_Static_assert(sizeof(struct instruction) == 3 * sizeof(uint64_t), "hashed and compared as three words");

/* ---- Sharing ---- */

static node *find_place(const struct graph *graph, const struct instruction *wanted)
{
    uint64_t words[3], hash = graph->source->hash_seed;
    memcpy(words, wanted, sizeof words);
    for (size_t i = 0; i < 3; i++)
        hash = hash_mix(hash, words[i]);
    for (;; hash++) {
        node *place = &graph->table[hash & (2 * graph->capacity - 1)];
        if (!*place || memcmp((const void *)&graph->nodes[*place], words, sizeof words) == 0)
            return place;
    }
}

static void reserve(struct graph *graph, uint32_t capacity)
{
    const struct instruction *old = graph->nodes;
    graph->nodes = source_allocate(graph->source, capacity, sizeof *graph->nodes);
    graph->table = source_allocate(graph->source, capacity, 2 * sizeof *graph->table);
    graph->capacity = capacity;
    for (node n = 1; n < graph->count; n++) {
        graph->nodes[n] = old[n];
        *find_place(graph, &old[n]) = n;
    }
}

static node share(struct graph *graph, struct instruction instruction)
{
    source_spend(graph->source, 1);
    if (graph->count == graph->capacity)
        reserve(graph, 2 * graph->capacity);
    node *place = find_place(graph, &instruction);
    if (!*place) {
        *place = graph->count++;
        graph->nodes[*place] = instruction;
    }
    return *place;
}

void graph_start(struct graph *graph, struct source *source)
{
    *graph = (struct graph){.source = source, .count = 1};
    reserve(graph, 8);
}

static node share_leaf(struct graph *graph, enum operation operation, uint32_t type, bool is_truth,
                       union scalar immediate)
{
    uint8_t held = (uint8_t)promoted_type(type);
    return share(graph, (struct instruction){(uint8_t)operation, held, held, is_truth, {0}, immediate});
}

node graph_constant(struct graph *graph, uint32_t type, union scalar value)
{
    return share_leaf(graph, DO_constant, type, promoted_type(type) == SCAND_I32 && value.u32 <= 1, value);
}

node graph_input(struct graph *graph, uint32_t type, uint32_t number)
{
    return share_leaf(graph, DO_input, type, type == SCAND_BOOL, (union scalar){number});
}

/* ---- Operations ---- */

static bool gives_truth(const struct graph *graph, enum operation operation, node a, node b, node c)
{
    const struct instruction *nodes = graph->nodes;
    switch (operation) {
    case DO_eq:
    case DO_ne:
    case DO_lt:
    case DO_le:
        return true;
    case DO_and:
    case DO_or:
    case DO_xor:
        return nodes[a].is_truth && nodes[b].is_truth;
    case DO_select:
        return nodes[b].is_truth && nodes[c].is_truth;
    default:
        return false;
    }
}

/* The result, if no new operation is needed for it; otherwise 0. */
static node simplify(struct graph *graph, enum operation operation, node a, node b, node c)
{
    const struct instruction *nodes = graph->nodes;
    if (operation == DO_select) {
        if (b == c || graph_is_constant(graph, a))
            return nodes[a].immediate.i32 ? b : c;
        return graph_is_integer(graph, b, 1) && graph_is_integer(graph, c, 0) ? a : 0;
    }
    if (operation == DO_ne && nodes[a].is_truth && graph_is_integer(graph, b, 0))
        return a;
    if (!graph_is_constant(graph, a) || (b && !graph_is_constant(graph, b)) ||
        (c && !graph_is_constant(graph, c)) || operation_infos[operation].cost == COST_APPROXIMATE)
        return 0;
    const struct definition *definition = &operation_definitions[operation][nodes[a].result_type];
    if (operation_infos[operation].cost == COST_LOOPING)
        source_spend(graph->source, 200); /* it may take a turn for each bit of the exponents' difference */
    return graph_constant(graph, definition->result_type,
                          definition->apply(nodes[a].immediate, nodes[b].immediate, nodes[c].immediate));
}

static node share_operation(struct graph *graph, enum operation operation, node a, node b, node c)
{
    uint8_t type = graph->nodes[operation == DO_select ? b : a].result_type;
    return share(graph,
                 (struct instruction){.operation = (uint8_t)operation,
                                      .type = type,
                                      .result_type = operation_definitions[operation][type].result_type,
                                      .is_truth = gives_truth(graph, operation, a, b, c),
                                      .operands = {a, b, c}});
}

/* Where both arms choose between the same two values, it chooses between their conditions instead. An
 * operator that returns one of its two structs then costs one selection for each leaf. */
static node add_operation(struct graph *graph, enum operation operation, node a, node b, node c)
{
    struct instruction yes = graph->nodes[b], no = graph->nodes[c];
    if (operation == DO_select && yes.operation == DO_select && no.operation == DO_select &&
        yes.operands[1] == no.operands[1] && yes.operands[2] == no.operands[2]) {
        a = share_operation(graph, DO_select, a, yes.operands[0], no.operands[0]);
        b = yes.operands[1];
        c = yes.operands[2];
    }
    return share_operation(graph, operation, a, b, c);
}

static void count_written(struct graph *graph, uint32_t operations)
{
    graph->written += operations;
    if (graph->written > USER_OP_MAX_OPERATIONS)
        source_fail(graph->source, SCAND_ERR_LIMIT, graph->source->reached,
                    "this function has more than %d operations once its calls are inlined: "
                    "do less in it, and keep a result that is needed twice in a variable",
                    USER_OP_MAX_OPERATIONS);
}

node graph_apply(struct graph *graph, enum operation operation, node a, node b, node c)
{
    node simple = simplify(graph, operation, a, b, c);
    if (simple)
        return simple;
    count_written(graph, 1);
    return add_operation(graph, operation, a, b, c);
}

static node copy_instruction(struct graph *graph, const struct instruction *original, const node *copies)
{
    node operands[3] = {0};
    for (uint32_t i = 0; i < operation_infos[original->operation].operand_count; i++)
        operands[i] = copies[original->operands[i]];
    node simple = simplify(graph, original->operation, operands[0], operands[1], operands[2]);
    return simple ? simple : add_operation(graph, original->operation, operands[0], operands[1], operands[2]);
}

void graph_call(struct graph *graph, const struct routine *routine, uint32_t written, const node *inputs,
                node *results)
{
    count_written(graph, written + 1);
    node *copies = source_allocate(graph->source, routine->length, sizeof *copies);
    for (uint32_t i = 0; i < routine->length; i++) {
        const struct instruction *original = &routine->instructions[i];
        if (original->operation == DO_input)
            copies[i] = inputs[original->immediate.u32];
        else if (original->operation == DO_constant)
            copies[i] = share(graph, *original);
        else
            copies[i] = copy_instruction(graph, original, copies);
    }
    for (uint32_t i = 0; i < routine->result_count; i++)
        results[i] = copies[routine->results[i]];
}

/* ---- Extracting ---- */

/* Appends an instruction if its operands are there, and otherwise returns the first that is not.
 * `lengths` holds, for each node that is there, the routine's length once it had been appended. */
static node append(struct routine *routine, const struct graph *graph, node n, uint32_t *lengths)
{
    struct instruction instruction = graph->nodes[n];
    const struct operation_info *info = &operation_infos[instruction.operation];
    for (uint32_t i = 0; i < info->operand_count; i++) {
        if (!lengths[instruction.operands[i]])
            return instruction.operands[i];
        instruction.operands[i] = lengths[instruction.operands[i]] - 1;
    }
    routine->instructions[routine->length++] = instruction;
    routine->cost += info->cost;
    lengths[n] = routine->length;
    return 0;
}

struct routine graph_extract(struct graph *graph, const node *results, uint32_t count)
{
    struct source *source = graph->source;
    struct routine routine = {
        .result_count = count,
        .instructions = source_allocate(source, graph->count, sizeof *routine.instructions),
        .results = source_allocate(source, count, sizeof *routine.results),
    };
    uint32_t *lengths = source_allocate(source, graph->count, sizeof *lengths);
    node *waiting = source_allocate(source, graph->count, sizeof *waiting);
    for (uint32_t i = 0; i < count; i++) {
        waiting[0] = results[i];
        for (uint32_t depth = !lengths[results[i]]; depth > 0;) {
            node missing = append(&routine, graph, waiting[depth - 1], lengths);
            if (missing)
                waiting[depth++] = missing;
            else
                depth--;
        }
        routine.results[i] = lengths[results[i]] - 1;
    }
    return routine;
}
