// Relays between the user's terminal and a pseudo-terminal that belongs to the sandbox. The command never holds the
// user's terminal, so it cannot inject keystrokes into it or change its modes directly.
#pragma once
#include <poll.h>
#include <stdbool.h>

enum { TERMINAL_WAITS = 2 };

// Creates the pseudo-terminal and returns the command's end. Returns -1 if no standard stream is a terminal, and the
// other functions then do nothing.
int terminal_open(int terminals);

// Fills in the descriptors to poll. Returns the poll timeout in milliseconds, or -1 for none.
int terminal_prepare(struct pollfd waits[static TERMINAL_WAITS]);
void terminal_relay(const struct pollfd waits[static TERMINAL_WAITS]);

void terminal_resize(void);

// True if the user pressed the suspend key in the last few seconds. Each press counts once.
bool terminal_suspend_typed(void);

// Writes out the command's remaining output, and restores the user's terminal settings.
void terminal_give_back(void);

// Like terminal_give_back, for the end of the run. Also discards unread input, such as the terminal's replies to the
// command's escape sequences, so that the user's shell does not read it.
void terminal_close(void);
