#include "testbed/worker/fork_server.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

int tb_request_fork(int server, const int ends[2], pid_t *process) {
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
  const struct msghdr request = {.msg_iov = &(struct iovec){&(char){0}, 1},
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof control};
  struct cmsghdr *header = CMSG_FIRSTHDR(&request);
  *header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  memcpy(CMSG_DATA(header), &ends[1], sizeof(int));
  const bool sent = prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && sendmsg(server, &request, MSG_NOSIGNAL) == 1;
  const int error = sent ? 0 : errno;
  close(ends[1]);
  if (error) return error;
  return recv(ends[0], process, sizeof *process, 0) == sizeof *process && *process > 0 ? 0 : ECHILD;
}
