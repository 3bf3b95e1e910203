// Tracks which exec each process descends from, even after its parents have exited. The exec's number is stored in
// RLIMIT_LOCKS, which Linux has ignored since 2.4. Children inherit it, and the seccomp filter stops them changing it.
#pragma once
#include <sys/types.h>

void lineage_enable(void);

// Returns the number of the latest exec by this thread's process or its ancestors, or 0 if tracking is off.
unsigned long long lineage_of(pid_t thread);

// Gives the process the next number, and returns it.
unsigned long long lineage_begin(pid_t thread);
