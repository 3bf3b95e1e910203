// Feeds inputs to one of the launcher's parsers. Each has a process of its own, since a refusal exits.
#pragma once
#include <stdbool.h>
#include <stddef.h>

// Returns whether it accepted the input, which ends where its allocation does. Aborts on a wrong result.
struct target {
  const char *name;
  bool (*parse)(char *input, size_t length);
};

extern const struct target TARGETS[];

// The other end of the wire, on which the input waits too.
extern int warden;
