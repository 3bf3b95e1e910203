// harness TARGET TREE < INPUTS, where each input follows its length of 32 bits. Prints how many were accepted.
#include "harness.h"

#include <assert.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../../native/wire.h"

enum { EXIT_REFUSED = 125, PATIENCE_SECONDS = 20, WIRE_BYTES_MAX = 100000 };

int warden;

static int status_of(pid_t child) {
  int status;
  assert(child > 0 && waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// From here on, no path or address can name anything but the test's own tree and processes.
static void confine(const char *tree) {
  assert(unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET) == 0);
  pid_t child = fork();
  if (child != 0) _exit(status_of(child));
  assert(chdir(tree) == 0 && mount("proc", "proc", "proc", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0);
  assert(chroot(".") == 0 && chdir("/area") == 0);
}

static _Noreturn void feed(const struct target *target, char *input, size_t length) {
  int ends[2];
  assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && ends[0] == WIRE_FD);
  warden = ends[1];
  assert(send(warden, input, length < WIRE_BYTES_MAX ? length : WIRE_BYTES_MAX, MSG_DONTWAIT) >= 0);
  shutdown(warden, SHUT_WR);
  alarm(PATIENCE_SECONDS);
  _exit(target->parse(input, length) ? 0 : EXIT_REFUSED);
}

int main(int count, char **arguments) {
  assert(count == 3);
  const struct target *target = TARGETS;
  while (strcmp(target->name, arguments[1])) target++;
  confine(arguments[2]);
  unsigned accepted = 0;
  for (uint32_t length, number = 0; fread(&length, sizeof length, 1, stdin) == 1; number++) {
    char *input = malloc(length);
    assert(fread(input, 1, length, stdin) == length);
    pid_t child = fork();
    if (child == 0) feed(target, input, length);
    int status = status_of(child);
    if (status != 0 && status != EXIT_REFUSED) {
      fprintf(stderr, "input %u ended with status %d\n", number, status);
      _exit(1);
    }
    accepted += status == 0;
    free(input);
  }
  dprintf(STDOUT_FILENO, "%u", accepted);
  _exit(0);
}
