/* Where NVRTC may be: in NVIDIA's wheels, on the loader's path, in a conda environment or in a toolkit. */
#ifndef SCAND_NVRTC_PATHS_H
#define SCAND_NVRTC_PATHS_H

#include <glob.h>

/* Lists what to give dlopen for a library of that name, best first. `toolkit` is that of the build. The list
 * is freed with globfree. */
glob_t nvrtc_paths(const char *name, const char *toolkit);

#endif
