// Passes odd paths and arguments to the calls that the launcher observes. All paths are in its working directory.
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static char *repeated(const char *unit, size_t times, const char *end) {
  static char texts[1 << 20], *next = texts;
  char *start = next;
  while (times--) next = stpcpy(next, unit);
  next = stpcpy(next, end) + 1;
  return start;
}

static void try_calls(int folder, const char *path) {
  long file = syscall(SYS_openat, folder, path, O_WRONLY | O_CREAT | O_NONBLOCK, 0600);
  if (file >= 0) close(file);
  syscall(SYS_execveat, folder, path, NULL, NULL, 0); // None of them can be run.
  syscall(SYS_linkat, folder, path, AT_FDCWD, "linked", 0);
  syscall(SYS_renameat2, folder, path, folder, path, 0);
  syscall(SYS_renameat2, AT_FDCWD, "linked", folder, path, 0);
  syscall(SYS_unlinkat, folder, path, 0);
  syscall(SYS_mkdirat, folder, path, 0700);
  syscall(SYS_unlinkat, folder, path, AT_REMOVEDIR);
  syscall(SYS_symlinkat, "nowhere", folder, path);
  syscall(SYS_unlinkat, folder, path, 0);
  syscall(SYS_mknodat, folder, path, S_IFIFO | 0600, 0);
  syscall(SYS_unlinkat, folder, path, 0);
}

static void try_exec(char **arguments) {
  pid_t child = fork();
  if (child == 0) _exit(syscall(SYS_execve, "/bin/true", arguments, NULL));
  assert(waitpid(child, NULL, 0) == child);
}

static void try_connect(const void *address, socklen_t length) {
  int fd = socket(AF_UNIX, SOCK_STREAM, 0);
  assert(syscall(SYS_connect, fd, address, length) < 0);
  close(fd);
}

// A folder whose path is longer than the kernel will name.
static int deep_folder(void) {
  const char *name = repeated("d", NAME_MAX, "");
  int folder = open(".", O_PATH);
  for (int level = 0; level < 20; level++) {
    assert(mkdirat(folder, name, 0700) == 0);
    folder = openat(folder, name, O_PATH);
  }
  return folder;
}

int main(void) {
  size_t page = getpagesize();
  char *edge = (char *)mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
  assert(mprotect(edge, page, PROT_NONE) == 0);
  memset(edge - page, 'e', page);
  assert(mkdir("odd", 0700) == 0 && chdir("odd") == 0 && mkdir("gone", 0700) == 0);
  int folders[] = {AT_FDCWD, open("gone", O_PATH), deep_folder(), open("plain", O_CREAT, 0600), -1, INT_MAX};
  assert(rmdir("gone") == 0 && symlink("loop", "loop") == 0);
  assert(symlink(repeated("./", 2047, "."), "long") == 0 && symlink(repeated("swell/", 680, "x"), "swell") == 0);

  const char *paths[] = {
      NULL, edge, edge - 1, edge - 513, edge - page, (char *)-1, "", ".", "./", "a//", "a/./b/", "\n\x1b[2J\xff\xfe%n%s",
      "loop/x", "swell/x", "long/long/long/x", "plain/x", "/proc/self/cwd/x", "/proc/thread-self/cwd/x",
      repeated("n", NAME_MAX, ""), repeated("n", NAME_MAX + 1, ""), repeated("./", 2047, "x"), repeated("./", 2047, "xy"),
      repeated("missing/", 511, "x"), repeated("long/", 818, "x"), repeated("x", 100000, ""),
  };
  for (size_t f = 0; f < sizeof folders / sizeof *folders; f++) {
    for (size_t p = 0; p < sizeof paths / sizeof *paths; p++) try_calls(folders[f], paths[p]);
  }

  static char *many[3000];
  for (size_t i = 0; i < 2999; i++) many[i] = "";
  char **vectors[] = {
      NULL, (char **)edge, (char **)(edge - 4), many, (char *[]){"true", edge - 9, NULL},
      (char *[]){repeated("a", 32767, ""), "", NULL}, (char *[]){repeated("a", 32768, ""), NULL},
  };
  for (size_t v = 0; v < sizeof vectors / sizeof *vectors; v++) try_exec(vectors[v]);

  struct sockaddr_un unended = {AF_UNIX, {0}};
  memset(unended.sun_path, 's', sizeof unended.sun_path);
  const socklen_t lengths[] = {0, 1, 3, sizeof unended, sizeof unended + 1, UINT_MAX};
  for (size_t l = 0; l < sizeof lengths / sizeof *lengths; l++) {
    try_connect(&unended, lengths[l]);
    try_connect(edge, lengths[l]);
  }
  return open("../last", O_WRONLY | O_CREAT, 0600) < 0;
}
