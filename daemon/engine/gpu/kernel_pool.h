/* The kernels that the engine has specialised. Any thread may ask; a kernel is built once, by the first to
 * need it, and stays for as long as its operator. Building one holds up only those who need the same. */
#ifndef SCAND_GPU_KERNEL_POOL_H
#define SCAND_GPU_KERNEL_POOL_H

#include "daemon/engine/gpu/gpu.h"
#include "daemon/engine/gpu/kernel.h"
#include "daemon/engine/gpu/program.h"
#include "daemon/engine/gpu/residents.h"

struct kernel_pool;

/* Starts on the most common kernels in the background, which takes one of the compilers at a time. Those must
 * be destroyed first. */
int kernel_pool_create(const struct device *device, const struct gpu_settings *settings,
                       struct thread_pool *compilers, struct residents *residents, struct kernel_pool **out,
                       scand_error *err);
void kernel_pool_destroy(struct kernel_pool *pool);

/* NULL unless it is ready. Never waits for a build. */
const struct kernel *kernel_pool_find(struct kernel_pool *pool, const struct kernel_spec *spec);

/* The same, but has it built in the background once it has been missed `patience` times before. */
const struct kernel *kernel_pool_request(struct kernel_pool *pool, const struct kernel_spec *spec,
                                         unsigned patience);

/* Builds it unless it is ready, from the disk cache or with the compiler. */
int kernel_pool_build(struct kernel_pool *pool, const struct kernel_spec *spec, scand_error *err);

struct kernel_counts kernel_pool_count(struct kernel_pool *pool);

/* Unloads an operator's kernels. Nobody may be using or asking for them. */
void kernel_pool_forget(struct kernel_pool *pool, const scand_op *op);

#endif
