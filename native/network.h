// The sandbox has a loopback and nothing else. Whatever crosses its edge does so as a socket that
// is made here and handed to the warden, which decides and does the talking.
#pragma once
#include <stdint.h>

#include "kernel.h"

// Hands over the socket on which programs expect a name server.
void network_start(void);

// Asks the warden about a connect call. Returns an answer for the observer.
int network_ask(const struct seccomp_notif *heard);

// Carries out the warden's verdict on that call: "inside", "outside" or an errno.
void network_settle(uint64_t id, const char *verdict);

// Connects to a port inside, and hands the connection over under `ticket`.
void network_dial(const char *ticket, uint16_t port);
