#include "debuggees.h"

#include <signal.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "caller.h"
#include "kernel.h"
#include "wire.h"

enum { SIGSETXID = 33, TRIES_PER_SIGNAL = 2, TRIES_MAX = 64 };

// Signals that stop a debuggee without side effects: debuggers pass them on silently, and programs ignore spurious
// ones. SIGSETXID is internal to glibc, so it reaches even a thread that blocks "all" signals. It is harmless only
// if the thread has a handler for it.
static const int QUIET_SIGNALS[] = {SIGURG, SIGWINCH, SIGSETXID};
enum { QUIET_SIGNAL_COUNT = sizeof QUIET_SIGNALS / sizeof *QUIET_SIGNALS };

// The debuggees that no quiet signal could stop, and that were sent SIGSTOP.
static struct forced {
  pid_t thread;
  bool is_asleep;    // It waits in the kernel, so the signal is still pending, and SIGCONT would cancel it.
  uint64_t switches; // Its count of context switches at that time. A change means that it has woken.
} *forced;
static size_t forced_count;
static bool exist, has_signalled;
static int tries;

static bool has(uint64_t signals, int signal) { return signals >> (signal - 1) & 1; }

static int choose_signal(const struct thread_status *status) {
  for (int i = tries / TRIES_PER_SIGNAL; i < QUIET_SIGNAL_COUNT; i++) {
    int signal = QUIET_SIGNALS[i];
    if (!has(status->blocked, signal) && (signal != SIGSETXID || has(status->caught, signal))) return signal;
  }
  return SIGSTOP;
}

static bool has_quiet_signal_coming(const struct thread_status *status) {
  for (int i = 0; i < QUIET_SIGNAL_COUNT; i++) {
    if (has(status->pending & ~status->blocked, QUIET_SIGNALS[i])) return true;
  }
  return false;
}

static void note_forced(pid_t thread, bool is_asleep, uint64_t switches) {
  size_t i = 0;
  while (i < forced_count && forced[i].thread != thread) i++;
  if (i == forced_count) forced = grow(forced, forced_count++, sizeof *forced);
  forced[i] = (struct forced){thread, is_asleep, switches};
}

void debuggees_begin(void) { tries = 0; }

void debuggees_begin_pass(void) {
  tries += has_signalled;
  has_signalled = false;
  for (size_t i = 0; i < forced_count; i++) forced[i].is_asleep = false; // Only the last pass counts.
}

bool debuggees_stop(pid_t thread) {
  if (ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0) return false; // The freezer has seized it.
  struct thread_status status = caller_status(thread);
  if (!status.tracer || !status.is_alive) return false;
  exist = true;

  // Init is the tracer of a child of its own that has called PTRACE_TRACEME.
  bool is_tracer_held = status.tracer == 1 || ptrace(PTRACE_INTERRUPT, status.tracer, 0, 0) == 0;
  if (!is_tracer_held && !caller_status(status.tracer).tracer) return true; // The freezer has yet to seize it.
  if (!is_tracer_held || (tries >= TRIES_MAX && status.state != 't')) {
    kill(thread, SIGKILL);
    return false;
  }

  // An uninterruptible wait, as in vfork, can outlast the freeze. The signal is then delivered when the wait ends.
  bool is_quiet = has_quiet_signal_coming(&status), is_asleep = status.state == 'D';
  if (status.state == 't' || is_quiet || has(status.pending, SIGSTOP)) {
    if (is_asleep && !is_quiet) note_forced(thread, true, status.switches);
    return status.state != 't' && !is_asleep;
  }
  int signal = choose_signal(&status);
  if (signal == SIGSTOP) note_forced(thread, false, 0);
  syscall(SYS_tkill, thread, signal);
  has_signalled = true;
  return true;
}

bool debuggees_exist(void) { return exist; }

bool debuggees_may_have_run(void) {
  for (size_t i = 0; i < forced_count; i++) {
    if (!forced[i].is_asleep) continue;
    struct thread_status status = caller_status(forced[i].thread);
    if (status.state != 'D' || status.switches != forced[i].switches) return true;
  }
  return false;
}

void debuggees_release(void) {
  // After SIGCONT, the kernel drops a SIGSTOP that the tracer passes on.
  for (size_t i = 0; i < forced_count; i++) kill(forced[i].thread, SIGCONT);
  forced_count = 0;
  exist = false;
}

bool debuggees_is_separate_job(pid_t process) {
  pid_t tracer = caller_status(process).tracer;
  return tracer > 1 && getpgid(tracer) != getpgid(process);
}
