#include "landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel.h"
#include "mounts.h"
#include "wire.h"

enum {
  VERSION_MIN = 2,
  READ = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR,
  MAKE_DEVICE = LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK,
  VERSION_2_RIGHTS = (1 << 14) - 1,
  TRUNCATE = 1 << 14,     // Version 3.
  RESOLVE_UNIX = 1 << 16, // Version 9. Never granted, so only sockets made inside can be reached.
  SCOPES = 1 | 2,         // Version 6: abstract sockets and signals stay inside.
  WRITE_FILE = LANDLOCK_ACCESS_FS_WRITE_FILE | TRUNCATE,
  WRITE = (VERSION_2_RIGHTS | TRUNCATE) & ~MAKE_DEVICE,
  FILE_RIGHTS = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | WRITE_FILE,
};

struct ruleset {
  int fd;
  uint64_t handled;
};

int landlock_version(void) {
  int version = must(syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION), "landlock");
  errno = ENOSYS;
  if (version < VERSION_MIN) fail("landlock", "");
  return version;
}

static long allow(struct ruleset ruleset, int location, uint64_t rights) {
  struct landlock_path_beneath_attr rule = {.allowed_access = rights & ruleset.handled, .parent_fd = location};
  return syscall(SYS_landlock_add_rule, ruleset.fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

static void allow_path(struct ruleset ruleset, const char *path, uint64_t rights) {
  int location = open_location(AT_FDCWD, path);
  struct stat status;
  if (location < 0 || fstat(location, &status) < 0) fail("landlock-rule", path);
  if (allow(ruleset, location, S_ISDIR(status.st_mode) ? rights : rights & FILE_RIGHTS) < 0) fail("landlock-rule", path);
  close(location);
}

// Opening /dev/stdout or its like reopens the file that the user redirected it to. Allows that, with no more access
// than the redirection gave.
static void allow_redirection(struct ruleset ruleset, int fd) {
  struct stat status;
  if (fstat(fd, &status) < 0 || S_ISDIR(status.st_mode)) return;
  int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
  uint64_t rights = (mode != O_WRONLY ? LANDLOCK_ACCESS_FS_READ_FILE : 0) | (mode != O_RDONLY ? WRITE_FILE : 0);
  // Landlock rejects rules on pipes and sockets with EBADFD, and they need none.
  if (allow(ruleset, fd, rights) < 0 && errno != EBADFD) fail("landlock-rule", "standard streams");
}

void landlock_confine(const struct plan *plan) {
  int version = landlock_version();
  struct {
    uint64_t files, network, scopes;
  } handled = {
      .files = VERSION_2_RIGHTS | (version >= 3 ? TRUNCATE : 0) | (version >= 9 ? RESOLVE_UNIX : 0),
      .scopes = version >= 6 ? SCOPES : 0,
  };
  struct ruleset ruleset = {must(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0), "landlock"),
                            handled.files};

  allow_path(ruleset, "/", READ);
  for (size_t i = 0; i < plan->mount_count; i++) {
    const char *kind = plan->mounts[i].kind, *path = plan->mounts[i].path;
    if (!strncmp(kind, "write", strlen("write")) || !strcmp(kind, "scratch")) allow_path(ruleset, path, WRITE);
    bool has_fixed_files = !strcmp(kind, "device") || !strcmp(kind, "terminals") || !strcmp(kind, "proc");
    if (has_fixed_files) allow_path(ruleset, path, WRITE_FILE);
  }
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) allow_redirection(ruleset, fd);
  must(syscall(SYS_landlock_restrict_self, ruleset.fd, 0), "landlock");
  close(ruleset.fd);
}
