// The system calls that init hears about. The filter and the observer both read this one table.
#pragma once
#include <stddef.h>
#include <stdint.h>

enum call_kind {
  CALL_EXEC,
  CALL_OPEN,
  CALL_CREATE,
  CALL_MKDIR,
  CALL_MOVE,
  CALL_REMOVE,
  CALL_CONNECT,
  CALL_FORBIDDEN, // Always refused; it reaches init only so that it is recorded.
  CALL_SEVERE,    // The same, and no ordinary program has a reason to try it.
};

enum { CWD = -1 };

// Which arguments hold a path and the descriptor that it is relative to.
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
};

extern const struct call CALLS[];
extern const size_t CALL_COUNT;
