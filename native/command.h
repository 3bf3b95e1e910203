// Starts the user's command under its resource limits, with no capabilities, and under Landlock and seccomp.
#pragma once
#include <sys/types.h>

#include "plan.h"

struct command {
  pid_t pid;    // Also its process group.
  int listener; // The seccomp notification descriptor. The command cannot exec until init answers on it.
  int report;   // A pipe that carries an errno if the exec failed.
};

// `cgroups` has a descriptor for each of the plan's cgroups; `terminal` is a pseudo-terminal or -1.
struct command command_start(const struct plan *plan, const int *cgroups, int terminal);
