#include "calls.h"

#include <sched.h>

#include "kernel.h"

#define CALL(call, call_kind, ...) {.number = SYS_##call, .name = #call, .kind = CALL_##call_kind, __VA_ARGS__}
#define FORBIDDEN(call) {.number = SYS_##call, .name = #call, .kind = CALL_FORBIDDEN}
#define SEVERE(call) {.number = SYS_##call, .name = #call, .kind = CALL_SEVERE}

enum {
  NEW_TIME = 0x80, // In clone, this bit belongs to the exit signal.
  NEW_NAMESPACE =
      CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP,
};

const struct call CALLS[] = {
    CALL(openat, OPEN, .subject = {0, 1}, .flags = 2, .only_with = WRITING),
    CALL(openat2, OPEN_HOW, .subject = {0, 1}), // Its flags are behind a pointer, so every call goes to init.
    CALL(execve, EXEC, .subject = {CWD, 0}),
    CALL(execveat, EXEC, .subject = {0, 1}),
    CALL(truncate, OPEN, .subject = {CWD, 0}),
    CALL(mknodat, CREATE, .subject = {0, 1}),
    CALL(linkat, CREATE, .subject = {2, 3}),
    CALL(symlinkat, CREATE, .subject = {1, 2}),
    CALL(mkdirat, MKDIR, .subject = {0, 1}),
    CALL(renameat, MOVE, .subject = {0, 1}, .destination = {2, 3}),
    CALL(renameat2, MOVE, .subject = {0, 1}, .destination = {2, 3}),
    CALL(unlinkat, REMOVE, .subject = {0, 1}),
    CALL(connect, CONNECT, .subject = {CWD, 1}),
#ifdef __x86_64__
    CALL(open, OPEN, .subject = {CWD, 0}, .flags = 1, .only_with = WRITING),
    CALL(creat, OPEN, .subject = {CWD, 0}),
    CALL(mknod, CREATE, .subject = {CWD, 0}),
    CALL(link, CREATE, .subject = {CWD, 1}),
    CALL(symlink, CREATE, .subject = {CWD, 1}),
    CALL(mkdir, MKDIR, .subject = {CWD, 0}),
    CALL(rename, MOVE, .subject = {CWD, 0}, .destination = {CWD, 1}),
    CALL(unlink, REMOVE, .subject = {CWD, 0}),
    CALL(rmdir, REMOVE, .subject = {CWD, 0}),
    FORBIDDEN(iopl),
    FORBIDDEN(ioperm),
#endif
    // Creating a namespace would give the agent capabilities, and much more of the kernel to attack.
    CALL(clone, FORBIDDEN, .flags = 0, .only_with = NEW_NAMESPACE),
    CALL(unshare, FORBIDDEN, .flags = 0, .only_with = NEW_NAMESPACE | NEW_TIME),
    FORBIDDEN(setns),
    FORBIDDEN(mount),
    FORBIDDEN(umount2),
    FORBIDDEN(pivot_root),
    FORBIDDEN(chroot),
    FORBIDDEN(open_tree),
    FORBIDDEN(open_tree_attr),
    FORBIDDEN(move_mount),
    FORBIDDEN(mount_setattr),
    FORBIDDEN(fsopen),
    FORBIDDEN(fspick),
    FORBIDDEN(fsconfig),
    FORBIDDEN(fsmount),
    FORBIDDEN(open_by_handle_at),
    // The command may debug its own processes, but not init. The kernel already refuses that, because init has a
    // capability that the command lacks and is outside its Landlock domain. These entries get the attempt recorded.
    CALL(ptrace, PTRACE, .flags = 1, .only_on_init = true),
    CALL(process_vm_readv, FORBIDDEN, .flags = 0, .only_on_init = true),
    CALL(process_vm_writev, FORBIDDEN, .flags = 0, .only_on_init = true),
    // Calls that change or inspect the kernel itself.
    SEVERE(init_module),
    SEVERE(finit_module),
    SEVERE(delete_module),
    SEVERE(kexec_load),
    SEVERE(kexec_file_load),
    FORBIDDEN(reboot),
    FORBIDDEN(swapon),
    FORBIDDEN(swapoff),
    FORBIDDEN(acct),
    FORBIDDEN(syslog),
    FORBIDDEN(bpf),
    FORBIDDEN(perf_event_open),
    FORBIDDEN(userfaultfd),
    FORBIDDEN(fanotify_init),
};

const size_t CALL_COUNT = sizeof CALLS / sizeof *CALLS;
