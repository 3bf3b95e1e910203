// Holds back the changes that the warden wants to decide itself, and carries out its decisions.
// Like all observation, this can be raced. Mounts and the sweep at the end of a run are the guarantee.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "plan.h"

struct change {
  uint64_t id; // Of the waiting call.
  pid_t thread;
  const char *name, *path, *to; // Only a move has `to`.
  unsigned mode;                // Of a file that the call would create. For a move, the flags of renameat2.
};

void guard_start(const struct plan *plan);

// Returns whether it has asked the warden about the change. If so, the warden also records it.
bool guard_ask(const struct change *change);

// `decision` is "proceed", "reopen" or an errno, where 0 reports success without doing anything.
// "reopen" makes an open call return the existing file at `path`, emptied.
void guard_settle(uint64_t id, const char *decision, const char *path);
