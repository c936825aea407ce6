/* A client's array as a sequence of elements, which moves to and from packed memory a range at a time.
 * The layout decides only whether elements are copied, so it cannot change a result. Any thread. */
#ifndef SCAND_CPU_SEQUENCE_H
#define SCAND_CPU_SEQUENCE_H

#include <pthread.h>

#include "daemon/engine/engine.h"

/* The lowest element of a job whose index was found outside its array. Such an element reads as zeros and is
 * not written, and the job goes on, so which one is named does not depend on the threads. */
struct bad_index {
    pthread_mutex_t lock;
    const struct field *field; /* NULL: none so far */
    uint64_t element, value;
};

struct sequence {
    uint8_t *data; /* element 0; NULL if the job has no such array */
    size_t size;   /* of an element */
    struct layout layout;

    /* With these, `data` says only that there is such an array, and nothing is ever packed. */
    const struct field *fields;
    uint32_t field_count;
    struct bad_index *bad_index;
};

static inline void *operand_start(const struct operand *operand)
{
    return operand->buffer->data + operand->offset;
}

/* Only an operand with fields needs `bad_index`. */
void sequence_init(struct sequence *array, const struct operand *operand, size_t size,
                   struct bad_index *bad_index);

static inline void *sequence_at(const struct sequence *array, uint64_t element)
{
    return array->data + (int64_t)layout_offset(&array->layout, element);
}

/* `count` elements from `first` on, in runs of `run` that start `pitch` elements apart. */
struct range {
    uint64_t first;
    size_t count, run;
    uint64_t pitch;
};

static inline struct range range_of(uint64_t first, size_t count)
{
    return (struct range){first, count, count, 0};
}

/* Where so many elements lie, if they are packed; or else NULL. */
void *sequence_packed(const struct sequence *array, uint64_t first, size_t count);

/* A range, packed: where it lies if possible, or else in `spare`. Bytes of no field are zeros. */
const void *sequence_read(const struct sequence *array, struct range range, void *spare);

/* The same for one of the fields alone. */
const void *sequence_read_field(const struct sequence *array, uint32_t number, struct range range,
                                void *spare);

void sequence_write(const struct sequence *array, struct range range, const void *in);
void sequence_fill(const struct sequence *array, uint64_t first, size_t count, const void *element);

#endif
