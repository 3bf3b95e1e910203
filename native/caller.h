// Looks into a thread that waits in a system call. Its other threads can change all that is read
// here, so it may inform the record and never a guarantee.
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Returns how many bytes could be read.
size_t caller_read(pid_t thread, uint64_t address, void *into, size_t bytes);

// False if the string is unreadable or does not fit.
bool caller_string(pid_t thread, uint64_t address, char *into, size_t bytes);

struct place {
  char path[2 * PATH_MAX]; // Absolute, with links resolved as far as the path exists.
  bool exists, parent_exists;
};

// Finds where `path` leads for that thread, relative to its descriptor `folder` or to AT_FDCWD.
void caller_locate(pid_t thread, int folder, const char *path, bool follow_last, struct place *place);

// A copy of one of the thread's descriptors, or -1.
int caller_descriptor(pid_t thread, int fd);
