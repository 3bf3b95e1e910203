// Builds the file system that the command sees.
#pragma once
#include "plan.h"

// A private set of pseudo-terminals, not attached anywhere yet.
int mounts_create_terminals(void);

// Carries out the plan's mounts and makes the result the root. The host's tree is gone afterwards.
// These kinds of step take details:
//   scratch           the mode of its top folder
//   write-sole-entry  the folder to show, under the sole entry of the step's argument
//   write-layered     the size of a layer in memory; then, for a layer that is kept, its holder and its name
void mounts_build(const struct plan *plan, int terminals);

// A read-only mount of that one file of the host, not attached anywhere, or -1 if it is not there.
int mounts_read_only_copy(const char *path);

// Opens a path under `root` as a bare location, following no symbolic link, not even a last one.
int open_location(int root, const char *path);
