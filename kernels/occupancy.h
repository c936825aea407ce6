/* How many blocks should fit a multiprocessor's registers. Wide accumulators, and more than a quarter of
 * sm_90's shared memory, leave room for fewer. A real exact sum keeps its wide ones out of the way. */
#ifndef SCAND_KERNELS_OCCUPANCY_H
#define SCAND_KERNELS_OCCUPANCY_H

#if IS_EXACT
#define OCCUPANCY(threads, Shared) (sizeof(acc_t) > 64 ? 2 : BY_MARKS ? 3 : 4)
#else
#define NARROW_ACC_BYTES (WRITES_SCAN || IS_CUT ? 16 : 24)
#define OCCUPANCY(threads, Shared)                                        \
    ((threads) > 256                                                  ? 1 \
     : sizeof(acc_t) > 32                                             ? 2 \
     : sizeof(acc_t) > NARROW_ACC_BYTES || sizeof(Shared) > 56 * 1024 ? 3 \
                                                                      : 4)
#endif

#endif
