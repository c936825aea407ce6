/* Moving elements whose fields lie in arrays of their own, or that have an index. The host defines how many
 * such arrays there are: IN_FIELDS, and OUT_FIELDS or TOTAL_FIELDS. With just one, it has the whole element.
 * FIELD_SIZES has each size of field that the operator has, as a bit.
 *
 * The client can rewrite an index at any moment, so each value is read once, and checked before it is used.
 */
#ifndef SCAND_KERNELS_FIELDS_H
#define SCAND_KERNELS_FIELDS_H

#include "array.h"

/* The last member of a kernel's argument, after its job. */
#if IN_FIELDS + OUT_FIELDS + TOTAL_FIELDS
#define FIELD_LIST struct field_array fields[IN_FIELDS + OUT_FIELDS + TOTAL_FIELDS];
#else
#define FIELD_LIST
#endif
#define OUTPUT_FIELDS(job) ((const struct field_array *)((job) + 1))
#define INPUT_FIELDS(job) (OUTPUT_FIELDS(job) + OUT_FIELDS + TOTAL_FIELDS)

/* Input fields wait apart in a tile, each packed in a plane of its own, so that they can come in bulk. A
 * plane lies where its field would in an element as long as the tile. Results replace a plane of their size,
 * or else have one more. The host defines EACH_IN_FIELD(X) as X(offset, type) for each. A select moves
 * elements whole, and so has no planes. */
#define HAS_PLANES (IN_FIELDS > 1 && !SELECTS)
#if HAS_PLANES
#define IF_AS_LARGE_AS_RESULT(offset, T) sizeof(T) == sizeof(out_t) ? (offset):
enum {
    RESULT_PLANE = !WRITES_SCAN ? 0 : EACH_IN_FIELD(IF_AS_LARGE_AS_RESULT) sizeof(in_t),
    PLANES_SIZE = sizeof(in_t) + (RESULT_PLANE == sizeof(in_t) ? sizeof(out_t) : 0),
};
#else
enum { RESULT_PLANE = 0, PLANES_SIZE = 0 };
#endif

enum way { GATHER, GATHER_NUMBERED, SCATTER };

/* How a kernel's elements are made up. All are constants. */
struct fields_form {
    enum way way;
    u32 count, size, alignment;
    u32 sizes; /* the fields', as bits */
};

#define INPUT_FORM(way)                                              \
    {                                                                \
        way, IN_FIELDS, sizeof(in_t), __alignof__(in_t), FIELD_SIZES \
    }
#define OUTPUT_FORM(T)                                                             \
    {                                                                              \
        SCATTER, OUT_FIELDS + TOTAL_FIELDS, sizeof(T), __alignof__(T), FIELD_SIZES \
    }

/* Some elements that one thread moves. The kth lies k steps on in its tile, and as many in the array and the
 * index; but by GATHER_NUMBERED, numbers[32 * k] there. */
struct field_walk {
    u8 *tile; /* the field's bytes of the first */
    u32 tile_step, count;
    u64 array, index;
    i64 array_step, index_step;
    u64 element; /* this and the next are for a report */
    u32 element_step;
    const u16 *numbers;
};

/* A flight is some of a walk's elements, from `first` on, whose loads are all under way before any is needed.
 * Their count is a constant, as are the way, and the size and the words of a field. */
enum { LONGEST_FLIGHT = 13, SHORT_FLIGHT = 4 };

/* Where they lie in one array. Adding up the steps spares a wide multiplication. */
INLINE void flight_aim(enum way way, const struct field_walk *walk, u32 first, u32 count, u64 address,
                       i64 step, u64 *addresses)
{
    if (way != GATHER_NUMBERED)
        address += first * (u64)step;
    UNROLL
    for (u32 i = 0; i < count; i++) {
        addresses[i] =
            way == GATHER_NUMBERED ? address + walk->numbers[32 * (first + i)] * (u64)step : address;
        address += way == GATHER_NUMBERED ? 0 : (u64)step;
    }
}

/* Returns whether they are all in the array. */
INLINE bool flight_read_index(enum way way, const struct field_array *field, const struct field_walk *walk,
                              u32 first, u32 count, u64 *values)
{
    bool are_good = true;
    flight_aim(way, walk, first, count, walk->index, walk->index_step, values);
    UNROLL
    for (u32 i = 0; i < count; i++)
        values[i] = simt_read_once(simt_global(values[i]), field->has_wide_index);
    UNROLL
    for (u32 i = 0; i < count; i++)
        are_good &= values[i] < field->limit;
    return are_good;
}

/* Through registers, since an asynchronous copy is slow unless neighbouring lanes' words are neighbours at
 * both ends. */
INLINE void flight_move(enum way way, const struct field_walk *walk, u32 first, u32 count,
                        const u64 *addresses, u32 size, u32 word)
{
    UNROLL_BY(1)
    for (u32 at = 0; at < size; at += word) {
        vector_word held[LONGEST_FLIGHT];
        u8 *tile = walk->tile + first * walk->tile_step + at;
        UNROLL
        for (u32 i = 0; i < count; i++)
            simt_copy_word(
                &held[i], way == SCATTER ? tile + i * walk->tile_step : simt_global(addresses[i] + at), word);
        UNROLL
        for (u32 i = 0; i < count; i++)
            simt_copy_word(way == SCATTER ? simt_global(addresses[i] + at) : tile + i * walk->tile_step,
                           &held[i], word);
    }
}

/* An index may repeat, and the element that stays must be whole, though it takes several stores. So a thread
 * locks its place. If another is writing that very place, that one's may as well stay. */
