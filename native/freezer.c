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

enum { ROUNDS_BEFORE_SIGSTOP = 8, SEIZE_SECONDS_MAX = 3, RESCANS_MAX = 20, PAUSES_MAX = 200, PAUSE_MICROSECONDS = 500 };

static int folder = -1, freeze_file = -1;
static unsigned reasons;
static bool used_sigstop;
static int rescans_left;
static pid_t exiting;

void freezer_open(const char *cgroup) {
  if (!cgroup) return;
  folder = open(cgroup, O_PATH | O_DIRECTORY | O_CLOEXEC);
  freeze_file = openat(folder, "cgroup.freeze", O_WRONLY | O_CLOEXEC);
}

// Moving a process into a cgroup afterwards would make the kernel wait some milliseconds.
pid_t freezer_fork(void) {
  struct clone_args how = {.flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = folder};
  pid_t child = freeze_file < 0 ? -1 : syscall(SYS_clone3, &how, sizeof how);
  if (folder >= 0) close(folder);
  if (child >= 0) return child;
  if (freeze_file >= 0) close(freeze_file);
  freeze_file = -1;
  return fork();
}

const char *freezer_method(void) { return freeze_file >= 0 ? "cgroup" : "ptrace"; }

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

// Stops a thread with ptrace, which SIGCONT cannot undo. Returns true if this call seized it or had to kill it.
// A seized thread also stops before it exits, even after SIGKILL, so it cannot release its own debuggees by dying.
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
    if (!status.is_alive || status.tracer) return false; // debuggees.c stops threads that already have a tracer.
  }
  kill(thread, SIGKILL); // A thread that cannot be stopped must not keep running.
  return true;
}

// Makes one pass over the debuggees. Returns whether any may still be running.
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

// Waits until no thread is running, sleeping at most `*pauses` times and counting that down. A thread that was seized
// in the middle of a fork still finishes it, and the child has not been seized.
static void await_stops(int *pauses) {
  for (; *pauses > 0 && for_each_thread(is_running) > 0; --*pauses) usleep(PAUSE_MICROSECONDS);
}

// Repeats until a whole round finds no unseized thread, and no new one has been created by the time all have stopped.
static void seize_until_still(void) {
  int pauses = PAUSES_MAX;
  debuggees_begin();
  for (int round = 0;; round++) {
    // SIGSTOP to all catches a process that forks and exits faster than /proc can be listed. It is a last resort,
    // because a shell in the sandbox would see its job stop.
    if (round >= ROUNDS_BEFORE_SIGSTOP) used_sigstop = kill(-1, SIGSTOP) == 0;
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

// Seizes every thread, or else kills them all after SEIZE_SECONDS_MAX. That covers processes that fork too fast to be
// caught, and those that block init's ptrace call, as an exec among seized threads can.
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

// Detaches from a stopped thread. One that has not stopped yet is detached by freezer_claims_stop when it does.
static bool detach(pid_t thread) {
  siginfo_t stop;
  if (ptrace(PTRACE_GETSIGINFO, thread, 0, &stop) < 0) return false;
  int event = stop.si_code >> 8;
  long pending_signal = event == PTRACE_EVENT_STOP || event == PTRACE_EVENT_EXIT ? 0 : stop.si_signo;
  return ptrace(PTRACE_DETACH, thread, 0, pending_signal) == 0;
}

static void detach_all(void) {
  debuggees_release();
  for_each_thread(detach);
  if (used_sigstop) kill(-1, SIGCONT);
  used_sigstop = false;
}

void freezer_set(enum freeze_reason reason, bool applies) {
  bool was_frozen = reasons;
  reasons = applies ? reasons | reason : reasons & ~reason;
  bool frozen = reasons;
  if (frozen == was_frozen) return;
  rescans_left = frozen && freeze_file < 0 ? RESCANS_MAX : 0;
  if (freeze_file >= 0) must(pwrite(freeze_file, frozen ? "1" : "0", 1, 0), "freeze");
  else if (frozen) seize_all();
  else detach_all();
}

bool freezer_has(enum freeze_reason reason) { return reasons & reason; }

static bool kill_if_traced_by_exiting(pid_t thread) {
  return caller_status(thread).tracer == exiting && kill(thread, SIGKILL) == 0;
}

bool freezer_claims_stop(pid_t thread, int status) {
  // This also detaches from a child that has made init its tracer with PTRACE_TRACEME.
  if (freeze_file >= 0 || !reasons) return detach(thread);
  if (status >> 16 == PTRACE_EVENT_EXIT) {
    exiting = thread;
    if (debuggees_exist()) for_each_thread(kill_if_traced_by_exiting); // Its exit would let them run.
    detach(thread);
  }
  rescans_left = RESCANS_MAX; // It may have just finished a fork.
  return true;
}

void freezer_rescan(void) {
  if (rescans_left == 0) return;
  if (!debuggees_exist()) rescans_left--;
  if (debuggees_may_have_run()) kill(-1, SIGKILL);
  seize_all();
}

static bool continue_unless_debugged(pid_t thread) {
  if (caller_status(thread).process == thread && !debuggees_is_separate_job(thread)) kill(thread, SIGCONT);
  return false;
}

void freezer_continue_jobs(void) { for_each_thread(continue_unless_debugged); }
