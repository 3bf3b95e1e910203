#include "terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "wire.h"

enum { KEYBOARD, COMMAND, RECHECK_MS = 50, SUSPEND_WITHIN_S = 3, DRAIN_READS_MAX = 64 };

static int keyboard = -1, screen = -1, master = -1;
static struct termios user_settings, inner_settings;
static bool has_keyboard;  // The user's terminal is raw, and every key goes to the command.
static bool wants_keyboard; // False in a pipeline, where the keys may be meant for a pager.
static char typed[4096];
static size_t typed_length;
static time_t suspend_typed_at;

static bool is_pipe(int fd) {
  struct stat status;
  return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

static void copy_settings_inward(void) {
  if (tcgetattr(screen, &inner_settings) == 0) tcsetattr(master, TCSANOW, &inner_settings);
  tcgetattr(master, &inner_settings);
}

int terminal_open(int terminals) {
  screen = isatty(STDOUT_FILENO) ? STDOUT_FILENO : isatty(STDERR_FILENO) ? STDERR_FILENO : STDIN_FILENO;
  if (!isatty(screen)) return -1;
  keyboard = isatty(STDIN_FILENO) ? STDIN_FILENO : screen;
  wants_keyboard = keyboard == STDIN_FILENO && !is_pipe(STDOUT_FILENO);

  master = must(openat(terminals, "ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC), "terminal");
  must(ioctl(master, TIOCSPTLCK, &(int){0}), "terminal");
  copy_settings_inward();
  terminal_resize();
  // This process keeps its copy open, so that the master never reports a hang-up.
  return must(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), "terminal");
}

void terminal_resize(void) {
  struct winsize size;
  if (master >= 0 && ioctl(screen, TIOCGWINSZ, &size) == 0) ioctl(master, TIOCSWINSZ, &size);
}

static bool in_foreground(void) {
  pid_t owner = tcgetpgrp(keyboard);
  return owner < 0 || owner == getpgrp(); // Job control applies only to the controlling terminal.
}

static bool command_changed_mode(void) {
  struct termios now;
  return tcgetattr(master, &now) == 0 && now.c_lflag != inner_settings.c_lflag;
}

// True if the terminal is in its normal line mode, which suggests that no pager or password prompt is reading from it.
static bool nobody_else_reads(void) {
  struct termios now;
  return tcgetattr(keyboard, &now) == 0 && (now.c_lflag & (ICANON | ECHO)) == (ICANON | ECHO);
}

static void take_keyboard(void) {
  if (tcgetattr(keyboard, &user_settings) < 0) return;
  // Copies the settings again, because a job that began in the background got those of the shell's line editor.
  if (!command_changed_mode()) copy_settings_inward();
  struct termios raw = user_settings;
  cfmakeraw(&raw);
  if (is_pipe(STDOUT_FILENO)) raw.c_oflag = user_settings.c_oflag; // The pipeline's last program writes here too.
  has_keyboard = tcsetattr(keyboard, TCSADRAIN, &raw) == 0;
  terminal_resize();
}

int terminal_prepare(struct pollfd waits[static TERMINAL_WAITS]) {
  bool available = keyboard >= 0 && in_foreground();
  if (available && !has_keyboard && (wants_keyboard || command_changed_mode())) take_keyboard();
  bool listen = available && typed_length == 0 && (has_keyboard || (keyboard == STDIN_FILENO && nobody_else_reads()));
  waits[KEYBOARD] = (struct pollfd){listen ? keyboard : -1, POLLIN, 0};
  waits[COMMAND] = (struct pollfd){master, POLLIN | (typed_length ? POLLOUT : 0), 0};
  return keyboard >= 0 && !has_keyboard ? RECHECK_MS : -1;
}

static bool show_output(void) {
  char output[16384];
  ssize_t length = read(master, output, sizeof output);
  for (ssize_t done = 0; done < length;) {
    ssize_t written = write(screen, output + done, length - done);
    if (written >= 0) done += written;
    else if (errno == EAGAIN) poll(&(struct pollfd){screen, POLLOUT, 0}, 1, -1);
    else break; // The terminal has closed. The warden forwards the SIGHUP.
  }
  return length > 0;
}

static void read_keys(void) {
  if (!has_keyboard && !nobody_else_reads()) return;
  ssize_t length = read(keyboard, typed, sizeof typed);
  if (length == 0 && !has_keyboard) typed[length++] = inner_settings.c_cc[VEOF];
  if (length <= 0) {
    if (length == 0 || errno != EAGAIN) keyboard = -1;
    return;
  }
  typed_length = length;
  // Some programs switch the keyboard to a protocol that sends Ctrl-Z as an escape sequence.
  bool suspend = memchr(typed, user_settings.c_cc[VSUSP], length) || memmem(typed, length, "\033[122;5", 7);
  if (has_keyboard && suspend) suspend_typed_at = time(NULL);
}

void terminal_relay(const struct pollfd waits[static TERMINAL_WAITS]) {
  if (waits[COMMAND].revents & POLLIN) show_output();
  if (waits[KEYBOARD].revents) read_keys();
  ssize_t written = typed_length ? write(master, typed, typed_length) : 0;
  if (written > 0) memmove(typed, typed + written, typed_length -= written);
}

bool terminal_suspend_typed(void) {
  bool recent = time(NULL) - suspend_typed_at <= SUSPEND_WITHIN_S;
  suspend_typed_at = 0;
  return recent;
}

void terminal_give_back(void) {
  for (int reads = 0; master >= 0 && reads < DRAIN_READS_MAX && show_output(); reads++) {}
  if (has_keyboard) tcsetattr(keyboard, TCSADRAIN, &user_settings);
  has_keyboard = false;
}

void terminal_close(void) {
  bool had_keyboard = has_keyboard;
  terminal_give_back();
  if (had_keyboard) tcflush(keyboard, TCIFLUSH);
}
