// No symbolic link can redirect a mount, because sources and targets are opened without following links and are then
// used only by descriptor. This matters because an agent in another run may be swapping folders for links right now.
#include "mounts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel.h"
#include "layers.h"
#include "wire.h"

enum { NOSUID_NODEV = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, DETACH = 2 /* MNT_DETACH */ };

// A mount that belongs to the sandbox, such as a tmpfs. Mount points may be created only in these.
struct own_mount {
  int fd;
  unsigned long long id;
  bool writable;
};

// A folder that has been mounted in the sandbox.
struct attached {
  int fd;
  char *path;
};

static int root = -1;
static struct attached *attached;
static size_t attached_count;
static struct own_mount *own;
static size_t own_count;
static const char *building = "/"; // The path that a failure is reported for.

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

static unsigned long long mount_id_of(int fd) {
  struct statx status;
  check(statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &status));
  return status.stx_mnt_id;
}

static int register_own_mount(int mount, bool writable) {
  own = grow(own, own_count, sizeof *own);
  own[own_count++] = (struct own_mount){check(fcntl(mount, F_DUPFD_CLOEXEC, 0)), mount_id_of(mount), writable};
  return mount;
}

// Creates an unattached mount of a new file system, or returns -1. `options` alternates names and values, and ends
// with NULL. An empty value sets a flag.
static int try_filesystem(const char *type, unsigned attributes, const char *const *options) {
  int context = syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
  if (context < 0) return -1;
  long result = 0;
  for (; *options && result == 0; options += 2) {
    const char *value = *options[1] ? options[1] : NULL;
    result = syscall(SYS_fsconfig, context, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, options[0], value, 0);
  }
  if (result == 0) result = syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0);
  if (result == 0) result = syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes);
  close(context);
  return result;
}

static int create_filesystem(const char *type, unsigned attributes, const char *const *options) {
  return check(try_filesystem(type, attributes, options));
}

int mounts_create_terminals(void) {
  building = "/dev/pts";
  const char *options[] = {"ptmxmode", "0666", "mode", "0620", "max", "256", NULL};
  return create_filesystem("devpts", MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC, options);
}

