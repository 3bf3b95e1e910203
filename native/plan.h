// The warden's description of the sandbox to build. The launcher holds no policy: it builds exactly this, or fails.
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct strings {
  char **items;
  size_t count;
};

struct mount_step {
  const char *kind;     // See apply_step in mounts.c.
  const char *path;     // The path inside the sandbox. Only its last component may be a symbolic link.
  const char *argument; // Depends on the kind: a source path, a link's target, a file's content or a tmpfs size.
  struct strings details;
};

struct plan {
  struct mount_step *mounts; // Ordered with parents before children.
  size_t mount_count;
  // A file change waits for the warden's decision if it is under one of these paths, or is made by a program with
  // this name (which may be NULL). See guard.h.
  struct strings guarded;
  const char *guarded_program;
  bool guards_mounts;     // Whether a move or removal that a mount may be in the way of waits for a decision too.
  struct strings cgroups; // Control files. The command writes to each of them to join that cgroup.
  const char *freezer;    // A cgroup v2 folder to start the command in, or NULL.
  bool freeze_on_severe;  // After a CALL_SEVERE call, init freezes the sandbox without waiting for the warden.
  bool lineage;           // Whether to track which exec each process descends from. See lineage.h.
  char **command;
  char **environment;
  const char *directory;
  unsigned long processes_max;
};

// Reads frames up to "build". Fails on an unknown frame, or if a required part of the plan is missing.
struct plan plan_receive(void);
