// Tells the warden when a file that nothing has a reason to read is read.
#pragma once
#include "plan.h"

// Watches the plan's decoys. Returns a descriptor to poll, or -1 if there are none.
int decoys_watch(const struct plan *plan);
void decoys_report(void);
