// The program only observes, and sees nothing outside the sandbox: its first step is to return unless the caller is
// in the sandbox's cgroup. It builds paths from the kernel's own structures, because the caller may have exited by the
// time that user space could look them up.
#include "program.h"

#include <errno.h>
#include <fcntl.h>

#include "../kernel.h"
#include "btf.h"

#define IN_EVENT(member) offsetof(struct event, member)

enum { STEPS_MAX = 128, WRITING = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC /* As in calls.c. */, NONE = -1 };

// Stack slots, as offsets from FRAME.
enum { FETCHED = -8, KEY = -16, RESULT = -24, FOLDER = -32, PATH = -40, FLAGS = -48, ROOT = -56, TASK = -64 };

static const enum reg EVENT = R6;

// The calls that open a file, with the indexes of their arguments. openat2 keeps its flags behind a pointer.
static const struct opener {
  int number, folder, path, flags;
} OPENERS[] = {
    {SYS_openat, 0, 1, 2},
    {SYS_openat2, 0, 1, 2},
#ifdef __x86_64__
    {SYS_open, NONE, 0, 1},
#endif
};

#ifdef __x86_64__
static int number_offset(void) { return btf_offset("pt_regs", "orig_ax"); }
static int argument_offset(int index) { return btf_offset("pt_regs", (const char *[]){"di", "si", "dx"}[index]); }
#else
static int number_offset(void) { return btf_offset("pt_regs", "syscallno"); }
// On arm64 the result has overwritten the first argument's register.
static int argument_offset(int index) {
  return index ? btf_offset("pt_regs", "regs") + 8 * index : btf_offset("pt_regs", "orig_x0");
}
#endif

static label done, lost;

// to = *(base + offset), or 0 if that cannot be read.
static void fetch_with(enum bpf_func_id reader, int size, enum reg to, enum reg base, int offset) {
  point(R3, base, offset);
  point(R1, FRAME, FETCHED);
  set(R2, size == BPF_DW ? 8 : 4);
  call(reader);
  load(size, to, FRAME, FETCHED);
}

static void fetch(int size, enum reg to, enum reg base, int offset) {
  fetch_with(BPF_FUNC_probe_read_kernel, size, to, base, offset);
}

// to = base->member, for a pointer.
static void follow(enum reg to, enum reg base, const char *structure, const char *member) {
  fetch(BPF_DW, to, base, btf_offset(structure, member));
}

// R0 = &map[0]
static void look_up(int map) {
  store_value(BPF_W, FRAME, KEY, 0);
  set_map(R1, map);
  point(R2, FRAME, KEY);
  call(BPF_FUNC_map_lookup_elem);
  jump_if(R0, BPF_JEQ, 0, done); // This cannot happen, but the verifier requires the check.
}

static void leave_unless_in(uint64_t cgroup) {
  call(BPF_FUNC_get_current_cgroup_id);
  set_wide(R1, cgroup);
  jump_if_register(R0, BPF_JNE, R1, done);
}

// Fills RESULT, FOLDER, PATH and FLAGS, or returns from the program if the call is not an open.
static void take_arguments(enum reg context) {
  const enum reg registers = R7, number = R8;
  label taken = new_label();
  load(BPF_DW, registers, context, 0);
  load(BPF_DW, R0, context, 8);
  store(BPF_DW, FRAME, RESULT, R0);
  fetch(BPF_W, number, registers, number_offset());
  for (const struct opener *opener = OPENERS; opener < OPENERS + sizeof OPENERS / sizeof *OPENERS; opener++) {
    label other = new_label();
    jump_if(number, BPF_JNE, opener->number, other);
    if (opener->folder == NONE) set_wide(R0, (uint32_t)AT_FDCWD);
    else fetch(BPF_W, R0, registers, argument_offset(opener->folder));
    store(BPF_DW, FRAME, FOLDER, R0);
    fetch(BPF_DW, R0, registers, argument_offset(opener->path));
    store(BPF_DW, FRAME, PATH, R0);
    fetch(BPF_DW, R0, registers, argument_offset(opener->flags));
    if (opener->number == SYS_openat2) fetch_with(BPF_FUNC_probe_read_user, BPF_DW, R0, R0, 0);
    store(BPF_DW, FRAME, FLAGS, R0);
    jump(taken);
    place(other);
  }
  jump(done);
  place(taken);
}

