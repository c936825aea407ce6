/* From a parsed file to an operator: finds the five functions, checks their types, and keeps what outlives
 * the parser. */
#include "common/operator/operator.h"

#include <stdlib.h>

#include "common/error.h"
#include "common/operator/parser.h"

static void *copy_out(struct parser *p, const void *items, size_t count, size_t size)
{
    void *copy = malloc(max_u64(count, 1) * size);
    if (!copy)
        source_fail_for_memory(&p->source);
    return memcpy(copy, items, count * size);
}

/* ---- The five functions ---- */

static const struct symbol *find_symbol(struct parser *p, const char *name)
{
    return lexer_word(&p->lexer, name, strlen(name))->symbols[SPACE_ORDINARY];
}

static const struct function *find_function(struct parser *p, const char *name)
{
    const struct symbol *symbol = find_symbol(p, name);
    if (symbol && !(symbol->function && symbol->function->body))
        REFUSE(p, symbol->declared_at,
               "'%s' has a meaning in an operator: define it as a function, or choose another name", name);
    return symbol ? symbol->function : NULL;
}

static bool takes(const struct function *function, uint32_t position, const struct ctype *type)
{
    return position < function->parameter_count && function->parameters[position].type == type;
}

/* The first function that has a say in it, which gives the accumulator's type; or else NULL. */
static const struct function *find_accumulator(const struct function *const *functions,
                                               const struct ctype **acc)
{
    static const enum user_function order[] = {USER_COMBINE, USER_LOAD, USER_STORE, USER_KEEP};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        const struct function *function = functions[order[i]];
        if (!function)
            continue;
        bool returns_it = order[i] < USER_STORE || function->parameter_count == 0;
        *acc = returns_it ? function->result : function->parameters[0].type;
        return function;
    }
    return NULL;
}

static void check_types(struct parser *p, const struct function *const *functions, const struct ctype *acc)
{
    const struct function *combine = functions[USER_COMBINE], *identity = functions[USER_IDENTITY],
                          *load = functions[USER_LOAD], *store = functions[USER_STORE];
    const char *name = acc->name;
    if (combine && (combine->parameter_count != 2 || !takes(combine, 0, acc) || !takes(combine, 1, acc)))
        REFUSE(p, combine->name,
               "combine takes two of what it returns: write %.32s combine(%.32s a, %.32s b)", name, name,
               name);
    if (identity && (identity->result != acc || identity->parameter_count != 0))
        REFUSE(p, identity->name,
               "identity takes nothing, and returns an accumulator: write %.32s identity(void)", name);
    if (load &&
        (load->result != acc || load->parameter_count != 1U + takes(load, 1, &ctype_scalars[SCAND_I64])))
        REFUSE(p, load->name,
               "load takes an element, and returns an accumulator: write %.32s load(T x) or "
               "%.32s load(T x, int64_t index)",
               name, name);
    if (store && (store->parameter_count != 1 || !takes(store, 0, acc)))
        REFUSE(p, store->name, "store takes one accumulator: write T store(%.32s a)", name);
}

/* A file with a combine needs no keep, so there the name may be anything else's, such as a helper's. */
static const struct function *find_keep(struct parser *p, bool has_combine)
{
    if (!has_combine)
        return find_function(p, "keep");
    const struct symbol *symbol = find_symbol(p, "keep");
    return symbol && symbol->function && symbol->function->body ? symbol->function : NULL;
}

static const struct function *check_keep(struct parser *p, const struct function *keep,
                                         const struct ctype *in, bool has_combine)
{
    if (!keep ||
        (keep->result == &ctype_scalars[SCAND_BOOL] && keep->parameter_count == 1 && takes(keep, 0, in)))
        return keep;
    if (!has_combine)
        REFUSE(p, keep->name, "keep takes an input element, and returns a bool: write bool keep(%.32s x)",
               in->name);
    return NULL;
}

/* No job runs keep together with the others. */
static void check_total(struct parser *p, const struct function *const *functions)
{
    uint32_t total = 0;
    for (int i = 0; i < USER_KEEP; i++)
        if (functions[i] && (total += functions[i]->written) > USER_OP_MAX_OPERATIONS)
            REFUSE_LIMIT(p, functions[i]->name,
                         "combine, identity, load and store together have more than %d operations once their "
                         "calls are inlined: do less in them",
                         USER_OP_MAX_OPERATIONS);
}

