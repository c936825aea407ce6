/* A chunk is a number of whole lines, or a piece of one long line, which a carry joins to the piece before.
 * Its bounds depend on the job alone, never on how its bytes arrive, and so do the result's bits.
 *
 * Each worker takes a chunk through three stages: it reads it, has the daemon compute it, and writes it.
 * A stage admits one chunk at a time, in order, so several workers overlap the stages and one is enough. */
#include "client/scanctl/job/stream.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "client/scanctl/io/binary.h"
#include "client/scanctl/support/progress.h"
#include "client/scanctl/support/report.h"
#include "common/util.h"

enum {
    WORKERS = 4,
    CHUNK_ELEMENTS = 1 << 20, /* enough for the daemon to share among its threads */
    CHUNK_BYTES = 8 * MIB,    /* in each of a chunk's arrays, of which there are four at most */
    PAGE = 4096,
    PIPE_BYTES = MIB,
};

#define WHOLE_INPUT UINT64_MAX /* the length of a line that is the only one */

/* ---- Chunks. A segment counts as a line. ---- */

struct geometry {
    uint64_t line_length;
    uint64_t capacity; /* elements in a full chunk */
    bool cuts_lines, goes_backwards;
};

struct chunk {
    uint64_t first, length;
    uint64_t first_line;
    bool starts_line, ends_line;
};

static struct geometry geometry_of(const struct computation *c)
{
    const struct layout *layout = &c->input.layout;
    uint64_t line_length = c->options.segment_length;
    if (!line_length)
        line_length = layout->rank > 1 && layout->extents[c->job.axis] < layout_count(layout)
                          ? layout->extents[c->job.axis]
                          : WHOLE_INPUT;
    uint64_t widest = max_u64(binary_stored_size(&c->input), max_u64(layout->element->size, c->result->size));
    uint64_t capacity = min_u64(CHUNK_ELEMENTS, CHUNK_BYTES / widest);
    if (line_length <= capacity)
        return (struct geometry){line_length, .capacity = capacity / line_length * line_length};
    bool has_pieces = c->input.length_is_open || layout_count(layout) > capacity;
    return (struct geometry){line_length, capacity, .cuts_lines = true,
                             .goes_backwards = has_pieces && c->job.flags & SCAND_REVERSE};
}

/* The chunk that comes when `done` of `count` elements are. Lines come in the file's order, always. */
static struct chunk chunk_after(const struct geometry *geometry, uint64_t done, uint64_t count)
{
    struct chunk chunk = {.first = done,
                          .length = min_u64(geometry->capacity, count - done),
                          .first_line = done / geometry->line_length,
                          .starts_line = true,
                          .ends_line = true};
    if (!geometry->cuts_lines)
        return chunk;
    uint64_t behind = done % geometry->line_length,
             ahead = min_u64(geometry->line_length - behind, count - done);
    chunk.length = min_u64(chunk.length, ahead);
    chunk.starts_line = behind == 0;
    chunk.ends_line = chunk.length == ahead;
    if (geometry->goes_backwards)
        chunk.first = done - behind + ahead - chunk.length;
    return chunk;
}

static uint64_t element_count(const struct input *input)
{
    return input->length_is_open ? UINT64_MAX : layout_count(&input->layout);
}

bool stream_suits(const struct computation *c)
{
    const struct input *input = &c->input;
    if (input->format == FORMAT_TEXT || element_count(input) == 0 || !binary_is_in_order(input) ||
        !layout_is_row_major(&input->layout))
        return false;
    for (uint32_t axis = c->job.axis + 1; axis < input->layout.rank; axis++)
        if (input->layout.extents[axis] > 1)
            return false;
    /* The index runs on across segments, and a job of segments takes no first_index. */
    return c->options.cut == BY_NOTHING ||
           (c->options.cut == BY_LENGTH && !(c->user.op && c->user.op->load_takes_index));
}

/* ---- Preparing the files ---- */

/* As after 1<>FILE, where results would overwrite what has yet to be read. */
static bool writes_into_input(const struct computation *c, const struct output *output)
{
    return output->name && !*output->target && c->input.can_seek && output_is_file(output, c->input.file);
}

int stream_prepare(struct computation *c)
{
    scand_error err;
    bool backwards = geometry_of(c).goes_backwards;
    if (((backwards && !c->input.can_seek) || writes_into_input(c, &c->scanned) ||
         writes_into_input(c, &c->totals)) &&
        binary_spool(&c->input, UINT64_MAX, &err) < 0)
        return file_failed(c->input.name, &err);
    operands_lay_out(c);

    unsigned length = c->input.can_seek ? SINK_SURE_LENGTH : c->input.length_is_open ? SINK_OPEN_LENGTH : 0;
    struct layout totals = operands_totals_layout(c);
    bool may_mingle = c->scanned.name && !*c->scanned.target && !*c->totals.target;
    if (c->scanned.name && sink_open(&c->scanned_sink, &c->scanned, &c->operands[SCANNED].layout,
                                     length | (geometry_of(c).goes_backwards ? SINK_ANY_ORDER : 0), &err) < 0)
        return file_failed(c->scanned.name, &err);
    if (c->totals.name &&
        sink_open(&c->totals_sink, &c->totals, &totals,
                  (c->options.cut ? length : 0) | (may_mingle ? SINK_HOLD_BACK : 0), &err) < 0)
        return file_failed(c->totals.name, &err);
    return 0;
}

