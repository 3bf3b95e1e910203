// Builds the file system that the command sees.
#pragma once
#include "plan.h"

// Creates a private devpts instance, and returns it as a mount that is not attached anywhere yet.
int mounts_create_terminals(void);

// Applies the plan's mount steps and makes the result the root. The host's file system is unreachable afterwards.
// These kinds of step take details:
//   scratch           the mode of its top folder
//   write-sole-entry  the name of the folder to mount. The step's argument is its holder (see layers.h).
//   write-layered     the size of an in-memory upper layer; then, to keep the layer between runs, its holder and name
//   write-over        the host folder that holds the overlay's "upper" and "work" folders
void mounts_build(const struct plan *plan, int terminals);

// Returns an unattached read-only mount of one host file, or -1 if the file cannot be found.
int mounts_read_only_copy(const char *path);

// Opens `path` with O_PATH, treating the descriptor `root` as "/" unless it is AT_FDCWD. No symbolic link is
// followed: one in the middle of the path is an error, and one at the end is opened itself.
int open_location(int root, const char *path);
