#include "place.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "caller.h"
#include "kernel.h"

// O_PATH does not open the file itself, so a FIFO or a device cannot block init.
enum { LOCATION = O_PATH | O_CLOEXEC, LINKS_MAX = 40 };
enum {
  RESTRICTIONS = RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH | RESOLVE_IN_ROOT
};

struct walk {
  pid_t thread;
  int root;   // What "/" means under RESOLVE_IN_ROOT, or else -1.
  int at;     // The folder that the walk has reached.
  char *rest; // What is left of the path, within `text`.
  char text[2 * PATH_MAX];
  int links;
};

static int step_to(struct walk *walk, int next) {
  if (next < 0) return errno;
  if (walk->at >= 0) close(walk->at);
  walk->at = next;
  return 0;
}

static int go_to_root(struct walk *walk) {
  return step_to(walk, walk->root < 0 ? open("/", LOCATION) : fcntl(walk->root, F_DUPFD_CLOEXEC, 0));
}

static bool is_at_chosen_root(const struct walk *walk) {
  struct stat here, root;
  return walk->root >= 0 && fstat(walk->at, &here) == 0 && fstat(walk->root, &root) == 0 &&
         here.st_dev == root.st_dev && here.st_ino == root.st_ino;
}

static int go_to_folder(struct walk *walk, int folder) {
  char path[32];
  if (folder == AT_FDCWD) {
    snprintf(path, sizeof path, "/proc/%d/cwd", walk->thread);
    return step_to(walk, open(path, LOCATION));
  }
  // Borrows the descriptor instead of opening /proc/PID/fd, which the thread can block by making itself undumpable.
  int borrowed = caller_borrow(walk->thread, folder);
  if (borrowed < 0) return errno;
  snprintf(path, sizeof path, "/proc/self/fd/%d", borrowed);
  int error = step_to(walk, open(path, LOCATION));
  caller_give_back(borrowed);
  return error;
}

// Returns the errno with which the RESOLVE_ flags forbid this path, or 0. The kernel is asked, so its rules apply exactly.
static int try_restrictions(const struct walk *walk, bool follow_last, uint64_t resolve) {
  struct open_how how = {.flags = LOCATION | (follow_last ? 0 : O_NOFOLLOW), .resolve = resolve & RESTRICTIONS};
  int location = syscall(SYS_openat2, walk->at, walk->rest, &how, sizeof how);
  if (location < 0) return errno == EXDEV || errno == ELOOP ? errno : 0;
  close(location);
  return 0;
}

static int begin(struct walk *walk, int folder, bool follow_last, uint64_t resolve) {
  bool in_root = resolve & RESOLVE_IN_ROOT;
  int error = *walk->rest == '/' && !in_root ? go_to_root(walk) : go_to_folder(walk, folder);
  if (!error && in_root && (walk->root = fcntl(walk->at, F_DUPFD_CLOEXEC, 0)) < 0) error = errno;
  return error || !resolve ? error : try_restrictions(walk, follow_last, resolve);
}

// Fast path: if there is no link before the last component, one openat2 call reaches the parent folder.
static void skip_plain_folders(struct walk *walk) {
  char *last = strrchr(walk->rest, '/');
  if (!last || last == walk->rest || !last[1]) return;
  *last = '\0';
  struct open_how how = {.flags = LOCATION | O_DIRECTORY, .resolve = RESOLVE_NO_SYMLINKS};
  if (walk->root >= 0) how.resolve |= RESOLVE_IN_ROOT;
  bool skipped = step_to(walk, syscall(SYS_openat2, walk->at, walk->rest, &how, sizeof how)) == 0;
  *last = '/';
  if (skipped) walk->rest = last;
}

static int follow_link(struct walk *walk, const char *name) {
  if (++walk->links > LINKS_MAX) return ELOOP;
  char target[PATH_MAX] = {0}, joined[sizeof walk->text];
  struct statfs filesystem;
  if (fstatfs(walk->at, &filesystem) < 0) return errno;
  if (filesystem.f_type != PROC_SUPER_MAGIC) {
    if (readlinkat(walk->at, name, target, sizeof target - 1) < 0) return errno;
  } else if (!strcmp(name, "self") || !strcmp(name, "thread-self")) {
    snprintf(target, sizeof target, "%d", walk->thread);
    if (*name == 't') snprintf(target, sizeof target, "%d/task/%d", walk->thread, walk->thread);
  } else return step_to(walk, openat(walk->at, name, LOCATION)); // A magic link leads to an object, not to a path.

  if ((size_t)snprintf(joined, sizeof joined, "%s%s", target, walk->rest) >= sizeof joined) return ENAMETOOLONG;
  walk->rest = strcpy(walk->text, joined);
  return *target == '/' ? go_to_root(walk) : 0;
}

static void name_place(const struct walk *walk, const char *name, struct place *place) {
  char link[32];
  snprintf(link, sizeof link, "/proc/self/fd/%d", walk->at);
  ssize_t length = readlink(link, place->path, PATH_MAX);
  if (length <= 0) place->path[0] = '?', length = 1;
  if (*name && length == 1 && *place->path == '/') length = 0;
  bool more = walk->rest[strspn(walk->rest, "/")];
  snprintf(place->path + length, sizeof place->path - length, "%s%s%s", *name ? "/" : "", name, more ? walk->rest : "");
}

static int walk_to_end(struct walk *walk, bool follow_last, struct place *place) {
  for (;;) {
    char name[NAME_MAX + 1];
    walk->rest += strspn(walk->rest, "/");
    size_t length = strcspn(walk->rest, "/");
    if (length > NAME_MAX) return ENAMETOOLONG;
    memcpy(name, walk->rest, length);
    name[length] = '\0';
    walk->rest += length;
    if (!strcmp(name, "..") && is_at_chosen_root(walk)) name[1] = '\0';

    struct stat status = {0};
    bool last = !walk->rest[strspn(walk->rest, "/")];
    bool exists = !*name || fstatat(walk->at, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (!exists && errno != ENOENT) return errno;
    int error;
    if (S_ISLNK(status.st_mode) && (!last || follow_last)) error = follow_link(walk, name);
    else if (exists && (!last || !strcmp(name, ".") || !strcmp(name, ".."))) {
      error = step_to(walk, openat(walk->at, name, LOCATION | O_NOFOLLOW));
    } else {
      place->exists = exists;
      place->parent_exists = last;
      name_place(walk, name, place);
      return 0;
    }
    if (error) return error;
  }
}

int place_locate(pid_t thread, int folder, const char *path, bool follow_last, struct place *place) {
  return place_resolve(thread, folder, path, follow_last, 0, place);
}

int place_resolve(pid_t thread, int folder, const char *path, bool follow_last, uint64_t resolve, struct place *place) {
  static struct walk walk;
  walk.thread = thread, walk.root = walk.at = -1, walk.links = 0, walk.rest = walk.text;
  snprintf(walk.text, sizeof walk.text, "%s", path);
  int error = begin(&walk, folder, follow_last, resolve);
  if (!error) {
    skip_plain_folders(&walk);
    error = walk_to_end(&walk, follow_last, place);
  }
  if (walk.at >= 0) close(walk.at);
  if (walk.root >= 0) close(walk.root);
  return error;
}
