// The folders that an agent keeps between runs. The agent has written them, so no link in them is followed.
#pragma once

// Opens the folder `name` under the sole entry of `holder`, and creates it if needed. Returns -1 on failure.
int layers_open_kept(const char *holder, const char *name);

struct layer {
  int upper, work;
};

// Opens the layer `name` for this run alone, and clears it of whatever would hide a newer file of `lower`.
// Either descriptor is -1 on failure.
struct layer layers_claim(const char *holder, const char *name, int lower);

// Frees the name `name` in `folder`. A folder of that name may be large, so it is only renamed.
void layers_clear(int folder, const char *name);

// Opens the folder at the relative `path`. Whatever else is in its place is removed. Returns -1 on failure.
int layers_open_folder(int from, const char *path);
