// Receives the system calls that the filter passes to init, reports them to the warden, and answers them.
// Paths and arguments are read from the caller's memory, so they are good for the record but not for enforcement.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "plan.h"

// An answer is 0 for success, an errno, or one of these.
enum { ANSWER_PROCEED = -1, ANSWER_LATER = -2 };

void observer_start(int listener, const struct plan *plan);

// From now on, refuses every attempt to start a program or change a file. This cannot be undone.
void observer_restrain(void);

// Queues the start of an event: its name, the thread, and that thread's lineage.
void observer_begin_event(const char *name, pid_t thread);

// Like observer_begin_event, but appends to a frame that has already been started.
void observer_add_event(const char *name, pid_t thread);

// Receives and handles one waiting call. With `hold`, its answer is delayed until observer_release.
void observer_take(bool hold);
void observer_release(void);

// Handles the warden's reply to one "paused" frame. Calls are held until every such frame has had its reply.
void observer_resume(bool keep_pausing);

void observer_answer(uint64_t id, int answer);

// Makes the call return a copy of `fd`.
void observer_answer_with_file(uint64_t id, int fd);
