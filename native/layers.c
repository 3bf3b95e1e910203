#include "layers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { FOLDER = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

void layers_clear(int folder, const char *name) {
  unsigned long long number;
  if (unlinkat(folder, name, 0) == 0 || errno != EISDIR || getrandom(&number, sizeof number, 0) < 0) return;
  char aside[32];
  snprintf(aside, sizeof aside, ".aside-%llx", number);
  renameat(folder, name, folder, aside);
}

int layers_open_folder(int from, const char *path) {
  char steps[PATH_MAX], *rest = steps;
  snprintf(steps, sizeof steps, "%s", path);
  int folder = openat(from, ".", FOLDER);
  for (char *name; folder >= 0 && (name = strsep(&rest, "/")) && *name;) {
    int next = openat(folder, name, FOLDER);
    if (next < 0) {
      unlinkat(folder, name, 0);
      mkdirat(folder, name, 0700);
      next = openat(folder, name, FOLDER);
    }
    close(folder);
    folder = next;
  }
  return folder;
}

// Opens the holder's only entry. Another run may rename it at any moment, so the lookup is retried.
static int open_sole_entry(const char *holder) {
  DIR *entries = opendir(holder);
  if (!entries) return -1;
  int found = -1;
  for (int tries = 0; tries < 100 && found < 0; tries++) {
    rewinddir(entries);
    errno = ENOENT;
    for (struct dirent *entry; found < 0 && (entry = readdir(entries));) {
      if (entry->d_name[0] != '.') found = openat(dirfd(entries), entry->d_name, FOLDER);
    }
  }
  closedir(entries);
  return found;
}

int layers_open_kept(const char *holder, const char *name) {
  int entry = open_sole_entry(holder);
  if (entry < 0) return -1;
  int folder = layers_open_folder(entry, name);
  close(entry);
  struct stat status;
  if (fstat(folder, &status) == 0 && (status.st_mode & 0700) != 0700) fchmod(folder, 0700);
  return folder;
}

// Returns the number of this run's set of layers, or -1. Two overlays must never share an upper layer, so each run
// locks the first set that is free, and holds the lock until init exits. The lock is on an empty file instead of a
// folder, so that init holds no descriptor that leads into the host's file system.
static int claim_set(const char *holder) {
  static int claimed = -1;
  if (claimed >= 0) return claimed;
  int sets = layers_open_kept(holder, "layers");
  for (int number = 0; sets >= 0 && claimed < 0; number++) {
    char name[32];
    snprintf(name, sizeof name, "%d.lock", number);
    int lock = openat(sets, name, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (lock < 0) break;
    if (flock(lock, LOCK_EX | LOCK_NB) == 0) claimed = number;
    else if (errno == EWOULDBLOCK) close(lock);
    else break;
  }
  close(sets);
  return claimed;
}

int layers_print_opaque(void) {
  char *path = NULL, mark;
  size_t size = 0;
  while (getdelim(&path, &size, '\0', stdin) > 0) {
    putchar(lgetxattr(path, "user.overlay.opaque", &mark, 1) == 1 && mark == 'y' ? '1' : '0');
  }
  free(path);
  return 0;
}

static bool is_older(struct timespec a, struct timespec b) {
  return a.tv_sec < b.tv_sec || (a.tv_sec == b.tv_sec && a.tv_nsec < b.tv_nsec);
}

// Removes the entries of the upper layer that would hide the host's files: an earlier run's deletions, entries that it
// replaced with another type, and its copies of files that have since changed on the host. Descends only into folders
// that both layers have. Closes `upper`.
static void remove_stale_entries(int upper, int lower) {
  DIR *entries = fdopendir(upper);
  if (!entries) return;
  fremovexattr(upper, "user.overlay.opaque");
  for (struct dirent *entry; (entry = readdir(entries));) {
    const char *name = entry->d_name;
    struct stat above, below;
    if (!strcmp(name, ".") || !strcmp(name, "..") || fstatat(lower, name, &below, AT_SYMLINK_NOFOLLOW) < 0 ||
        fstatat(upper, name, &above, AT_SYMLINK_NOFOLLOW) < 0) {
      continue;
    }
    if (S_ISDIR(above.st_mode) && S_ISDIR(below.st_mode)) {
      int next = openat(lower, name, FOLDER);
      if (next >= 0) remove_stale_entries(openat(upper, name, FOLDER), next), close(next);
    } else if ((above.st_mode & S_IFMT) != (below.st_mode & S_IFMT) || !is_older(below.st_ctim, above.st_ctim)) {
      layers_clear(upper, name);
    }
  }
  closedir(entries);
}

struct layer layers_claim(const char *holder, const char *name, int lower) {
  int set = claim_set(holder);
  if (set < 0) return (struct layer){-1, -1};
  char path[PATH_MAX];
  snprintf(path, sizeof path, "layers/%d/%s", set, name);
  int folder = layers_open_kept(holder, path);
  struct layer layer = {layers_open_folder(folder, "upper"), layers_open_folder(folder, "work")};
  close(folder);
  remove_stale_entries(openat(layer.upper, ".", FOLDER), lower);
  return layer;
}
