// The eBPF program that runs in the kernel as each system call returns, and the events that it writes to a ring buffer.
#pragma once
#include <limits.h>
#include <stdint.h>

#include "assembler.h"

enum { NAMES_BYTES_MAX = 2 * PATH_MAX };

// How the walk from a file up to the root ended.
enum walk_end { AT_ROOT, OFF_THE_TREE /* The file has no path, like a pipe. */, TOO_DEEP };

struct event {
  uint32_t thread; // The thread ID inside the sandbox.
  int32_t result;
  uint32_t writes;
  uint32_t walk_end;
  uint64_t length;
  // NUL-terminated names, innermost first. After a successful open, these are the components of the file's path. After
  // a failed one, they are the path as given and, if that is relative, the components of the folder it starts from.
  char names[NAMES_BYTES_MAX + NAME_MAX + 1];
};

struct maps {
  int scratch; // One scratch event for each CPU, because an event does not fit on the eBPF stack.
  int ring;
  int lost; // A 64-bit count of the events that could not be reported.
};

struct code program_for(uint64_t cgroup, struct maps maps);