// Returns from the program unless the call opened a file read-only, or failed as it would if the sandbox had refused
// it: with EACCES or EPERM, or with ENOENT for a read.
static void leave_unless_reportable(void) {
  label reportable = new_label(), failed = new_label();
  load(BPF_DW, R0, FRAME, RESULT);
  load(BPF_DW, R1, FRAME, FLAGS);
  jump_if(R1, BPF_JSET, O_PATH, done);
  jump_if(R0, BPF_JEQ, -EACCES, reportable);
  jump_if(R0, BPF_JEQ, -EPERM, reportable);
  jump_if(R0, BPF_JSLT, 0, failed);
  compute(BPF_AND, R1, O_ACCMODE); // O_CREAT opens a file that exists, even where nothing could be created.
  store(BPF_DW, FRAME, FLAGS, R1);
  place(failed);
  jump_if(R1, BPF_JSET, WRITING, done);
  jump_if(R0, BPF_JEQ, -ENOENT, reportable);
  jump_if(R0, BPF_JSLT, 0, done);
  place(reportable);
}

static void begin_event(int scratch) {
  look_up(scratch);
  copy(EVENT, R0);
  load(BPF_DW, R0, FRAME, RESULT);
  store(BPF_W, EVENT, IN_EVENT(result), R0);
  load(BPF_DW, R0, FRAME, FLAGS);
  compute(BPF_AND, R0, WRITING);
  store(BPF_W, EVENT, IN_EVENT(writes), R0);
  store_value(BPF_W, EVENT, IN_EVENT(walk_end), AT_ROOT);
  store_value(BPF_DW, EVENT, IN_EVENT(length), 0);

  // thread = pid->numbers[pid->level].nr, where each of the numbers is an int and a pointer.
  const enum reg pid = R7;
  call(BPF_FUNC_get_current_task);
  store(BPF_DW, FRAME, TASK, R0);
  follow(pid, R0, "task_struct", "thread_pid");
  fetch(BPF_W, R0, pid, btf_offset("pid", "level"));
  compute(BPF_MUL, R0, 16);
  combine(BPF_ADD, R0, pid);
  fetch(BPF_W, R0, R0, btf_offset("pid", "numbers") + btf_offset("upid", "nr"));
  store(BPF_W, EVENT, IN_EVENT(thread), R0);
}

// Appends the string at R3 to the event's names.
static void append(enum bpf_func_id reader, int bytes_max, label if_full) {
  load(BPF_DW, R0, EVENT, IN_EVENT(length));
  jump_if(R0, BPF_JGT, sizeof ((struct event *)0)->names - bytes_max, if_full);
  point(R1, EVENT, IN_EVENT(names));
  combine(BPF_ADD, R1, R0);
  set(R2, bytes_max);
  call(reader);
  jump_if(R0, BPF_JSLE, 0, lost);
  load(BPF_DW, R1, EVENT, IN_EVENT(length));
  combine(BPF_ADD, R1, R0);
  store(BPF_DW, EVENT, IN_EVENT(length), R1);
}

// path = &task->files->fdt->fd[descriptor]->f_path
static void find_descriptor(enum reg path, enum reg descriptor) {
  load(BPF_DW, R0, FRAME, TASK);
  follow(R0, R0, "task_struct", "files");
  follow(path, R0, "files_struct", "fdt");
  fetch(BPF_W, R0, path, btf_offset("fdtable", "max_fds"));
  jump_if_register(descriptor, BPF_JGE, R0, lost); // The caller chose this index, so it must be bounds-checked.
  follow(R0, path, "fdtable", "fd");
  compute(BPF_MUL, descriptor, 8);
  combine(BPF_ADD, R0, descriptor);
  fetch(BPF_DW, path, R0, 0);
  jump_if(path, BPF_JEQ, 0, lost); // Another thread has closed it.
  compute(BPF_ADD, path, btf_offset("file", "f_path"));
}

