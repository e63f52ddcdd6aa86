// Loops over item pairs for CUDA; pairs_cpu.py holds the same three for the CPU.
// No thread talks to another, so the tests can also run this file on a CPU.

typedef long long int64;
typedef unsigned long long uint64;

// The number of pairs (a, b) with a < i and a < b.
__device__ inline int64 row_start(int64 i, int64 items) { return i * (2 * items - i - 1) / 2; }

__device__ inline int64 column() { return (int64)blockIdx.x * blockDim.x + threadIdx.x; }

template <typename Real>
__device__ void pack(const Real* gram, const double* scale, const int64* row, int64 rows,
                     int64 items, double steps, int64 shift, uint64* keys) {
    const int64 i = blockIdx.y, j = i + 1 + column();
    if (j >= items) return;
    const int64 a = row[i], b = row[j], pair = row_start(i, items) + column();
    // cuBLAS does not promise a symmetric product, and ties need one.
    const double product = a < b ? gram[a * rows + b] : gram[b * rows + a];
    const double cosine = product * (scale[a] * scale[b]);
    const double level = cosine > -1.25 && cosine < 1.25 ? (cosine + 1.5) * steps + 0.5 : 0.0;
    keys[pair] = (uint64)level << shift | (uint64)pair;
}

extern "C" __global__ void pack_float32(const float* gram, const double* scale, const int64* row,
                                        int64 rows, int64 items, double steps, int64 shift,
                                        uint64* keys) {
    pack(gram, scale, row, rows, items, steps, shift, keys);
}

extern "C" __global__ void pack_float64(const double* gram, const double* scale, const int64* row,
                                        int64 rows, int64 items, double steps, int64 shift,
                                        uint64* keys) {
    pack(gram, scale, row, rows, items, steps, shift, keys);
}

// The furthest place from `at`, going by `way` (1 or -1), that has the same similarity.
// Strides double and then halve, so a key without ties costs one read.
__device__ int64 end_of_tie(const uint64* keys, int64 pairs, int64 shift, int64 at, int64 way) {
    const uint64 level = keys[at] >> shift;
    bool growing = true;
    for (int64 stride = 1; stride > 0; stride = growing ? stride * 2 : stride / 2) {
        const int64 next = at + way * stride;
        if (next >= 0 && next < pairs && keys[next] >> shift == level) at = next;
        else growing = false;
    }
    return at;
}

// kept[s] counts the subset's pairs among sorted places 0 to s. It is unread when size == pairs.
extern "C" __global__ void centred_ranks(const uint64* keys, const int* kept, int64 pairs,
                                         int64 size, int64 shift, float* out) {
    const int64 at = column();
    if (at >= pairs) return;
    int64 below = end_of_tie(keys, pairs, shift, at, -1);
    int64 through = end_of_tie(keys, pairs, shift, at, 1) + 1;
    bool member = true;
    if (size < pairs) {
        member = kept[at] > (at ? kept[at - 1] : 0);
        below = below ? kept[below - 1] : 0;
        through = kept[through - 1];
    }
    out[keys[at] & ((1ULL << shift) - 1)] = member ? 0.5f * (float)(below + through - size) : 0.0f;
}

extern "C" __global__ void gather_permuted(const float* matrices, const int* orders, int64 groups,
                                           int64 items, int64 first, int64 width, float* out) {
    const int64 i = first + blockIdx.y, j = i + 1 + column(), p = blockIdx.z;
    if (j >= items) return;
    const int64 source = orders[p * items + i] * items + orders[p * items + j];
    const int64 target = row_start(i, items) - row_start(first, items) + column();
    for (int64 g = 0; g < groups; ++g)
        out[(g * gridDim.z + p) * width + target] = matrices[g * items * items + source];
}
