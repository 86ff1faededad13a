/*
 * How a carried TCP connection ends. A cut must never pass for an end, even if the carrier is
 * killed. So each socket resets when it is closed, until all that was meant for it has been
 * written.
 */
#pragma once

#include "common/util.h"

/* It does not block; or -1 with errno. */
int tcp_listen(uint32_t host, uint16_t port, bool datagrams);

/* First. On any other kind of socket, these do what they can. */
void tcp_take_up(int fd);
/* All has been written: says so, and lets the kernel deliver it after a close. */
void tcp_finish(int fd);
/* At once, which also wakes every thread that waits on it. The descriptor stays open. */
void tcp_reset(int fd);

/* From here on, an urgent byte is read in its place among the others. */
void tcp_keep_urgent_bytes(int fd);
/* Whether the next byte is one. `splice` stops there, and only `read` takes it. */
bool tcp_is_at_urgent_byte(int fd);
