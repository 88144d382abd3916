/* Workers that another program forks. A Python function needs an interpreter in its worker, and importing
 * PyTorch takes seconds, so tilebed.testing imports once and forks each worker from there.
 *
 * The server is a descendant of the command, which is their subreaper. A request is one byte that carries the
 * worker's socket. The server forks twice, so that the worker becomes the command's child, and then sends the
 * worker's process id on that socket. */
#ifndef TB_TESTBED_WORKER_FORK_SERVER_H
#define TB_TESTBED_WORKER_FORK_SERVER_H

#include <sys/types.h>

/* `ends` are the command's and the worker's ends of a socket; the second is closed. Returns an errno value.
 */
int tb_request_fork(int server, const int ends[2], pid_t *process);

#endif
