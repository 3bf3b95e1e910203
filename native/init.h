// Process 1 of the sandbox. It builds the sandbox, starts the command and supervises it. When init exits, the kernel
// kills every other process in the PID namespace.
#pragma once
#include "plan.h"

// One-byte messages between init and the outer process (main.c). Init sends the first, and receives the other two.
enum { COMMAND_STOPPED = 'S', PAUSE = 'P', RESUME = 'R' };

struct init_descriptors {
  int outside;   // The socket that carries those messages.
  int terminals; // The mount for /dev/pts.
  int terminal;  // The command's pseudo-terminal, or -1.
};

_Noreturn void init_run(const struct plan *plan, struct init_descriptors descriptors);
