#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
struct Positive { __device__ bool operator()(float x) const { return x > 0; } };
extern "C" int scan(void *temp, size_t bytes, unsigned *x, unsigned *out, int n) { return cub::DeviceScan::ExclusiveSum(temp, bytes, x, out, n); }
extern "C" int keep(void *temp, size_t bytes, float *x, float *out, int *kept, int n) { return cub::DeviceSelect::If(temp, bytes, x, out, kept, n, Positive()); }
