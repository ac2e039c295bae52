// What a kernel and the driver that runs it know of each other.
#include <cstdint>
#include <cstring>

struct Dimensions {
  uint32_t x, y, z;
};

// Instructions in which a whole plane takes part.
enum class Together { Multiply, Load, LoadTransposed };

// A unit's operands and results in one of those.
struct Registers {
  float sums[4];
  uint32_t left[4], right[2], address, loaded[4];
};

struct Emulator {
  Dimensions threadIdx, blockIdx, blockDim, gridDim;
  char* shared;
  void (*barrier)();
  void (*together)(Together, Registers*);
};

// The first or second bf16 of a word.
inline float widen(uint32_t word, int which) {
  uint32_t bits = word >> 16 * which << 16;
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}
