// A stand-in libcublas.so: the column-major product, with the real one's checks of its arguments.
#include <algorithm>

enum Status { SUCCESS, INVALID_VALUE = 7 };

extern "C" {

Status cublasCreate_v2(void** handle) { return *handle = (void*)1, SUCCESS; }
Status cublasSetStream_v2(void*, void*) { return SUCCESS; }

Status cublasSgemm_v2(void*, int transpose_a, int transpose_b, int m, int n, int k, const float* alpha, const float* a,
                      int lda, const float* b, int ldb, const float* beta, float* c, int ldc) {
    if (lda < std::max(1, transpose_a ? k : m) || ldb < std::max(1, transpose_b ? n : k) || ldc < std::max(1, m)) {
        return INVALID_VALUE;
    }
    const long a_row = transpose_a ? lda : 1, a_inner = transpose_a ? 1 : lda;
    const long b_column = transpose_b ? 1 : ldb, b_inner = transpose_b ? ldb : 1;
    for (long column = 0; column < n; column++) {
        for (long row = 0; row < m; row++) {
            float sum = 0.0f;
            for (long i = 0; i < k; i++) sum += a[row * a_row + i * a_inner] * b[column * b_column + i * b_inner];
            float& result = c[column * ldc + row];
            result = *alpha * sum + (*beta == 0.0f ? 0.0f : *beta * result);
        }
    }
    return SUCCESS;
}
}
