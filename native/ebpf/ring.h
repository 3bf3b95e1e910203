// Reads the kernel's ring of events, and puts each on the wire.
#pragma once

enum { RING_BYTES = 8 << 20 };

void ring_open(int map);

// Sends what the ring holds now, and waits while the warden lags. Meanwhile the kernel counts what does not fit.
void ring_drain(void);
