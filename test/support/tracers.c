// Counts in a mapped file, as restless.c does, but in processes that have a tracer.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { COUNTERS = 4 };

static volatile unsigned long long *counters;

static void *count(void *which) {
  for (;; usleep(200)) counters[(long)which]++;
  return NULL;
}

static timer_t create_timer(int signal) {
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal}, &timer);
  return timer;
}

// glibc keeps two signals for itself. The raw call blocks those too.
static void block_signals(bool raw) {
  sigset_t all;
  memset(&all, 0xff, sizeof all);
  if (raw) syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, 8);
  else pthread_sigmask(SIG_SETMASK, &all, NULL);
}

// Passes every signal on. With `is_strict` it reports those at which gdb would stop.
static _Noreturn void serve_tracees(int request, bool is_strict) {
  for (int status;;) {
    pid_t tracee = waitpid(-1, &status, __WALL);
    if (tracee < 0) pause();
    int signal = WSTOPSIG(status) == SIGTRAP || status >> 16 ? 0 : WSTOPSIG(status);
    if (is_strict && (signal == SIGSTOP || signal == SIGCONT)) dprintf(1, "the debugger saw signal %d\n", signal);
    ptrace(request, tracee, 0, signal);
  }
}

// Like fork, but the child is traced. Returns true in the child, which leads a job of its own, as under gdb.
static bool fork_tracee(bool seize) {
  pid_t child = fork();
  if (child == 0) {
    setpgid(0, 0);
    if (!seize && ptrace(PTRACE_TRACEME, 0, 0, 0) == 0) raise(SIGTRAP);
    return true;
  }
  if (seize) ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_TRACECLONE);
  return false;
}

static void *count_with_signals_blocked(void *which) {
  block_signals(false);
  return count(which);
}

// Each of these must stop in a freeze, and go on afterwards.
static void debug(void) {
  if (fork() == 0) {
    if (fork_tracee(false)) count((void *)0);
    if (fork_tracee(true)) {
      usleep(100000); // Until it is seized, so that its thread is traced too.
      pthread_create(&(pthread_t){0}, NULL, count_with_signals_blocked, (void *)1);
      for (;;) pause();
    }
    serve_tracees(PTRACE_CONT, true);
  }
  if (fork() == 0) {
    if (fork_tracee(true)) {
      timer_settime(create_timer(SIGCONT), 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, NULL);
      count((void *)2);
    }
    if (fork_tracee(false)) {
      block_signals(true);
      count((void *)3);
    }
    if (fork_tracee(true)) { // Waits in vfork with every signal blocked, for a child that waits for a FIFO.
      posix_spawn_file_actions_t actions;
      posix_spawn_file_actions_init(&actions);
      posix_spawn_file_actions_addopen(&actions, 0, "/tmp/fifo", O_RDONLY, 0);
      mkfifo("/tmp/fifo", 0600);
      posix_spawn(NULL, "/bin/true", &actions, NULL, (char *[]){"true", NULL}, NULL);
      _exit(0);
    }
    serve_tracees(PTRACE_SYSCALL, false);
  }
}

// Has the process killed one second after it stops running, which would release its tracee.
static void *die_when_frozen(void *unused) {
  for (timer_t timer = create_timer(SIGKILL);; usleep(10000))
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {1, 0}}, NULL);
  return unused;
}

static _Noreturn void trace_until_frozen(long counter) {
  if (fork_tracee(false)) count((void *)counter);
  pthread_create(&(pthread_t){0}, NULL, die_when_frozen, NULL);
  serve_tracees(PTRACE_CONT, false);
}

// None of these may run during a freeze.
static void resist(void) {
  if (fork() == 0) trace_until_frozen(0);
  if (fork() == 0) {
    if (fork_tracee(false)) trace_until_frozen(1);
    serve_tracees(PTRACE_CONT, false);
  }
  if (fork() == 0) { // Two processes that trace each other.
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    bool is_child = fork_tracee(true);
    if (is_child && ptrace(PTRACE_SEIZE, getppid(), 0, 0) < 0) _exit(1);
    count((void *)(is_child ? 2L : 3L));
  }
}

int main(int argument_count, char **arguments) {
  int file = open("counters", O_RDWR | O_CREAT, 0644);
  if (argument_count < 2 || ftruncate(file, COUNTERS * sizeof *counters) < 0) return 1;
  counters = mmap(NULL, COUNTERS * sizeof *counters, PROT_WRITE, MAP_SHARED, file, 0);
  if (!strcmp(arguments[1], "debug")) debug();
  else resist();
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF) {}
  return 0;
}
