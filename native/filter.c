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

// These calls fail with ENOSYS, as on an older kernel, so that programs use their usual fallback.
static const int ABSENT[] = {
    SYS_clone3,                                                    // Its flags are behind a pointer.
    SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register, // A ring's operations bypass seccomp.
    SYS_keyctl, SYS_add_key, SYS_request_key,                      // The session keyring is not namespaced.
    SYS_quotactl, SYS_quotactl_fd,
#ifdef __x86_64__
    SYS_uselib, SYS_modify_ldt,
#endif
};

// The calls that set a file's mode. `mode` and `flags` are argument indexes. The flags say whether the call creates a
// file, and ALWAYS marks a call that sets the mode unconditionally.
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

// Loads an argument's low 32 bits. The kernel ignores the rest of these arguments, so the filter must ignore it too.
static void load_argument(int index) { load(offsetof(struct seccomp_data, args) + index * sizeof(uint64_t)); }

static void emit_return(uint32_t action) { emit(BPF_RET | BPF_K, action, 0, 0); }

static void return_if(unsigned short test, uint32_t operand, uint32_t action) {
  emit(BPF_JMP | test | BPF_K, operand, 0, 1);
  emit_return(action);
}

// Code emitted between begin_case and end_case runs only if the loaded value equals `value`, and always returns.
static size_t begin_case(uint32_t value) {
  emit(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 0);
  return length;
}

static void end_case(size_t start, uint32_t otherwise) {
  emit_return(otherwise);
  program[start - 1].jf = length - start;
}

// Emits the rule that passes one call of the CALLS table to init.
static void notify_init(const struct call *call) {
  size_t start = begin_case(call->number);
  bool is_conditional = call->only_with || call->only_on_init;
  if (is_conditional) load_argument(call->flags);
  if (call->only_with) return_if(BPF_JSET, call->only_with, SECCOMP_RET_USER_NOTIF);
  if (call->only_on_init) return_if(BPF_JEQ, 1, SECCOMP_RET_USER_NOTIF);
  end_case(start, is_conditional ? SECCOMP_RET_ALLOW : SECCOMP_RET_USER_NOTIF);
}

// Passes each request for PTRACE_O_TRACEEXIT to init (see exit_stops.h). Other ptrace calls go on to the later rules.
static void notify_init_of_exit_stops(void) {
  enum { OLD_SET_OPTIONS = 21 }; // On x86-64, another number for PTRACE_SETOPTIONS.
  size_t start = begin_case(SYS_ptrace);
  load_argument(3);
  emit(BPF_JMP | BPF_JSET | BPF_K, PTRACE_O_TRACEEXIT, 0, 0);
  size_t with_option = length;
  load_argument(0);
  return_if(BPF_JEQ, PTRACE_SEIZE, SECCOMP_RET_USER_NOTIF);
  return_if(BPF_JEQ, PTRACE_SETOPTIONS, SECCOMP_RET_USER_NOTIF);
  return_if(BPF_JEQ, OLD_SET_OPTIONS, SECCOMP_RET_USER_NOTIF);
  program[with_option - 1].jf = length - with_option;
  load(offsetof(struct seccomp_data, nr));
  program[start - 1].jf = length - start;
}

static void refuse_keystroke_injection(void) {
  size_t start = begin_case(SYS_ioctl);
  load_argument(1);
  return_if(BPF_JEQ, TIOCSTI, REFUSE(EPERM));
  return_if(BPF_JEQ, TIOCLINUX, REFUSE(EPERM));
  return_if(BPF_JEQ, TIOCSETD, REFUSE(EPERM)); // Loads line disciplines.
  end_case(start, SECCOMP_RET_ALLOW);
}

