/* A device buffer as this process's own CUDA context sees it. */
#ifndef SCAND_CLIENT_MAPPING_H
#define SCAND_CLIENT_MAPPING_H

#include <stdbool.h>

struct gpu_mapping;

/* NULL is ignored. The child of a fork has no use of CUDA, so an inherited one is only forgotten. */
void gpu_mapping_destroy(struct gpu_mapping *mapping, bool is_inherited);

#endif
