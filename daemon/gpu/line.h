/* Runs a scan or a reduce along one line, in slices of whole tiles. Each slice starts from the carry of the
 * one before, which is what the next tile of a single launch would have started from: slicing changes no
 * bits. */
#ifndef SCAND_GPU_LINE_H
#define SCAND_GPU_LINE_H

#include "daemon/gpu/kernel.h"
#include "daemon/gpu/lane.h"

int line_on_gpu(struct lane *lane, const struct kernel *kernel, const struct plan *plan,
                struct outcome *outcome, scand_error *err);

#endif
