/* A bounce buffer: pinned memory of the daemon's own that stands in, for one slice, for host arrays that are
 * not pinned. Inputs are copied to it before the launch, and outputs from it afterwards. An array that the
 * GPU can reach is passed through, so a job takes the same path, and gives the same bits, either way. */
#ifndef SCAND_GPU_BOUNCE_H
#define SCAND_GPU_BOUNCE_H

#include "common/util.h"
#include "daemon/engine/engine.h"
#include "kernels/launch.h"

/* The most that a slice may bounce buffer of one array, give or take its ends. */
#define BOUNCE_ARRAY_BYTES (8 * MIB)

/* Elements `begin` to `end` - 1 of an operand. Lines that lie side by side have them in each of some rows. */
struct window {
    struct operand operand;
    uint32_t element_size;
    uint64_t begin, end;
    uint64_t first_row, more_rows;
    int64_t pitch;
    bool is_open_ended; /* an output of which the data decides how much is written: see bounce_trim */
};

/* Starts as zeros. */
struct bounce {
    uint8_t *data;
    uint64_t gpu_address, used;
    struct {
        struct window window;
        uint8_t *data;
    } outputs[3];
    size_t output_count;
};

bool operand_needs_bounce(const struct operand *operand);
bool step_needs_bounce(const struct step *step);

/* Gets the memory, unless it has it already. Needed only if an operand needs a bounce buffer. */
int bounce_reserve(struct bounce *bounce, scand_error *err);
void bounce_release(struct bounce *bounce);

/* Where a kernel reads or writes the window; address 0 for an absent operand. */
struct rows bounce_input(struct bounce *bounce, struct window window);
struct rows bounce_output(struct bounce *bounce, struct window window);

/* Ends the open-ended outputs there. */
void bounce_trim(struct bounce *bounce, uint64_t end);

/* Copies the outputs to their buffers, once the launch has ended, and empties the bounce buffer. */
void bounce_deliver(struct bounce *bounce);

/* Empties it after a failure. What it holds may be another client's, so nothing is delivered. */
void bounce_abandon(struct bounce *bounce);

#endif
