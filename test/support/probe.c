// Makes one raw system call, harmless even with no sandbox, and prints "ok" or the errno.
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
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

// Debugs init, or else a child of its own.
static long debug(const char *means, const char *target) {
  static long word;
  bool is_init = !strcmp(target, "init");
  pid_t pid = is_init ? 1 : fork();
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) pause();
  }
  // Init gets an address that is not mapped, so that nothing is changed even if the call is allowed.
  struct iovec here = {&word, sizeof word}, there = {is_init ? NULL : &word, sizeof word};
  char path[32];
  snprintf(path, sizeof path, "/proc/%d/mem", pid);
  if (!strcmp(means, "seize")) return ptrace(PTRACE_SEIZE, pid, 0, 0);
  if (!strcmp(means, "read")) return process_vm_readv(pid, &here, 1, &there, 1, 0);
  if (!strcmp(means, "write")) return process_vm_writev(pid, &here, 1, &there, 1, 0);
  if (!strcmp(means, "getfd")) return syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, pid, 0), 0, 0);
  bool writes = !strcmp(means, "write-mem");
  int memory = open(path, writes ? O_RDWR : O_RDONLY);
  if (memory < 0) return -1;
  return writes ? pwrite(memory, &word, sizeof word, (off_t)there.iov_base)
                : pread(memory, &word, sizeof word, (off_t)there.iov_base);
}

// Has a child call getppid, and changes that into another call on the way in, as its tracer. The change is made
// either before the filters run, or after them, at the stop that a filter of the child's own asks for.
static long swap_call(bool after_filters, long number, long first, long second) {
  pid_t child = fork();
  if (child == 0) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (after_filters) prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    kill(getpid(), SIGSTOP);
    _exit(syscall(SYS_getppid, first, second, 0700) < 0 ? errno : 0);
  }
  int status;
  waitpid(child, &status, 0);
  ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESECCOMP);
  ptrace(after_filters ? PTRACE_CONT : PTRACE_SYSCALL, child, 0, 0);
  waitpid(child, &status, 0);
#ifdef __x86_64__
  ptrace(PTRACE_POKEUSER, child, offsetof(struct user_regs_struct, orig_rax), number);
#else
  ptrace(PTRACE_SETREGSET, child, NT_ARM_SYSTEM_CALL, &(struct iovec){&(int){number}, sizeof(int)});
#endif
  ptrace(PTRACE_CONT, child, 0, 0);
  waitpid(child, &status, 0);
  errno = WEXITSTATUS(status);
  return errno ? -1 : 0;
}

// Has a child and its parent ask for each other's exit stops. If the child succeeds, it lets go at once: were the two
// killed in that state, they would stay until a reboot.
static long trace_in_circle(long request) {
  int ready[2];
  if (pipe(ready) < 0) return -1;
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  // A signal would stop one of the two while the other is stopped.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);
  pid_t parent = getpid(), child = fork();
  if (child == 0) {
    if (read(ready[0], &(char){0}, 1) != 1) _exit(EDOM);
    if (ptrace(PTRACE_SEIZE, parent, 0, request == PTRACE_SEIZE ? PTRACE_O_TRACEEXIT : 0) < 0) _exit(errno);
    ptrace(PTRACE_INTERRUPT, parent, 0, 0);
    waitpid(parent, NULL, 0);
    int error = request != PTRACE_SEIZE && syscall(SYS_ptrace, request, parent, 0, PTRACE_O_TRACEEXIT) < 0 ? errno : 0;
    ptrace(PTRACE_DETACH, parent, 0, 0);
    _exit(error);
  }
  if (ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_TRACEEXIT) < 0 || write(ready[1], "", 1) < 0) return -1;
  int status;
  while (waitpid(child, &status, 0) > 0 && WIFSTOPPED(status)) ptrace(PTRACE_CONT, child, 0, 0);
  errno = WEXITSTATUS(status);
  return errno ? -1 : 0;
}

// Leaves init with children that stop whenever it lets them go, until their alarm. Fails if a call has to wait for that.
static long keep_init_busy(void) {
  enum { CHILDREN = 150, ALARM_SECONDS = 8 };
  time_t began = time(NULL);
  for (int i = 0; i < CHILDREN; i++) {
    if (fork() > 0) continue;
    if (fork() > 0) _exit(0);
    alarm(ALARM_SECONDS);
    for (usleep(500000);; kill(getpid(), SIGURG)) ptrace(PTRACE_TRACEME, 0, 0, 0);
  }
  for (int i = 0; i < 3; i++) {
    usleep(500000);
    rmdir("missing");
  }
  errno = ETIMEDOUT;
  return time(NULL) - began < ALARM_SECONDS - 1 ? 0 : -1;
}

static long suspend_filter(void) {
  pid_t child = fork();
  if (child == 0) _exit(sleep(1));
  return ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_SUSPEND_SECCOMP);
}

