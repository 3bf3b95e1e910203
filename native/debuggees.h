// Lets the ptrace freezer hold debuggees: threads that it cannot seize, because a thread has only one tracer.
//
// A signal puts a debuggee into a stop that only its tracer can end, and the freezer has stopped the tracer. The
// tracer's death would release the debuggee, so the freezer also stops tracers before they exit. A debuggee whose
// tracer is itself a debuggee cannot be held in this way, and is killed.
#pragma once
#include <stdbool.h>
#include <sys/types.h>

// Call it before each attempt to stop the whole tree.
void debuggees_begin(void);

// Call it before each pass over all threads. Later passes use stronger signals.
void debuggees_begin_pass(void);

// Works towards stopping `thread` if it is a debuggee. Returns whether it may still run.
bool debuggees_stop(pid_t thread);

// True if the current freeze has found a debuggee.
bool debuggees_exist(void);

// True if a debuggee that was held only by a pending SIGSTOP has woken. It may have cancelled that signal and run.
bool debuggees_may_have_run(void);

// Call it at the end of a freeze, while the tracers are still held.
void debuggees_release(void);

// Whether `process` is a debuggee that its tracer runs as a separate job, as gdb does.
bool debuggees_is_separate_job(pid_t process);
