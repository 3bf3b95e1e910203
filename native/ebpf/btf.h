// Looks up the layout of the running kernel's structures in its type information (BTF).
#pragma once

// Returns the member's offset in bytes. Reports a failure and exits if the kernel has no such member.
int btf_offset(const char *structure, const char *member);
