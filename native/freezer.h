// Freezes every process of the command so that none can wake itself, which a process could arrange after SIGSTOP.
// It uses the cgroup v2 freezer where that is available, and otherwise seizes every thread with ptrace.
#pragma once
#include <stdbool.h>
#include <sys/types.h>

// The sandbox stays frozen while any of these reasons applies.
enum freeze_reason { FREEZE_ORDERED = 1, FREEZE_WARDEN_SILENT = 2, FREEZE_SUSPENDED = 4 };

// Opens a cgroup v2 folder, unless `cgroup` is NULL. Call it while the host's file system is still visible.
void freezer_open(const char *cgroup);

// Like fork, but starts the child in that cgroup if the kernel allows. Otherwise the freezer will use ptrace.
pid_t freezer_fork(void);
const char *freezer_method(void);

void freezer_set(enum freeze_reason reason, bool applies);
bool freezer_has(enum freeze_reason reason);

// Handles a thread that has stopped, given its wait status. Returns whether the stop was the freezer's to handle.
bool freezer_claims_stop(pid_t thread, int status);

// Sends SIGCONT to every process except those that a debugger runs as a separate job, since it would report the signal.
void freezer_continue_jobs(void);

// Seizes threads that were still being created when the freeze began. Call it periodically.
void freezer_rescan(void);
