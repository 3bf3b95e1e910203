// Creates the sandbox's namespaces, and drops the capabilities that come with a new user namespace.
#pragma once
#include <stdbool.h>

// Enters new user, mount, IPC, network and UTS namespaces, keeping the same user and group IDs. The caller's next
// child becomes process 1 of a new PID namespace.
void namespaces_enter(void);

// Permanently drops all capabilities and sets no_new_privs. With `keep_ptrace`, keeps only those that init needs to
// inspect the sandbox's processes.
void privileges_drop(bool keep_ptrace);
