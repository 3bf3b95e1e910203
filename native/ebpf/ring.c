#include "ring.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../wire.h"
#include "program.h"

enum { SEND_AT_BYTES = 64 << 10 };

static unsigned long *consumed;
static const unsigned long *produced;
static const char *bytes;

void ring_open(int map) {
  size_t page = getpagesize();
  consumed = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
  // The kernel maps the ring twice in a row, so an event that wraps around is still contiguous.
  produced = mmap(NULL, page + 2 * RING_BYTES, PROT_READ, MAP_SHARED, map, page);
  if (consumed == MAP_FAILED || produced == MAP_FAILED) fail("ring", "");
  bytes = (const char *)produced + page;
}

// Joins the event's names into a path. The result is valid until the next call.
static const char *path_of(const struct event *event) {
  static char path[sizeof event->names + 2];
  char *start = path + sizeof path - 1;
  for (const char *name = event->names; name < event->names + event->length; name += strlen(name) + 1) {
    start -= strlen(name);
    memcpy(start, name, strlen(name));
    if (*name != '/') *--start = '/';
  }
  if (event->walk_end == OFF_THE_TREE) return "";
  if (event->walk_end == TOO_DEEP) *--start = '?';
  return *start ? start : "/";
}

static void report(const struct event *event) {
  wire_begin(event->writes ? "write" : "read");
  wire_number(event->thread);
  wire_number(event->result < 0 ? -event->result : 0);
  wire_text(path_of(event));
  wire_end();
}

void ring_drain(void) {
  unsigned long at = *consumed, end = __atomic_load_n(produced, __ATOMIC_ACQUIRE);
  if (at == end) return;
  wire_begin("batch");
  wire_end();
  while (at < end) {
    const char *entry = bytes + at % RING_BYTES;
    uint32_t length = __atomic_load_n((const uint32_t *)entry, __ATOMIC_ACQUIRE);
    if (length & BPF_RINGBUF_BUSY_BIT) break;
    report((const struct event *)(entry + BPF_RINGBUF_HDR_SZ));
    at += (BPF_RINGBUF_HDR_SZ + length + 7) & ~7ul;
    __atomic_store_n(consumed, at, __ATOMIC_RELEASE);
    if (wire_backlog_bytes() >= SEND_AT_BYTES) wire_flush(true);
  }
  wire_flush(true);
}