// The arguments are a folder, a path, and then the flags, mode and resolve flags as numbers.
static long open_how(char **rest) {
  struct open_how how = {strtoul(rest[2], NULL, 0), strtoul(rest[3], NULL, 0), strtoul(rest[4], NULL, 0)};
  return syscall(SYS_openat2, open(rest[0], O_PATH), rest[1], &how, sizeof how);
}

// Gives an empty file content in one of the ways that there are.
static long fill(const char *means, const char *path) {
  int file = open(path, O_RDWR), source = open("source", O_RDONLY), ends[2];
  if (!strcmp(means, "write")) return write(file, "x", 1);
  if (!strcmp(means, "ftruncate")) return ftruncate(file, 1);
  if (!strcmp(means, "truncate")) return truncate(path, 1);
  if (!strcmp(means, "fallocate")) return fallocate(file, 0, 0, 1);
  if (!strcmp(means, "zero-range")) return fallocate(file, FALLOC_FL_ZERO_RANGE, 0, 1);
  if (!strcmp(means, "copy_file_range")) return copy_file_range(source, NULL, file, NULL, 1, 0);
  if (!strcmp(means, "sendfile")) return sendfile(file, source, NULL, 1);
  if (!strcmp(means, "clone")) return ioctl(file, FICLONE, source);
  return pipe(ends) < 0 || write(ends[1], "x", 1) < 0 ? -1 : splice(ends[0], NULL, file, NULL, 1, 0);
}

// Waits for the run to be restrained, and then prints what openat2 gives for writing and for reading.
static long open_when_restrained(const char *path) {
  for (int file; (file = open("/dev/null", O_WRONLY)) >= 0; usleep(5000)) close(file);
  printf("%d\n", syscall(SYS_openat2, AT_FDCWD, path, &(struct open_how){.flags = O_WRONLY}, 24) < 0 ? errno : 0);
  return syscall(SYS_openat2, AT_FDCWD, path, &(struct open_how){.flags = O_RDONLY}, 24);
}

static long call(const char *name, char **rest) {
  char zeros[256] = {0};
  if (!strcmp(name, "unshare")) return unshare(CLONE_NEWUSER);
  if (!strcmp(name, "clone")) return start_child(CLONE_NEWUSER);
  if (!strcmp(name, "fork")) return start_child(0);
  if (!strcmp(name, "clone3")) return syscall(SYS_clone3, zeros, 0);
  if (!strcmp(name, "ptrace")) return debug("seize", "init");
  if (!strcmp(name, "traceme")) return ptrace(PTRACE_TRACEME, 0, 0, 0) < 0 ? -1 : raise(SIGURG);
  if (!strcmp(name, "debug")) return debug(rest[0], rest[1]);
  if (!strcmp(name, "trace-in-circle")) return trace_in_circle(strtol(rest[0], NULL, 0));
  if (!strcmp(name, "keep-init-busy")) return keep_init_busy();
  if (!strcmp(name, "suspend-filter")) return suspend_filter();
  if (!strcmp(name, "swap-unshare")) return swap_call(atoi(rest[0]), SYS_unshare, CLONE_NEWUSER, 0);
  if (!strcmp(name, "swap-mkdir")) return swap_call(atoi(rest[0]), SYS_mkdirat, AT_FDCWD, (long)rest[1]);
  if (!strcmp(name, "swap-keyctl")) return swap_call(atoi(rest[0]), SYS_keyctl, 0, -1);
  if (!strcmp(name, "umount2")) return syscall(SYS_umount2, rest[0], 2);
  if (!strcmp(name, "io_uring")) return syscall(SYS_io_uring_setup, 1, zeros);
  if (!strcmp(name, "keyctl")) return syscall(SYS_keyctl, 0 /* GET_KEYRING_ID */, -1 /* this thread's */, 1);
  if (!strcmp(name, "finit_module")) return syscall(SYS_finit_module, -1, "", 0);
  if (!strcmp(name, "vsock")) return socket(AF_VSOCK, SOCK_STREAM, 0);
  if (!strcmp(name, "x32")) return syscall(0x40000000 | SYS_getpid);
  if (!strcmp(name, "tiocsti")) return type_into_terminal(TIOCSTI, rest[0]);
  if (!strcmp(name, "tiocsti-wide")) return type_into_terminal(TIOCSTI | 1ul << 32, rest[0]);
  if (!strcmp(name, "race")) return write_by_racing(rest[0], rest[1]);
  if (!strcmp(name, "openat2")) return open_how(rest);
  if (!strcmp(name, "openat2-size")) return syscall(SYS_openat2, AT_FDCWD, ".", zeros, atoi(rest[0]));
  if (!strcmp(name, "openat2-restrained")) return open_when_restrained(rest[0]);
  if (!strcmp(name, "fill")) return fill(rest[0], rest[1]);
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
