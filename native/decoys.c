#include "decoys.h"

#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "wire.h"

static int watcher = -1;
static struct decoy {
  int watch;
  const char *path;
} *decoys;
static size_t decoy_count;

int decoys_watch(const struct plan *plan) {
  for (size_t i = 0; i < plan->mount_count; i++) {
    if (strcmp(plan->mounts[i].kind, "decoy")) continue;
    if (watcher < 0) watcher = must(inotify_init1(IN_NONBLOCK | IN_CLOEXEC), "decoys");
    // Watches for opens instead of reads, because reading through mmap causes no inotify event.
    int watch = must(inotify_add_watch(watcher, plan->mounts[i].path, IN_OPEN), "decoys");
    decoys = grow(decoys, decoy_count, sizeof *decoys);
    decoys[decoy_count++] = (struct decoy){watch, plan->mounts[i].path};
  }
  return watcher;
}

void decoys_report(void) {
  struct inotify_event events[256]; // Events on a file carry no name, so all have this size.
  ssize_t bytes = watcher < 0 ? 0 : read(watcher, events, sizeof events);
  for (size_t i = 0; i < decoy_count; i++) {
    ssize_t event = 0, count = bytes / (ssize_t)sizeof *events;
    while (event < count && events[event].wd != decoys[i].watch) event++;
    if (event >= count) continue;
    wire_begin("decoy");
    wire_text(decoys[i].path);
    wire_end();
    wire_hurry();
  }
}
