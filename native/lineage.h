// Says which exec a process descends from, even after its parents have gone. The mark is a resource
// limit that Linux has ignored since 2.4: children inherit it, and the filter keeps them from setting it.
#pragma once
#include <sys/types.h>

void lineage_enable(void);

// The number of the last exec by this thread's process or its ancestors; 0 unless enabled.
unsigned long long lineage_of(pid_t thread);

// Gives the process the next number, and returns it.
unsigned long long lineage_begin(pid_t thread);
