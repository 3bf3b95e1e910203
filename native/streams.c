#include "streams.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mounts.h"
#include "wire.h"

static int originals[] = {-1, -1, -1};

// True for a connected Unix stream socket. Any other socket could be reconnected, and would then reach the host's network.
static bool is_plain_pipe(int socket) {
  struct sockaddr_storage peer;
  int type;
  return getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 && type == SOCK_STREAM &&
         getpeername(socket, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0 && peer.ss_family == AF_UNIX;
}

// Replaces `fd` with the same file on a read-only mount. On the host's own mount, the command could chmod the file or
// reopen it for writing.
static void reopen_on_read_only_mount(int fd, const struct stat *original) {
  char link[32], path[PATH_MAX] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  int mount = readlink(link, path, sizeof path - 1) < 0 ? -1 : mounts_read_only_copy(path);
  snprintf(link, sizeof link, "/proc/self/fd/%d", mount);
  struct stat found;
  bool same = mount >= 0 && fstat(mount, &found) == 0 && found.st_dev == original->st_dev && found.st_ino == original->st_ino;
  int copy = same ? open(link, (fcntl(fd, F_GETFL) & O_ACCMODE) | O_NOCTTY | O_CLOEXEC) : -1;
  if (mount >= 0) close(mount);
  // A file that this user cannot open by name, such as one that a container runtime opened, is left as it is.
  if (copy < 0) return;
  lseek(copy, lseek(fd, 0, SEEK_CUR), SEEK_SET);
  originals[fd] = must(fcntl(fd, F_DUPFD_CLOEXEC, 0), "start");
  must(dup2(copy, fd), "start");
  close(copy);
}

void streams_secure(void) {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
    struct stat status;
    must(fstat(fd, &status), "start");
    errno = EINVAL;
    if (S_ISDIR(status.st_mode)) fail("streams", "folder"); // It would lead into the host's file system.
    if (S_ISSOCK(status.st_mode) && !is_plain_pipe(fd)) fail("streams", "network socket");
    bool only_read = S_ISREG(status.st_mode) && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
    if (only_read || (S_ISCHR(status.st_mode) && !isatty(fd))) reopen_on_read_only_mount(fd, &status);
  }
}

void streams_sync(void) {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
    if (originals[fd] >= 0) lseek(originals[fd], lseek(fd, 0, SEEK_CUR), SEEK_SET);
  }
}
