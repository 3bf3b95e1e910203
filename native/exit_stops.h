// Keeps debuggers from making processes that nothing can kill.
//
// With PTRACE_O_TRACEEXIT, even a killed thread stops until its tracer lets it go or is gone. Threads that trace each
// other in a circle would wait like that until a reboot, and the run could never end. So a process that has asked for
// exit stops cannot be given them afterwards. A thread then always made its first request later than its tracer did,
// which rules out a circle. That also holds if a thread ID is reused after the check, because the new thread is
// younger than the request.
#pragma once
#include <stdbool.h>
#include <sys/types.h>

// Decides on a request by the thread `tracer` that `tracee` should stop when it exits.
bool exit_stops_allow(pid_t tracer, pid_t tracee);
