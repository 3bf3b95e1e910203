// What the warden wants built. The launcher holds no policy: it carries this out or fails.
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct strings {
  char **items;
  size_t count;
};

struct mount_step {
  const char *kind;
  const char *path;     // As the command will see it; has no symbolic link before its last part.
  const char *argument; // A source, a link's target or a file's content, by kind.
  struct strings details;
};

struct plan {
  struct mount_step *mounts; // Parents before children.
  size_t mount_count;
  // A change under one of these paths, or by a program of this name (if any), waits for the warden.
  struct strings guarded;
  const char *guarded_program;
  struct strings cgroups; // Files that move the process writing to them into a cgroup.
  const char *freezer;    // A cgroup v2 folder to start the command in, or NULL.
  bool freeze_on_severe;  // Init freezes the tree itself, without waiting for the warden.
  bool lineage;
  char **command;
  char **environment;
  const char *directory;
  unsigned long processes_max;
};

struct plan plan_receive(void);
