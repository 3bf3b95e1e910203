// Starts the user's command, confined.
#pragma once
#include <sys/types.h>

#include "plan.h"

struct command {
  pid_t pid;    // Also its process group.
  int listener; // Hears its calls. Until they are answered, the command cannot even start.
  int report;   // Yields an errno if the program could not be started.
};

// `cgroups` has a descriptor for each of the plan's cgroups; `terminal` is a pseudo-terminal or -1.
struct command command_start(const struct plan *plan, const int *cgroups, int terminal);
