#include "caller.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "kernel.h"

size_t caller_read(pid_t thread, uint64_t address, void *into, size_t bytes) {
  struct iovec here = {into, bytes}, there = {(void *)address, bytes};
  ssize_t got = process_vm_readv(thread, &here, 1, &there, 1, 0);
  return got < 0 ? 0 : got;
}

bool caller_string(pid_t thread, uint64_t address, char *into, size_t bytes) {
  enum { STEP = 512 }; // Divides every page size, so no read runs into an unmapped page.
  for (size_t done = 0; done < bytes;) {
    size_t wanted = STEP - (address + done) % STEP;
    size_t got = caller_read(thread, address + done, into + done, wanted < bytes - done ? wanted : bytes - done);
    if (got == 0) return false;
    if (memchr(into + done, '\0', got)) return true;
    done += got;
  }
  return false;
}

// The kernel's name for whatever is at `path`. O_PATH opens no file, so a FIFO cannot block init.
static bool real_name(const char *path, int flags, char name[static PATH_MAX]) {
  int fd = open(path, O_PATH | O_CLOEXEC | flags);
  if (fd < 0) return false;
  char link[32];
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  ssize_t length = readlink(link, name, PATH_MAX - 1);
  close(fd);
  if (length >= 0) name[length] = '\0';
  return length >= 0;
}

static const char *after(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

// Spells the thread's path so that it leads to the same place for init, which shares its root.
static void spell(pid_t thread, int folder, const char *path, char *into, size_t bytes) {
  const char *rest;
  if ((rest = after(path, "/proc/self/")) || (rest = after(path, "/proc/thread-self/"))) {
    snprintf(into, bytes, "/proc/%d/%s", thread, rest);
  } else if ((rest = after(path, "/dev/fd/"))) snprintf(into, bytes, "/proc/%d/fd/%s", thread, rest);
  else if (*path == '/') snprintf(into, bytes, "%s", path);
  else if (folder == AT_FDCWD) snprintf(into, bytes, "/proc/%d/cwd/%s", thread, path);
  else snprintf(into, bytes, "/proc/%d/fd/%d%s%s", thread, folder, *path ? "/" : "", path);
}

// Resolves the longest part of `spelled` that exists, and keeps the rest as it was written.
static void locate_missing(char *spelled, struct place *place) {
  enum { TRIES_MAX = 64 };
  size_t length = strlen(spelled);
  while (length > 1 && spelled[length - 1] == '/') spelled[--length] = '\0';
  char *cut = spelled + length;
  for (int tries = 0; tries < TRIES_MAX && (cut = memrchr(spelled, '/', cut - spelled)); tries++) {
    *cut = '\0';
    bool found = real_name(cut == spelled ? "/" : spelled, O_DIRECTORY, place->path);
    *cut = '/';
    if (!found) continue;
    size_t kept = strcmp(place->path, "/") == 0 ? 0 : strlen(place->path);
    snprintf(place->path + kept, sizeof place->path - kept, "%s", cut);
    place->parent_exists = tries == 0;
    return;
  }
  snprintf(place->path, sizeof place->path, "%s", spelled);
}

void caller_locate(pid_t thread, int folder, const char *path, bool follow_last, struct place *place) {
  char spelled[PATH_MAX + 64];
  spell(thread, folder, path, spelled, sizeof spelled);
  place->exists = place->parent_exists = real_name(spelled, follow_last ? 0 : O_NOFOLLOW, place->path);
  if (!place->exists) locate_missing(spelled, place);
}

static pid_t process_of(pid_t thread) {
  char text[512];
  snprintf(text, sizeof text, "/proc/%d/status", thread);
  int fd = open(text, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return -1;
  ssize_t length = read(fd, text, sizeof text - 1);
  close(fd);
  text[length < 0 ? 0 : length] = '\0';
  const char *line = strstr(text, "\nTgid:");
  return line ? atoi(line + strlen("\nTgid:")) : -1;
}

int caller_descriptor(pid_t thread, int fd) {
  int process = syscall(SYS_pidfd_open, thread, O_EXCL); // PIDFD_THREAD, since Linux 6.9.
  if (process < 0) process = syscall(SYS_pidfd_open, process_of(thread), 0);
  if (process < 0) return -1;
  int copy = syscall(SYS_pidfd_getfd, process, fd, 0);
  close(process);
  return copy;
}
