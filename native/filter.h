// The seccomp filter. It decides only on system call numbers and register values, never on memory behind a pointer,
// so another thread cannot change an argument after it has been checked.
#pragma once

// Installs the filter on the caller and its descendants. Returns the descriptor on which init receives their calls.
int filter_install(void);
