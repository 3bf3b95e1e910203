// Runs a command on a new terminal, relayed to this program's pipes. SIGUSR1 resizes it to 50 by 132.
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int master;

static void resize(int signal) { ioctl(master, TIOCSWINSZ, signal ? &(struct winsize){50, 132, 0, 0} : &(struct winsize){24, 80, 0, 0}); }

static int copy(int from, int to) {
  char bytes[4096];
  ssize_t length = read(from, bytes, sizeof bytes);
  return length > 0 && write(to, bytes, length) == length;
}

int main(int count, char **arguments) {
  master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (count < 2 || master < 0 || unlockpt(master) < 0) return 2;
  resize(0);
  signal(SIGUSR1, resize);
  int terminal = open(ptsname(master), O_RDWR | O_NOCTTY | O_CLOEXEC);
  pid_t child = fork();
  if (child == 0) {
    setsid();
    ioctl(terminal, TIOCSCTTY, 0);
    for (int fd = 0; fd < 3; fd++) dup2(terminal, fd);
    execvp(arguments[1], arguments + 1);
    _exit(127);
  }
  close(terminal);
  for (struct pollfd waits[2] = {{0, POLLIN, 0}, {master, POLLIN, 0}};;) {
    if (poll(waits, 2, -1) < 0) continue;
    if (waits[0].revents && !copy(0, master)) waits[0].fd = -1;
    if (waits[1].revents && !copy(master, 1)) break;
  }
  int status;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
