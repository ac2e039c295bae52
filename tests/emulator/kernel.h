// As much of CUDA as Tutti's kernels use, in plain C++.
#include <utility>

#include "emulator.h"

#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(units)

static Emulator* emulator;
#define threadIdx emulator->threadIdx
#define blockIdx emulator->blockIdx
#define blockDim emulator->blockDim
#define gridDim emulator->gridDim

using Word = uint32_t;

// To the nearest bf16, or the even one of two.
static Word narrow(float value) {
  Word bits;
  memcpy(&bits, &value, sizeof bits);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

struct __nv_bfloat16 {
  uint16_t bits;
  __nv_bfloat16() = default;
  __nv_bfloat16(float value) : bits(narrow(value)) {}
  operator float() const { return widen(bits, 0); }
};

static Word min(Word a, Word b) { return a < b ? a : b; }
static Word max(Word a, Word b) { return a > b ? a : b; }
static float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
static float sqrt(float value) { return __builtin_sqrtf(value); }
static void __syncthreads() { emulator->barrier(); }
static Word __cvta_generic_to_shared(const void* at) { return static_cast<const char*>(at) - emulator->shared; }

// Each instruction is a function of its name, with its operands in their order. Inlined, they take long to compile.
#define INSTRUCTION __attribute__((noinline)) static void

INSTRUCTION mma_sync_aligned_m16n8k16_row_col_f32_bf16_bf16_f32(float& d0, float& d1, float& d2, float& d3, Word a0,
                                                                Word a1, Word a2, Word a3, Word b0, Word b1, float c0,
                                                                float c1, float c2, float c3) {
  Registers own{{c0, c1, c2, c3}, {a0, a1, a2, a3}, {b0, b1}};
  emulator->together(Together::Multiply, &own);
  d0 = own.sums[0], d1 = own.sums[1], d2 = own.sums[2], d3 = own.sums[3];
}

template <Together how>
INSTRUCTION load(Word& d0, Word& d1, Word& d2, Word& d3, Word address) {
  Registers own{{}, {}, {}, address};
  emulator->together(how, &own);
  d0 = own.loaded[0], d1 = own.loaded[1], d2 = own.loaded[2], d3 = own.loaded[3];
}
#define ldmatrix_sync_aligned_m8n8_x4_shared_b16 load<Together::Load>
#define ldmatrix_sync_aligned_m8n8_x4_trans_shared_b16 load<Together::LoadTransposed>

INSTRUCTION cvt_rn_bf16x2_f32(Word& out, float high, float low) { out = narrow(high) << 16 | narrow(low); }

INSTRUCTION cvt_rn_relu_bf16x2_f32(Word& out, float high, float low) {
  cvt_rn_bf16x2_f32(out, high < 0 ? 0 : high, low < 0 ? 0 : low);
}

INSTRUCTION max_NaN_bf16x2(Word& out, Word a, Word b) {
  auto greater = [](float a, float b) { return a != a || a > b ? a : b; };
  cvt_rn_bf16x2_f32(out, greater(widen(a, 1), widen(b, 1)), greater(widen(a, 0), widen(b, 0)));
}

// Calls a kernel with the arguments that `cuLaunchKernel` was given.
template <class... Argument, size_t... n>
void call(void (*kernel)(Argument...), void** arguments, std::index_sequence<n...>) {
  kernel(*static_cast<Argument*>(arguments[n])...);
}

template <class... Argument>
void call(void (*kernel)(Argument...), void** arguments) {
  call(kernel, arguments, std::index_sequence_for<Argument...>{});
}