/* ---- The three stages ---- */

enum stage { READ, COMPUTE, WRITE, STAGES };

struct stream {
    struct computation *c;
    struct geometry geometry;
    uint64_t buffer_size,
        offsets[ROLE_LIMIT]; /* of each worker's buffer, which starts with room for a carry */
    uint64_t scratch_size;

    /* These belong to whoever has the turn to read. */
    uint64_t done;
    size_t worker_count;
    struct worker {
        struct stream *stream;
        pthread_t thread;
        scand_buffer *buffer;
        void *scratch;
    } workers[WORKERS];

    atomic_bool has_failed;
    atomic_uint_fast64_t next_number;
    pthread_mutex_t lock;
    pthread_cond_t turned;
    uint64_t turns[STAGES]; /* the number of the chunk that each stage admits */
};

/* Only the first failure is told. `name` is that of the file at fault, or NULL. */
static void fail_stream(struct stream *stream, const char *name, const scand_error *err)
{
    if (!atomic_exchange(&stream->has_failed, true))
        report("%s%s%s", name ? name : "", name ? ": " : "", err->message);
}

static char *data_of(const struct worker *worker, enum role role)
{
    return (char *)scand_buffer_data(worker->buffer) + worker->stream->offsets[role];
}

static scand_array array_of(const struct worker *worker, enum role role)
{
    const struct stream *stream = worker->stream;
    return (scand_array){worker->buffer, stream->offsets[role],
                         .type = stream->c->operands[role].layout.element->type};
}

static bool equip(struct worker *worker)
{
    struct stream *stream = worker->stream;
    scand_error err = {.message = "out of memory"};
    if ((stream->scratch_size == 0 || (worker->scratch = malloc(stream->scratch_size))) &&
        scand_buffer_create(stream->c->client, SCAND_HOST, stream->buffer_size, &worker->buffer, &err) == 0)
        return true;
    fail_stream(stream, stream->c->input.name, &err);
    return false;
}

static void *work(void *argument);

static void hire(struct stream *stream)
{
    struct worker *worker = &stream->workers[stream->worker_count];
    worker->stream = stream;
    stream->worker_count += pthread_create(&worker->thread, NULL, work, worker) == 0;
}

/* Returns false if there is no more. */
static bool read_chunk(struct worker *worker, struct chunk *chunk)
{
    struct stream *stream = worker->stream;
    struct input *input = &stream->c->input;
    if (stream->done == element_count(input) || (!worker->buffer && !equip(worker)))
        return false;
    scand_error err;
    struct chunk most = chunk_after(&stream->geometry, stream->done, element_count(input));
    if (binary_read_piece(input, most.first, most.length, data_of(worker, VALUES), worker->scratch, &err) <
        0) {
        fail_stream(stream, input->name, &err);
        return false;
    }
    *chunk =
        chunk_after(&stream->geometry, stream->done, element_count(input)); /* its end may now be known */
    stream->done += chunk->length;
    if (stream->done < element_count(input) && stream->worker_count < WORKERS)
        hire(stream);
    return true;
}

static void shape_job(const struct stream *stream, const struct chunk *chunk, scand_job *job)
{
    uint64_t line_length = stream->geometry.line_length;
    job->rank = 1;
    job->axis = 0;
    memset(job->extents, 0, sizeof job->extents);
    job->extents[0] = chunk->length;
    if (stream->geometry.cuts_lines) {
        job->segment_length = 0;
        job->first_index = chunk->first % line_length;
    } else if (!job->segment_length) {
        job->rank = 2;
        job->axis = 1;
        job->extents[0] = chunk->length / line_length;
        job->extents[1] = line_length;
    }
}

static void compute_chunk(struct worker *worker, const struct chunk *chunk)
{
    struct stream *stream = worker->stream;
    struct computation *c = stream->c;
    scand_array carry = {.buffer = stream->workers[0].buffer};
    scand_job job = c->job;
    shape_job(stream, chunk, &job);
    job.in = array_of(worker, VALUES);
    job.out = array_of(worker, job.kind == SCAND_SCAN ? SCANNED : TOTALS);
    if (job.kind == SCAND_SCAN && c->totals.name && chunk->ends_line)
        job.totals = array_of(worker, TOTALS);
    if (!chunk->starts_line) {
        job.init = NULL;
        job.carries = carry;
        job.carry_count = 1;
    }
    if (!chunk->ends_line)
        job.carry_out = carry;

    scand_result result;
    scand_error err;
    if (scand_run(c->client, &job, &result, &err) < 0) {
        fail_stream(stream, NULL, &err);
        return;
    }
    c->job.engine = c->outcome.engine = result.engine; /* whichever `auto` chose first does the rest */
    c->outcome.engine_ns += result.engine_ns;
}

