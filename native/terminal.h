// The command gets a pseudo-terminal of its own and never holds the user's. This relays between them.
#pragma once
#include <poll.h>
#include <stdbool.h>

enum { TERMINAL_WAITS = 2 };

// Returns the command's side, or -1 if no standard stream is a terminal; the rest then does nothing.
int terminal_open(int terminals);

// Fills in what to wait for, and returns how long at most, in milliseconds or -1.
int terminal_prepare(struct pollfd waits[static TERMINAL_WAITS]);
void terminal_relay(const struct pollfd waits[static TERMINAL_WAITS]);

void terminal_resize(void);

// Whether the user pressed the suspend key just now.
bool terminal_suspend_typed(void);

// Shows what is left to show and puts the user's settings back.
void terminal_give_back(void);

// The same, at the end. Also drops unread input, such as the terminal's replies to the command.
void terminal_close(void);
