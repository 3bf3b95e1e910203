// The launcher's parsers. Nothing that they read is acted on: no plan is built, and no question settled.
#include <assert.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../../../native/observer.c" // For report_arguments.
#include "harness.h"

// As a caller might place it: with no memory after its last byte.
static char *at_edge(const char *input, size_t length) {
  size_t page = getpagesize(), room = (length / page + 1) * page;
  char *start = mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert(start != MAP_FAILED && mprotect(start + room, page, PROT_NONE) == 0);
  return memcpy(start + room - length, input, length);
}

static bool frame(char *input, size_t length) {
  struct frame frame = wire_receive();
  wire_begin(frame.fields[0]);
  for (size_t i = 1; frame.fields[i]; i++) wire_text(frame.fields[i]);
  wire_end();
  frame_free(frame);
  size_t bytes = wire_backlog_bytes();
  wire_flush(true);
  char *echo = malloc(bytes);
  assert(bytes <= length && recv(warden, echo, bytes, MSG_WAITALL) == (ssize_t)bytes && !memcmp(echo, input, bytes));
  return true;
}

static bool plan(char *input, size_t length) {
  (void)input;
  struct plan plan = plan_receive();
  size_t bytes = strlen(plan.directory) + strlen(plan.freezer ? plan.freezer : "");
  for (struct mount_step *step = plan.mounts; step < plan.mounts + plan.mount_count; step++)
    bytes += strlen(step->kind) + strlen(step->path) + strlen(step->argument);
  for (size_t i = 0; i < plan.guarded.count; i++) bytes += strlen(plan.guarded.items[i]);
  for (size_t i = 0; i < plan.cgroups.count; i++) bytes += strlen(plan.cgroups.items[i]);
  for (char **word = plan.command; *word; word++) bytes += strlen(*word);
  for (char **word = plan.environment; *word; word++) bytes += strlen(*word);
  assert(bytes < length && plan.command[0]);
  return true;
}

// Where the kernel finds something, the launcher must find the same.
static bool path(char *input, size_t length) {
  static struct place place;
  char text[PATH_MAX], link[32], found[PATH_MAX] = {0};
  int error = caller_string(getpid(), (uint64_t)at_edge(input, length), text, sizeof text);
  assert((error == 0) == (memchr(input, '\0', length < sizeof text ? length : sizeof text) != NULL));
  if (error) return false;
  bool follow = length % 2;
  int folder = length % 3 ? AT_FDCWD : open(".", O_PATH);
  int kernels = openat(folder, text, O_PATH | (follow ? 0 : O_NOFOLLOW));
  int lowest_free = dup(0);
  close(lowest_free);
  error = place_locate(getpid(), folder, text, follow, &place);
  assert(dup(0) == lowest_free && dup(0) == lowest_free + 1 && dup(0) == lowest_free + 2); // None was left open.
  if (kernels < 0 || text[strlen(text) - 1] == '/') return !error; // After a link, a slash makes the kernel follow it.
  snprintf(link, sizeof link, "/proc/self/fd/%d", kernels);
  assert(readlink(link, found, sizeof found - 1) > 0);
  if (error == ENAMETOOLONG) return false; // The path and its links' targets, together.
  assert(!error && place.exists && !strcmp(place.path, found));
  return true;
}

static bool arguments(char *input, size_t length) {
  char *text = at_edge(input, length), **vector = calloc(length + 1, sizeof *vector);
  size_t count = 0;
  for (size_t at = 0; at < length; at += strnlen(text + at, length - at) + 1) vector[count++] = text + at;
  // Every other vector lacks its end.
  report_arguments(getpid(), (uint64_t)at_edge((char *)vector, (count + length % 2) * sizeof *vector));
  assert(wire_backlog_bytes() <= ARGUMENT_BYTES_MAX + sizeof "[more arguments]");
  return wire_backlog_bytes() == length;
}

static bool address(char *input, size_t length) {
  struct seccomp_notif heard = {.pid = getpid()};
  heard.data.args[0] = socket(AF_INET, SOCK_STREAM, 0);
  heard.data.args[1] = (uint64_t)at_edge(input, length);
  heard.data.args[2] = length % 5 ? length : UINT64_MAX;
  network_ask(&heard);
  return wire_backlog_bytes() > 0;
}

// A process chooses its name, which comes first in its status.
static bool status(char *input, size_t length) {
  assert(prctl(PR_SET_NAME, strndup(input, length)) == 0);
  struct thread_status own = caller_status(getpid());
  assert(own.is_alive && own.state == 'R' && own.process == getpid() && own.tracer == 0);
  return true;
}

// Shows that the sanitizers are on.
static bool overrun(char *input, size_t length) { return length > 0 && input[(unsigned char)input[0]]; }

static bool overflow(char *input, size_t length) {
  volatile int scaled = length > 0 ? input[0] * (1 << 28) : 0;
  return scaled;
}

const struct target TARGETS[] = {
    {"frame", frame},     {"plan", plan},     {"path", path},       {"arguments", arguments},
    {"address", address}, {"status", status}, {"overrun", overrun}, {"overflow", overflow},
};
