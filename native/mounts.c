// Everything here goes through descriptors. An agent in another run may be swapping folders for
// symbolic links right now, and must not be able to steer a mount.
#include "mounts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel.h"
#include "wire.h"

enum { INERT = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, DETACH = 2 /* MNT_DETACH */ };

struct own_mount {
  int fd;
  dev_t device;
  bool writable;
};

static int root = -1;
static struct own_mount *own;
static size_t own_count;
static const char *building = "/";

static long check(long result) {
  if (result < 0) fail("mount", building);
  return result;
}

static struct stat status_of(int fd) {
  struct stat status;
  check(fstat(fd, &status));
  return status;
}

int open_location(int from, const char *path) {
  struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  if (from != AT_FDCWD) how.resolve |= RESOLVE_IN_ROOT;
  return syscall(SYS_openat2, from, path, &how, sizeof how);
}

// `options` holds names and values in turn, and ends with NULL.
static int create_filesystem(const char *type, unsigned attributes, const char *const *options) {
  int context = check(syscall(SYS_fsopen, type, FSOPEN_CLOEXEC));
  for (; *options; options += 2) {
    check(syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, options[0], options[1], 0));
  }
  check(syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
  int mount = check(syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes));
  close(context);
  return mount;
}

int mounts_create_terminals(void) {
  building = "/dev/pts";
  const char *options[] = {"ptmxmode", "0666", "mode", "0620", "max", "256", NULL};
  return create_filesystem("devpts", MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC, options);
}

static int create_tmpfs(bool writable, const char *size) {
  const char *options[] = {"mode", writable ? "1777" : "0755", *size ? "size" : NULL, size, NULL};
  int mount = create_filesystem("tmpfs", INERT, options);
  own = grow(own, own_count, sizeof *own);
  own[own_count++] = (struct own_mount){check(fcntl(mount, F_DUPFD_CLOEXEC, 0)), status_of(mount).st_dev, writable};
  return mount;
}

static void restrict_mount(int mount, unsigned attributes, unsigned flags) {
  struct mount_attr change = {.attr_set = attributes};
  check(syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH | flags, &change, sizeof change));
}

static int clone_location(int location, unsigned attributes) {
  unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE;
  int mount = check(syscall(SYS_open_tree, location, "", flags));
  close(location);
  restrict_mount(mount, attributes, AT_RECURSIVE);
  return mount;
}

static int clone_tree(int from, const char *source, unsigned attributes) {
  return clone_location(check(open_location(from, source)), attributes);
}

// Another run may rename the entry at any moment, so it is looked up here, and again if it has gone.
static int open_sole_entry(const char *folder) {
  DIR *entries = opendir(folder);
  if (!entries) return check(-1);
  int location = -1;
  for (int tries = 0; tries < 100 && location < 0; tries++) {
    rewinddir(entries);
    errno = ENOENT;
    for (struct dirent *entry; location < 0 && (entry = readdir(entries));) {
      if (entry->d_name[0] != '.') location = open_location(dirfd(entries), entry->d_name);
    }
  }
  closedir(entries);
  return check(location);
}

int mounts_read_only_copy(const char *path) {
  int location = open_location(AT_FDCWD, path);
  building = "a standard stream";
  return location < 0 ? -1 : clone_location(location, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID);
}

static int open_or_create(const char *path, mode_t type);

// The folder in which `path` is to be created. It must be ours: no stub may appear on the host.
static int open_own_parent(const char *path) {
  char parent[PATH_MAX];
  snprintf(parent, sizeof parent, "%.*s", (int)(strrchr(path, '/') - path), path);
  int folder = open_or_create(*parent ? parent : "/", S_IFDIR);
  dev_t device = status_of(folder).st_dev;
  for (size_t i = 0; i < own_count; i++) {
    if (own[i].device == device) return folder;
  }
  errno = ENOENT;
  return check(-1);
}

static const char *last_part(const char *path) { return strrchr(path, '/') + 1; }

static int open_or_create(const char *path, mode_t type) {
  int location = open_location(root, path);
  if (location >= 0 || errno != ENOENT) return check(location);
  int parent = open_own_parent(path);
  check(S_ISDIR(type) ? mkdirat(parent, last_part(path), 0755) : mknodat(parent, last_part(path), S_IFREG, 0));
  close(parent);
  return check(open_location(root, path));
}

static void create_link(const char *path, const char *target) {
  int parent = open_own_parent(path);
  check(symlinkat(target, parent, last_part(path)));
  close(parent);
}

static void create_file(const char *path, const char *content, mode_t mode) {
  int parent = open_own_parent(path);
  int file = check(openat(parent, last_part(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  check(dprintf(file, "%s", content));
  close(file);
  close(parent);
}

static void attach(int mount, const char *path) {
  // The first mount is the new root. It waits on top of the old one, where lookups do not see it.
  int location = root < 0 ? check(open_location(AT_FDCWD, "/")) : open_or_create(path, status_of(mount).st_mode);
  check(syscall(SYS_move_mount, mount, "", location, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH));
  close(location);
  if (root < 0) root = mount;
  else close(mount);
}

static void carry_out(struct mount_step step, int terminals) {
  const char *path = building = step.path, *argument = step.argument;
  const unsigned read_only = MOUNT_ATTR_RDONLY | INERT;
  errno = EINVAL;
  if (*path != '/' || strlen(path) >= PATH_MAX) check(-1);

  if (!strcmp(step.kind, "read")) attach(clone_tree(AT_FDCWD, argument, read_only), path);
  else if (!strcmp(step.kind, "write")) attach(clone_tree(AT_FDCWD, argument, INERT), path);
  else if (!strcmp(step.kind, "write-sole-entry")) attach(clone_location(open_sole_entry(argument), INERT), path);
  else if (!strcmp(step.kind, "device")) attach(clone_tree(AT_FDCWD, path, read_only & ~MOUNT_ATTR_NODEV), path);
  else if (!strcmp(step.kind, "cover")) attach(clone_tree(root, argument, read_only), path);
  else if (!strcmp(step.kind, "empty")) attach(create_tmpfs(false, ""), path);
  else if (!strcmp(step.kind, "scratch")) attach(create_tmpfs(true, argument), path);
  else if (!strcmp(step.kind, "proc")) attach(create_filesystem("proc", read_only, (const char *[]){NULL}), path);
  else if (!strcmp(step.kind, "terminals")) attach(terminals, path);
  else if (!strcmp(step.kind, "link")) create_link(path, argument);
  else if (!strcmp(step.kind, "file") || !strcmp(step.kind, "decoy")) create_file(path, argument, 0644);
  else if (!strcmp(step.kind, "unreadable")) create_file(path, "", 0);
  else check(-1);
}

void mounts_build(const struct plan *plan, int terminals) {
  must(syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "mount-namespace");
  mode_t mask = umask(0);
  for (size_t i = 0; i < plan->mount_count; i++) carry_out(plan->mounts[i], terminals);
  umask(mask);

  building = "/";
  for (size_t i = 0; i < own_count; i++) {
    if (!own[i].writable) restrict_mount(own[i].fd, MOUNT_ATTR_RDONLY, 0);
    close(own[i].fd);
  }
  check(fchdir(root));
  check(syscall(SYS_pivot_root, ".", "."));
  check(syscall(SYS_umount2, ".", DETACH));
  check(chdir("/"));
  close(root);
}
