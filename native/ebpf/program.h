// What runs in the kernel as each system call returns, and the events that it leaves in a ring.
#pragma once
#include <limits.h>
#include <stdint.h>

#include "assembler.h"

enum { NAMES_BYTES_MAX = 2 * PATH_MAX };

// Where the climb from a file towards the root ended.
enum summit { AT_ROOT, OFF_THE_TREE /* A pipe, say. */, TOO_DEEP };

struct event {
  uint32_t thread; // As it is numbered inside the sandbox.
  int32_t result;
  uint32_t writes;
  uint32_t summit;
  uint64_t length;
  // Names, each ended by a NUL, innermost first: those of the file that was opened, or else the path
  // as it was given and, if that is relative, the names of the folder that it starts from.
  char names[NAMES_BYTES_MAX + NAME_MAX + 1];
};

struct maps {
  int draft; // One event for each processor, since the stack is too small for one.
  int ring;
  int lost; // One 64-bit count.
};

struct code program_for(uint64_t cgroup, struct maps maps);
