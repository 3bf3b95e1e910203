// Preloaded into one process, it breaks that process's disk or sets its wall clock. Its children are left alone.
//
//   FAULT_UNDER  changes to files under this folder are counted, and listed in the file FAULT_LOG
//   FAULT_AT     the change, from 1, at which the fault comes; a write gets half way
//   FAULT_KIND   "kill", or "full" for ENOSPC from then on
//   FAULT_CLOCK  a symbolic link whose target is the seconds to add to the wall clock; it may change at any time
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

enum fate { PASS, STRIKE, FAIL };

static const char *under, *clock_link;
static int log_file = -1, kills;
static long strike_at;
static atomic_long changes;

__attribute__((constructor)) static void begin(void) {
  unsetenv("LD_PRELOAD");
  clock_link = getenv("FAULT_CLOCK");
  if (!getenv("FAULT_UNDER")) return;
  log_file = open(getenv("FAULT_LOG"), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  strike_at = atol(getenv("FAULT_AT"));
  kills = strcmp(getenv("FAULT_KIND"), "kill") == 0;
  under = getenv("FAULT_UNDER");
}

static enum fate count(const char *call, const char *path) {
  if (strncmp(path, under, strlen(under)) != 0) return PASS;
  long number = ++changes;
  dprintf(log_file, "%s %s\n", call, path + strlen(under));
  if (strike_at == 0 || number < strike_at) return PASS;
  return number == strike_at ? STRIKE : FAIL;
}

static enum fate of_file(const char *call, int file) {
  if (!under) return PASS;
  char name[32], path[PATH_MAX] = {0};
  snprintf(name, sizeof name, "/proc/self/fd/%d", file);
  return readlink(name, path, sizeof path - 1) < 0 ? PASS : count(call, path);
}

static enum fate of_path(const char *call, const char *given) {
  if (!under) return PASS;
  char copy[PATH_MAX], folder[PATH_MAX], path[2 * PATH_MAX];
  snprintf(copy, sizeof copy, "%s", given);
  if (!realpath(dirname(copy), folder)) return PASS;
  snprintf(copy, sizeof copy, "%s", given);
  snprintf(path, sizeof path, "%s/%s", folder, basename(copy));
  return count(call, path);
}

static int fail(void) {
  if (kills) raise(SIGKILL);
  errno = ENOSPC;
  return -1;
}

/** Ends a write that was to go only half way. */
static ssize_t torn(ssize_t written) { return kills || written == 0 ? fail() : written; }

#define WRITE(name, parameters, whole, half)                                                         \
  ssize_t name parameters {                                                                          \
    enum fate fate = of_file(#name, file);                                                           \
    return fate == PASS ? REAL(name) whole : fate == STRIKE ? torn(REAL(name) half) : fail();        \
  }
WRITE(write, (int file, const void *bytes, size_t size), (file, bytes, size), (file, bytes, size / 2))
WRITE(pwrite, (int file, const void *bytes, size_t size, off_t at), (file, bytes, size, at), (file, bytes, size / 2, at))
WRITE(pwrite64, (int file, const void *bytes, size_t size, off64_t at), (file, bytes, size, at), (file, bytes, size / 2, at))
WRITE(writev, (int file, const struct iovec *parts, int size), (file, parts, size), (file, parts, size / 2))

#define CHANGE(name, parameters, arguments, fate) \
  int name parameters { return (fate) == PASS ? REAL(name) arguments : fail(); }
CHANGE(fsync, (int file), (file), of_file("fsync", file))
CHANGE(fdatasync, (int file), (file), of_file("fdatasync", file))
CHANGE(ftruncate, (int file, off_t size), (file, size), of_file("ftruncate", file))
CHANGE(ftruncate64, (int file, off64_t size), (file, size), of_file("ftruncate", file))
CHANGE(rename, (const char *from, const char *to), (from, to), of_path("rename", to))
CHANGE(link, (const char *from, const char *to), (from, to), of_path("link", to))
CHANGE(symlink, (const char *from, const char *to), (from, to), of_path("symlink", to))
CHANGE(unlink, (const char *path), (path), of_path("unlink", path))
CHANGE(rmdir, (const char *path), (path), of_path("rmdir", path))
CHANGE(mkdir, (const char *path, mode_t mode), (path, mode), access(path, F_OK) ? of_path("mkdir", path) : PASS)

// A full disk does not stop a change of mode, but a kill can come before one.
static enum fate of_mode(enum fate fate) { return kills ? fate : PASS; }
static enum fate of_target(const char *call, const char *given) {
  char path[PATH_MAX];
  return under && realpath(given, path) ? count(call, path) : PASS;
}
CHANGE(chmod, (const char *path, mode_t mode), (path, mode), of_mode(of_target("chmod", path)))
CHANGE(fchmod, (int file, mode_t mode), (file, mode), of_mode(of_file("fchmod", file)))

#define OPEN(name)                                                                                   \
  int name(const char *path, int flags, ...) {                                                       \
    va_list rest;                                                                                    \
    va_start(rest, flags);                                                                           \
    mode_t mode = va_arg(rest, mode_t);                                                              \
    va_end(rest);                                                                                    \
    int creates = flags & O_CREAT && access(path, F_OK) != 0;                                        \
    return creates && of_path("create", path) != PASS ? fail() : REAL(name)(path, flags, mode);      \
  }
OPEN(open)
OPEN(open64)

static long clock_offset(void) {
  char seconds[32] = {0};
  return clock_link && readlink(clock_link, seconds, sizeof seconds - 1) > 0 ? atol(seconds) : 0;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
  int result = REAL(gettimeofday)(now, zone);
  now->tv_sec += clock_offset();
  return result;
}
