#include "wire.h"

#include <endian.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { FRAME_BYTES_MAX = 16 << 20, EXIT_REFUSED = 125 };

static struct {
  char *bytes;
  size_t length, capacity, frame_start;
  bool urgent;
} queue;

static void *allocate(void *old, size_t bytes) {
  void *memory = realloc(old, bytes);
  if (!memory) _exit(EXIT_REFUSED);
  return memory;
}

void *grow(void *array, size_t count, size_t element_bytes) {
  bool full = (count & (count - 1)) == 0; // Capacity is the next power of two.
  return full ? allocate(array, (count ? count * 2 : 1) * element_bytes) : array;
}

static void read_exactly(void *into, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    ssize_t got = read(WIRE_FD, (char *)into + done, bytes - done);
    if (got > 0) done += got;
    else if (got == 0 || errno != EINTR) _exit(EXIT_REFUSED);
  }
}

struct frame wire_receive(void) {
  uint32_t length;
  read_exactly(&length, sizeof length);
  length = le32toh(length);
  errno = EPROTO;
  if (length == 0 || length > FRAME_BYTES_MAX) fail("protocol", "");
  char *bytes = allocate(NULL, length);
  read_exactly(bytes, length);
  if (bytes[length - 1] != '\0') fail("protocol", "");

  struct frame frame = {0};
  for (char *field = bytes;; field += strlen(field) + 1) {
    frame.fields = grow(frame.fields, frame.count, sizeof *frame.fields);
    frame.fields[frame.count] = field < bytes + length ? field : NULL;
    if (!frame.fields[frame.count]) return frame;
    frame.count++;
  }
}

void frame_free(struct frame frame) {
  free(frame.fields[0]);
  free(frame.fields);
}

bool frame_is(struct frame frame, const char *name, size_t count) {
  return frame.count > count && strcmp(frame.fields[0], name) == 0;
}

static void enqueue(const void *bytes, size_t length) {
  if (queue.length + length > queue.capacity) {
    queue.capacity = 2 * (queue.length + length);
    queue.bytes = allocate(queue.bytes, queue.capacity);
  }
  memcpy(queue.bytes + queue.length, bytes, length);
  queue.length += length;
}

void wire_begin(const char *name) {
  queue.frame_start = queue.length;
  enqueue(&(uint32_t){0}, sizeof(uint32_t));
  wire_text(name);
}

void wire_text(const char *text) { enqueue(text, strlen(text) + 1); }

void wire_number(unsigned long long number) {
  char text[24];
  snprintf(text, sizeof text, "%llu", number);
  wire_text(text);
}

void wire_end(void) {
  uint32_t length = htole32(queue.length - queue.frame_start - sizeof length);
  memcpy(queue.bytes + queue.frame_start, &length, sizeof length);
}

void wire_hurry(void) { queue.urgent = true; }

bool wire_is_urgent(void) { return queue.urgent; }

size_t wire_backlog_bytes(void) { return queue.length; }

void wire_flush(bool wait) {
  while (queue.length > 0) {
    ssize_t sent = send(WIRE_FD, queue.bytes, queue.length, MSG_NOSIGNAL | (wait ? 0 : MSG_DONTWAIT));
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0 && errno == EAGAIN) return;
    if (sent < 0) _exit(EXIT_REFUSED);
    queue.length -= sent;
    memmove(queue.bytes, queue.bytes + sent, queue.length);
  }
  queue.urgent = false;
}

_Noreturn void wire_leave(int code) {
  wire_flush(true);
  for (char ignored[4096]; read(WIRE_FD, ignored, sizeof ignored) > 0;) {}
  _exit(code);
}

_Noreturn void fail(const char *step, const char *subject) {
  int cause = errno;
  wire_begin("failed");
  wire_text(step);
  wire_text(subject);
  wire_number(cause);
  wire_end();
  wire_leave(EXIT_REFUSED);
}
