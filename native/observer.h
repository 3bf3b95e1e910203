// Hears the command's calls, reports them to the warden and lets them go on.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "plan.h"

// An answer is 0 for success, an errno, or one of these.
enum { ANSWER_PROCEED = -1, ANSWER_LATER = -2 };

void observer_start(int listener, const struct plan *plan);

// From now on, refuses to start a program or change a file.
void observer_restrain(void);

// Queues the start of an event: its name, the thread, and that thread's lineage.
void observer_begin_event(const char *name, pid_t thread);

// The same, inside a frame that has begun.
void observer_add_event(const char *name, pid_t thread);

// Takes one waiting call. With `hold`, its thread waits until observer_release.
void observer_take(bool hold);
void observer_release(void);

// The warden's answer to one "paused" frame. Calls are held until every such frame has its answer.
void observer_resume(bool keep_pausing);

void observer_answer(uint64_t id, int answer);

// Makes the call return a copy of `fd`.
void observer_answer_with_file(uint64_t id, int fd);
