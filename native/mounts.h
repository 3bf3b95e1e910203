// Builds the file system that the command sees.
#pragma once
#include "plan.h"

// A private set of pseudo-terminals, not attached anywhere yet.
int mounts_create_terminals(void);

// Carries out the plan's mounts and makes the result the root. The host's tree is gone afterwards.
void mounts_build(const struct plan *plan, int terminals);

// Opens a path under `root` as a bare location, following no symbolic link, not even a last one.
int open_location(int root, const char *path);
