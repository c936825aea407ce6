#include "daemon/gpu/program.h"

#include <stdio.h>

struct kernel_spec kernel_spec_of(const struct plan *plan)
{
    return (struct kernel_spec){
        .op = plan->op, .types = plan->types, .skip_nan = plan->skip_nan, .writes_scan = plan->out.buffer};
}

bool kernel_spec_equal(const struct kernel_spec *a, const struct kernel_spec *b)
{
    return a->op == b->op && a->types.in == b->types.in && a->types.acc == b->types.acc &&
           a->types.out == b->types.out && a->skip_nan == b->skip_nan && a->writes_scan == b->writes_scan;
}

void program_write(const struct kernel_spec *spec, struct program *program)
{
    const struct type_info *in = type_info(spec->types.in), *acc = type_info(spec->types.acc),
                           *out = type_info(spec->types.out);
    snprintf(program->kernel, sizeof program->kernel, "line");
    snprintf(program->title, sizeof program->title, "%s %s of %s in %s to %s%s", spec->op->name,
             spec->writes_scan ? "scan" : "reduce", in->name, acc->name, out->name,
             spec->skip_nan ? ", skipping NaN" : "");
    snprintf(program->text, sizeof program->text,
             "#define FOLD %s\n"
             "#define IN %s\n"
             "#define ACC %s\n"
             "#define OUT %s\n"
             "#define SKIP_NAN %d\n"
             "#define OF_TRUTH %d\n"
             "#define POSITIONS %d\n"
             "#define WRITES_SCAN %d\n"
             "#include \"simt.h\"\n"
             "#include \"builtin.h\"\n"
             "#include \"line.cu\"\n",
             spec->op->fold_token, in->token, acc->token, out->token, spec->skip_nan,
             !!(spec->op->rules & OP_OF_TRUTH), !!(spec->op->rules & OP_POSITIONS), spec->writes_scan);
}
