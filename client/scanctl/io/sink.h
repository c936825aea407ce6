/* An array that is written to an output in pieces. Where they cannot go straight to their places, as in a
 * pipe that is to be written backwards, they wait in a spool. */
#ifndef SCANCTL_SINK_H
#define SCANCTL_SINK_H

#include "client/scanctl/io/output.h"

enum {
    SINK_ANY_ORDER = 1 << 0,   /* pieces do not come first to last */
    SINK_OPEN_LENGTH = 1 << 1, /* it is a vector whose length is known only at the end */
    SINK_SURE_LENGTH = 1 << 2, /* its length is verified, so its space can be reserved */
    SINK_HOLD_BACK = 1 << 3,   /* nothing may reach the output until the end */
};

struct output_sink {
    struct output *output;
    struct layout layout;
    unsigned flags;
    FILE *spool;
    bool has_begun, seeks;
    off_t header_start, data_start; /* if it seeks */
};

/* The layout is row-major. Call sink_close whether or not this succeeds. */
int sink_open(struct output_sink *sink, struct output *output, const struct layout *layout, unsigned flags,
              scand_error *err);

/* `data` holds `count` elements, from the array's element `first` on. */
int sink_put(struct output_sink *sink, uint64_t first, uint64_t count, void *data, scand_error *err);

/* Leaves the output ready to be committed. The layout is the same, unless its length was open. */
int sink_finish(struct output_sink *sink, const struct layout *layout, scand_error *err);

/* A sink of all zeros is ignored. */
void sink_close(struct output_sink *sink);

#endif
