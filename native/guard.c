#include "guard.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernel.h"
#include "observer.h"
#include "wire.h"

static struct strings guarded;
static const char *guarded_program;

void guard_start(const struct plan *plan) {
  guarded = plan->guarded;
  guarded_program = plan->guarded_program;
}

static bool is_guarded(const char *path) {
  const char *last = path ? strrchr(path, '/') : NULL;
  for (size_t i = 0; last && i < guarded.count; i++) {
    if (!strcmp(last + 1, guarded.items[i])) return true; // An entry without a slash matches that name in any folder.
    size_t length = strlen(guarded.items[i]);
    if (strncmp(path, guarded.items[i], length) == 0 && (path[length] == '\0' || path[length] == '/')) return true;
  }
  return false;
}

bool guard_ask(const struct change *change) {
  bool asks = is_guarded(change->path) || is_guarded(change->to);
  if (!asks && !guarded_program) return false;

  char link[32], program[PATH_MAX] = {0};
  snprintf(link, sizeof link, "/proc/%d/exe", change->thread);
  const char *last = readlink(link, program, sizeof program - 1) > 0 ? strrchr(program, '/') : NULL;
  if (!asks && (!last || strcmp(last + 1, guarded_program))) return false;

  wire_begin("question");
  wire_number(change->id);
  wire_text(program);
  wire_number(change->mode);
  observer_add_event(change->name, change->thread);
  wire_text(change->path);
  if (change->to) wire_text(change->to);
  wire_end();
  wire_hurry();
  return true;
}

// Init has the same mounts and Landlock rules as the command, so this opens nothing that the command could not.
static void reopen(uint64_t id, const char *path) {
  struct open_how how = {.flags = O_WRONLY | O_TRUNC | O_NONBLOCK | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  int fd = syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
  if (fd < 0) {
    observer_answer(id, errno);
    return;
  }
  observer_answer_with_file(id, fd);
  close(fd);
}

void guard_settle(uint64_t id, const char *decision, const char *path) {
  if (!strcmp(decision, "reopen")) reopen(id, path);
  else observer_answer(id, !strcmp(decision, "proceed") ? ANSWER_PROCEED : atoi(decision));
}
