#include "client/lib/blocking/lending.h"

#include "client/lib/handles/buffer.h"
#include "client/lib/handles/driver.h"
#include "common/error.h"
#include "common/job/job.h"

/* As cudaMemcpy does, so that kernels launched before the call have run. */
static int await_default_stream(const struct cu *cu, void *context, scand_error *err)
{
    void *previous = cu_enter(cu, context);
    int status = CU(cu, err, StreamSynchronize, NULL);
    cu->CtxSetCurrent(previous);
    return status;
}

static int lend_view(scand_client *client, struct view *view, scand_array *array, struct job_loans *loans,
                     scand_error *err)
{
    scand_buffer *buffer;
    uint64_t offset;
    scand_error cause;
    int status =
        scand_buffer_lend(client, pointer_to(view->begin), view->end - view->begin, &buffer, &offset, &cause);
    if (status < 0)
        return fail(err, status, "%s: %s", view->name, cause.message);
    view->buffer = loans->buffers[loans->count++] = buffer;
    uint64_t start = view->begin - offset;
    view->offset -= start;
    view->begin -= start;
    view->end -= start;
    *array = (scand_array){buffer, view->offset, array->strides, .type = array->type};
    return 0;
}

int job_lend(scand_client *client, scand_job *job, struct operand_table *table, struct job_loans *loans,
             scand_error *err)
{
    const struct cu *cu = cu_if_loaded();
    void *context = NULL;
    if (!cu)
        return 0;
    for (struct operand_row *row = table->rows; row < table->rows + table->row_count; row++) {
        struct view *view = &row->view;
        if (view->buffer != ADDRESS_SPACE || !view_has_bytes(view))
            continue;
        /* Negative strides may lead out of the allocation, and then only the first element tells. */
        struct cu_pointer pointer = cu_describe(cu, view->offset);
        if (!pointer.is_on_gpu)
            continue;
        int status = lend_view(client, view, job_operand(job, row->role, row->field), loans, err);
        if (status < 0)
            return status;
        const struct gpu_mapping *mapping = loans->buffers[loans->count - 1]->mapping;
        context = mapping ? gpu_mapping_context(mapping) : pointer.context;
    }
    return loans->count ? await_default_stream(cu, context, err) : 0;
}

void job_recall(struct job_loans *loans)
{
    while (loans->count > 0)
        scand_buffer_destroy(loans->buffers[--loans->count]);
}
