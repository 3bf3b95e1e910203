#include "filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "calls.h"
#include "kernel.h"
#include "wire.h"

#define REFUSE(error) (SECCOMP_RET_ERRNO | (error))

// These seem not to exist, so that programs take their usual fallback.
static const int ABSENT[] = {
    SYS_clone3,                                                    // Its flags are behind a pointer.
    SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register, // A ring's operations pass no filter.
    SYS_keyctl, SYS_add_key, SYS_request_key,                      // The session's keys have no namespace.
    SYS_quotactl, SYS_quotactl_fd,
#ifdef __x86_64__
    SYS_uselib, SYS_modify_ldt,
#endif
};

// Which argument holds the mode, and which the flags that say whether a file is created.
enum { ALWAYS = -1 };
static const struct {
  int number, mode, flags;
} SETS_MODE[] = {
    {SYS_fchmod, 1, ALWAYS}, {SYS_fchmodat, 2, ALWAYS}, {SYS_fchmodat2, 2, ALWAYS}, {SYS_mknodat, 2, ALWAYS},
    {SYS_openat, 3, 2},
#ifdef __x86_64__
    {SYS_chmod, 1, ALWAYS},  {SYS_creat, 1, ALWAYS},    {SYS_mknod, 1, ALWAYS},     {SYS_open, 2, 1},
#endif
};

static struct sock_filter *program;
static size_t length;

static void emit(unsigned short code, uint32_t operand, unsigned char if_true, unsigned char if_false) {
  program = grow(program, length, sizeof *program);
  program[length++] = (struct sock_filter){code, if_true, if_false, operand};
}

static void load(size_t offset) { emit(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0); }

// The low half: the kernel reads no more of these arguments, so the high half must not matter.
static void load_argument(int index) { load(offsetof(struct seccomp_data, args) + index * sizeof(uint64_t)); }

static void answer(uint32_t action) { emit(BPF_RET | BPF_K, action, 0, 0); }

static void answer_if(unsigned short test, uint32_t operand, uint32_t action) {
  emit(BPF_JMP | test | BPF_K, operand, 0, 1);
  answer(action);
}

// What is emitted between these two runs only if the loaded value equals `value`, and must answer.
static size_t begin_case(uint32_t value) {
  emit(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 0);
  return length;
}

static void end_case(size_t start, uint32_t otherwise) {
  answer(otherwise);
  program[start - 1].jf = length - start;
}

static void report(const struct call *call) {
  size_t start = begin_case(call->number);
  bool is_conditional = call->only_with || call->only_on_init;
  if (is_conditional) load_argument(call->flags);
  if (call->only_with) answer_if(BPF_JSET, call->only_with, SECCOMP_RET_USER_NOTIF);
  if (call->only_on_init) answer_if(BPF_JEQ, 1, SECCOMP_RET_USER_NOTIF);
  end_case(start, is_conditional ? SECCOMP_RET_ALLOW : SECCOMP_RET_USER_NOTIF);
}

// Init decides on each request for exit stops: see exit_stops.h. Other requests go on to the later rules.
static void report_exit_stops(void) {
  enum { OLD_SET_OPTIONS = 21 }; // On x86-64, another number for PTRACE_SETOPTIONS.
  size_t start = begin_case(SYS_ptrace);
  load_argument(3);
  emit(BPF_JMP | BPF_JSET | BPF_K, PTRACE_O_TRACEEXIT, 0, 0);
  size_t with_option = length;
  load_argument(0);
  answer_if(BPF_JEQ, PTRACE_SEIZE, SECCOMP_RET_USER_NOTIF);
  answer_if(BPF_JEQ, PTRACE_SETOPTIONS, SECCOMP_RET_USER_NOTIF);
  answer_if(BPF_JEQ, OLD_SET_OPTIONS, SECCOMP_RET_USER_NOTIF);
  program[with_option - 1].jf = length - with_option;
  load(offsetof(struct seccomp_data, nr));
  program[start - 1].jf = length - start;
}

static void refuse_keystroke_injection(void) {
  size_t start = begin_case(SYS_ioctl);
  load_argument(1);
  answer_if(BPF_JEQ, TIOCSTI, REFUSE(EPERM));
  answer_if(BPF_JEQ, TIOCLINUX, REFUSE(EPERM));
  answer_if(BPF_JEQ, TIOCSETD, REFUSE(EPERM)); // Loads line disciplines.
  end_case(start, SECCOMP_RET_ALLOW);
}

