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

// O_PATH opens no file, so that a FIFO or a device cannot hold init up.
enum { LOCATION = O_PATH | O_CLOEXEC, LINKS_MAX = 40 };

struct walk {
  pid_t thread;
  int at;     // How far the walk has come.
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

static int begin(struct walk *walk, int folder) {
  char path[32];
  if (*walk->rest == '/') return step_to(walk, open("/", LOCATION));
  if (folder == AT_FDCWD) {
    snprintf(path, sizeof path, "/proc/%d/cwd", walk->thread);
    return step_to(walk, open(path, LOCATION));
  }
  // Not through the thread's /proc folder, which it can close by making itself undumpable.
  int borrowed = caller_borrow(walk->thread, folder);
  if (borrowed < 0) return errno;
  snprintf(path, sizeof path, "/proc/self/fd/%d", borrowed);
  int error = step_to(walk, open(path, LOCATION));
  caller_give_back(borrowed);
  return error;
}

// Most paths have no link before their last part, and the kernel can take that stretch at once.
static void skip_plain_folders(struct walk *walk) {
  char *last = strrchr(walk->rest, '/');
  if (!last || last == walk->rest || !last[1]) return;
  *last = '\0';
  struct open_how how = {.flags = LOCATION | O_DIRECTORY, .resolve = RESOLVE_NO_SYMLINKS};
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
  } else return step_to(walk, openat(walk->at, name, LOCATION)); // Leads to an object, not to a path.

  if ((size_t)snprintf(joined, sizeof joined, "%s%s", target, walk->rest) >= sizeof joined) return ENAMETOOLONG;
  walk->rest = strcpy(walk->text, joined);
  return *target == '/' ? step_to(walk, open("/", LOCATION)) : 0;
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
  static struct walk walk;
  walk.thread = thread, walk.at = -1, walk.links = 0, walk.rest = walk.text;
  snprintf(walk.text, sizeof walk.text, "%s", path);
  int error = begin(&walk, folder);
  if (error) return error;
  skip_plain_folders(&walk);
  error = walk_to_end(&walk, follow_last, place);
  close(walk.at);
  return error;
}
