#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "caller.h"
#include "filter.h"
#include "freezer.h"
#include "kernel.h"
#include "landlock.h"
#include "namespaces.h"
#include "wire.h"

enum { LAUNCHER_PROCESSES = 2, CLOSE_ON_EXEC = 1 << 2 /* CLOSE_RANGE_CLOEXEC */ };

static void apply_limits(const struct plan *plan, const int *cgroups) {
  for (size_t i = 0; i < plan->cgroups.count; i++) {
    if (write(cgroups[i], "0", 1) < 0) fail("cgroup", plan->cgroups.items[i]);
  }
  // The kernel counts processes per user namespace, so the user's others do not use up this limit. Root is exempt.
  struct rlimit limit;
  must(getrlimit(RLIMIT_NPROC, &limit), "limits");
  rlim_t wanted = plan->processes_max + LAUNCHER_PROCESSES;
  limit.rlim_cur = limit.rlim_max = wanted < limit.rlim_max ? wanted : limit.rlim_max;
  must(setrlimit(RLIMIT_NPROC, &limit), "limits");
}

static void send_to_init(int report, int value) { must(write(report, &value, sizeof value), "start"); }

static _Noreturn void become_command(const struct plan *plan, const int *cgroups, int terminal, int report) {
  apply_limits(plan, cgroups);
  must(setpgid(0, 0), "start");
  if (terminal >= 0) must(tcsetpgrp(terminal, getpid()), "terminal");
  privileges_drop(false);
  if (chdir(plan->directory) < 0) fail("directory", plan->directory);
  landlock_confine(plan); // This nests a Landlock domain inside init's, so the command cannot trace init.
  must(syscall(SYS_close_range, STDERR_FILENO + 1, ~0u, CLOSE_ON_EXEC), "start");
  send_to_init(report, filter_install());

  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  environ = plan->environment;
  execvp(plan->command[0], plan->command);
  send_to_init(report, errno);
  _exit(127);
}

struct command command_start(const struct plan *plan, const int *cgroups, int terminal) {
  int report[2];
  must(pipe2(report, O_CLOEXEC), "start");
  pid_t pid = must(freezer_fork(), "start");
  if (pid == 0) become_command(plan, cgroups, terminal, report[1]);
  close(report[1]);

  int listener;
  if (read(report[0], &listener, sizeof listener) != sizeof listener) _exit(125); // The child has reported its failure.
  return (struct command){pid, must(caller_borrow(pid, listener), "listener"), report[0]};
}
