/* The kernels that the engine has specialised. Any thread may ask; a kernel is built once, by the first to
 * need it, and stays for as long as its operator. Building one holds up only those who need the same. */
#ifndef SCAND_GPU_POOL_H
#define SCAND_GPU_POOL_H

#include "daemon/engine/gpu/kernel.h"
#include "daemon/engine/gpu/program.h"

struct pool;

/* Starts on the most common kernels in the background. */
int pool_create(const struct device *device, const char *cache_dir, struct pool **out, scand_error *err);
void pool_destroy(struct pool *pool);

/* NULL unless it is ready. Never waits for a build. */
const struct kernel *pool_find(struct pool *pool, const struct kernel_spec *spec);

/* The same, but has it built in the background if it is not there. */
const struct kernel *pool_request(struct pool *pool, const struct kernel_spec *spec);

/* Builds it if need be, from the disk cache or with the compiler. */
int pool_get(struct pool *pool, const struct kernel_spec *spec, const struct kernel **out, scand_error *err);

struct kernel_counts pool_count(struct pool *pool);

/* Unloads an operator's kernels. Nobody may be using or asking for them. */
void pool_forget(struct pool *pool, const scand_op *op);

#endif
