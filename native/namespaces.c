#include "namespaces.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "kernel.h"
#include "wire.h"

static void write_setting(const char *path, const char *text, const char *step) {
  int fd = open(path, O_WRONLY | O_CLOEXEC);
  if (fd < 0 || write(fd, text, strlen(text)) < 0) fail(step, path);
  close(fd);
}

static void map_identity(const char *path, unsigned id) {
  char line[32];
  snprintf(line, sizeof line, "%u %u 1", id, id);
  write_setting(path, line, "identity");
}

static void start_loopback(void) {
  int fd = must(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "network");
  must(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}), "network");

  // A second address is needed because glibc fails IPv4 lookups with AI_ADDRCONFIG while 127.0.0.1 is the only one.
  struct ifreq alias = {.ifr_name = "lo:names"};
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1)};
  memcpy(&alias.ifr_addr, &address, sizeof address);
  must(ioctl(fd, SIOCSIFADDR, &alias), "network");
  close(fd);
}

void namespaces_enter(void) {
  unsigned user = geteuid(), group = getegid();
  must(unshare(CLONE_NEWUSER), "user-namespace");
  write_setting("/proc/self/setgroups", "deny", "identity");
  map_identity("/proc/self/uid_map", user);
  map_identity("/proc/self/gid_map", group);
  must(unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWUTS), "namespaces");
  start_loopback();
}

void privileges_drop(bool keep_ptrace) {
  // With an empty bounding set, not even user 0 gains a capability by starting a program.
  for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++) {
    if (prctl(PR_CAPBSET_READ, capability) == 1) must(prctl(PR_CAPBSET_DROP, capability), "privileges");
  }
  unsigned kept = keep_ptrace ? 1u << CAP_SYS_PTRACE : 0;
  // The sandbox's /proc is owned by root. If the user is root, the command could chmod it and lock init out, so init
  // also keeps CAP_DAC_READ_SEARCH. The chown succeeds only in that case, and is needed because the capability applies
  // only to files whose owner and group are both mapped in the user namespace.
  if (keep_ptrace && chown("/proc", -1, getegid()) == 0) kept |= 1u << CAP_DAC_READ_SEARCH;
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct sets[2] = {{.effective = kept, .permitted = kept}};
  must(syscall(SYS_capset, &header, sets), "privileges");
  must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "privileges");
}
