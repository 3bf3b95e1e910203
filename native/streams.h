// The standard streams come from outside, and must give the command no more than their bytes.
#pragma once

// Call it inside the new mount namespace, while the host's tree is still there.
void streams_secure(void);

// Tells the user's descriptors how far the command has read, as if they had been shared.
void streams_sync(void);
