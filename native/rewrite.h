// `lorica-launcher rewrite` replaces the content of the file on standard output with standard input.
#pragma once

// Returns 0 or an errno.
int rewrite_in_place(void);
