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

// What follows `label` in the thread's status, until the next call; "" if the thread has gone.
static const char *status_field(pid_t thread, const char *label) {
  static char text[512];
  char path[32];
  snprintf(path, sizeof path, "/proc/%d/status", thread);
  const char *line = strstr(caller_file(path, text, sizeof text), label);
  return line ? line + strlen(label) : "";
}

static pid_t process_of(pid_t thread) { return atoi(status_field(thread, "\nTgid:")); }

bool caller_is_alive(pid_t thread) {
  char state = *status_field(thread, "\nState:\t");
  return state && state != 'Z' && state != 'X';
}

bool caller_is_running(pid_t thread) { return *status_field(thread, "\nState:\t") == 'R'; }

int caller_borrow(pid_t thread, int fd) {
  int process = syscall(SYS_pidfd_open, thread, O_EXCL); // PIDFD_THREAD, since Linux 6.9.
  if (process < 0) process = syscall(SYS_pidfd_open, process_of(thread), 0);
  if (process < 0) return -1;
  int copy = syscall(SYS_pidfd_getfd, process, fd, 0);
  close(process);
  return copy;
}

static void interrupt(int signal) { (void)signal; }

void caller_be_impatient(bool on) {
  static bool prepared;
  if (!prepared) {
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    prepared = true;
  }
  struct timeval patience = {.tv_usec = on ? 20000 : 0};
  setitimer(ITIMER_REAL, &(struct itimerval){patience, patience}, NULL);
}

void caller_give_back(int copy) {
  caller_be_impatient(true);
  close(copy);
  caller_be_impatient(false);
}
