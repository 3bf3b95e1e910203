#include "exit_stops.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "caller.h"

enum { PID_MAX = 1 << 22, START_TIME_FIELD = 22 };

// The start time of each process that has asked for exit stops, by PID. A process that reuses the PID has another.
static uint64_t askers[PID_MAX];

// Returns the process's start time plus one, so never 0. It tells apart processes with the same PID, and survives exec.
static uint64_t start_time_of(pid_t process) {
  char path[32], text[1024];
  snprintf(path, sizeof path, "/proc/%d/stat", process);
  const char *at = strrchr(caller_file(path, text, sizeof text), ')'); // The second field, a name, ends here.
  for (int field = 2; at && field < START_TIME_FIELD; field++) at = strchr(at + 1, ' ');
  return 1 + (at ? strtoull(at, NULL, 10) : 0);
}

bool exit_stops_allow(pid_t tracer, pid_t tracee) {
  pid_t asker = caller_status(tracer).process, target = caller_status(tracee).process;
  if (!asker || (target && askers[target] == start_time_of(target))) return false;
  askers[asker] = start_time_of(asker);
  return true;
}
