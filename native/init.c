#include "init.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "command.h"
#include "decoys.h"
#include "freezer.h"
#include "guard.h"
#include "landlock.h"
#include "mounts.h"
#include "namespaces.h"
#include "network.h"
#include "observer.h"
#include "wire.h"

enum {
  // Reports are batched, because waking the warden for each one would cost more than the system calls themselves.
  SEND_AT_BYTES = 16 << 10,
  SEND_AFTER_MS = 20,
  // When this much is unsent, the command's system calls wait until the warden catches up. No report is dropped.
  HOLD_AT_BYTES = 256 << 10,
  // Threads that are killed while they wait could still grow the queue, so at this size init stops receiving calls.
  STOP_RECEIVING_AT_BYTES = 8 << 20,
  // The warden sends a pulse every second. After this long without one, the sandbox is frozen until the next.
  SILENCE_MS_MAX = 5000,
  TICK_MS = 100,
  // Children can stop as fast as init releases them. This limit keeps them from starving the warden's orders.
  REAPED_AT_ONCE_MAX = 64,
};

static struct command command;
static int outside;
static int decoys;
static bool paused;
static long long warden_heard_at;

static long long now_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000LL + time.tv_nsec / 1000000;
}

static void report_now(const char *name, unsigned long long number) {
  wire_begin(name);
  wire_number(number);
  wire_end();
  wire_hurry();
}

// Kills every remaining process, reports how the command ended, and exits.
static _Noreturn void finish(int status) {
  kill(-1, SIGKILL);
  // Once all processes are gone, the warden can check the workspace while the kernel tears down the namespaces.
  int change;
  for (pid_t pid; (pid = waitpid(-1, &change, __WALL)) > 0 || errno == EINTR;) {
    if (pid > 0 && WIFSTOPPED(change)) freezer_claims_stop(pid, change); // Releases threads stopped on their way out.
  }
  decoys_report();
  int start_error = 0;
  if (read(command.report, &start_error, sizeof start_error) != sizeof start_error) start_error = 0;
  wire_begin("exited");
  wire_number(WIFEXITED(status) ? WEXITSTATUS(status) : 0);
  wire_number(WIFSIGNALED(status) ? WTERMSIG(status) : 0);
  wire_number(start_error);
  wire_end();
  wire_leave(0);
}

static void reap(int signals) {
  struct signalfd_siginfo info;
  must(read(signals, &info, sizeof info), "signals");
  for (int count = 0, status; count < REAPED_AT_ONCE_MAX; count++) {
    pid_t pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL);
    if (pid <= 0) return;
    if ((WIFSTOPPED(status) && freezer_claims_stop(pid, status)) || pid != command.pid) continue;
    if (!WIFSTOPPED(status)) finish(status);
    if (!paused) send(outside, &(char){COMMAND_STOPPED}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  }
  raise(SIGCHLD); // Leaves the remaining children for the next turn of the loop.
}

static void note_warden_alive(void) {
  if (freezer_has(FREEZE_WARDEN_SILENT)) report_now("stalled", now_ms() - warden_heard_at);
  freezer_set(FREEZE_WARDEN_SILENT, false);
  warden_heard_at = now_ms();
}

static void handle_warden_frame(void) {
  struct frame frame = wire_receive();
  char **fields = frame.fields;
  if (frame_is(frame, "pulse", 0)) note_warden_alive();
  else if (frame_is(frame, "freeze", 1)) freezer_set(FREEZE_ORDERED, atoi(fields[1]));
  else if (frame_is(frame, "restrain", 0)) observer_restrain();
  else if (frame_is(frame, "resume", 1)) observer_resume(atoi(fields[1]));
  else if (frame_is(frame, "sync", 0)) report_now("synced", 0);
  else if (frame_is(frame, "settle", 2)) network_settle(strtoull(fields[1], NULL, 10), fields[2]);
  else if (frame_is(frame, "decide", 3)) guard_settle(strtoull(fields[1], NULL, 10), fields[2], fields[3]);
  else if (frame_is(frame, "dial", 2)) network_dial(fields[1], atoi(fields[2]));
  else if (frame_is(frame, "signal", 1)) {
    // Signals the command's current process group, as a terminal would, even if it has left the one it started in.
    pid_t group = getpgid(command.pid);
    kill(group > 1 ? -group : command.pid, atoi(fields[1]));
  } else if (frame_is(frame, "kill", 0)) kill(-1, SIGKILL);
  else {
    errno = EPROTO;
    fail("protocol", fields[0]);
  }
  frame_free(frame);
}

static void handle_outer_process(void) {
  char order;
  if (read(outside, &order, 1) != 1) _exit(125);
  bool was_paused = paused;
  paused = order == PAUSE;
  if (was_paused) warden_heard_at = now_ms();
  freezer_set(FREEZE_SUSPENDED, paused);
  if (!paused) freezer_continue_jobs(); // The command may have stopped itself.
}

