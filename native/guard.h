// Holds back the file changes that the warden wants to decide on, and carries out its decisions.
// This is best effort: like everything that depends on a path read from the caller's memory, it can be raced. The
// guarantee comes from the mounts, and from the warden's check of the workspace at the end of the run.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "plan.h"

struct change {
  uint64_t id; // The seccomp notification ID of the waiting call.
  pid_t thread;
  const char *name, *path, *to; // Only a move has `to`.
  unsigned mode;                // The mode of a file that the call would create. For a move, the flags of renameat2.
};

void guard_start(const struct plan *plan);

// Asks the warden about the change if it is guarded, and returns whether it did. If so, the warden also records it.
bool guard_ask(const struct change *change);

// Answers a held call. `decision` is "proceed", "reopen" or an errno, where 0 reports success without doing anything.
// "reopen" makes an open call return the existing file at `path`, truncated.
void guard_settle(uint64_t id, const char *decision, const char *path);
