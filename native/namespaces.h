// The namespaces, and the privileges that come with them.
#pragma once
#include <stdbool.h>

// Enters new namespaces, as the same user. The next child is the new pid namespace's init.
void namespaces_enter(void);

// Drops every capability for good, except, if asked, what init needs to read the sandbox's processes.
void privileges_drop(bool keep_ptrace);
