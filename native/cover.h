#pragma once

// `lorica-launcher cover PID read|write SOURCE PATH` mounts the host's file SOURCE on the file PATH, in the running
// sandbox of the launcher PID. Both are real paths. Returns 0 or an errno.
int cover_in_sandbox(char **arguments);

// `lorica-launcher uncover PID PATH` removes the read-only mount on the folder PATH in that sandbox, or makes it
// writable if it is in use. The mounts below it stay as they are.
int uncover_in_sandbox(char **arguments);
