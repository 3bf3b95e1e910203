// The launcher's entry point, and its outer process. This process stays in the user's shell job, where it relays
// the terminal and handles job control. Its child is the sandbox's init (init.c).
//
// The sandbox cannot outlive the warden: each of the two processes ends when its parent dies, and the kernel kills
// everything in the PID namespace when init ends.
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
#include "layers.h"
#include "mounts.h"
#include "namespaces.h"
#include "rewrite.h"
#include "streams.h"
#include "terminal.h"
#include "wire.h"

// The signal that ends the sandbox. The warden sends it, and so does the kernel when the warden dies. It is not
// SIGKILL, because that would leave the user's terminal in raw mode.
#define END_SANDBOX SIGPWR

static pid_t init;
static int init_socket;

static void send_to_init(char byte) { send(init_socket, &byte, 1, MSG_NOSIGNAL); }

static _Noreturn void finish(void) {
  kill(init, SIGKILL);
  int status;
  waitpid(init, &status, 0); // Returns once every process in the namespace is gone.
  terminal_close();
  streams_sync();
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 125);
}

// Suspends the whole job, as Ctrl-Z does. The sandbox is frozen first, so it cannot run while the warden is stopped.
static void suspend(void) {
  send_to_init(PAUSE);
  terminal_give_back();
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTSTP);
  kill(0, SIGTSTP);
  sigprocmask(SIG_UNBLOCK, &stop, NULL); // The process stops here, unless there is no shell to continue the job.
  sigprocmask(SIG_BLOCK, &stop, NULL);
  send_to_init(RESUME);
}

// Signals that end a job, such as SIGINT, are ignored here. The warden receives them too, and forwards them.
static void handle_signal(int signals) {
  struct signalfd_siginfo info;
  if (read(signals, &info, sizeof info) != sizeof info) return;
  if (info.ssi_signo == SIGWINCH) terminal_resize();
  if (info.ssi_signo == SIGTSTP) suspend();
  if (info.ssi_signo == END_SANDBOX) finish();
}

// Handles a message from init, which means that the command has stopped, or end of file, which means that init exited.
static void handle_init(bool has_terminal) {
  char message;
  if (read(init_socket, &message, 1) != 1) finish();
  // Only the user's suspend key may stop the warden. If the command stopped by itself it is resumed, because
  // otherwise the terminal would be stuck in raw mode.
  if (terminal_suspend_typed()) suspend();
  else if (has_terminal) send_to_init(RESUME);
}

static _Noreturn void run_outer_process(const sigset_t *blocked, bool has_terminal) {
  int signals = must(signalfd(-1, blocked, SFD_CLOEXEC), "signals");
  close(WIRE_FD);
  close(HANDOVER_FD);
  for (;;) {
    struct pollfd waits[2 + TERMINAL_WAITS] = {{signals, POLLIN, 0}, {init_socket, POLLIN, 0}};
    int timeout_ms = terminal_prepare(waits + 2);
    if (poll(waits, sizeof waits / sizeof *waits, timeout_ms) < 0) continue;
    terminal_relay(waits + 2);
    if (waits[0].revents) handle_signal(signals);
    if (waits[1].revents) handle_init(has_terminal);
  }
}

int main(int count, char **arguments) {
  if (count == 2 && !strcmp(arguments[1], "rewrite")) return rewrite_in_place();
  if (count == 2 && !strcmp(arguments[1], "opaque")) return layers_print_opaque();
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
  landlock_version(); // Fails early if the kernel's Landlock is missing or too old.

  // If the warden dies before the parent-death signal is set, both processes exit when they find the wire closed.
  namespaces_enter();
  must(prctl(PR_SET_PDEATHSIG, END_SANDBOX), "signals");
  struct plan plan = plan_receive();
  streams_secure();

  int sockets[2];
  must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets), "start");
  struct init_descriptors descriptors = {.outside = sockets[1], .terminals = mounts_create_terminals()};
  descriptors.terminal = terminal_open(descriptors.terminals);
  init_socket = sockets[0];

  init = must(fork(), "start");
  if (init == 0) {
    must(prctl(PR_SET_PDEATHSIG, SIGKILL), "signals");
    close(init_socket);
    init_run(&plan, descriptors);
  }
  close(descriptors.outside);
  run_outer_process(&blocked, descriptors.terminal >= 0);
}
