// The eBPF observer, which reports to the warden the files that the processes of one cgroup open. It is a separate
// program because it needs privileges on the host, which the launcher gives up as its first step. It pins and mounts
// nothing, so everything that it loads into the kernel is removed when it exits.
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../kernel.h"
#include "../wire.h"
#include "program.h"
#include "ring.h"

enum { DRAIN_EVERY_MS = 20 };

// The kernel requires every byte that a bpf command does not use to be zero.
static union bpf_attr request;

static int submit(enum bpf_cmd command, const char *step) {
  int result = must(syscall(SYS_bpf, command, &request, sizeof request), step);
  memset(&request, 0, sizeof request);
  return result;
}

static int create_map(enum bpf_map_type type, size_t value_bytes, size_t entries) {
  request.map_type = type;
  request.key_size = value_bytes ? sizeof(uint32_t) : 0;
  request.value_size = value_bytes;
  request.max_entries = entries;
  return submit(BPF_MAP_CREATE, "map");
}

static int load_program(struct code code) {
  request.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
  request.insns = (uintptr_t)code.instructions;
  request.insn_cnt = code.count;
  request.license = (uintptr_t) "GPL"; // The helpers that read kernel memory are available only under this licence.
  snprintf(request.prog_name, sizeof request.prog_name, "lorica_opens");
  return submit(BPF_PROG_LOAD, "program");
}

static void attach(int program) {
  request.raw_tracepoint.name = (uintptr_t) "sys_exit";
  request.raw_tracepoint.prog_fd = program;
  submit(BPF_RAW_TRACEPOINT_OPEN, "tracepoint");
}

static uint64_t count_lost(int map) {
  uint32_t key = 0;
  uint64_t count = 0;
  request.map_fd = map;
  request.key = (uintptr_t)&key;
  request.value = (uintptr_t)&count;
  submit(BPF_MAP_LOOKUP_ELEM, "count");
  return count;
}

// Returns how often the kernel skipped the program because it was already running on that CPU, in a preempted thread.
static uint64_t count_skipped(int program) {
  struct bpf_prog_info info = {0};
  request.info.bpf_fd = program;
  request.info.info_len = sizeof info;
  request.info.info = (uintptr_t)&info;
  submit(BPF_OBJ_GET_INFO_BY_FD, "count");
  return info.recursion_misses;
}

// Called once the program is attached, because the code that runs afterwards handles file names that the agent chose.
static void drop_capabilities(void) {
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct none[2] = {0};
  must(syscall(SYS_capset, &header, none), "capabilities");
  must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "capabilities");
}

int main(int count, char **arguments) {
  if (count != 2 || fcntl(WIRE_FD, F_SETFL, 0) < 0) {
    fputs("lorica-ebpf is started by `lorica run`, not by hand\n", stderr);
    return 2;
  }
  sigset_t blocked; // A signal sent to the whole service must not end this process. The warden handles it.
  sigfillset(&blocked);
  must(sigprocmask(SIG_SETMASK, &blocked, NULL), "signals");
  must(prctl(PR_SET_PDEATHSIG, SIGKILL), "signals");

  struct stat cgroup; // A cgroup's ID is the inode number of its folder.
  if (stat(arguments[1], &cgroup) < 0) fail("cgroup", arguments[1]);
  struct maps maps = {
      .scratch = create_map(BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(struct event), 1),
      .ring = create_map(BPF_MAP_TYPE_RINGBUF, 0, RING_BYTES),
      .lost = create_map(BPF_MAP_TYPE_ARRAY, sizeof(uint64_t), 1),
  };
  int program = load_program(program_for(cgroup.st_ino, maps));
  ring_open(maps.ring);
  attach(program);
  drop_capabilities();
  wire_begin("ready");
  wire_end();
  wire_flush(true);

  // The warden sends a single frame, once the sandbox has no processes left.
  while (poll(&(struct pollfd){WIRE_FD, POLLIN, 0}, 1, DRAIN_EVERY_MS) <= 0) ring_drain();
  frame_free(wire_receive());
  ring_drain();
  uint64_t lost = count_lost(maps.lost), skipped = count_skipped(program);
  wire_begin("finished");
  wire_number(lost);
  wire_number(skipped);
  wire_end();
  wire_leave(0);
}
