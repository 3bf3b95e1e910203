// Reads events from the kernel's ring buffer, and sends each to the warden.
#pragma once

enum { RING_BYTES = 8 << 20 };

void ring_open(int map);

// Sends the events that the ring holds now. Blocks if the warden is slow, and the eBPF program then counts the events
// that no longer fit as lost.
void ring_drain(void);