static void write_chunk(struct worker *worker, const struct chunk *chunk)
{
    struct stream *stream = worker->stream;
    struct computation *c = stream->c;
    uint64_t lines = divide_up(chunk->length, stream->geometry.line_length);
    scand_error err;
    if (c->scanned.name &&
        sink_put(&c->scanned_sink, chunk->first, chunk->length, data_of(worker, SCANNED), &err) < 0)
        fail_stream(stream, c->scanned.name, &err);
    else if (c->totals.name && chunk->ends_line &&
             sink_put(&c->totals_sink, chunk->first_line, lines, data_of(worker, TOTALS), &err) < 0)
        fail_stream(stream, c->totals.name, &err);
    progress_advance(chunk->length * binary_stored_size(&c->input));
}

/* ---- Taking turns. After a failure they go on, but nothing is done in them. ---- */

/* Returns whether there is still a point in working. */
static bool await_turn(struct stream *stream, enum stage stage, uint64_t number)
{
    pthread_mutex_lock(&stream->lock);
    while (stream->turns[stage] != number)
        pthread_cond_wait(&stream->turned, &stream->lock);
    pthread_mutex_unlock(&stream->lock);
    return !stream->has_failed;
}

static void end_turn(struct stream *stream, enum stage stage)
{
    pthread_mutex_lock(&stream->lock);
    stream->turns[stage]++;
    pthread_cond_broadcast(&stream->turned);
    pthread_mutex_unlock(&stream->lock);
}

/* Once one worker finds nothing to read, so do all after it, and none is hired. */
static void *work(void *argument)
{
    struct worker *worker = argument;
    struct stream *stream = worker->stream;
    for (;;) {
        struct chunk chunk;
        uint64_t number = stream->next_number++;
        bool has_chunk = await_turn(stream, READ, number) && read_chunk(worker, &chunk);
        end_turn(stream, READ);
        if (!has_chunk)
            return NULL;
        if (await_turn(stream, COMPUTE, number))
            compute_chunk(worker, &chunk);
        end_turn(stream, COMPUTE);
        if (await_turn(stream, WRITE, number))
            write_chunk(worker, &chunk);
        end_turn(stream, WRITE);
    }
}

/* ---- Running ---- */

/* Returns where in a worker's buffer the array starts. */
static uint64_t make_room(struct stream *stream, uint64_t count, const struct element *element)
{
    uint64_t offset = stream->buffer_size;
    stream->buffer_size += divide_up(count * element->size, PAGE) * PAGE;
    return offset;
}

static void lay_out_buffers(struct stream *stream)
{
    const struct computation *c = stream->c;
    const struct element *value = c->input.layout.element;
    uint64_t length = min_u64(stream->geometry.capacity, element_count(&c->input));
    stream->buffer_size = PAGE;
    stream->offsets[SCANNED] = stream->offsets[VALUES] = make_room(stream, length, value);
    if (c->scanned.name && c->result->size != value->size)
        stream->offsets[SCANNED] = make_room(stream, length, c->result);
    if (c->totals.name)
        stream->offsets[TOTALS] =
            make_room(stream, divide_up(length, stream->geometry.line_length), c->result);
    if (conversion_is_needed(&c->input.conversion))
        stream->scratch_size = length * binary_stored_size(&c->input);
}

/* The usual 64 KiB would wake both ends a hundred times for each chunk. Whatever is no pipe refuses. */
static void widen_pipe(FILE *file)
{
    if (file && fcntl(fileno(file), F_GETPIPE_SZ) < PIPE_BYTES)
        fcntl(fileno(file), F_SETPIPE_SZ, PIPE_BYTES);
}

static int finish_outputs(struct computation *c)
{
    scand_error err;
    operands_lay_out(c); /* an open length is known by now */
    struct layout totals = operands_totals_layout(c);
    if (c->scanned.name && sink_finish(&c->scanned_sink, &c->operands[SCANNED].layout, &err) < 0)
        return file_failed(c->scanned.name, &err);
    if (c->totals.name && sink_finish(&c->totals_sink, &totals, &err) < 0)
        return file_failed(c->totals.name, &err);
    return 0;
}

int stream_run(struct computation *c)
{
    struct stream stream = {.c = c,
                            .geometry = geometry_of(c),
                            .worker_count = 1,
                            .workers = {{.stream = &stream}},
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .turned = PTHREAD_COND_INITIALIZER};
    lay_out_buffers(&stream);
    if (element_count(&c->input) > stream.geometry.capacity) {
        widen_pipe(c->input.file);
        widen_pipe(c->scanned.file);
    }
    progress_phase(c->job.kind == SCAND_SCAN ? "scanning" : "reducing", layout_size(&c->input.stored));
    work(&stream.workers[0]);
    for (size_t i = 0; i < stream.worker_count; i++) {
        if (i > 0)
            pthread_join(stream.workers[i].thread, NULL);
        free(stream.workers[i].scratch);
    }
    return stream.has_failed ? EXIT_FAILED : finish_outputs(c);
}
