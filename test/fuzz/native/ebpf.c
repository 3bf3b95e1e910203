// The eBPF observer's parsers. No program is loaded.
#include <assert.h>

#include "../../../native/ebpf/btf.c"
#include "../../../native/ebpf/ring.c"
#include "harness.h"

static bool btf(char *input, size_t length) {
  description = input;
  description_bytes = length;
  list_types();
  return btf_offset("outer", "wanted") == 12;
}

// The program in the kernel keeps the names within the event, and ends each with a NUL.
static bool event(char *input, size_t length) {
  if (length == 0) return false;
  struct event event = {.walk_end = (unsigned char)input[0] % 3};
  event.length = length < sizeof event.names ? length : sizeof event.names;
  memcpy(event.names, input, event.length - 1);
  const char *path = path_of(&event);
  assert(event.walk_end == OFF_THE_TREE ? !*path : *path == (event.walk_end == AT_ROOT ? '/' : '?'));
  assert(strlen(path) <= event.length + 1);
  return true;
}

const struct target TARGETS[] = {{"btf", btf}, {"event", event}};