// Points `path` at the file that was opened, or at the folder that a failed call started from. Fills ROOT.
static void find_start(enum reg path, label if_absolute) {
  const enum reg descriptor = R8;
  label by_descriptor = new_label(), found = new_label();
  load(BPF_DW, R0, FRAME, TASK);
  follow(path, R0, "task_struct", "fs");
  fetch(BPF_DW, R0, path, btf_offset("fs_struct", "root") + btf_offset("path", "mnt"));
  store(BPF_DW, FRAME, ROOT, R0);
  load(BPF_DW, descriptor, FRAME, RESULT);
  jump_if(descriptor, BPF_JSGE, 0, by_descriptor);

  load(BPF_DW, R3, FRAME, PATH);
  append(BPF_FUNC_probe_read_user_str, PATH_MAX, lost);
  load(BPF_B, R0, EVENT, IN_EVENT(names));
  jump_if(R0, BPF_JEQ, '\0', done);
  jump_if(R0, BPF_JEQ, '/', if_absolute);
  load(BPF_DW, descriptor, FRAME, FOLDER);
  set_wide(R0, (uint32_t)AT_FDCWD);
  jump_if_register(descriptor, BPF_JNE, R0, by_descriptor);
  compute(BPF_ADD, path, btf_offset("fs_struct", "pwd"));
  jump(found);

  place(by_descriptor);
  find_descriptor(path, descriptor);
  place(found);
}

// Appends the name of `path` and of each folder above it, across mounts, up to the caller's root.
static void climb(enum reg path, label climbed) {
  const enum reg steps = path, entry = R8, mount = R9;
  const int inner = btf_offset("mount", "mnt"); // `mount` points at this part of a struct mount.
  label step = new_label(), top_of_mount = new_label(), off_the_tree = new_label(), too_deep = new_label();
  follow(entry, path, "path", "dentry");
  follow(mount, path, "path", "mnt");
  set(steps, 0);

  place(step);
  compute(BPF_ADD, steps, 1);
  jump_if(steps, BPF_JGT, STEPS_MAX, too_deep);
  follow(R0, mount, "vfsmount", "mnt_root");
  jump_if_register(entry, BPF_JEQ, R0, top_of_mount);
  fetch(BPF_DW, R3, entry, btf_offset("dentry", "d_name") + btf_offset("qstr", "name"));
  append(BPF_FUNC_probe_read_kernel_str, NAME_MAX + 1, too_deep);
  follow(R0, entry, "dentry", "d_parent");
  jump_if_register(entry, BPF_JEQ, R0, off_the_tree);
  copy(entry, R0);
  jump(step);

  place(top_of_mount);
  load(BPF_DW, R0, FRAME, ROOT);
  jump_if_register(mount, BPF_JEQ, R0, climbed);
  fetch(BPF_DW, entry, mount, btf_offset("mount", "mnt_mountpoint") - inner);
  fetch(BPF_DW, R0, mount, btf_offset("mount", "mnt_parent") - inner);
  compute(BPF_ADD, R0, inner);
  jump_if_register(mount, BPF_JEQ, R0, off_the_tree);
  copy(mount, R0);
  jump(step);

  place(off_the_tree);
  store_value(BPF_W, EVENT, IN_EVENT(walk_end), OFF_THE_TREE);
  jump(climbed);
  place(too_deep);
  store_value(BPF_W, EVENT, IN_EVENT(walk_end), TOO_DEEP);
  jump(climbed);
}

static void send_event(int ring) {
  load(BPF_DW, R3, EVENT, IN_EVENT(length));
  jump_if(R3, BPF_JGT, sizeof ((struct event *)0)->names, lost);
  compute(BPF_ADD, R3, IN_EVENT(names));
  set_map(R1, ring);
  copy(R2, EVENT);
  set(R4, BPF_RB_NO_WAKEUP); // The reader polls, because waking it for each event would cost more than the open.
  call(BPF_FUNC_ringbuf_output);
  jump_if(R0, BPF_JNE, 0, lost);
}

struct code program_for(uint64_t cgroup, struct maps maps) {
  const enum reg context = R9, path = R7;
  label named = new_label();
  done = new_label();
  lost = new_label();

  copy(context, R1);
  leave_unless_in(cgroup);
  take_arguments(context);
  leave_unless_reportable();
  begin_event(maps.scratch);
  find_start(path, named);
  climb(path, named);
  place(named);
  send_event(maps.ring);
  jump(done);

  place(lost);
  look_up(maps.lost);
  set(R1, 1);
  add_atomically(R0, R1);
  place(done);
  leave();
  return assemble();
}
