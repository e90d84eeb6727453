// The headers in NVIDIA's wheels include this file, which comes only with its compiler.
#define CUDARTAPI
#define __device_builtin__
#define __host__
#define __device__
#define __align__(n) __attribute__((aligned(n)))
#define __builtin_align__(n) __align__(n)
#define __cuda_builtin_vector_align8(tag, members) struct __align__(8) tag { members }