static int create_tmpfs(bool writable, const char *mode, const char *size) {
  const char *options[] = {"mode", mode, *size ? "size" : NULL, size, NULL};
  return register_own_mount(create_filesystem("tmpfs", NOSUID_NODEV, options), writable);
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

int mounts_read_only_copy(const char *path) {
  int location = open_location(AT_FDCWD, path);
  building = "a standard stream";
  return location < 0 ? -1 : clone_location(location, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID);
}

// Opens a sandbox path, starting from the most recent mount above it instead of from the root. Another run can rename
// a mount point in a folder that the agent keeps between runs, and a mount that hides a file must still land on the
// mount that exposes that file, wherever it has moved.
static int open_inside(const char *path) {
  for (size_t i = attached_count; i-- > 0;) {
    size_t length = strlen(attached[i].path);
    if (strncmp(path, attached[i].path, length) || (path[length] && path[length] != '/')) continue;
    return open_location(attached[i].fd, path[length] ? path + length : "/");
  }
  return open_location(root, path);
}

static int open_or_create(const char *path, mode_t type);

// Opens the folder in which `path` is to be created. Fails unless that folder is on one of the sandbox's own mounts,
// so that building the sandbox never leaves a stub among the user's files.
static int open_own_parent(const char *path) {
  char parent[PATH_MAX];
  snprintf(parent, sizeof parent, "%.*s", (int)(strrchr(path, '/') - path), path);
  int folder = open_or_create(*parent ? parent : "/", S_IFDIR);
  unsigned long long id = mount_id_of(folder);
  for (size_t i = 0; i < own_count; i++) {
    if (own[i].id == id) return folder;
  }
  errno = ENOENT;
  return check(-1);
}

static const char *last_part(const char *path) { return strrchr(path, '/') + 1; }

// Opens a mount point, creating it if needed. In a folder that is kept between runs, the agent may have left a file
// where a folder is needed, or the reverse. That entry is replaced.
static int open_or_create(const char *path, mode_t type) {
  int location = open_inside(path);
  if (location >= 0 && S_ISDIR(type) == S_ISDIR(status_of(location).st_mode)) return location;
  if (location >= 0) close(location);
  else if (errno != ENOENT && errno != ELOOP && errno != ENOTDIR) check(-1);
  int parent = open_own_parent(path);
  if (location >= 0) layers_clear(parent, last_part(path));
  long made = S_ISDIR(type) ? mkdirat(parent, last_part(path), 0755) : mknodat(parent, last_part(path), S_IFREG, 0);
  if (made < 0 && errno != EEXIST) check(-1); // Another run of the agent may have just created it.
  close(parent);
  return check(open_inside(path));
}

static void create_link(const char *path, const char *target) {
  int parent = open_own_parent(path);
  layers_clear(parent, last_part(path));
  if (symlinkat(target, parent, last_part(path)) < 0 && errno != EEXIST) check(-1);
  close(parent);
}

static void create_file(const char *path, const char *content, mode_t mode) {
  int parent = open_own_parent(path);
  layers_clear(parent, last_part(path));
  int file = openat(parent, last_part(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (file < 0 && errno != EEXIST) check(-1); // Another run of the agent may have just created it.
  if (file >= 0) check(dprintf(file, "%s", content)), close(file);
  close(parent);
}

static void attach(int mount, const char *path) {
  // The first mount becomes the new root. Until pivot_root it is stacked on the old root, where lookups do not see it.
  int location = root < 0 ? check(open_location(AT_FDCWD, "/")) : open_or_create(path, status_of(mount).st_mode);
  check(syscall(SYS_move_mount, mount, "", location, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH));
  close(location);
  if (root < 0) root = mount;
  else if (!S_ISDIR(status_of(mount).st_mode)) close(mount);
  else {
    char *copy = strdup(path);
    if (!copy) check(-1);
    attached = grow(attached, attached_count, sizeof *attached);
    attached[attached_count++] = (struct attached){mount, copy};
  }
}

static const char *detail(struct mount_step step, size_t index, const char *otherwise) {
  return index < step.details.count ? step.details.items[index] : otherwise;
}

// Overlays are mounted "volatile", or the end of every run would wait for the whole disk to sync. The kernel then
// leaves a mark in the work folder, and refuses to mount the layer again until the mark is removed. The mark's
// permissions would also keep the user from deleting the folder.
static void remove_volatile_mark(int work) {
  unlinkat(work, "work/incompat/volatile/dirty", 0);
  unlinkat(work, "work/incompat/volatile", AT_REMOVEDIR);
  unlinkat(work, "work/incompat", AT_REMOVEDIR);
  int folder = layers_open_folder(work, "work");
  fchmod(folder, 0700);
  close(folder);
}

// Mounts an overlay at `path`, and returns whether that worked. `bottom` is a second lower layer, or -1. Closes the
// descriptors of `layer`. Layers are passed as /proc/self/fd paths, so no link can redirect the mount, and no comma or
// colon in a folder's name can inject an option.
static bool attach_overlay(const char *path, struct layer layer, int lower, int bottom) {
  char upper[32], work[32], lowers[64];
  snprintf(upper, sizeof upper, "/proc/self/fd/%d", layer.upper);
  snprintf(work, sizeof work, "/proc/self/fd/%d", layer.work);
  int length = snprintf(lowers, sizeof lowers, "/proc/self/fd/%d", lower);
  if (bottom >= 0) snprintf(lowers + length, sizeof lowers - length, ":/proc/self/fd/%d", bottom);
  const char *options[] = {"lowerdir", lowers, "upperdir", upper, "workdir", work, "userxattr", "",
                           "volatile", "",     "index",    "off", "xino",    "off", NULL};
  fchmod(layer.upper, (status_of(lower).st_mode & 0777) | 0700);
  remove_volatile_mark(layer.work); // In case a run was killed just after this mount.
  int mount = try_filesystem("overlay", NOSUID_NODEV, options);
  if (mount >= 0) {
    remove_volatile_mark(layer.work);
    attach(register_own_mount(mount, true), path);
  }
  close(layer.upper);
  close(layer.work);
  return mount >= 0;
}

// Mounts each entry of `folder` read-only on a tmpfs, so that further mount points can still be created beside them.
static void attach_entries_read_only(int folder, const char *path) {
  DIR *entries = fdopendir(check(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
  if (!entries) fail("mount", path);
  attach(create_tmpfs(false, "0755", ""), path);
  for (struct dirent *entry; (entry = readdir(entries));) {
    if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")) continue;
    char place[PATH_MAX + NAME_MAX + 1];
    snprintf(place, sizeof place, "%s/%s", path, entry->d_name);
    attach(clone_tree(folder, entry->d_name, MOUNT_ATTR_RDONLY | NOSUID_NODEV), place);
  }
  closedir(entries);
}

// Makes a host folder appear writable, using an overlay. The host's files cannot change, because the kernel never
// writes to a lower layer. If the kernel refuses the overlay, each fallback gives the command less access: from an
// upper layer that is kept between runs, to one in memory, to read-only.
static void attach_layered(struct mount_step step) {
  const char *path = step.path, *holder = detail(step, 1, NULL), *name = detail(step, 2, "");
  int lower = check(open_location(AT_FDCWD, step.argument));
  errno = ENOTDIR;
  if (!S_ISDIR(status_of(lower).st_mode)) check(-1);
  int bottom = holder ? layers_open_kept(holder, name) : -1;
  if (!holder || !attach_overlay(path, layers_claim(holder, name, lower), lower, bottom)) {
    int memory = create_tmpfs(true, "0700", detail(step, 0, ""));
    struct layer layer = {layers_open_folder(memory, "upper"), layers_open_folder(memory, "work")};
    attach(memory, path); // Before Linux 6.15, a layer must be on an attached mount. The next mount covers it.
    if (!attach_overlay(path, layer, lower, -1)) {
      dprintf(STDERR_FILENO, "lorica: %s is read-only, because the kernel refused an overlay on it (%m)\n", path);
      attach_entries_read_only(lower, path);
    } else if (holder) {
      dprintf(STDERR_FILENO,
              "lorica: what this run adds to %s will not be kept, because LORICA_HOME cannot hold an overlay's upper "
              "layer; put it on a local disk, outside that folder\n",
              path);
    }
  }
  if (bottom >= 0) close(bottom);
  close(lower);
}

// Like attach_layered, with an upper layer that the warden has prepared and will read. There is no fallback, because
// the command's changes would be lost.
static void attach_over(struct mount_step step) {
  int lower = check(open_location(AT_FDCWD, step.argument));
  int folder = check(open_location(AT_FDCWD, detail(step, 0, "")));
  struct layer layer = {layers_open_folder(folder, "upper"), layers_open_folder(folder, "work")};
  if (!attach_overlay(step.path, layer, lower, -1)) fail("overlay", step.path);
  own[own_count - 1].id = 0; // No mount point may be created in it.
  close(folder);
  close(lower);
}

static void attach_kept(struct mount_step step) {
  int folder = check(layers_open_kept(step.argument, detail(step, 0, "")));
  attach(register_own_mount(clone_location(folder, NOSUID_NODEV), true), step.path);
}

// Mounts /proc so that only the folders of the command's processes are writable, which debuggers need for
// /proc/PID/mem. Every entry that exists now is covered with a read-only copy of itself. That protects init's folder,
// and the kernel's settings, which user 0 could otherwise change without any capability.
static void attach_proc(const char *path) {
  attach(create_filesystem("proc", NOSUID_NODEV, (const char *[]){NULL}), path);
  int location = check(open_location(root, path));
  DIR *entries = fdopendir(check(openat(location, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
  if (!entries) fail("mount", path);
  errno = 0;
  for (struct dirent *entry; (entry = readdir(entries)); errno = 0) {
    if (entry->d_type == DT_LNK || entry->d_name[0] == '.') continue;
    char covered[PATH_MAX];
    snprintf(covered, sizeof covered, "%s/%s", path, entry->d_name);
    attach(clone_tree(root, covered, MOUNT_ATTR_RDONLY), covered);
  }
  if (errno) fail("mount", path);
  closedir(entries);
  close(location);
}

static void apply_step(struct mount_step step, int terminals) {
  const char *path = building = step.path, *argument = step.argument;
  const unsigned read_only = MOUNT_ATTR_RDONLY | NOSUID_NODEV;
  errno = EINVAL;
  if (*path != '/' || strlen(path) >= PATH_MAX) check(-1);

  if (!strcmp(step.kind, "read")) attach(clone_tree(AT_FDCWD, argument, read_only), path);
  else if (!strcmp(step.kind, "write")) attach(clone_tree(AT_FDCWD, argument, NOSUID_NODEV), path);
  else if (!strcmp(step.kind, "write-sole-entry")) attach_kept(step);
  else if (!strcmp(step.kind, "write-layered")) attach_layered(step);
  else if (!strcmp(step.kind, "write-over")) attach_over(step);
  else if (!strcmp(step.kind, "device")) attach(clone_tree(AT_FDCWD, path, read_only & ~MOUNT_ATTR_NODEV), path);
  else if (!strcmp(step.kind, "cover")) attach(clone_tree(root, argument, read_only), path);
  else if (!strcmp(step.kind, "empty")) attach(create_tmpfs(false, "0755", ""), path);
  else if (!strcmp(step.kind, "scratch")) attach(create_tmpfs(true, detail(step, 0, "1777"), argument), path);
  else if (!strcmp(step.kind, "proc")) attach_proc(path);
  else if (!strcmp(step.kind, "terminals")) attach(terminals, path);
  else if (!strcmp(step.kind, "link")) create_link(path, argument);
  else if (!strcmp(step.kind, "file") || !strcmp(step.kind, "decoy")) create_file(path, argument, 0644);
  else if (!strcmp(step.kind, "script")) create_file(path, argument, 0755);
  else if (!strcmp(step.kind, "unreadable")) create_file(path, "", 0);
  else check(-1);
}

void mounts_build(const struct plan *plan, int terminals) {
  must(syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "mount-namespace");
  mode_t mask = umask(0);
  for (size_t i = 0; i < plan->mount_count; i++) apply_step(plan->mounts[i], terminals);
  umask(mask);

  building = "/";
  for (size_t i = 0; i < own_count; i++) {
    if (!own[i].writable) restrict_mount(own[i].fd, MOUNT_ATTR_RDONLY, 0);
    close(own[i].fd);
  }
  for (size_t i = 0; i < attached_count; i++) close(attached[i].fd), free(attached[i].path);
  check(fchdir(root));
  check(syscall(SYS_pivot_root, ".", "."));
  check(syscall(SYS_umount2, ".", DETACH));
  check(chdir("/"));
  close(root);
}
