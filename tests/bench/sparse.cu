/* cuSPARSE's product of a CSR matrix and a vector. It is a library of its own, since it alone needs
 * libcusparse at run time. */
#include <cusparse.h>

#include "tests/bench/must.cuh"
#include "tests/bench/rival.h"

#define TRY(...)                                 \
    if (cusparseStatus_t status = (__VA_ARGS__)) \
    return status

namespace
{

const double one = 1, zero = 0;

cusparseHandle_t handle;
cusparseSpMatDescr_t matrix;
cusparseDnVecDescr_t x, y;
cusparseSpMVAlg_t chosen;
void *storage;

/* Sizing, preprocessing and multiplying take the same arguments, but for the last. */
template <class Step, class Last> cusparseStatus_t call(Step step, Last last)
{
    return step(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, x, &zero, y, CUDA_R_64F, chosen,
                last);
}

/* A descriptor remembers its preprocessing, so each algorithm has a new one. */
cusparseStatus_t describe(const rival_product *product)
{
    if (matrix) {
        TRY(cusparseDestroySpMat(matrix));
        TRY(cusparseDestroyDnVec(x));
        TRY(cusparseDestroyDnVec(y));
        matrix = nullptr;
    }
    int64_t rows = product->rows;
    TRY(cusparseCreateDnVec(&x, rows, product->x, CUDA_R_64F));
    TRY(cusparseCreateDnVec(&y, rows, product->y, CUDA_R_64F));
    return cusparseCreateCsr(&matrix, rows, rows, product->entries, product->offsets, product->columns,
                             product->values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                             CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F);
}

cusparseStatus_t preprocess(const rival_product *product)
{
    if (!handle)
        TRY(cusparseCreate(&handle));
    TRY(describe(product));
    size_t size = 0;
    TRY(call(cusparseSpMV_bufferSize, &size));
    MUST(cudaFree(storage));
    MUST(cudaMalloc(&storage, size ? size : 1));
    TRY(call(cusparseSpMV_preprocess, storage));
    return call(cusparseSpMV, storage);
}

const char *prepare(const rival_product *product, unsigned algorithm)
{
    chosen = algorithm == 1 ? CUSPARSE_SPMV_CSR_ALG1 : CUSPARSE_SPMV_CSR_ALG2;
    cusparseStatus_t status = preprocess(product);
    MUST(cudaDeviceSynchronize());
    return status == CUSPARSE_STATUS_SUCCESS ? nullptr : cusparseGetErrorString(status);
}

uint64_t multiply()
{
    return timed([] { must(call(cusparseSpMV, storage) ? cudaErrorUnknown : cudaSuccess, "cusparseSpMV"); });
}

} // namespace

extern "C" __attribute__((visibility("default"))) const rival_sparse rival_interface = {prepare, multiply};
