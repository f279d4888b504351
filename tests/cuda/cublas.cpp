// A stand-in cuBLAS of the version CUDA_MAJOR: column-major products, with the real one's checks of their arguments.
#include <algorithm>
#include <cstdint>

enum Status { SUCCESS, NOT_INITIALIZED, INVALID_VALUE = 7, ARCH_MISMATCH, NOT_SUPPORTED = 15 };

extern "C" int cuDriverGetVersion(int*), stand_in_capability();

template <class Input, class Output>
Status multiply(void* handle, int transpose_a, int transpose_b, int m, int n, int k, Output alpha, const Input* a, int lda,
                const Input* b, int ldb, Output beta, Output* c, int ldc) {
    if ((intptr_t)handle != stand_in_capability()) return NOT_INITIALIZED;
    if (lda < std::max(1, transpose_a ? k : m) || ldb < std::max(1, transpose_b ? n : k) || ldc < std::max(1, m)) {
        return INVALID_VALUE;
    }
    const long a_row = transpose_a ? lda : 1, a_inner = transpose_a ? 1 : lda;
    const long b_column = transpose_b ? 1 : ldb, b_inner = transpose_b ? ldb : 1;
    for (long column = 0; column < n; column++) {
        for (long row = 0; row < m; row++) {
            Output sum = 0;
            for (long i = 0; i < k; i++) sum += a[row * a_row + i * a_inner] * b[column * b_column + i * b_inner];
            Output& result = c[column * ldc + row];
            result = alpha * sum + (beta == 0 ? 0 : beta * result);
        }
    }
    return SUCCESS;
}

extern "C" {

// A handle is the capability of its card.
Status cublasCreate_v2(void** handle) {
    int driver;
    cuDriverGetVersion(&driver);
    const intptr_t capability = stand_in_capability();
    if (capability == 0 || driver / 1000 < CUDA_MAJOR) return NOT_INITIALIZED;
    if (CUDA_MAJOR >= 13 && capability < 75) return ARCH_MISMATCH;
    return *handle = (void*)capability, SUCCESS;
}
Status cublasSetStream_v2(void*, void*) { return SUCCESS; }

Status cublasSgemm_v2(void* handle, int transpose_a, int transpose_b, int m, int n, int k, const float* alpha,
                      const float* a, int lda, const float* b, int ldb, const float* beta, float* c, int ldc) {
    return multiply(handle, transpose_a, transpose_b, m, n, k, *alpha, a, lda, b, ldb, *beta, c, ldc);
}

// Only CUDA_R_8I (3) into CUDA_R_32I (10) by CUBLAS_COMPUTE_32I (72), laid out as the tensor cores need.
Status cublasGemmEx(void* handle, int transpose_a, int transpose_b, int m, int n, int k, const int* alpha, const int8_t* a,
                    int a_type, int lda, const int8_t* b, int b_type, int ldb, const int* beta, int* c, int c_type, int ldc,
                    int compute_type, int) {
    if (a_type != 3 || b_type != 3 || c_type != 10 || compute_type != 72) return NOT_SUPPORTED;
    if (!transpose_a || transpose_b || (m | k | lda | ldb) % 4 || ((intptr_t)a | (intptr_t)b) % 16) return NOT_SUPPORTED;
    return multiply(handle, transpose_a, transpose_b, m, n, k, *alpha, a, lda, b, ldb, *beta, c, ldc);
}
}
