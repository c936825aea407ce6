/* A bounce buffer: memory of the daemon's own that stands in, for one slice, for a job's host arrays. Inputs
 * are copied to it before the launch, and outputs from it afterwards, while the GPU works on another. An
 * array that is not bounced is passed through, so a job takes the same path, and gives the same bits, either
 * way. */
#ifndef SCAND_GPU_BOUNCE_H
#define SCAND_GPU_BOUNCE_H

#include "common/util.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/gpu/driver.h"
#include "kernels/launch.h"

enum bounce_mode {
    BOUNCE_NOTHING,
    BOUNCE_BY_CPU, /* arrays that are not pinned, through pinned memory */
    BOUNCE_BY_DMA, /* pinned vectors, through GPU memory, by the copy engines */
};

enum {
    CPU_BOUNCES = 2,
    DMA_BOUNCES = 5, /* one each for the upload, the kernel and the download, and slack for when one lags */
};

/* The most that a slice may bounce of one array, give or take its ends. */
#define BOUNCE_ARRAY_BYTES (8 * MIB)

/* Of an output, the data may decide how much is written: see bounce_trim. */
enum window_ending { ENDS_AS_GIVEN, ENDS_WITH_SEGMENTS, ENDS_WITH_OTHERS };

/* Elements `begin` to `end` - 1 of an operand. Lines that lie side by side have them in each of some rows. */
struct window {
    struct operand operand;
    uint32_t element_size;
    uint64_t begin, end;
    uint64_t first_row, more_rows;
    int64_t pitch;
    bool has_rows;
    enum window_ending ending;
};

/* For all of a stream's bounce buffers. Starts as zeros. */
struct bounce_memory {
    uint8_t *pinned;
    CUdeviceptr pinned_address, dma_address;
};

/* Each gets the memory for a mode, unless it has it already. */
int bounce_memory_reserve_pinned(struct bounce_memory *memory, scand_error *err);
int bounce_memory_reserve_dma(struct bounce_memory *memory);
void bounce_memory_release(struct bounce_memory *memory);

enum bounce_direction { TO_BOUNCE, FROM_BOUNCE };

struct bounce {
    enum bounce_mode mode;
    uint8_t *data; /* BOUNCE_BY_CPU */
    uint64_t gpu_address, used;
    bool has_overflowed; /* which only the indices of many tiny fields can make it do */
    struct transfer_list {
        size_t count;
        struct transfer {
            struct window window;
            uint64_t at;
        } list[JOB_MAX_ARRAYS];
    } transfers[2]; /* for each direction, those yet to be made */
};

bool operand_needs_bounce(const struct operand *operand);
bool operand_allows_dma(const struct operand *operand, uint32_t element_size);
bool step_needs_bounce(const struct step *step);

/* Makes an empty one for the stream's slice of that number. */
void bounce_begin(struct bounce *bounce, const struct bounce_memory *memory, enum bounce_mode mode,
                  uint64_t slice);

/* Where a kernel reads or writes the window; address 0 for an absent operand. */
struct rows bounce_input(struct bounce *bounce, struct window window);
struct rows bounce_output(struct bounce *bounce, struct window window);

/* Ends there the outputs that have that ending. */
void bounce_trim(struct bounce *bounce, enum window_ending ending, uint64_t end);

/* Makes the transfers in that direction: by the CPU at once, or by DMA in `stream`. */
int bounce_transfer(struct bounce *bounce, enum bounce_direction direction, CUstream stream,
                    scand_error *err);

#endif
