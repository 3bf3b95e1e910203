// Subcommands that change the mounts of a running sandbox. A mount covers a file, not its name, so it is lost when the
// user's editor saves by replacing the file, and `cover` restores it. The agent cannot use these: they work only for
// the user who owns the sandbox's user namespace, and only from outside it.
#include "cover.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel.h"
#include "mounts.h"

enum { NO_FOLLOW = 8 /* UMOUNT_NOFOLLOW */ };

static int open_namespace(int pid, const char *kind) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/ns/%s", pid, kind);
  return open(path, O_RDONLY | O_CLOEXEC);
}

int cover_in_sandbox(char **arguments) {
  int pid = atoi(arguments[0]), user = open_namespace(pid, "user"), mounts = open_namespace(pid, "mnt");
  // A mount can be cloned only in a mount namespace that the caller controls, so this makes a copy of the host's.
  if (user < 0 || mounts < 0 || setns(user, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0) return errno;
  int source = open_location(AT_FDCWD, arguments[2]);
  if (source < 0) return errno;
  int mount = syscall(SYS_open_tree, source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
  struct mount_attr change = {.attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, .propagation = MS_PRIVATE};
  if (strcmp(arguments[1], "write")) change.attr_set |= MOUNT_ATTR_RDONLY;
  if (mount < 0 || syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH, &change, sizeof change) < 0) return errno;

  if (setns(mounts, CLONE_NEWNS) < 0) return errno;
  struct stat status;
  int target = open_location(AT_FDCWD, arguments[3]);
  if (target < 0 || fstat(target, &status) < 0) return errno;
  if (!S_ISREG(status.st_mode)) return EINVAL;
  unsigned flags = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;
  return syscall(SYS_move_mount, mount, "", target, "", flags) < 0 ? errno : 0;
}

int uncover_in_sandbox(char **arguments) {
  int pid = atoi(arguments[0]), user = open_namespace(pid, "user"), mounts = open_namespace(pid, "mnt");
  if (user < 0 || mounts < 0 || setns(user, CLONE_NEWUSER) < 0 || setns(mounts, CLONE_NEWNS) < 0) return errno;
  // No link is followed, so the agent cannot redirect this to another mount.
  char *name = strrchr(arguments[1], '/');
  if (!name) return EINVAL;
  *name++ = '\0';
  int parent = open_location(AT_FDCWD, *arguments[1] ? arguments[1] : "/");
  if (parent < 0 || fchdir(parent) < 0) return errno;
  // Unmounting fails while the mount is in use or has another below it, and it is then made writable instead. A lazy
  // unmount would leave the processes inside it in a detached tree that lacks the mounts which hide files, and in
  // which Landlock lets them open nothing.
  if (syscall(SYS_umount2, name, NO_FOLLOW) == 0) return 0;
  if (errno != EBUSY) return errno;
  int target = open_location(parent, name);
  struct mount_attr change = {.attr_clr = MOUNT_ATTR_RDONLY};
  return target < 0 || syscall(SYS_mount_setattr, target, "", AT_EMPTY_PATH, &change, sizeof change) < 0 ? errno : 0;
}
