#include "guard.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "kernel.h"
#include "observer.h"
#include "wire.h"

static struct strings guarded;
static const char *guarded_program;
static bool guards_mounts;

void guard_start(const struct plan *plan) {
  guarded = plan->guarded;
  guarded_program = plan->guarded_program;
  guards_mounts = plan->guards_mounts;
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

// True if the change removes or moves a mount point, moves something to another mount, or moves a folder of an overlay.
static bool meets_mount(const struct change *change) {
  struct statx source, target;
  if (!change->to && strcmp(change->name, "remove")) return false;
  if (statx(AT_FDCWD, change->path, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_MNT_ID, &source) < 0) return false;
  if (source.stx_attributes & STATX_ATTR_MOUNT_ROOT) return true;
  if (!change->to) return false;
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%s", change->to);
  const char *nearest = access(folder, F_OK) == 0 && S_ISDIR(source.stx_mode) ? folder : dirname(folder);
  if (statx(AT_FDCWD, nearest, 0, STATX_MNT_ID, &target) == 0 && target.stx_mnt_id != source.stx_mnt_id) return true;
  struct statfs system;
  return S_ISDIR(source.stx_mode) && statfs(change->path, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

bool guard_ask(const struct change *change) {
  bool asks = (guards_mounts && meets_mount(change)) || is_guarded(change->path) || is_guarded(change->to);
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
