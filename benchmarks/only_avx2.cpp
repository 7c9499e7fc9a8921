// Makes a process see a processor with AVX2 and nothing newer, so that fxnn and its peers are compared like with like:
//   g++ -shared -fPIC benchmarks/only_avx2.cpp -o build/only_avx2.so
//   LD_PRELOAD=build/only_avx2.so python benchmarks/engine.py models
// Linux can make the cpuid instruction fault on Intel's processors. The handler then answers in its place.
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

static void answer(int, siginfo_t*, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  if (*reinterpret_cast<unsigned short*>(registers[REG_RIP]) != 0xA20F) std::abort();  // A real fault.
  const unsigned leaf = registers[REG_RAX], part = registers[REG_RCX];
  unsigned a, b, c, d;
  syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
  __cpuid_count(leaf, part, a, b, c, d);
  syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0);
  if (leaf == 7 && part == 0) b &= bit_AVX2 | bit_BMI | bit_BMI2, c = d = 0;
  if (leaf == 7 && part == 1) a = d = 0;
  registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void start() {
  struct sigaction action = {};
  action.sa_sigaction = answer;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, nullptr);
  if (syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0) == 0) return;
  std::perror("This machine cannot hide its instructions");
  std::exit(1);
}
