// Passes connections between the sandbox and the warden. The command cannot reach any network by itself, because its
// network namespace has only a loopback interface. All traffic in or out goes through a socket that is created here
// and handed to the warden, which applies the policy and relays the data.
#pragma once
#include <stdint.h>

#include "kernel.h"

// Binds the DNS port on the sandbox's loopback, and hands that socket to the warden.
void network_start(void);

// Asks the warden about a TCP connect call. Returns ANSWER_LATER if it asked, and otherwise ANSWER_PROCEED.
int network_ask(const struct seccomp_notif *request);

// Carries out the warden's verdict on that call: "inside" connects within the sandbox, "outside" connects to the
// warden, and anything else is an errno.
void network_settle(uint64_t id, const char *verdict);

// Connects to a port inside the sandbox, and hands the connection to the warden, labelled with `ticket`.
void network_dial(const char *ticket, uint16_t port);
