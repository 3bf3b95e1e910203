// Keeps debuggers from making processes that nothing can kill.
//
// With PTRACE_O_TRACEEXIT, even a killed thread stops until its tracer releases it or dies. Threads that trace each
// other in a cycle would wait like that until a reboot, and the run could never end.
//
// The rule is that once a process has asked for exit stops on another, nobody may ask for them on it. So a tracee's
// first request always comes later than its tracer's, which rules out a cycle. This still holds if a thread ID is
// reused after the check, because the new thread is younger than the request.
#pragma once
#include <stdbool.h>
#include <sys/types.h>

// Returns whether the thread `tracer` may ask that `tracee` stop when it exits, and remembers the request if so.
bool exit_stops_allow(pid_t tracer, pid_t tracee);
