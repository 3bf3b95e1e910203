// Stops every process of the command so that none can wake itself, as one can from SIGSTOP.
#pragma once
#include <stdbool.h>
#include <sys/types.h>

// The tree runs only while there is no reason for it not to.
enum freeze_reason { FREEZE_ORDERED = 1, FREEZE_WARDEN_SILENT = 2, FREEZE_SUSPENDED = 4 };

// Takes hold of a cgroup v2 folder, or of none. Call it while the host's tree can still be seen.
void freezer_open(const char *cgroup);

// Like fork, with the child in that cgroup if the kernel agrees. Otherwise the freezer will use ptrace.
pid_t freezer_fork(void);
const char *freezer_method(void);

void freezer_set(enum freeze_reason reason, bool applies);
bool freezer_has(enum freeze_reason reason);

// Hears of a thread that has stopped, with its wait status. Returns whether that was the freezer's doing.
bool freezer_claims_stop(pid_t thread, int status);

// Sends SIGCONT to every process but those that a debugger controls, where it would count as an event.
void freezer_continue_jobs(void);

// Looks for threads that were being born during the freeze. Call it now and then.
void freezer_look_again(void);
