#include "freezer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "caller.h"
#include "debuggees.h"
#include "kernel.h"
#include "wire.h"

enum { GENTLE_ROUNDS = 8, SEIZE_SECONDS_MAX = 3, LOOKS_MAX = 20, PAUSES_MAX = 200, PAUSE_MICROSECONDS = 500 };

static int folder = -1, lever = -1;
static unsigned reasons;
static bool used_sigstop;
static int looks_left;
static pid_t exiting;

void freezer_open(const char *cgroup) {
  if (!cgroup) return;
  folder = open(cgroup, O_PATH | O_DIRECTORY | O_CLOEXEC);
  lever = openat(folder, "cgroup.freeze", O_WRONLY | O_CLOEXEC);
}

// Moving a process into a cgroup afterwards would make the kernel wait some milliseconds.
pid_t freezer_fork(void) {
  struct clone_args how = {.flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = folder};
  pid_t child = lever < 0 ? -1 : syscall(SYS_clone3, &how, sizeof how);
  if (folder >= 0) close(folder);
  if (child >= 0) return child;
  if (lever >= 0) close(lever);
  lever = -1;
  return fork();
}

const char *freezer_method(void) { return lever >= 0 ? "cgroup" : "ptrace"; }

// Returns how often `visit` returned true.
static size_t for_each_thread(bool (*visit)(pid_t)) {
  size_t count = 0;
  DIR *processes = opendir("/proc");
  if (!processes) fail("freeze", "/proc");
  for (struct dirent *process; (process = readdir(processes));) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", atoi(process->d_name));
    DIR *threads = atoi(process->d_name) > 1 ? opendir(path) : NULL;
    if (!threads) continue;
    for (struct dirent *thread; (thread = readdir(threads));) {
      if (atoi(thread->d_name) > 0) count += visit(atoi(thread->d_name));
    }
    closedir(threads);
  }
  closedir(processes);
  return count;
}

// Returns whether the thread was still free. SIGCONT does not end a tracer's stop. A seized thread also stops
// before it exits, even after SIGKILL, so that it cannot release debuggees of its own by dying.
static bool seize(pid_t thread) {
  if (ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0) return false;
  // A second try covers a debugger that has just detached.
  for (int tries = 0; tries < 2; tries++) {
    if (ptrace(PTRACE_SEIZE, thread, 0, PTRACE_O_TRACEEXIT) == 0) {
      ptrace(PTRACE_INTERRUPT, thread, 0, 0);
      return true;
    }
    if (errno != EPERM) return false;
    struct thread_status status = caller_status(thread);
    if (!status.is_alive || status.tracer) return false; // A debuggee is stopped in another way.
  }
  kill(thread, SIGKILL); // What cannot be held must not run on.
  return true;
}

// Returns whether any was still free to run.
static bool stop_debuggees(void) {
  debuggees_begin_pass();
  return for_each_thread(debuggees_stop) > 0;
}

static bool is_running(pid_t thread) { return caller_status(thread).state == 'R'; }

static long newest_pid(void) {
  char text[128];
  const char *last = strrchr(caller_file("/proc/loadavg", text, sizeof text), ' ');
  return last ? atol(last) : 0;
}

// A thread that was seized in the middle of a fork still finishes it, and its child is free. Uses up `pauses`.
static void await_stops(int *pauses) {
  for (; *pauses > 0 && for_each_thread(is_running) > 0; --*pauses) usleep(PAUSE_MICROSECONDS);
}

// Done once a whole round has found no free thread, and none is born before all have stopped.
static void seize_until_still(void) {
  int pauses = PAUSES_MAX;
  debuggees_begin();
  for (int round = 0;; round++) {
    // This reaches a process that forks and exits faster than it can be listed. It is held back
    // because a shell would see its job stop.
    if (round >= GENTLE_ROUNDS) used_sigstop = kill(-1, SIGSTOP) == 0;
    long newest = newest_pid();
    if (newest > 1) seize(newest);
    if (for_each_thread(seize) > 0) continue;
    while (stop_debuggees() && for_each_thread(seize) == 0) usleep(PAUSE_MICROSECONDS);
    await_stops(&pauses);
    if (!stop_debuggees() && for_each_thread(seize) == 0 && newest == newest_pid()) return;
  }
}

static void kill_all(int signal) {
  (void)signal;
  kill(-1, SIGKILL);
}

// A tree that outruns this is killed. So is one that blocks it, as an exec among seized threads can.
static void seize_all(void) {
  struct sigaction before;
  sigset_t alarms;
  sigemptyset(&alarms);
  sigaddset(&alarms, SIGALRM);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = kill_all}, &before);
  sigprocmask(SIG_UNBLOCK, &alarms, NULL);
  alarm(SEIZE_SECONDS_MAX);
  seize_until_still();
  alarm(0);
  sigaction(SIGALRM, &before, NULL);
}

// A thread that has not stopped yet is let go when it does.
static bool let_go(pid_t thread) {
  siginfo_t stop;
  if (ptrace(PTRACE_GETSIGINFO, thread, 0, &stop) < 0) return false;
  int event = stop.si_code >> 8;
  long signal_on_its_way = event == PTRACE_EVENT_STOP || event == PTRACE_EVENT_EXIT ? 0 : stop.si_signo;
  return ptrace(PTRACE_DETACH, thread, 0, signal_on_its_way) == 0;
}

static void let_all_go(void) {
  debuggees_release();
  for_each_thread(let_go);
  if (used_sigstop) kill(-1, SIGCONT);
  used_sigstop = false;
}

void freezer_set(enum freeze_reason reason, bool applies) {
  bool was_frozen = reasons;
  reasons = applies ? reasons | reason : reasons & ~reason;
  bool frozen = reasons;
  if (frozen == was_frozen) return;
  looks_left = frozen && lever < 0 ? LOOKS_MAX : 0;
  if (lever >= 0) must(pwrite(lever, frozen ? "1" : "0", 1, 0), "freeze");
  else if (frozen) seize_all();
  else let_all_go();
}

bool freezer_has(enum freeze_reason reason) { return reasons & reason; }

static bool kill_if_traced_by_exiting(pid_t thread) {
  return caller_status(thread).tracer == exiting && kill(thread, SIGKILL) == 0;
}

bool freezer_claims_stop(pid_t thread, int status) {
  // Init also lets go of a child that has made it a tracer with PTRACE_TRACEME.
  if (lever >= 0 || !reasons) return let_go(thread);
  if (status >> 16 == PTRACE_EVENT_EXIT) {
    exiting = thread;
    if (debuggees_exist()) for_each_thread(kill_if_traced_by_exiting); // They would run on without it.
    let_go(thread);
  }
  looks_left = LOOKS_MAX; // It may have just finished a fork.
  return true;
}

void freezer_look_again(void) {
  if (looks_left == 0) return;
  if (!debuggees_exist()) looks_left--;
  if (debuggees_may_have_run()) kill(-1, SIGKILL);
  seize_all();
}

static bool continue_unless_debugged(pid_t thread) {
  if (caller_status(thread).process == thread && !debuggees_is_separate_job(thread)) kill(thread, SIGCONT);
  return false;
}

void freezer_continue_jobs(void) { for_each_thread(continue_unless_debugged); }
