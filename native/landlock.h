// Landlock is the second layer of file confinement. It still limits writes if a mount is wrong, and enforces what
// mounts cannot express.
#pragma once
#include "plan.h"

// Returns the kernel's Landlock ABI version. Fails below version 2, which cannot allow moving a file between folders.
int landlock_version(void);

// Lets the caller and its descendants write only where the plan allows. Call it after entering the new root.
void landlock_confine(const struct plan *plan);
