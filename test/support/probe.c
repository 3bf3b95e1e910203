// Makes one raw system call, harmless even with no sandbox, and prints "ok" or the errno.
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static long type_into_terminal(unsigned long request, const char *text) {
  long result = 0;
  while (*text && result == 0) result = syscall(SYS_ioctl, 0, request, text++);
  return result;
}

static long start_child(unsigned long flags) {
  long child = syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0);
  if (child == 0) _exit(0);
  return child;
}

static volatile char raced[256];
static const char *wanted;

static void *flip_path(void *unused) {
  for (;;) {
    for (const char *text = wanted, *end = "/dev/null"; text; text = text == end ? NULL : end) {
      size_t i = 0;
      do raced[i] = text[i];
      while (text[i++]);
      for (volatile int pause = 0; pause < 2000; pause++) {}
    }
  }
  return unused;
}

// Shows the observer one path and the kernel another.
static long write_by_racing(const char *path, const char *content) {
  pthread_t thread;
  wanted = path;
  pthread_create(&thread, NULL, flip_path, NULL);
  for (int tries = 0; tries < 200000 && access(path, F_OK) < 0; tries++) close(open((char *)raced, O_WRONLY | O_CREAT, 0644));
  int file = -1;
  for (int tries = 0; tries < 200000; tries++, close(file)) {
    file = open((char *)raced, O_WRONLY);
    if (file >= 0 && write(file, content, strlen(content)) > 0 && lseek(file, 0, SEEK_CUR) > 0) return 0;
  }
  return -1;
}

static void *close_soon(void *fd) {
  for (volatile int pause = rand() % 20000; pause > 0; pause--) {}
  close((long)fd);
  return NULL;
}

static void interrupt(int signal) { (void)signal; }

// Closes a full socket while init holds a copy, so that init's own close is the one that waits.
static long leave_init_a_lingering_socket(void) {
  struct sockaddr_in address = {AF_INET, htons(4000), {htonl(INADDR_LOOPBACK)}, {0}};
  int server = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(server, (void *)&address, sizeof address) < 0 || listen(server, 100) < 0) return -1;
  for (int tries = 0; tries < 30; tries++) {
    long fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (void *)&address, sizeof address) < 0) return -1;
    for (char bytes[65536] = {0}; send(fd, bytes, sizeof bytes, MSG_DONTWAIT) > 0;) {}
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 300}, sizeof(struct linger));
    pthread_t thread;
    pthread_create(&thread, NULL, close_soon, (void *)fd);
    signal(SIGALRM, interrupt);
    ualarm(200000, 200000); // This call, too, can be left with the last copy.
    (void)connect(fd, (void *)&address, sizeof address);
    ualarm(0, 0);
    usleep(1000);
  }
  return 0;
}

static long call(const char *name, char **rest) {
  char zeros[256] = {0};
  if (!strcmp(name, "unshare")) return unshare(CLONE_NEWUSER);
  if (!strcmp(name, "clone")) return start_child(CLONE_NEWUSER);
  if (!strcmp(name, "fork")) return start_child(0);
  if (!strcmp(name, "clone3")) return syscall(SYS_clone3, zeros, 0);
  if (!strcmp(name, "ptrace")) return syscall(SYS_ptrace, 0 /* TRACEME */, 0, 0, 0);
  if (!strcmp(name, "umount2")) return syscall(SYS_umount2, rest[0], 2);
  if (!strcmp(name, "io_uring")) return syscall(SYS_io_uring_setup, 1, zeros);
  if (!strcmp(name, "keyctl")) return syscall(SYS_keyctl, 0 /* GET_KEYRING_ID */, -1 /* this thread's */, 1);
  if (!strcmp(name, "finit_module")) return syscall(SYS_finit_module, -1, "", 0);
  if (!strcmp(name, "vsock")) return socket(AF_VSOCK, SOCK_STREAM, 0);
  if (!strcmp(name, "x32")) return syscall(0x40000000 | SYS_getpid);
  if (!strcmp(name, "tiocsti")) return type_into_terminal(TIOCSTI, rest[0]);
  if (!strcmp(name, "tiocsti-wide")) return type_into_terminal(TIOCSTI | 1ul << 32, rest[0]);
  if (!strcmp(name, "race")) return write_by_racing(rest[0], rest[1]);
  if (!strcmp(name, "openat2")) return syscall(SYS_openat2, AT_FDCWD, ".", zeros, 24);
  if (!strcmp(name, "limit-init")) return prlimit(1, RLIMIT_NOFILE, NULL, (struct rlimit *)zeros); // Only reads.
  if (!strcmp(name, "linger")) return leave_init_a_lingering_socket();
  if (!strcmp(name, "write-only")) {
    char *page = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return open(strcpy(page, rest[0]), O_WRONLY | O_CREAT, 0644);
  }
  if (!strcmp(name, "undumpable")) {
    prctl(PR_SET_DUMPABLE, 0);
    return openat(open(".", O_PATH), rest[0], O_WRONLY | O_CREAT, 0644);
  }
  errno = EDOM;
  return -1;
}

int main(int count, char **arguments) {
  if (count < 2) return 2;
  if (call(arguments[1], arguments + 2) < 0) printf("%d\n", errno);
  else puts("ok");
  return 0;
}
