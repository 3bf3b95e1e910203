#include "exit_stops.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "caller.h"

enum { PID_MAX = 1 << 22, START_TIME_FIELD = 22 };

// The birth of each process that has asked, by its ID. A later process with the same ID has another birth.
static uint64_t askers[PID_MAX];

// Tells a process from earlier ones with its ID. It is never 0, and stays the same across an exec.
static uint64_t birth_of(pid_t process) {
  char path[32], text[1024];
  snprintf(path, sizeof path, "/proc/%d/stat", process);
  const char *at = strrchr(caller_file(path, text, sizeof text), ')'); // The second field, a name, ends here.
  for (int field = 2; at && field < START_TIME_FIELD; field++) at = strchr(at + 1, ' ');
  return 1 + (at ? strtoull(at, NULL, 10) : 0);
}

bool exit_stops_allow(pid_t tracer, pid_t tracee) {
  pid_t asker = caller_status(tracer).process, target = caller_status(tracee).process;
  if (!asker || (target && askers[target] == birth_of(target))) return false;
  askers[asker] = birth_of(asker);
  return true;
}
