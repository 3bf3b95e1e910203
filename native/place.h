// Works out where a path leads for a thread of the command, which shares init's root.
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct place {
  // Absolute, with links resolved as far as the path exists. It starts with "?" in place of a
  // folder that lies too deep for the kernel to name.
  char path[3 * PATH_MAX];
  bool exists, parent_exists;
};

// `folder` is the thread's descriptor that a relative path starts from, or AT_FDCWD. Returns 0, or the
// errno with which the thread's call must fail: what cannot be followed must not happen unrecorded.
int place_locate(pid_t thread, int folder, const char *path, bool follow_last, struct place *place);

// The same under the RESOLVE_ flags of openat2.
int place_resolve(pid_t thread, int folder, const char *path, bool follow_last, uint64_t resolve, struct place *place);
