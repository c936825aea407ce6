/* A stage: pinned memory of the daemon's own that stands in, for one slice, for host arrays that are not
 * pinned. Inputs are copied to it before the launch, and outputs from it afterwards. An array that the GPU
 * can reach is passed through, so a job takes the same path, and gives the same bits, either way. */
#ifndef SCAND_GPU_STAGE_H
#define SCAND_GPU_STAGE_H

#include "common/util.h"
#include "daemon/engine.h"
#include "kernels/launch.h"

#define STAGE_ARRAY_BYTES (8 * MIB) /* the most that a slice may stage of its input, or of its output */

/* Elements `first` to `first + count - 1` of an operand. */
struct window {
    struct operand operand;
    uint64_t first, count;
    uint32_t element_size;
};

/* Starts as zeros. */
struct stage {
    uint8_t *data;
    uint64_t gpu_address, used;
    struct {
        struct window window;
        const uint8_t *data;
    } outputs[3];
    size_t output_count;
};

bool operand_needs_stage(const struct operand *operand);

/* Gets the memory, unless it has it already. Needed only if an operand needs a stage. */
int stage_reserve(struct stage *stage, scand_error *err);
void stage_release(struct stage *stage);

/* Where a kernel reads or writes the window; address 0 for an absent operand. */
struct strided stage_input(struct stage *stage, struct window window);
struct strided stage_output(struct stage *stage, struct window window);

/* Copies the outputs to their buffers, once the launch has ended, and empties the stage. */
void stage_deliver(struct stage *stage);

/* Empties it after a failure. What it holds may be another client's, so nothing is delivered. */
void stage_abandon(struct stage *stage);

#endif
