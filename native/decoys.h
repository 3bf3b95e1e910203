// Tells the warden when a decoy is opened. A decoy is a planted file that no ordinary program has a reason to read.
#pragma once
#include "plan.h"

// Watches the plan's decoys. Returns a descriptor to poll, or -1 if there are none.
int decoys_watch(const struct plan *plan);
void decoys_report(void);
