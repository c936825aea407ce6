/* What other tools call our commands, options, operators, types and engines. Such a word only leads to a
 * suggestion. It is never accepted, so that each thing has one spelling. */
#include <string.h>
#include <strings.h>

#include "client/scanctl/support/subcommand.h"
#include "common/util.h"

static const struct {
    const char *name, *words[8];
} synonyms[] = {
    {"scan", {"cumsum", "cumprod", "cummax", "cummin", "accumulate", "prefix", "prefix-sum"}},
    {"reduce", {"sum", "total", "fold", "aggregate", "min", "max", "count"}},
    {"select", {"filter", "compress", "where", "compact", "copy_if", "nonzero", "flatnonzero"}},
    {"take", {"gather", "permute", "reorder"}},
    {"repeat", {"expand", "replicate"}},
    {"op", {"check", "operator"}},
    {"run", {"exec", "start", "launch"}},
    {"status", {"info", "stats", "ps", "top"}},
    {"bench", {"benchmark", "speed", "perf"}},
    {"doctor", {"diagnose", "health"}},

    {"op", {"func", "function"}},
    {"init", {"initial", "start", "seed"}},
    {"mask", {"flags", "stencil", "condition"}},
    {"index", {"indices", "indexes"}},
    {"axis", {"dim", "dimension"}},
    {"type", {"in-type", "input-type"}},
    {"out-type", {"output-type"}},
    {"column", {"field", "c", "f"}},
    {"group-column", {"by", "group-by", "groupby"}},
    {"fill", {"ffill", "forward-fill", "fillna", "locf"}},
    {"separator", {"delimiter", "delim", "d"}},
    {"header", {"skip", "skiprows", "skip-rows", "skip-lines"}},
    {"footer", {"skipfooter", "skip-footer"}},
    {"unit", {"currency", "percent"}},
    {"missing", {"na", "na-values", "null", "nodata"}},
    {"ignore-case", {"case-insensitive", "i"}},
    {"encoding", {"charset"}},
    {"skip-nan", {"ignore-nan", "dropna"}},
    {"engine", {"device", "backend", "gpu", "cpu"}},
    {"verbose", {"v"}},

    {"sum", {"add", "plus", "+", "total", "cumsum"}},
    {"prod", {"product", "mul", "multiply", "times", "*", "cumprod"}},
    {"min", {"minimum", "least", "cummin"}},
    {"max", {"maximum", "greatest", "cummax"}},
    {"and", {"bitwise_and", "bit_and", "&"}},
    {"or", {"bitwise_or", "bit_or", "|"}},
    {"xor", {"bitwise_xor", "bit_xor", "^"}},
    {"any", {"logical_or"}},
    {"all", {"logical_and"}},
    {"count", {"count_nonzero", "nnz"}},
    {"argmin", {"idxmin", "minloc"}},
    {"argmax", {"idxmax", "maxloc"}},
    {"mean", {"average", "avg"}},
    {"logsumexp", {"logaddexp", "logcumsumexp", "lse"}},

    /* NumPy's i4 and f8 count bytes. */
    {"bool", {"boolean", "logical"}},
    {"i8", {"int8", "int8_t", "i1", "char"}},
    {"i16", {"int16", "int16_t", "i2", "short"}},
    {"i32", {"int32", "int32_t", "i4", "int"}},
    {"i64", {"int64", "int64_t", "long", "integer"}},
    {"u8", {"uint8", "uint8_t", "u1", "byte"}},
    {"u16", {"uint16", "uint16_t", "u2"}},
    {"u32", {"uint32", "uint32_t", "u4", "uint", "unsigned"}},
    {"u64", {"uint64", "uint64_t", "size_t"}},
    {"f16", {"float16", "fp16", "f2", "half"}},
    {"bf16", {"bfloat16"}},
    {"f32", {"float32", "fp32", "f4", "float", "single"}},
    {"f64", {"float64", "fp64", "f8", "double", "real"}},
    {"c64", {"complex64", "c8"}},
    {"c128", {"complex128", "c16", "complex"}},

    {"cpu", {"host"}},
    {"gpu", {"cuda", "device", "nvidia"}},
};

static bool is_synonym(const char *word, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        for (size_t j = 0; j < COUNT_OF(synonyms[i].words) && synonyms[i].words[j]; j++)
            if (strcmp(synonyms[i].name, name) == 0 && strcasecmp(synonyms[i].words[j], word) == 0)
                return true;
    return false;
}

bool consider_with_synonyms(struct suggestion *suggestion, const char *name)
{
    if (!is_synonym(suggestion->typed, name))
        return suggestion_consider(suggestion, name);
    *suggestion = (struct suggestion){suggestion->typed, .nearest = name};
    return true;
}