/* What stands in for a function that the file does not define. */
static struct routine default_routine(struct parser *p, enum user_function which, const struct ctype *acc)
{
    const struct ctype *result = which == USER_KEEP ? &ctype_scalars[SCAND_BOOL] : acc;
    node leaves[USER_OP_MAX_SIZE];
    graph_start(&p->graph, &p->source);
    for (uint32_t i = 0; i < result->leaf_count; i++)
        leaves[i] = which == USER_IDENTITY || which == USER_KEEP
                        ? graph_zero(&p->graph, result->leaves[i].type)
                        : graph_input(&p->graph, result->leaves[i].type, i);
    return graph_extract(&p->graph, leaves, result->leaf_count);
}

static bool computes_floats(const struct routine *routine)
{
    for (uint32_t i = 0; i < routine->length; i++) {
        const struct instruction *instruction = &routine->instructions[i];
        if (operation_infos[instruction->operation].operand_count > 0 &&
            instruction->operation != DO_select && type_info(instruction->result_type)->class == TYPE_FLOAT)
            return true;
    }
    return false;
}

/* Which of two NaNs arithmetic passes on depends on which compiled copy of it ran. For the same bits every
 * time, store gives only one NaN. */
static struct routine settle_nans(struct parser *p, const struct routine *store, const struct ctype *acc)
{
    struct graph *graph = &p->graph;
    node inputs[USER_OP_MAX_SIZE], results[USER_OP_MAX_SIZE];
    graph_start(graph, &p->source);
    for (uint32_t i = 0; i < acc->leaf_count; i++)
        inputs[i] = graph_input(graph, acc->leaves[i].type, i);
    graph_call(graph, store, 0, inputs, results);
    for (uint32_t i = 0; i < store->result_count; i++) {
        node x = results[i];
        uint32_t type = graph->nodes[x].result_type;
        if (type_info(type)->class != TYPE_FLOAT)
            continue;
        node nan =
            graph_constant(graph, type, (union scalar){type == SCAND_F32 ? 0x7fc00000 : 0x7ff8000000000000});
        results[i] = graph_apply(graph, DO_select, graph_apply(graph, DO_ne, x, x, 0), nan, x);
    }
    return graph_extract(graph, results, store->result_count);
}

static void save_routine(struct parser *p, struct routine routine, struct routine *kept)
{
    *kept = routine;
    kept->instructions = NULL; /* so that a failure frees nothing of the parser's */
    kept->results = NULL;
    kept->instructions = copy_out(p, routine.instructions, routine.length, sizeof *routine.instructions);
    kept->results = copy_out(p, routine.results, routine.result_count, sizeof *routine.results);
}

static void save_routines(struct parser *p, const struct function *const *functions, const struct ctype *acc,
                          struct user_op *op)
{
    bool makes_nans = false;
    for (enum user_function i = 0; i < USER_FUNCTIONS; i++) { /* only keep comes after store */
        struct routine routine = functions[i] ? functions[i]->routine : default_routine(p, i, acc);
        makes_nans |= computes_floats(&routine);
        save_routine(p, i == USER_STORE && makes_nans ? settle_nans(p, &routine, acc) : routine,
                     &op->routines[i]);
    }
}

/* ---- The operator ---- */

static struct user_type describe(struct parser *p, const struct function *user, const struct ctype *type)
{
    struct user_leaf *leaves = ALLOCATE(p, struct user_leaf, type->leaf_count);
    for (uint32_t i = 0; i < type->leaf_count; i++) {
        char dotted[1 + sizeof leaves->path] = "";
        if (!ctype_path(type, i, dotted, sizeof dotted))
            REFUSE_LIMIT(p, user->name,
                         "the member '%.32s...' has a full name of more than %d characters: shorten it",
                         dotted + 1, USER_OP_MAX_PATH);
        leaves[i] = (struct user_leaf){.type = type->leaves[i].type, .offset = type->leaves[i].offset};
        memcpy(leaves[i].path, dotted + 1, sizeof leaves->path);
    }
    return (struct user_type){type->size, type->alignment, type->leaf_count,
                              copy_out(p, leaves, type->leaf_count, sizeof *leaves)};
}

