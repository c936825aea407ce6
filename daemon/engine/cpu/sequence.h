/* A client's array as a sequence of elements, which moves to and from packed memory a range at a time.
 * The layout decides only whether elements are copied, so it cannot change a result. Any thread. */
#ifndef SCAND_CPU_SEQUENCE_H
#define SCAND_CPU_SEQUENCE_H

#include "daemon/engine/engine.h"

struct sequence {
    uint8_t *data; /* element 0; NULL if the job has no such array */
    size_t size;   /* of an element */
    struct layout layout;
};

static inline void *operand_start(const struct operand *operand)
{
    return operand->buffer->data + operand->offset;
}

void sequence_init(struct sequence *array, const struct operand *operand, size_t size);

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

/* A range, packed: where it lies if possible, or else in `spare`. */
const void *sequence_read(const struct sequence *array, struct range range, void *spare);

void sequence_write(const struct sequence *array, struct range range, const void *in);
void sequence_fill(const struct sequence *array, uint64_t first, size_t count, const void *element);

#endif
