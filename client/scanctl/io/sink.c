#include "client/scanctl/io/sink.h"

#include "client/scanctl/binary/npy.h"
#include "client/scanctl/support/progress.h"
#include "client/scanctl/support/spool.h"
#include "common/util.h"

int sink_open(struct output_sink *sink, struct output *output, const struct layout *layout, unsigned flags,
              scand_error *err)
{
    *sink = (struct output_sink){.output = output, .layout = *layout, .flags = flags};
    bool is_text = output->format == FORMAT_TEXT;
    bool must_seek = flags & SINK_ANY_ORDER || (flags & SINK_OPEN_LENGTH && output->format == FORMAT_NPY);
    uint64_t size;
    if (flags & SINK_OPEN_LENGTH ||
        __builtin_mul_overflow(layout_count(layout), layout->element->size, &size))
        size = UINT64_MAX;
    if (flags & SINK_HOLD_BACK || (must_seek && (is_text || !output_can_seek(output))))
        return spool_open(size, &sink->spool, err);
    sink->seeks = must_seek;
    return flags & SINK_SURE_LENGTH && !is_text ? output_reserve(output, size, err) : 0;
}

/* ---- To the output. These return false and set errno. ---- */

/* The header waits for the first piece, so that a job that fails at once writes nothing. */
static bool begin(struct output_sink *sink)
{
    FILE *file = sink->output->file;
    sink->has_begun = true;
    sink->header_start = ftello(file);
    if (!output_begin(sink->output, &sink->layout))
        return false;
    sink->data_start = ftello(file);
    return true;
}

static bool seek_element(const struct output_sink *sink, uint64_t index)
{
    off_t place = sink->data_start + (off_t)(index * sink->layout.element->size);
    return !sink->seeks || fseeko(sink->output->file, place, SEEK_SET) == 0;
}

static bool deliver(struct output_sink *sink, uint64_t first, uint64_t count, void *data)
{
    return (sink->has_begun || begin(sink)) && seek_element(sink, first) &&
           output_put(sink->output, &(struct ndarray){sink->layout, data}, NULL, first, count);
}

/* A vector's header has the same size whatever its length. */
static bool correct_header(struct output_sink *sink)
{
    FILE *file = sink->output->file;
    return fseeko(file, sink->header_start, SEEK_SET) == 0 && npy_write_header(file, &sink->layout);
}

/* ---- Pieces ---- */

int sink_put(struct output_sink *sink, uint64_t first, uint64_t count, void *data, scand_error *err)
{
    uint32_t size = sink->layout.element->size;
    if (!sink->spool)
        return deliver(sink, first, count, data) && fflush(sink->output->file) == 0 ? 0 : output_failed(err);
    if (fseeko(sink->spool, (off_t)(first * size), SEEK_SET) < 0 ||
        fwrite(data, size, count, sink->spool) != count)
        return spool_failed(err);
    return 0;
}

static int empty_spool(struct output_sink *sink, scand_error *err)
{
    _Alignas(TYPE_MAX_SIZE) char block[256 * KIB];
    uint32_t size = sink->layout.element->size;
    if (fseeko(sink->spool, 0, SEEK_SET) < 0)
        return spool_failed(err);
    progress_phase("writing", layout_size(&sink->layout));
    for (uint64_t first = 0, count; (count = fread(block, size, sizeof block / size, sink->spool));
         first += count) {
        if (!deliver(sink, first, count, block))
            return output_failed(err);
        progress_advance(count * size);
    }
    return ferror(sink->spool) ? spool_failed(err) : 0;
}

int sink_finish(struct output_sink *sink, const struct layout *layout, scand_error *err)
{
    sink->layout = *layout;
    int status = sink->spool ? empty_spool(sink, err) : 0;
    if (status < 0)
        return status;
    bool guessed = sink->seeks && sink->flags & SINK_OPEN_LENGTH;
    /* A descriptor is left at the end, for whoever writes to it next. */
    if ((guessed && !correct_header(sink)) || !seek_element(sink, layout_count(layout)) ||
        fflush(sink->output->file) != 0)
        return output_failed(err);
    return 0;
}

void sink_close(struct output_sink *sink)
{
    if (sink->spool)
        fclose(sink->spool);
    sink->spool = NULL;
}
