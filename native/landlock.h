// The second wall: it holds should a mount be wrong, and for what mounts cannot express.
#pragma once
#include "plan.h"

// The kernel's Landlock version. Fails if it is too old to move a file between folders.
int landlock_version(void);

// Confines the caller and its descendants to writing where the plan says. Call it inside the new root.
void landlock_confine(const struct plan *plan);