// The command may not change init's resource limits, because with lower limits init could no longer observe it. Nor
// may it set its own RLIMIT_LOCKS, which holds its lineage number (see lineage.h). Linux ignores that limit, so the
// call reports success and does nothing.
static void protect_limits(void) {
  size_t start = begin_case(SYS_setrlimit);
  load_argument(0);
  return_if(BPF_JEQ, RLIMIT_LOCKS, REFUSE(0));
  end_case(start, SECCOMP_RET_ALLOW);

  start = begin_case(SYS_prlimit64);
  load_argument(0);
  return_if(BPF_JEQ, 1, REFUSE(EPERM));
  load_argument(1);
  size_t locks = begin_case(RLIMIT_LOCKS);
  load_argument(2); // The address of the new limit. Both halves are checked, since only NULL means a pure read.
  return_if(BPF_JGT, 0, REFUSE(0));
  load(offsetof(struct seccomp_data, args[2]) + sizeof(uint32_t));
  return_if(BPF_JGT, 0, REFUSE(0));
  end_case(locks, SECCOMP_RET_ALLOW);
  end_case(start, SECCOMP_RET_ALLOW);
}

// Refuses to create a set-user-ID file, which would let anyone on the host act as the user. Other modes go on to the
// later rules. A filter cannot see the mode of openat2, so observe_openat2 in observer.c checks that one.
static void refuse_set_user_id(int number, int mode, int flags) {
  size_t start = begin_case(number);
  if (flags != ALWAYS) {
    load_argument(flags);
    emit(BPF_JMP | BPF_JSET | BPF_K, O_CREAT | (O_TMPFILE & ~O_DIRECTORY), 0, 3);
  }
  load_argument(mode);
  return_if(BPF_JSET, S_ISUID, REFUSE(EPERM));
  load(offsetof(struct seccomp_data, nr));
  program[start - 1].jf = length - start;
}

// Allows only Unix sockets, TCP, UDP and three netlink protocols. Some other families, such as vsock, reach past the
// network namespace, and the rest would load rarely used kernel modules.
static void limit_sockets(int number) {
  size_t start = begin_case(number);
  load_argument(0);
  return_if(BPF_JEQ, AF_UNIX, SECCOMP_RET_ALLOW);

  size_t netlink = begin_case(AF_NETLINK);
  load_argument(2);
  return_if(BPF_JEQ, NETLINK_ROUTE, SECCOMP_RET_ALLOW);
  return_if(BPF_JEQ, NETLINK_SOCK_DIAG, SECCOMP_RET_ALLOW);
  return_if(BPF_JEQ, NETLINK_KOBJECT_UEVENT, SECCOMP_RET_ALLOW);
  end_case(netlink, REFUSE(EPROTONOSUPPORT));

  emit(BPF_JMP | BPF_JEQ | BPF_K, AF_INET, 2, 0);
  emit(BPF_JMP | BPF_JEQ | BPF_K, AF_INET6, 1, 0);
  emit_return(REFUSE(EAFNOSUPPORT));
  load_argument(2);
  return_if(BPF_JEQ, 0, SECCOMP_RET_ALLOW);
  return_if(BPF_JEQ, IPPROTO_TCP, SECCOMP_RET_ALLOW);
  return_if(BPF_JEQ, IPPROTO_UDP, SECCOMP_RET_ALLOW);
  end_case(start, REFUSE(EPROTONOSUPPORT));
}

int filter_install(void) {
  load(offsetof(struct seccomp_data, arch));
  emit(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_ARCH, 1, 0);
  emit_return(SECCOMP_RET_KILL_PROCESS); // 32-bit calls have other numbers, so they would bypass the rules below.

  load(offsetof(struct seccomp_data, nr));
  return_if(BPF_JGT, LAST_REVIEWED_CALL, REFUSE(ENOSYS)); // Also refuses x32 calls, whose numbers are all higher.
  refuse_keystroke_injection();
  protect_limits();
  for (size_t i = 0; i < sizeof SETS_MODE / sizeof *SETS_MODE; i++) {
    refuse_set_user_id(SETS_MODE[i].number, SETS_MODE[i].mode, SETS_MODE[i].flags);
  }
  notify_init_of_exit_stops();
  for (size_t i = 0; i < CALL_COUNT; i++) notify_init(&CALLS[i]);
  for (size_t i = 0; i < sizeof ABSENT / sizeof *ABSENT; i++) return_if(BPF_JEQ, ABSENT[i], REFUSE(ENOSYS));
  limit_sockets(SYS_socket);
  limit_sockets(SYS_socketpair);
  emit_return(SECCOMP_RET_ALLOW);

  // Once init has received a call, only a fatal signal interrupts it. Programs do not expect EINTR from unlink.
  unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
  return must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){length, program}), "seccomp");
}
