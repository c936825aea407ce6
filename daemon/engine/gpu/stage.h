/* A stage: pinned memory of the daemon's own that stands in, for one slice, for host arrays that are not
 * pinned. Inputs are copied to it before the launch, and outputs from it afterwards. An array that the GPU
 * can reach is passed through, so a job takes the same path, and gives the same bits, either way. */
#ifndef SCAND_GPU_STAGE_H
#define SCAND_GPU_STAGE_H

#include "common/util.h"
#include "daemon/engine/engine.h"
#include "kernels/launch.h"

/* The most that a slice may stage of one array, give or take its ends. */
#define STAGE_ARRAY_BYTES (8 * MIB)

/* Elements `begin` to `end` - 1 of an operand. Lines that lie side by side have them in each of some rows. */
struct window {
    struct operand operand;
    uint32_t element_size;
    uint64_t begin, end;
    uint64_t first_row, more_rows;
    int64_t pitch;
    bool is_open_ended; /* an output of which the data decides how much is written: see stage_trim */
};

/* Starts as zeros. */
struct stage {
    uint8_t *data;
    uint64_t gpu_address, used;
    struct {
        struct window window;
        uint8_t *data;
    } outputs[3];
    size_t output_count;
};

bool operand_needs_stage(const struct operand *operand);
bool plan_needs_stage(const struct plan *plan);

/* Gets the memory, unless it has it already. Needed only if an operand needs a stage. */
int stage_reserve(struct stage *stage, scand_error *err);
void stage_release(struct stage *stage);

/* Where a kernel reads or writes the window; address 0 for an absent operand. */
struct rows stage_input(struct stage *stage, struct window window);
struct rows stage_output(struct stage *stage, struct window window);

/* Ends the open-ended outputs there. */
void stage_trim(struct stage *stage, uint64_t end);

/* Copies the outputs to their buffers, once the launch has ended, and empties the stage. */
void stage_deliver(struct stage *stage);

/* Empties it after a failure. What it holds may be another client's, so nothing is delivered. */
void stage_abandon(struct stage *stage);

#endif
