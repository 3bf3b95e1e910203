// Looks into a thread that waits in a system call. Its other threads can change all that is read
// here, so it may inform the record and never a guarantee.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Returns how many bytes could be read.
size_t caller_read(pid_t thread, uint64_t address, void *into, size_t bytes);

// Returns 0, EFAULT or ENAMETOOLONG.
int caller_string(pid_t thread, uint64_t address, char *into, size_t bytes);

// The start of a file under /proc, as text; "" if it has gone.
const char *caller_file(const char *path, char *into, size_t bytes);

// The kernel's own account of a thread. All of it is zero if the thread has gone.
struct thread_status {
  char state; // As ps shows it.
  bool is_alive;
  pid_t process, tracer;
  uint64_t pending, blocked, caught; // Sets of signals, with signal 1 in the lowest bit.
  uint64_t switches;                 // How often it has gone to sleep.
};

struct thread_status caller_status(pid_t thread);

// A copy of one of the thread's descriptors, or -1. End it with caller_give_back.
int caller_borrow(pid_t thread, int fd);
void caller_give_back(int copy);

// The agent can make a call on its own socket block, with SO_LINGER for one. While this is on, such
// a call is interrupted instead of hanging init.
void caller_be_impatient(bool on);
