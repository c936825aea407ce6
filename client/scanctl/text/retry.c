#include "client/scanctl/text/retry.h"

#include <stdlib.h>

#include "client/scanctl/text/text.h"

enum { DEPTH_MAX = 3 };

static bool is_read(const char *text, const struct text_options *options)
{
    struct table table;
    struct layout layout;
    void *data =
        text_measure(&table, text, options, &layout, NULL) == 0 ? malloc(layout_size(&layout) + 1) : NULL;
    bool is_done = data && table.rows && values_parse(&table, layout.element, data, NULL, NULL) == 0;
    free(data);
    text_close(&table);
    return is_done;
}

static bool retry(const struct table *table, struct text_options options)
{
    struct retry_state retry = {.depth = options.retry ? options.retry->depth + 1 : 1};
    options.retry = &retry;
    options.empty_is_nan = options.can_skip_missing; /* missing values have advice of their own */
    bool works = retry.depth <= DEPTH_MAX && (is_read(table->text, &options) || retry.has_advice);
    if (works)
        table_advised(table, 0);
    return works;
}

bool retry_with_options(const struct table *table, const struct table_options *given)
{
    struct text_options options = *table->options;
    options.table = given;
    return table->options->table && retry(table, options);
}

bool retry_with_type(const struct table *table, uint32_t type)
{
    struct text_options options = *table->options;
    options.element = element_of_type(type);
    options.type_option = NULL; /* if this type fails, no other is tried */
    return table->options->type_option && retry(table, options);
}