// Node acknowledges each socket that it is sent. Init has no use for that, but must keep the channel from filling up.
static void discard_acknowledgements(void) {
  char lines[4096];
  if (read(HANDOVER_FD, lines, sizeof lines) <= 0) _exit(125);
}

static void tick(void) {
  static long long ticked_at;
  if (now_ms() - ticked_at < TICK_MS) return;
  // A warden that the user has suspended is expected to be silent.
  if (!paused && now_ms() - warden_heard_at > SILENCE_MS_MAX) freezer_set(FREEZE_WARDEN_SILENT, true);
  freezer_rescan();
  ticked_at = now_ms();
}

// Init's main loop. It is single-threaded, so a handler must never block on anything that the command controls.
static _Noreturn void supervise(void) {
  sigset_t children;
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  int signals = must(signalfd(-1, &children, SFD_CLOEXEC), "signals");
  long long sent_at = warden_heard_at = now_ms();

  for (bool calls_possible = true;;) {
    bool due = wire_backlog_bytes() >= SEND_AT_BYTES || wire_is_urgent() || now_ms() - sent_at >= SEND_AFTER_MS;
    if (due) wire_flush(false);
    size_t backlog = wire_backlog_bytes();
    if (backlog == 0) sent_at = now_ms();
    bool hold = paused || backlog >= HOLD_AT_BYTES;
    if (!hold) observer_release();

    enum { LISTENER, WARDEN, SIGNALS, OUTSIDE, HANDOVER, DECOYS, COUNT };
    struct pollfd waits[COUNT] = {
        [LISTENER] = {calls_possible && backlog < STOP_RECEIVING_AT_BYTES ? command.listener : -1, POLLIN, 0},
        [WARDEN] = {WIRE_FD, POLLIN | (due && backlog ? POLLOUT : 0), 0},
        [SIGNALS] = {signals, POLLIN, 0},
        [OUTSIDE] = {outside, POLLIN, 0},
        [HANDOVER] = {HANDOVER_FD, POLLIN, 0},
        [DECOYS] = {hold ? -1 : decoys, POLLIN, 0},
    };
    if (poll(waits, COUNT, backlog && !due ? SEND_AFTER_MS : TICK_MS) < 0 && errno != EINTR) fail("supervise", "");
    if (waits[LISTENER].revents & POLLIN) observer_take(hold);
    if (waits[LISTENER].revents & POLLHUP) calls_possible = false;
    if (waits[WARDEN].revents & ~POLLOUT) handle_warden_frame();
    if (waits[OUTSIDE].revents) handle_outer_process();
    if (waits[HANDOVER].revents) discard_acknowledgements();
    if (waits[DECOYS].revents) decoys_report();
    if (waits[SIGNALS].revents) reap(signals);
    tick();
  }
}

static int *open_cgroups(struct strings files) {
  int *descriptors = calloc(files.count + 1, sizeof *descriptors);
  if (!descriptors) fail("cgroup", "");
  for (size_t i = 0; i < files.count; i++) {
    descriptors[i] = open(files.items[i], O_WRONLY | O_CLOEXEC);
    if (descriptors[i] < 0) fail("cgroup", files.items[i]);
  }
  return descriptors;
}

// Starts a new session, so that the sandbox can neither signal the user's job nor open the user's terminal.
static void leave_session(int terminal) {
  must(setsid(), "session");
  if (terminal < 0) return;
  must(ioctl(terminal, TIOCSCTTY, 0), "terminal");
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
    if (isatty(fd)) must(dup2(terminal, fd), "terminal");
  }
}

static void release_standard_streams(void) {
  int dev_null = must(open("/dev/null", O_RDWR | O_CLOEXEC), "start");
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) must(dup2(dev_null, fd), "start");
  close(dev_null);
}

_Noreturn void init_run(const struct plan *plan, struct init_descriptors descriptors) {
  outside = descriptors.outside;
  int *cgroups = open_cgroups(plan->cgroups);
  freezer_open(plan->freezer);
  leave_session(descriptors.terminal);
  mounts_build(plan, descriptors.terminals);
  decoys = decoys_watch(plan);
  network_start();
  privileges_drop(true);
  landlock_confine(plan); // Init handles input that the agent controls, so it is confined too.
  command = command_start(plan, cgroups, descriptors.terminal);
  for (size_t i = 0; i < plan->cgroups.count; i++) close(cgroups[i]);
  free(cgroups);
  release_standard_streams();
  observer_start(command.listener, plan);

  wire_begin("ready");
  wire_number(landlock_version());
  wire_text(freezer_method());
  wire_end();
  wire_flush(true);
  // The command is blocked in its first exec until init answers that call. Init waits for "start", which the warden
  // sends only after it has sealed the run's opening record, so nothing runs unrecorded.
  struct frame order = wire_receive();
  if (!frame_is(order, "start", 0)) _exit(125);
  frame_free(order);
  supervise();
}
