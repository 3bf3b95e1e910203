// The wire: the socket between a native program and the warden. A frame is a 32-bit little-endian length, followed
// by that many bytes of NUL-terminated fields. The first field is the frame's name.
#pragma once
#include <stdbool.h>
#include <stddef.h>

// The warden passes both descriptors. HANDOVER_FD is Node's IPC channel, over which network.c sends it sockets.
enum { WIRE_FD = 3, HANDOVER_FD = 4 };

struct frame {
  char **fields; // Ends with NULL.
  size_t count;
};

// Waits for the next frame. Exits if the warden has closed the wire, which in init ends the whole sandbox.
struct frame wire_receive(void);
void frame_free(struct frame frame);
// True if the frame has this name and at least `count` further fields.
bool frame_is(struct frame frame, const char *name, size_t count);

// To queue a frame, call wire_begin, add any number of fields, and call wire_end. wire_flush sends the queue.
void wire_begin(const char *name);
void wire_text(const char *text);
void wire_number(unsigned long long number);
void wire_end(void);

// Marks the queue as urgent until it is next empty, so that init sends it at once instead of batching it.
void wire_hurry(void);
bool wire_is_urgent(void);

size_t wire_backlog_bytes(void);
void wire_flush(bool wait);

// Sends the queue, waits for the warden to close the wire, and exits. Exiting sooner could make one of the warden's
// writes fail, and the warden would then discard the frames that it had not read yet.
_Noreturn void wire_leave(int code);

// Reports to the warden which step failed, with errno, and exits.
_Noreturn void fail(const char *step, const char *subject);

// Returns `result`, or calls `fail` if it is negative.
static inline long must(long result, const char *step) {
  if (result < 0) fail(step, "");
  return result;
}

// Makes room for one more element in a heap array that holds `count`. Exits if there is no memory.
void *grow(void *array, size_t count, size_t element_bytes);
