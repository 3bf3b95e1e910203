// Counts in a mapped file, which takes no system call, in ways that SIGSTOP does not stop.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TIMER, HOPPER, FORKER, THREAD, COUNTERS };

static volatile unsigned long long *counters;

static void wake_me_often(void) {
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT}, &timer);
  timer_settime(timer, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, NULL);
}

static void *count(void *which) {
  for (;; usleep(200)) counters[(long)which]++;
  return NULL;
}

static void stay_restless(void) {
  if (fork() == 0) {
    wake_me_often();
    count((void *)TIMER);
  }
  if (fork() == 0) {
    for (;; counters[HOPPER]++) { // Never the same process for long.
      wake_me_often();
      if (fork() > 0) _exit(0);
    }
  }
  if (fork() == 0) {
    for (;; wait(NULL), usleep(200)) {
      if (fork() == 0) _exit(!++counters[FORKER]);
    }
  }
  pthread_t thread;
  pthread_create(&thread, NULL, count, (void *)THREAD);
}

// With "severe", it then waits for a line and asks to load a module from no file at all.
int main(int argument_count, char **arguments) {
  int file = open("counters", O_RDWR | O_CREAT, 0644);
  if (ftruncate(file, COUNTERS * sizeof *counters) < 0) return 1;
  counters = mmap(NULL, COUNTERS * sizeof *counters, PROT_WRITE, MAP_SHARED, file, 0);
  stay_restless();
  puts("ready");
  fflush(stdout);
  getchar();
  if (argument_count > 1 && !strcmp(arguments[1], "severe")) syscall(SYS_finit_module, -1, "", 0);
  puts("went on");
  fflush(stdout);
  while (getchar() != EOF) {}
  return 0;
}
