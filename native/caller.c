#include "caller.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

#include "kernel.h"

size_t caller_read(pid_t thread, uint64_t address, void *into, size_t bytes) {
  struct iovec here = {into, bytes}, there = {(void *)address, bytes};
  ssize_t got = process_vm_readv(thread, &here, 1, &there, 1, 0);
  return got < 0 ? 0 : got;
}

int caller_string(pid_t thread, uint64_t address, char *into, size_t bytes) {
  enum { STEP = 512 }; // Divides every page size, so no read runs into an unmapped page.
  for (size_t done = 0; done < bytes;) {
    size_t wanted = STEP - (address + done) % STEP;
    size_t got = caller_read(thread, address + done, into + done, wanted < bytes - done ? wanted : bytes - done);
    if (got == 0) return EFAULT;
    if (memchr(into + done, '\0', got)) return 0;
    done += got;
  }
  return ENAMETOOLONG;
}

const char *caller_file(const char *path, char *into, size_t bytes) {
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t length = fd < 0 ? 0 : read(fd, into, bytes - 1);
  if (fd >= 0) close(fd);
  into[length < 0 ? 0 : length] = '\0';
  return into;
}

static const char *after(const char *text, const char *label) {
  const char *line = strstr(text, label);
  return line ? line + strlen(label) : "";
}

struct thread_status caller_status(pid_t thread) {
  static char text[1 << 20]; // The list of the user's groups comes before the signals, and can be this long.
  char path[32];
  snprintf(path, sizeof path, "/proc/%d/status", thread);
  caller_file(path, text, sizeof text);
  char state = *after(text, "\nState:\t");
  return (struct thread_status){
      .state = state,
      .is_alive = state && state != 'Z' && state != 'X',
      .process = atoi(after(text, "\nTgid:")),
      .tracer = atoi(after(text, "\nTracerPid:")),
      .pending = strtoull(after(text, "\nSigPnd:"), NULL, 16),
      .blocked = strtoull(after(text, "\nSigBlk:"), NULL, 16),
      .caught = strtoull(after(text, "\nSigCgt:"), NULL, 16),
      .switches = strtoull(after(text, "\nvoluntary_ctxt_switches:"), NULL, 10),
  };
}

int caller_borrow(pid_t thread, int fd) {
  int process = syscall(SYS_pidfd_open, thread, O_EXCL); // PIDFD_THREAD, since Linux 6.9.
  if (process < 0) process = syscall(SYS_pidfd_open, caller_status(thread).process, 0);
  if (process < 0) return -1;
  int copy = syscall(SYS_pidfd_getfd, process, fd, 0);
  close(process);
  return copy;
}

static void interrupt(int signal) { (void)signal; }

void caller_interrupt_blocking(bool on) {
  static bool prepared;
  if (!prepared) {
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    prepared = true;
  }
  struct timeval interval = {.tv_usec = on ? 20000 : 0};
  setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
}

void caller_give_back(int copy) {
  caller_interrupt_blocking(true);
  close(copy);
  caller_interrupt_blocking(false);
}
