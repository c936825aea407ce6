#include "tests/sim/intercept.h"

#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "daemon/engine/gpu/driver.h"
#include "tests/sim/faults.h"

/* The driver's functions take only integers, pointers and an IPC handle, so one signature passes on any. */
#define PARAMETERS                                                                                      \
    size_t a, size_t b, size_t c, size_t d, size_t e, size_t f, size_t g, size_t h, size_t i, size_t j, \
        size_t k, size_t l, size_t m, size_t n
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n
typedef CUresult any_function(PARAMETERS);

static const struct rule {
    const char *call;
    int holdings;     /* what its success adds to the accounts */
    bool always_acts; /* it reports a failure after doing its work, which nobody could do in its place */
} rules[] = {
    {"cuMemAlloc", 1, false},          {"cuMemFree", -1, true},           {"cuMemAllocAsync", 1, false},
    {"cuMemFreeAsync", -1, true},      {"cuMemCreate", 1, false},         {"cuMemRelease", -1, true},
    {"cuMemAddressReserve", 1, false}, {"cuMemAddressFree", -1, true},    {"cuMemMap", 1, false},
    {"cuMemUnmap", -1, true},          {"cuIpcOpenMemHandle", 1, false},  {"cuIpcCloseMemHandle", -1, true},
    {"cuMemHostRegister", 1, false},   {"cuMemHostUnregister", -1, true}, {"cuMemFreeHost", 0, true},
    {"cuModuleUnload", 0, true},       {"cuEventDestroy", 0, true},       {"cuStreamDestroy", 0, true},
    {"cuStreamSynchronize", 0, true},
};

static struct faults *faults;
static atomic_bool is_spoilt;

__attribute__((constructor)) static void find_faults(void)
{
    faults = faults_map(getenv("SCAND_SIM_FAULTS"));
}

static struct rule rule_for(const char *call)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (strcmp(rules[i].call, call) == 0)
            return rules[i];
    return (struct rule){0};
}

static void stall(const char *call)
{
    while (faults->stalls && strcmp(call, faults->stalled_call) == 0) {
        faults->has_stalled = true;
        usleep(500);
    }
}

void intercept_kernel_start(void)
{
    if (!faults)
        return;
    faults->running_count++;
    stall(RESIDENT_KERNEL);
}

void intercept_kernel_end(void)
{
    if (faults)
        faults->running_count--;
}

static CUresult pass_on(const char *call, any_function *function, PARAMETERS)
{
    stall(call);
    bool fails = is_spoilt || faults_strike(faults, FAULT_IN_DRIVER, call);
    if (fails && faults->is_sticky)
        is_spoilt = true;
    struct rule rule = rule_for(call);
    if (fails && !rule.always_acts)
        return (CUresult)faults->cuda_error;
    CUresult result = function(ARGUMENTS);
    faults->launches += strcmp(call, "cuLaunchKernel") == 0;
    if (result == CUDA_SUCCESS)
        faults->driver_holdings += rule.holdings;
    return fails ? (CUresult)faults->cuda_error : result;
}

#define DEFINE_INTERCEPTOR(name, version)                   \
    static any_function *real_##name;                       \
    static CUresult intercept_##name(PARAMETERS)            \
    {                                                       \
        return pass_on("cu" #name, real_##name, ARGUMENTS); \
    }
DRIVER_FUNCTIONS(DEFINE_INTERCEPTOR)

void *intercept(const char *symbol, void *function)
{
#define INTERCEPTOR_ROW(name, version) {"cu" #name, &real_##name, intercept_##name},
    static const struct {
        const char *symbol;
        any_function **real, *interceptor;
    } rows[] = {DRIVER_FUNCTIONS(INTERCEPTOR_ROW)};
    if (!faults || !function || strcmp(symbol, "cuGetErrorString") == 0)
        return function;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (strcmp(symbol, rows[i].symbol) == 0) {
            *rows[i].real = (any_function *)function;
            return (void *)rows[i].interceptor;
        }
    }
    return function;
}
