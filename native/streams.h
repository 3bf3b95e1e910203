// Makes the inherited standard streams safe. They come from outside the sandbox, so they must carry data and give the
// command no other access to the host.
#pragma once

// Fails on a folder or a network socket, and reopens input files and devices on a read-only mount. Call it in the new
// mount namespace, while the host's file system is still visible.
void streams_secure(void);

// Copies the offsets of the reopened streams back to the user's descriptors, as if they had been shared.
void streams_sync(void);
