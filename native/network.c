#include "network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "caller.h"
#include "observer.h"
#include "place.h"
#include "wire.h"

union address {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
  struct sockaddr_un local;
};

static struct question {
  uint64_t id;
  pid_t thread;
  int socket;
  union address destination;
} *questions;
static size_t question_count;

// Sends a socket to the warden in the format of Node's IPC channel, which is the only way that Node can receive one.
static void hand_over(int fd, const char *type, const char *ticket) {
  char line[192];
  int length = snprintf(line, sizeof line,
                        "{\"cmd\":\"NODE_HANDLE\",\"type\":\"%s\",\"dgramType\":\"udp4\",\"msg\":\"%.32s\"}\n", type, ticket);
  union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof fd)];
  } rights = {.header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
  memcpy(CMSG_DATA(&rights.header), &fd, sizeof fd);
  struct msghdr message = {.msg_iov = &(struct iovec){line, length},
                           .msg_iovlen = 1,
                           .msg_control = &rights,
                           .msg_controllen = sizeof rights};
  must(TEMP_FAILURE_RETRY(sendmsg(HANDOVER_FD, &message, MSG_NOSIGNAL)), "handover");
  close(fd);
}

static void report_undelivered(const char *ticket) {
  wire_begin("undelivered");
  wire_text(ticket);
  wire_end();
  wire_hurry();
}

static socklen_t size_of(const union address *address) {
  return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

static union address loopback(int family, uint16_t port) {
  if (family == AF_INET) return (union address){.v4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}}};
  return (union address){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback}};
}

void network_start(void) {
  union address address = loopback(AF_INET, 53);
  int fd = must(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "network");
  must(bind(fd, &address.any, size_of(&address)), "network");
  hand_over(fd, "dgram.Socket", "resolver");
}

static void report(const char *name, const struct question *question) {
  const union address *to = &question->destination;
  char text[INET6_ADDRSTRLEN];
  const void *bytes = to->any.sa_family == AF_INET ? (const void *)&to->v4.sin_addr : &to->v6.sin6_addr;
  observer_begin_event(name, question->thread);
  wire_text(inet_ntop(to->any.sa_family, bytes, text, sizeof text));
  wire_number(ntohs(to->v4.sin_port)); // At the same offset in both families.
  wire_number(question->id);
  wire_end();
}

static void report_unix_socket(pid_t thread, const struct sockaddr_un *address) {
  char path[sizeof address->sun_path + 1] = {0};
  memcpy(path, address->sun_path, sizeof address->sun_path);
  if (!*path) return; // Abstract names belong to the network namespace.
  struct place place;
  if (place_locate(thread, AT_FDCWD, path, true, &place) != 0) return;
  observer_begin_event("socket", thread);
  wire_text(place.path);
  wire_end();
}

static bool is_unconnected_tcp(int fd) {
  struct tcp_info info;
  return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 && info.tcpi_state == TCP_CLOSE;
}

// Letting a call proceed is always safe, because by itself it can reach only the sandbox's loopback.
int network_ask(const struct seccomp_notif *request) {
  struct question question = {.id = request->id, .thread = request->pid};
  union address *to = &question.destination;
  memset(to, 0, sizeof *to);
  socklen_t given = request->data.args[2];
  size_t length = caller_read(request->pid, request->data.args[1], to, given < sizeof *to ? given : sizeof *to);
  int family = to->any.sa_family;
  if (family == AF_UNIX) report_unix_socket(request->pid, &to->local);
  if ((family != AF_INET && family != AF_INET6) || length < size_of(to)) return ANSWER_PROCEED;

  question.socket = caller_borrow(request->pid, request->data.args[0]);
  if (question.socket < 0) return ANSWER_PROCEED;
  if (!is_unconnected_tcp(question.socket)) {
    caller_give_back(question.socket);
    return ANSWER_PROCEED;
  }
  questions = grow(questions, question_count, sizeof *questions);
  questions[question_count++] = question;
  report("connect", &question);
  wire_hurry();
  return ANSWER_LATER;
}

// Connects the caller's socket without blocking init. If the socket is a blocking one, the caller's own connect then
// proceeds, finds the attempt in progress and waits for it, whatever address that call names by then.
static int connect_for_caller(int fd, const union address *to) {
  int flags = fcntl(fd, F_GETFL);
  fcntl(fd, F_SETFL, flags | O_NONBLOCK);
  caller_interrupt_blocking(true);
  int answer = connect(fd, &to->any, size_of(to)) < 0 ? errno : 0;
  caller_interrupt_blocking(false);
  fcntl(fd, F_SETFL, flags);
  return answer == EINPROGRESS && !(flags & O_NONBLOCK) ? ANSWER_PROCEED : answer;
}

static int connect_inside(const struct question *question) {
  int answer = connect_for_caller(question->socket, &question->destination);
  struct pollfd outcome = {.fd = question->socket};
  if (poll(&outcome, 1, 0) == 1 && (outcome.revents & POLLERR)) report("unanswered", question);
  return answer;
}

// Connects the caller to a new loopback listener, and hands the listener to the warden. With one listener for each
// connection, the warden knows which request arrives on it, and no fixed port is taken from the agent.
static int connect_outside(const struct question *question) {
  const union address *asked = &question->destination;
  union address relay = loopback(asked->any.sa_family, 0);
  if (relay.any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&asked->v6.sin6_addr)) {
    inet_pton(AF_INET6, "::ffff:127.0.0.1", &relay.v6.sin6_addr);
  }
  char ticket[24];
  snprintf(ticket, sizeof ticket, "%llu", (unsigned long long)question->id);
  int fd = socket(relay.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  socklen_t length = size_of(&relay);
  if (bind(fd, &relay.any, length) < 0 || listen(fd, 1) < 0 || getsockname(fd, &relay.any, &length) < 0) {
    if (fd >= 0) close(fd);
    report_undelivered(ticket);
    return EADDRNOTAVAIL;
  }
  int answer = connect_for_caller(question->socket, &relay);
  hand_over(fd, "net.Server", ticket);
  return answer;
}

void network_settle(uint64_t id, const char *verdict) {
  for (size_t i = 0; i < question_count; i++) {
    if (questions[i].id != id) continue;
    struct question question = questions[i];
    questions[i] = questions[--question_count];
    int answer = !strcmp(verdict, "inside")    ? connect_inside(&question)
                 : !strcmp(verdict, "outside") ? connect_outside(&question)
                                               : atoi(verdict);
    caller_give_back(question.socket);
    observer_answer(id, answer);
    return;
  }
}

void network_dial(const char *ticket, uint16_t port) {
  const int families[] = {AF_INET, AF_INET6}; // A server on "localhost" may be listening on either.
  for (size_t i = 0; i < 2; i++) {
    union address address = loopback(families[i], port);
    int fd = socket(families[i], SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0) continue;
    bool begun = connect(fd, &address.any, size_of(&address)) == 0 || errno == EINPROGRESS;
    struct pollfd outcome = {.fd = fd};
    if (begun && poll(&outcome, 1, 0) == 0) {
      hand_over(fd, "net.Socket", ticket);
      return;
    }
    close(fd);
  }
  report_undelivered(ticket);
}
