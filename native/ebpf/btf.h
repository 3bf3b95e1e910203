// Where the running kernel keeps the members of its structures, by its own description of them (BTF).
#pragma once

// In bytes. Fails the observer if the kernel has no such member.
int btf_offset(const char *structure, const char *member);