INLINE void scatter_whole(const struct field_array *field, const struct field_walk *walk, u32 k, u64 address,
                          u32 size, u32 word)
{
    u64 *lock = (u64 *)simt_global(field->locks) + address / size % SCATTER_LOCKS, holder;
    do {
        holder = simt_try_lock(lock, address);
        if (holder == 0) {
            flight_move(SCATTER, walk, k, 1, &address, size, word);
            simt_unlock(lock);
        }
    } while (holder != 0 && holder != address);
}

/* Goes on from `done` elements, if the walk is as long as a flight, and returns how many are done then. It
 * stops before a flight that has a bad index. The last may overlap the one before, which does no harm. */
INLINE u32 walk_in_flights(enum way way, const struct field_array *field, const struct field_walk *walk,
                           u32 done, u32 count, u32 size, u32 word)
{
    UNROLL_BY(1)
    while (done < walk->count && count <= walk->count) {
        u32 first = LEAST(done, walk->count - count);
        u64 values[LONGEST_FLIGHT], addresses[LONGEST_FLIGHT];
        if (!field->index.lines.address) {
            flight_aim(way, walk, first, count, walk->array, walk->array_step, addresses);
        } else if (flight_read_index(way, field, walk, first, count, values)) {
            flight_aim(way, walk, first, count, walk->array, walk->array_step, addresses);
            UNROLL
            for (u32 i = 0; i < count; i++)
                addresses[i] += values[i] * (u64)field->index_stride;
        } else {
            break;
        }
        if (way == SCATTER && size > word)
            scatter_whole(field, walk, first, addresses[0], size, word);
        else
            flight_move(way, walk, first, count, addresses, size, word);
        done = first + count;
    }
    return done;
}

/* The job will fail, but must not first put out what the tile held before, which may be another client's. */
INLINE void give_up(enum way way, const struct field_array *field, const struct field_walk *walk, u32 bad,
                    u32 size)
{
    u64 steps = way == GATHER_NUMBERED ? walk->numbers[32 * bad] : bad;
    if (simt_lower((u64 *)simt_global(field->bad_index), walk->element + steps * walk->element_step) ==
        NO_BAD_INDEX)
        ((struct device_status *)simt_global(field->device_status))->has_bad_index = true;
    UNROLL_BY(1)
    for (u32 i = bad * size; way != SCATTER && i < walk->count * size; i++)
        walk->tile[i / size * walk->tile_step + i % size] = 0;
}

INLINE u32 walk_in_words(enum way way, const struct field_array *field, const struct field_walk *walk,
                         u32 size, u32 word, u32 most)
{
    u32 flights = (most + LONGEST_FLIGHT - 1) / LONGEST_FLIGHT, longest = (most + flights - 1) / flights,
        done = 0;
    if (longest > SHORT_FLIGHT && size == word && word <= sizeof(u64))
        done = walk_in_flights(way, field, walk, done, longest, size, word);
    if (most >= SHORT_FLIGHT && !(way == SCATTER && size > word))
        done = walk_in_flights(way, field, walk, done, SHORT_FLIGHT, size, word);
    return walk_in_flights(way, field, walk, done, 1, size, word);
}

/* Moves one field of the walk's elements, of which there are seldom more than `most`, a constant. */
INLINE void field_move(struct fields_form form, const struct field_array *field,
                       const struct field_walk *walk, u32 most)
{
    u32 done;
    if (form.count == 1)
        done = walk_in_words(form.way, field, walk, form.size, form.alignment, most);
    else if (form.sizes & 8 && field->size == 8)
        done = walk_in_words(form.way, field, walk, 8, 8, most);
    else if (form.sizes & 4 && field->size == 4)
        done = walk_in_words(form.way, field, walk, 4, 4, most);
    else if (form.sizes & 2 && field->size == 2)
        done = walk_in_words(form.way, field, walk, 2, 2, most);
    else
        done = form.sizes & 1 ? walk_in_words(form.way, field, walk, 1, 1, most) : walk->count;
    if (done < walk->count)
        give_up(form.way, field, walk, done, field->size);
}

/* A walk that begins at that element of a sequence, and takes steps of so many, among which there is no wrap.
 */
INLINE struct field_walk walk_from(const struct field_array *field, u64 element, u32 step, u8 *tile,
                                   u32 tile_step, u32 count)
{
    const struct array *array = &field->array.lines, *index = &field->index.lines;
    struct field_walk walk = {tile,
                              tile_step,
                              count,
                              array_address(array, element),
                              array_address(index, element),
                              array->layout.stride * step,
                              index->layout.stride * step,
                              element,
                              step,
                              0};
    return walk;
}

/* For a kernel whose INDEX_IS_POSITION. Only lines that lie side by side have rows. */
INLINE u64 position_by_index(const struct field_array *input, u64 element, u64 row)
{
    u64 address = array_address(&input->index.lines, element) + row * (u64)input->index.pitch;
    return simt_read_once(simt_global(address), input->has_wide_index);
}

/* Writes a total, to its address in `totals` or else by its fields. */
INLINE void total_store(const struct field_array *fields, u64 address, u64 number, out_t total)
{
    struct fields_form form = OUTPUT_FORM(out_t);
    UNROLL
    for (u32 byte = 0; !TOTAL_FIELDS && byte < sizeof total; byte += __alignof__(out_t))
        simt_store(address + byte, (const u8 *)&total + byte, __alignof__(out_t));
    UNROLL_BY(1)
    for (const struct field_array *field = fields; field < fields + TOTAL_FIELDS; field++) {
        struct field_walk walk = walk_from(field, number, 0, (u8 *)&total + field->at, 0, 1);
        field_move(form, field, &walk, 1);
    }
}

#endif
