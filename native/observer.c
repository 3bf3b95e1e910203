#include "observer.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "caller.h"
#include "calls.h"
#include "exit_stops.h"
#include "freezer.h"
#include "guard.h"
#include "kernel.h"
#include "lineage.h"
#include "network.h"
#include "place.h"
#include "wire.h"

enum { ARGUMENT_BYTES_MAX = 32 << 10, ARGUMENTS_MAX = 1024 };
enum { HOW_BYTES = 24, HOW_BYTES_MAX = 4096 }; // The size of the first struct open_how, and the kernel's limit.

static int listener;
static bool freeze_on_severe, restrained;
static struct held_answer {
  uint64_t id;
  int answer;
} *held;
static size_t held_count;
// Until the warden turns this off, each change waits for it, so that it can look at the files before they change.
static bool pauses_changes = true;
static size_t pauses; // The number of "paused" frames that have had no reply yet.

void observer_start(int listener_fd, const struct plan *plan) {
  listener = listener_fd;
  guard_start(plan);
  freeze_on_severe = plan->freeze_on_severe;
  if (plan->lineage) lineage_enable();
  // Asks the kernel (6.6 or later) to switch directly between the caller and init. This only affects speed.
  ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
}

void observer_restrain(void) {
  restrained = true;
  wire_begin("restrained");
  wire_end();
}

void observer_answer(uint64_t id, int answer) {
  struct seccomp_notif_resp response = {.id = id};
  if (answer == ANSWER_PROCEED) response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  else response.error = -answer;
  ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response); // Fails if the caller has died meanwhile.
}

void observer_answer_with_file(uint64_t id, int fd) {
  struct seccomp_notif_addfd file = {.id = id, .flags = SECCOMP_ADDFD_FLAG_SEND, .srcfd = fd};
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &file) < 0) observer_answer(id, errno);
}

static int locate(const struct seccomp_notif *request, struct path_arguments at, bool follow, uint64_t resolve,
                  struct place *place) {
  char path[PATH_MAX];
  int folder = at.folder == CWD ? AT_FDCWD : (int)request->data.args[at.folder];
  int error = caller_string(request->pid, request->data.args[at.path], path, sizeof path);
  return error ? error : place_resolve(request->pid, folder, path, follow, resolve, place);
}

static void add_caller(pid_t thread) {
  wire_number(thread);
  wire_number(lineage_of(thread));
}

void observer_begin_event(const char *name, pid_t thread) {
  wire_begin(name);
  add_caller(thread);
}

void observer_add_event(const char *name, pid_t thread) {
  wire_text(name);
  add_caller(thread);
}

// Adds a program's arguments to the frame. An argument is never cut, because half a credential would escape redaction.
static void report_arguments(pid_t thread, uint64_t vector) {
  static char text[ARGUMENT_BYTES_MAX];
  size_t room = sizeof text;
  for (uint64_t i = 0, pointer; vector; i++) {
    bool readable = caller_read(thread, vector + i * sizeof pointer, &pointer, sizeof pointer) == sizeof pointer;
    if (readable && !pointer) return;
    if (!readable || i == ARGUMENTS_MAX || caller_string(thread, pointer, text, room) != 0) {
      wire_text("[more arguments]");
      return;
    }
    wire_text(text);
    room -= strlen(text) + 1;
  }
}

static int report_exec(const struct call *call, const struct seccomp_notif *request, const char *program) {
  observer_begin_event("exec", request->pid);
  wire_text(program);
  wire_number(lineage_begin(request->pid));
  report_arguments(request->pid, request->data.args[call->subject.path + 1]);
  wire_end();
  return restrained ? EACCES : ANSWER_PROCEED;
}

static int report_change(const char *name, const struct seccomp_notif *request, const char *path, const char *to,
                         unsigned mode) {
  if (!restrained && guard_ask(&(struct change){request->id, request->pid, name, path, to, mode})) return ANSWER_LATER;
  observer_begin_event(name, request->pid);
  wire_text(path);
  if (to) wire_text(to);
  wire_end();
  if (pauses_changes && strncmp(path, "/dev/", 5) != 0) {
    pauses++;
    wire_begin("paused");
    wire_end();
    wire_hurry();
  }
  return restrained ? EROFS : ANSWER_PROCEED;
}

// Returns the flags and mode of a call that passes them in registers, in the form that openat2 uses.
static struct open_how open_how_from_registers(const struct call *call, const struct seccomp_notif *request) {
  if (!call->only_with) return (struct open_how){.mode = 0666};
  return (struct open_how){.flags = request->data.args[call->flags], .mode = request->data.args[call->flags + 1]};
}