// With its limits lowered, init could no longer look at what the command does. The limit on locks is
// the mark of lineage.h; setting it would have no other effect, so it seems to succeed.
static void protect_limits(void) {
  size_t start = begin_case(SYS_setrlimit);
  load_argument(0);
  answer_if(BPF_JEQ, RLIMIT_LOCKS, REFUSE(0));
  end_case(start, SECCOMP_RET_ALLOW);

  start = begin_case(SYS_prlimit64);
  load_argument(0);
  answer_if(BPF_JEQ, 1, REFUSE(EPERM));
  load_argument(1);
  size_t locks = begin_case(RLIMIT_LOCKS);
  load_argument(2); // The new limit's address, of which both halves count.
  answer_if(BPF_JGT, 0, REFUSE(0));
  load(offsetof(struct seccomp_data, args[2]) + sizeof(uint32_t));
  answer_if(BPF_JGT, 0, REFUSE(0));
  end_case(locks, SECCOMP_RET_ALLOW);
  end_case(start, SECCOMP_RET_ALLOW);
}

// A set-user-ID file would let anyone on the host act as the user. Other modes go on to the later rules.
// The mode of openat2 is out of a filter's sight: see observe_openat2.
static void refuse_set_user_id(int number, int mode, int flags) {
  size_t start = begin_case(number);
  if (flags != ALWAYS) {
    load_argument(flags);
    emit(BPF_JMP | BPF_JSET | BPF_K, O_CREAT | (O_TMPFILE & ~O_DIRECTORY), 0, 3);
  }
  load_argument(mode);
  answer_if(BPF_JSET, S_ISUID, REFUSE(EPERM));
  load(offsetof(struct seccomp_data, nr));
  program[start - 1].jf = length - start;
}

// Some families, such as vsock, reach past the network namespace; the rest load rarely used modules.
static void limit_sockets(int number) {
  size_t start = begin_case(number);
  load_argument(0);
  answer_if(BPF_JEQ, AF_UNIX, SECCOMP_RET_ALLOW);

  size_t netlink = begin_case(AF_NETLINK);
  load_argument(2);
  answer_if(BPF_JEQ, NETLINK_ROUTE, SECCOMP_RET_ALLOW);
  answer_if(BPF_JEQ, NETLINK_SOCK_DIAG, SECCOMP_RET_ALLOW);
  answer_if(BPF_JEQ, NETLINK_KOBJECT_UEVENT, SECCOMP_RET_ALLOW);
  end_case(netlink, REFUSE(EPROTONOSUPPORT));

  emit(BPF_JMP | BPF_JEQ | BPF_K, AF_INET, 2, 0);
  emit(BPF_JMP | BPF_JEQ | BPF_K, AF_INET6, 1, 0);
  answer(REFUSE(EAFNOSUPPORT));
  load_argument(2);
  answer_if(BPF_JEQ, 0, SECCOMP_RET_ALLOW);
  answer_if(BPF_JEQ, IPPROTO_TCP, SECCOMP_RET_ALLOW);
  answer_if(BPF_JEQ, IPPROTO_UDP, SECCOMP_RET_ALLOW);
  end_case(start, REFUSE(EPROTONOSUPPORT));
}

int filter_install(void) {
  load(offsetof(struct seccomp_data, arch));
  emit(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_ARCH, 1, 0);
  answer(SECCOMP_RET_KILL_PROCESS); // 32-bit calls have other numbers.

  load(offsetof(struct seccomp_data, nr));
  answer_if(BPF_JGT, LAST_JUDGED_CALL, REFUSE(ENOSYS)); // So do x32 calls, all of them high.
  refuse_keystroke_injection();
  protect_limits();
  for (size_t i = 0; i < sizeof SETS_MODE / sizeof *SETS_MODE; i++) {
    refuse_set_user_id(SETS_MODE[i].number, SETS_MODE[i].mode, SETS_MODE[i].flags);
  }
  report_exit_stops();
  for (size_t i = 0; i < CALL_COUNT; i++) report(&CALLS[i]);
  for (size_t i = 0; i < sizeof ABSENT / sizeof *ABSENT; i++) answer_if(BPF_JEQ, ABSENT[i], REFUSE(ENOSYS));
  limit_sockets(SYS_socket);
  limit_sockets(SYS_socketpair);
  answer(SECCOMP_RET_ALLOW);

  // Once init has heard a call, only a fatal signal interrupts it: programs expect no EINTR from unlink.
  unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
  return must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){length, program}), "seccomp");
}
