// The line to the warden. A frame is a 32-bit little-endian length, then that many bytes of
// fields, each ended by a NUL. The first field says what the frame is.
#pragma once
#include <stdbool.h>
#include <stddef.h>

enum { WIRE_FD = 3, HANDOVER_FD = 4 };

struct frame {
  char **fields; // Ends with NULL.
  size_t count;
};

// Waits for a frame. Exits if the warden has gone, which in init ends the whole sandbox.
struct frame wire_receive(void);
void frame_free(struct frame frame);
bool frame_is(struct frame frame, const char *name, size_t count);

// Queues a frame: a name, any number of fields, an end.
void wire_begin(const char *name);
void wire_text(const char *text);
void wire_number(unsigned long long number);
void wire_end(void);

// Marks the queue as holding something that a caller waits on, until it is empty again.
void wire_hurry(void);
bool wire_is_urgent(void);

size_t wire_backlog_bytes(void);
void wire_flush(bool wait);

// Sends what is queued, waits for the warden to hang up, and exits. Leaving sooner could fail a
// write of the warden's, and make it drop what it had not read yet.
_Noreturn void wire_leave(int code);

// Tells the warden which step failed, with errno, and exits.
_Noreturn void fail(const char *step, const char *subject);

static inline long must(long result, const char *step) {
  if (result < 0) fail(step, "");
  return result;
}

// Makes room for one more element in a heap array.
void *grow(void *array, size_t count, size_t element_bytes);
