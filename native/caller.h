// Reads the memory, descriptors and status of a thread that is waiting in a system call (the "caller"). Its other
// threads can change its memory and descriptors at any time, so those may be recorded but no guarantee may rest on them.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Copies from the thread's memory. Returns how many bytes could be read.
size_t caller_read(pid_t thread, uint64_t address, void *into, size_t bytes);

// Copies a NUL-terminated string from the thread's memory. Returns 0, EFAULT or ENAMETOOLONG.
int caller_string(pid_t thread, uint64_t address, char *into, size_t bytes);

// Reads the start of a file under /proc into `into`, and returns it. The text is empty if the file is gone.
const char *caller_file(const char *path, char *into, size_t bytes);

// Fields of /proc/PID/status. All are zero if the thread no longer exists.
struct thread_status {
  char state; // As ps shows it.
  bool is_alive;
  pid_t process, tracer;
  uint64_t pending, blocked, caught; // Sets of signals, with signal 1 in the lowest bit.
  uint64_t switches;                 // The number of voluntary context switches.
};

struct thread_status caller_status(pid_t thread);

// Returns a copy of one of the thread's descriptors, or -1. Close it with caller_give_back, which does not hang.
int caller_borrow(pid_t thread, int fd);
void caller_give_back(int copy);

// While this is on, a blocking system call of init's is interrupted after 20 ms. The agent could otherwise hang init
// by making a call on a borrowed socket block, for example with SO_LINGER.
void caller_interrupt_blocking(bool on);
