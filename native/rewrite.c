// The file is written in place, because renaming a new file over it would remove the read-only mounts that running
// sandboxes have on it. No reader sees a mix of old and new content, because the write happens under a lease: the
// kernel grants one only while nobody else has the file open, and blocks anyone who then opens it.
#include "rewrite.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum { BYTES_MAX = 1 << 20, TRIES_MAX = 300, PAUSE_MICROSECONDS = 1000 };

static int take_lease(int file) {
  for (int tries = 1; fcntl(file, F_SETLEASE, F_WRLCK) < 0; tries++) {
    if (errno != EAGAIN || tries == TRIES_MAX) return errno;
    usleep(PAUSE_MICROSECONDS);
  }
  return 0;
}

static int replace(int file, const char *content, ssize_t length) {
  errno = ENOSPC; // The cause of a short write.
  return pwrite(file, content, length, 0) == length && ftruncate(file, length) == 0 ? 0 : errno;
}

int rewrite_in_place(void) {
  static char fresh[BYTES_MAX + 1], old[BYTES_MAX + 1];
  const int file = STDOUT_FILENO;
  sigset_t all; // The lease sends SIGIO, and the user's Ctrl-C must not stop the write halfway.
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);

  ssize_t length = 0, got;
  while ((got = read(STDIN_FILENO, fresh + length, sizeof fresh - length)) > 0) length += got;
  // The last byte is a NUL that marks the end, so that input which was cut short is never written.
  if (got < 0 || length == 0 || fresh[--length] != '\0') return EINVAL;

  int error = take_lease(file);
  if (error) return error;
  ssize_t old_length = pread(file, old, sizeof old, 0);
  if (old_length < 0 || old_length > BYTES_MAX) error = EFBIG;
  else if ((error = replace(file, fresh, length)) && replace(file, old, old_length)) {
    // Restoring the old content failed too. Truncating frees space on a full disk, and at worst leaves a prefix of it.
    if (ftruncate(file, 0) == 0) replace(file, old, old_length);
  }
  fcntl(file, F_SETLEASE, F_UNLCK);
  return error ? error : fdatasync(file) == 0 ? 0 : errno;
}
