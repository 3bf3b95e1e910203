// Process 1 of the sandbox. When it ends, the kernel kills everything else in there.
#pragma once
#include "plan.h"

// Single bytes between init and the launcher process that stays outside.
enum { COMMAND_STOPPED = 'S', PAUSE = 'P', RESUME = 'R' };

struct init_descriptors {
  int outside;   // Carries those bytes.
  int terminals; // The mount for /dev/pts.
  int terminal;  // The command's pseudo-terminal, or -1.
};

_Noreturn void init_run(const struct plan *plan, struct init_descriptors descriptors);
