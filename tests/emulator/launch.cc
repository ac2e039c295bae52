// Runs a launch on one thread: cube by cube, with a coroutine for each unit.
#include <cstdio>
#include <cstdlib>

#include "emulator.h"

// `swapcontext` would call the system at each of some hundred million switches.
extern "C" void switch_stacks(void** from, void* to);
asm(R"(
.text
.hidden switch_stacks
switch_stacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi); mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
)");

namespace {

constexpr int PLANE = 32, MOST_UNITS = 1024, STACK_WORDS = 8200;

enum class Awaits { Cube, Plane, Nothing };

struct Unit {
  void* top;
  Awaits awaits;
  Together instruction;
  Registers* registers;
  alignas(16) void* stack[STACK_WORDS];
} units[MOST_UNITS], *current;

alignas(128) char shared[256 << 10];
uint32_t shared_len;
Emulator emulator;
void (*kernel)(Emulator*, void**);
void **arguments, *scheduler;

void require(bool holds, const char* fault) {
  if (!holds) fprintf(stderr, "emulator: %s\n", fault), abort();
}

void await(Awaits what) {
  current->awaits = what;
  switch_stacks(&current->top, scheduler);
}

void together(Together instruction, Registers* registers) {
  current->instruction = instruction, current->registers = registers;
  await(Awaits::Plane);
}

void begin() {
  kernel(&emulator, arguments);
  await(Awaits::Nothing);
}

// The layouts are those of the PTX manual's "Matrix Fragments for mma.m16n8k16 with floating point type".
void multiply(Unit* plane) {
  float left[16][16], right[16][8], sums[16][8] = {};
  for (int n = 0; n < PLANE; n++) {
    const Registers& own = *plane[n].registers;
    for (int i = 0; i < 8; i++) left[n / 4 + i / 2 % 2 * 8][n % 4 * 2 + i % 2 + i / 4 * 8] = widen(own.left[i / 2], i % 2);
    for (int i = 0; i < 4; i++) right[n % 4 * 2 + i % 2 + i / 2 * 8][n / 4] = widen(own.right[i / 2], i % 2);
  }
  for (int row = 0; row < 16; row++)
    for (int term = 0; term < 16; term++)
      for (int column = 0; column < 8; column++) sums[row][column] += left[row][term] * right[term][column];
  for (int n = 0; n < PLANE; n++)
    for (int i = 0; i < 4; i++) plane[n].registers->sums[i] += sums[n / 4 + i / 2 * 8][n % 4 * 2 + i % 2];
}

void load(Unit* plane, bool transposed) {
  for (int n = 0; n < PLANE; n++) {
    uint32_t address = plane[n].registers->address;
    require(address % 16 == 0 && address + 16 <= shared_len, "ldmatrix is not aligned, or is outside shared memory");
  }
  for (int square = 0; square < 4; square++) {
    auto at = [&](int row, int column) -> uint32_t {
      const char* start = shared + plane[8 * square + (transposed ? column : row)].registers->address;
      return reinterpret_cast<const uint16_t*>(start)[transposed ? row : column];
    };
    for (int n = 0; n < PLANE; n++) plane[n].registers->loaded[square] = at(n / 4, n % 4 * 2) | at(n / 4, n % 4 * 2 + 1) << 16;
  }
}

// Takes a plane to its next barrier, and says whether it came to one.
bool advance(Unit* plane) {
  for (;;) {
    int at_barrier = 0, at_instruction = 0;
    for (current = plane; current < plane + PLANE; current++) {
      if (current->awaits == Awaits::Nothing) continue;
      emulator.threadIdx.x = current - units;
      switch_stacks(&scheduler, current->top);
      at_barrier += current->awaits == Awaits::Cube, at_instruction += current->awaits == Awaits::Plane;
    }
    if (at_instruction == 0) return at_barrier > 0;
    require(at_instruction == PLANE, "only part of a plane came to mma or ldmatrix");
    if (plane->instruction == Together::Multiply) multiply(plane);
    else load(plane, plane->instruction == Together::LoadTransposed);
  }
}

// A plane gets as far ahead as the barriers let it, the first or the last, so that a missing one shows.
void run_cube(int planes, bool backwards) {
  memset(shared, 0xff, shared_len);
  for (Unit* unit = units; unit < units + planes * PLANE; unit++) {
    // Room for the six registers that `switch_stacks` takes, and then where it returns to.
    unit->top = &unit->stack[STACK_WORDS - 8], unit->awaits = Awaits::Cube;
    unit->stack[STACK_WORDS - 2] = reinterpret_cast<void*>(begin);
  }
  for (bool goes_on = true; goes_on;) {
    goes_on = false;
    for (int n = 0; n < planes; n++) goes_on |= advance(units + (backwards ? planes - 1 - n : n) * PLANE);
  }
}

}  // namespace

extern "C" int cuLaunchKernel(void* function, uint32_t across, uint32_t down, uint32_t deep, uint32_t x, uint32_t y,
                              uint32_t z, uint32_t shared_bytes, void*, void** given, void**) {
  require(deep * y * z == 1 && x % PLANE == 0, "a launch has a shape that none of the fused kernels has");
  kernel = reinterpret_cast<decltype(kernel)>(function), arguments = given, shared_len = shared_bytes;
  emulator = {{}, {}, {x, 1, 1}, {across, down, 1}, shared, [] { await(Awaits::Cube); }, together};
  for (uint32_t n = 0; n < across * down; n++) {
    emulator.blockIdx = {n % across, n / across, 0};
    run_cube(x / PLANE, n % 2);
  }
  return 0;
}
