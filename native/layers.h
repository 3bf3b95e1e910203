// Opens the folders that an agent keeps between runs, including the upper layers of its overlays. The agent has
// written to them, so no link in them is followed.
//
// They are stored under a "holder": a host folder with a single entry, which another run may rename at any time.
#pragma once

// Opens the folder `name` under the sole entry of `holder`, and creates it if needed. Returns -1 on failure.
int layers_open_kept(const char *holder, const char *name);

struct layer {
  int upper, work;
};

// Opens the layer `name` for this run's exclusive use, and removes from it whatever would hide a newer file in
// `lower`. Either descriptor is -1 on failure.
struct layer layers_claim(const char *holder, const char *name, int lower);

// The "opaque" subcommand. Reads NUL-terminated paths of folders in an upper layer from standard input, and prints for
// each "1" if it hides the lower layer's folder and "0" if not. Node cannot read extended attributes.
int layers_print_opaque(void);

// Removes the entry `name` from `folder`. A subfolder may be large, so it is renamed aside instead of deleted.
void layers_clear(int folder, const char *name);

// Opens the folder at the relative `path`, creating it if needed and removing any file or link that is in the way.
// Returns -1 on failure.
int layers_open_folder(int from, const char *path);
