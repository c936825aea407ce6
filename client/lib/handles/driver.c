#include "client/lib/handles/driver.h"

#include <dlfcn.h>
#include <link.h>

#include "client/lib/connection/client.h"
#include "common/error.h"
#include "common/util.h"

#define DRIVER_FILE "libcuda.so.1"

int cu_check(const struct cu *cu, int result, const char *call, scand_error *err)
{
    enum { OUT_OF_MEMORY = 2 };
    if (result == 0)
        return 0;
    const char *text = NULL;
    cu->GetErrorString(result, &text);
    return fail(err, result == OUT_OF_MEMORY ? SCAND_ERR_NO_MEMORY : SCAND_ERR_GPU, "%s: %s (CUDA error %d)",
                call, text ? text : "no description", result);
}

/* The library is never closed: mappings and loans need it. */
static int find_functions(void *library, struct cu *cu, scand_error *err)
{
    int (*find)(const char *, void *, int, uint64_t, void *) = dlsym(library, "cuGetProcAddress_v2");
#define CU_FIND(name, version, parameters)                                        \
    if (!find || find("cu" #name, &cu->name, version, 0, NULL) != 0 || !cu->name) \
        return fail(err, SCAND_ERR_GPU, "the NVIDIA driver lacks cu" #name ", or is older than CUDA 12");
    CU_FUNCTIONS(CU_FIND)
    return 0;
}

int cu_load(struct cu *cu, scand_error *err)
{
    void *library = dlopen(DRIVER_FILE, RTLD_NOW);
    return library ? find_functions(library, cu, err)
                   : fail(err, SCAND_ERR_GPU, "cannot load the NVIDIA driver: %s", dlerror());
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)size;
    *(uint64_t *)count = info->dlpi_adds;
    return 1;
}

/* Even with RTLD_NOLOAD, dlopen searches the disk for what is absent. So it is asked only after a load. */
const struct cu *cu_if_loaded(void)
{
    static struct cu driver;
    static atomic_bool is_found;
    static _Atomic uint64_t loads_when_absent;
    if (is_found)
        return &driver;
    uint64_t loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (loads == loads_when_absent)
        return NULL;

    struct cu found;
    void *library = dlopen(DRIVER_FILE, RTLD_NOW | RTLD_NOLOAD);
    if (!library || find_functions(library, &found, NULL) < 0) {
        loads_when_absent = loads;
        return NULL;
    }
    process_lock();
    if (!is_found)
        driver = found;
    is_found = true;
    process_unlock();
    return &driver;
}

struct cu_pointer cu_describe(const struct cu *cu, uint64_t address)
{
    enum { CONTEXT = 1, TYPE, DEVICE_POINTER, ID = 7, IS_MANAGED, DEVICE, HAS_IPC, START, SIZE };
    enum { TYPE_IS_DEVICE = 2 };
    static const int names[] = {CONTEXT, TYPE, DEVICE_POINTER, ID, IS_MANAGED, DEVICE, HAS_IPC, START, SIZE};
    struct cu_pointer it = {0};
    unsigned type = 0, is_managed = 0, has_ipc_handle = 0;
    void *values[] = {&it.context, &type,           &it.device_address, &it.id,  &is_managed,
                      &it.device,  &has_ipc_handle, &it.start,          &it.size};
    if (!cu || cu->PointerGetAttributes(COUNT_OF(names), names, values, address) != 0 || type == 0)
        return (struct cu_pointer){0};
    it.is_on_gpu = type == TYPE_IS_DEVICE && !is_managed;
    it.is_managed = is_managed;
    it.has_ipc_handle = has_ipc_handle;
    return it;
}

void *cu_enter(const struct cu *cu, void *context)
{
    void *previous = NULL;
    cu->CtxGetCurrent(&previous);
    if (context)
        cu->CtxSetCurrent(context);
    return previous;
}
