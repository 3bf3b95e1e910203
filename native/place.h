// Resolves a path as the kernel would for a thread of the command. That thread has the same root as init.
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct place {
  // The absolute path, with links resolved as far as it exists. If its folder is nested too deeply for the kernel to
  // name, "?" stands for that folder.
  char path[3 * PATH_MAX];
  bool exists, parent_exists;
};

// Resolves `path`. `folder` is the thread's descriptor that a relative path starts from, or AT_FDCWD. Returns 0 or an
// errno. The caller must then fail the thread's call with that errno, or it could take effect unrecorded.
int place_locate(pid_t thread, int folder, const char *path, bool follow_last, struct place *place);

// Like place_locate, but also applies the RESOLVE_ flags of openat2.
int place_resolve(pid_t thread, int folder, const char *path, bool follow_last, uint64_t resolve, struct place *place);
