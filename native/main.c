// The launcher is two processes. This one stays in the user's job, where it looks after the terminal;
// its child is the sandbox's init. Each dies with its parent, and the sandbox dies with init.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cover.h"
#include "init.h"
#include "kernel.h"
#include "landlock.h"
#include "mounts.h"
#include "namespaces.h"
#include "rewrite.h"
#include "streams.h"
#include "terminal.h"
#include "wire.h"

// Comes from the warden, or from its death. Not SIGKILL, which would leave the user's terminal raw.
#define END_SANDBOX SIGPWR

static pid_t init;
static int inside;

static void order(char byte) { send(inside, &byte, 1, MSG_NOSIGNAL); }

static _Noreturn void finish(void) {
  kill(init, SIGKILL);
  int status;
  waitpid(init, &status, 0); // Returns once every process in the namespace is gone.
  terminal_close();
  streams_sync();
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 125);
}

static void suspend(void) {
  order(PAUSE);
  terminal_give_back();
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTSTP);
  kill(0, SIGTSTP);
  sigprocmask(SIG_UNBLOCK, &stop, NULL); // Stops here, unless no shell is there to continue the job.
  sigprocmask(SIG_BLOCK, &stop, NULL);
  order(RESUME);
}

// Signals that end a job reach the warden too, and it passes them on.
static void handle_signal(int signals) {
  struct signalfd_siginfo heard;
  if (read(signals, &heard, sizeof heard) != sizeof heard) return;
  if (heard.ssi_signo == SIGWINCH) terminal_resize();
  if (heard.ssi_signo == SIGTSTP) suspend();
  if (heard.ssi_signo == END_SANDBOX) finish();
}

static void handle_init(bool has_terminal) {
  char news;
  if (read(inside, &news, 1) != 1) finish();
  // Only the user may stop the warden. A command that stopped unasked would leave a raw terminal stuck.
  if (terminal_suspend_typed()) suspend();
  else if (has_terminal) order(RESUME);
}

static _Noreturn void stay_outside(const sigset_t *blocked, bool has_terminal) {
  int signals = must(signalfd(-1, blocked, SFD_CLOEXEC), "signals");
  close(WIRE_FD);
  close(HANDOVER_FD);
  for (;;) {
    struct pollfd waits[2 + TERMINAL_WAITS] = {{signals, POLLIN, 0}, {inside, POLLIN, 0}};
    int timeout_ms = terminal_prepare(waits + 2);
    if (poll(waits, sizeof waits / sizeof *waits, timeout_ms) < 0) continue;
    terminal_relay(waits + 2);
    if (waits[0].revents) handle_signal(signals);
    if (waits[1].revents) handle_init(has_terminal);
  }
}

int main(int count, char **arguments) {
  if (count == 2 && !strcmp(arguments[1], "rewrite")) return rewrite_in_place();
  if (count == 6 && !strcmp(arguments[1], "cover")) return cover_in_sandbox(arguments + 2);
  if (count == 4 && !strcmp(arguments[1], "uncover")) return uncover_in_sandbox(arguments + 2);
  if (fcntl(WIRE_FD, F_SETFL, 0) < 0 || fcntl(HANDOVER_FD, F_SETFL, 0) < 0) {
    fputs("lorica-launcher is started by `lorica run`, not by hand\n", stderr);
    return 2;
  }
  sigset_t blocked;
  sigfillset(&blocked);
  must(sigprocmask(SIG_SETMASK, &blocked, NULL), "signals");
  must(syscall(SYS_close_range, HANDOVER_FD + 1, ~0u, 0), "kernel");
  landlock_version();

  // Should the warden die before the death signal is set, the closed wire ends both processes.
  namespaces_enter();
  must(prctl(PR_SET_PDEATHSIG, END_SANDBOX), "signals");
  struct plan plan = plan_receive();
  streams_secure();

  int line[2];
  must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line), "start");
  struct init_descriptors descriptors = {.outside = line[1], .terminals = mounts_create_terminals()};
  descriptors.terminal = terminal_open(descriptors.terminals);
  inside = line[0];

  init = must(fork(), "start");
  if (init == 0) {
    must(prctl(PR_SET_PDEATHSIG, SIGKILL), "signals");
    close(inside);
    init_run(&plan, descriptors);
  }
  close(descriptors.outside);
  stay_outside(&blocked, descriptors.terminal >= 0);
}
