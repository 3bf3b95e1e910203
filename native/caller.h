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

bool caller_is_alive(pid_t thread);
bool caller_is_running(pid_t thread);

// A copy of one of the thread's descriptors, or -1. End it with caller_give_back.
int caller_borrow(pid_t thread, int fd);
void caller_give_back(int copy);

// The agent can make a call on its own socket block, with SO_LINGER for one. While this is on, such
// a call is interrupted instead of hanging init.
void caller_be_impatient(bool on);
