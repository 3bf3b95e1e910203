// The seccomp filter. It decides on numbers and register values alone, never on what a pointer holds.
#pragma once

// Installs the filter on the caller and its descendants; returns the descriptor that hears their calls.
int filter_install(void);