static void build(struct parser *p, struct user_op *op)
{
    static const char *const names[USER_KEEP] = {"combine", "identity", "load", "store"};
    const struct function *functions[USER_FUNCTIONS];
    for (int i = 0; i < USER_KEEP; i++)
        functions[i] = find_function(p, names[i]);
    const struct function *combine = functions[USER_COMBINE], *load = functions[USER_LOAD],
                          *store = functions[USER_STORE];
    functions[USER_KEEP] = find_keep(p, combine);
    const struct ctype *acc;
    const struct function *first = find_accumulator(functions, &acc);
    if (!first)
        source_fail(&p->source, SCAND_ERR_INVALID, p->source.text,
                    "the file has no function 'combine', 'load', 'store' or 'keep': write one such as "
                    "int combine(int a, int b) to scan, or bool keep(int x) to select");
    check_types(p, functions, acc);
    const struct ctype *in = load ? load->parameters[0].type : acc;
    functions[USER_KEEP] = check_keep(p, functions[USER_KEEP], in, combine);
    check_total(p, functions);

    op->acc = describe(p, first, acc);
    op->in = describe(p, load ? load : first, in);
    op->out = store ? describe(p, store, store->result) : describe(p, first, acc);
    op->has_combine = combine;
    op->has_identity = functions[USER_IDENTITY];
    op->has_keep = functions[USER_KEEP];
    op->load_takes_index = load && load->parameter_count == 2;
    save_routines(p, functions, acc, op);
    op->text = user_op_emit(op);
    if (!op->text)
        source_fail_for_memory(&p->source);
}

/* Takes a copy of the text, with the zero byte at its end that the lexer relies on. */
static void open_source(struct source *source, const char *text, size_t size)
{
    source->text = source->reached = text;
    source->end = text + size;
    if (size > USER_OP_MAX_SOURCE)
        source_fail(source, SCAND_ERR_LIMIT, text + USER_OP_MAX_SOURCE,
                    "the file has more than %d KiB: remove what the operator does not need",
                    USER_OP_MAX_SOURCE / 1024);
    char *copy = memcpy(source_allocate(source, size + 1, 1), text, size);
    source->text = source->reached = copy + (strncmp(copy, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    source->end = copy + size;
    source->hash_seed = hash_mix(now_ns(), (uintptr_t)copy);
}

static int compile(struct parser *p, const char *source, size_t size, struct user_op *op, scand_error *err)
{
    if (setjmp(p->source.escape))
        return fail(err, p->source.error.code, "%s", p->source.error.message);
    open_source(&p->source, size ? source : "", size);
    parse_file(p);
    build(p, op);
    return 0;
}

int user_op_create(const char *file_name, const char *source, size_t size, struct user_op **out,
                   scand_error *err)
{
    struct parser *p = calloc(1, sizeof *p);
    struct user_op *op = p ? calloc(1, sizeof *op) : NULL;
    if (!op) {
        free(p);
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for an operator");
    }
    p->source.file_name = file_name;
    int status = compile(p, source, size, op, err);
    source_release(&p->source);
    free(p);
    if (status < 0)
        user_op_destroy(op);
    else
        *out = op;
    return status;
}

size_t user_op_footprint(const struct user_op *op)
{
    size_t bytes = sizeof *op + strlen(op->text) + 1;
    for (enum user_role role = 0; role < USER_ROLES; role++)
        bytes += user_op_type(op, role)->leaf_count * sizeof(struct user_leaf);
    for (const struct routine *routine = op->routines; routine < op->routines + USER_FUNCTIONS; routine++)
        bytes += routine->length * sizeof *routine->instructions +
                 routine->result_count * sizeof *routine->results;
    return bytes;
}

void user_op_destroy(struct user_op *op)
{
    if (!op)
        return;
    for (int i = 0; i < USER_FUNCTIONS; i++) {
        free(op->routines[i].instructions);
        free(op->routines[i].results);
    }
    free(op->in.leaves);
    free(op->acc.leaves);
    free(op->out.leaves);
    free(op->text);
    free(op);
}