static int observe_path(const struct call *call, const struct seccomp_notif *request, struct open_how how) {
  static struct place file, destination;
  uint64_t flags = how.flags;
  unsigned mode = how.mode & 0777;
  bool opens_link = (flags & O_NOFOLLOW) || (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
  bool follows = call->kind == CALL_EXEC || ((call->kind == CALL_OPEN || call->kind == CALL_OPEN_HOW) && !opens_link);
  int error = locate(request, call->subject, follows, how.resolve, &file);
  if (!error && call->kind == CALL_MOVE) error = locate(request, call->destination, false, 0, &destination);
  if (error) return error;

  // A call that is bound to fail, as in a PATH search, `mkdir -p` or `rm -f`, is not reported. Init returns the error
  // itself, because if the call went on to the kernel, a file that appeared meanwhile would be acted on unrecorded.
  switch (call->kind) {
  case CALL_EXEC:
    return file.exists ? report_exec(call, request, file.path) : ENOENT;
  case CALL_CREATE:
    return file.exists ? EEXIST : report_change("write", request, file.path, NULL, mode);
  case CALL_MKDIR:
    return file.exists ? EEXIST : file.parent_exists ? report_change("mkdir", request, file.path, NULL, mode) : ENOENT;
  case CALL_REMOVE:
    return file.exists ? report_change("remove", request, file.path, NULL, mode) : ENOENT;
  case CALL_MOVE:
    mode = call->number == SYS_renameat2 ? request->data.args[4] : 0;
    return file.exists ? report_change("move", request, file.path, destination.path, mode) : ENOENT;
  default: // An O_TMPFILE file has no name yet, and is reported when it is linked.
    return (flags & O_TMPFILE) == O_TMPFILE ? ANSWER_PROCEED : report_change("write", request, file.path, NULL, mode);
  }
}

// Copies the arguments of openat2. Returns 0, or the errno that the kernel would give for them.
static int read_how(const struct seccomp_notif *request, struct open_how *how) {
  static char bytes[HOW_BYTES_MAX];
  uint64_t size = request->data.args[3];
  if (size < HOW_BYTES || size > sizeof bytes) return size < HOW_BYTES ? EINVAL : E2BIG;
  if (caller_read(request->pid, request->data.args[2], bytes, size) != size) return EFAULT;
  for (size_t i = HOW_BYTES; i < size; i++) {
    if (bytes[i]) return E2BIG; // A newer field could change what the path means.
  }
  memcpy(how, bytes, HOW_BYTES);
  if (!(how->flags & WRITING)) return 0;
  // Lets the kernel validate the flags. It checks them before the path, and an empty path opens nothing.
  return syscall(SYS_openat2, -1, "", how, sizeof *how) < 0 && (errno == EINVAL || errno == EAGAIN) ? errno : 0;
}

// Two guarantees hold even though another thread can change the flags and the mode after they are read here.
// - A restrained command cannot write: its openat2 never reaches the kernel, and it falls back to openat for reading.
// - No usable set-user-ID file is created: one that wins the race is empty, and the kernel clears the bit when a
//   process without CAP_FSETID writes to the file.
static int observe_openat2(const struct call *call, const struct seccomp_notif *request) {
  struct open_how how = {0};
  int error = read_how(request, &how);
  if (error) return error;
  if ((how.flags & WRITING) && (how.mode & S_ISUID)) return EPERM;
  int answer = how.flags & WRITING ? observe_path(call, request, how) : ANSWER_PROCEED;
  return restrained && answer == ANSWER_PROCEED ? ENOSYS : answer;
}

static int refuse(const struct call *call, const struct seccomp_notif *request) {
  bool severe = call->kind == CALL_SEVERE;
  // Freezes before answering, so that the caller never runs another instruction.
  if (severe && freeze_on_severe) freezer_set(FREEZE_ORDERED, true);
  observer_begin_event(severe ? "severe" : "forbidden", request->pid);
  wire_text(call->name);
  wire_end();
  if (severe) wire_hurry();
  return EPERM;
}

static int observe_ptrace(const struct call *call, const struct seccomp_notif *request) {
  pid_t tracee = request->data.args[1];
  return tracee != 1 && exit_stops_allow(request->pid, tracee) ? ANSWER_PROCEED : refuse(call, request);
}

static int observe(const struct call *call, const struct seccomp_notif *request) {
  switch (call->kind) {
  case CALL_FORBIDDEN:
  case CALL_SEVERE:
    return refuse(call, request);
  case CALL_PTRACE:
    return observe_ptrace(call, request);
  case CALL_CONNECT:
    return network_ask(request);
  case CALL_OPEN_HOW:
    return observe_openat2(call, request);
  default:
    return observe_path(call, request, open_how_from_registers(call, request));
  }
}

void observer_take(bool hold) {
  struct seccomp_notif request = {0};
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0) return; // A signal interrupted the call first.
  int answer = ENOSYS;
  for (size_t i = 0; i < CALL_COUNT; i++) {
    if (CALLS[i].number == request.data.nr) answer = observe(&CALLS[i], &request);
  }
  if (answer == ANSWER_LATER) return;
  if (hold || pauses) {
    held = grow(held, held_count, sizeof *held);
    held[held_count++] = (struct held_answer){request.id, answer};
  } else observer_answer(request.id, answer);
}

void observer_resume(bool keep_pausing) {
  pauses--;
  pauses_changes = keep_pausing;
}

void observer_release(void) {
  if (pauses) return;
  for (size_t i = 0; i < held_count; i++) observer_answer(held[i].id, held[i].answer);
  held_count = 0;
}
