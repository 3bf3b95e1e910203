#include "lineage.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/resource.h>

#include "wire.h"

static bool enabled;
static rlim_t top; // A hard limit can only be lowered, so the numbers count down from here.
static unsigned long long execs;

void lineage_enable(void) {
  struct rlimit limit;
  must(getrlimit(RLIMIT_LOCKS, &limit), "limits");
  top = limit.rlim_max;
  enabled = true;
}

unsigned long long lineage_of(pid_t thread) {
  struct rlimit limit;
  return enabled && prlimit(thread, RLIMIT_LOCKS, NULL, &limit) == 0 ? top - limit.rlim_max : 0;
}

unsigned long long lineage_begin(pid_t thread) {
  if (!enabled) return 0;
  execs++;
  prlimit(thread, RLIMIT_LOCKS, &(struct rlimit){top - execs, top - execs}, NULL);
  return execs;
}
