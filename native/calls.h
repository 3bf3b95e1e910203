// The table of system calls that seccomp passes to init. The filter and the observer are both driven by it.
#pragma once
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum call_kind {
  CALL_EXEC,
  CALL_OPEN,
  CALL_OPEN_HOW, // Takes a struct open_how.
  CALL_CREATE,
  CALL_MKDIR,
  CALL_MOVE,
  CALL_REMOVE,
  CALL_CONNECT,
  CALL_PTRACE,    // Passed to init only if it targets init or asks for exit stops.
  CALL_FORBIDDEN, // Always refused; it reaches init only so that it is recorded.
  CALL_SEVERE,    // Like CALL_FORBIDDEN, but no ordinary program has a reason to try it.
};

enum { CWD = -1, WRITING = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC };

// The indexes of the arguments that hold a path and the descriptor that it is relative to. `folder` may be CWD.
struct path_arguments {
  int folder, path;
};

struct call {
  int number;
  const char *name;
  enum call_kind kind;
  struct path_arguments subject, destination;
  // If `only_with` is not zero, the call is reported only when argument `flags` has one of its bits.
  int flags;
  uint32_t only_with;
  bool only_on_init; // The call is reported only when argument `flags` is init's process ID.
};

extern const struct call CALLS[];
extern const size_t CALL_COUNT;
