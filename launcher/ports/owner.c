/* TCP carries no credentials, but on loopback the other end is a socket that can be looked up. */
#include "launcher/ports/owner.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

union address {
	struct sockaddr any;
	struct sockaddr_in four;
	struct sockaddr_in6 six;
};

static void copy_end(const union address *end, uint16_t *port, uint32_t host[4])
{
	*port = end->four.sin_port; /* at the same place in both */
	if (end->any.sa_family == AF_INET6)
		memcpy(host, &end->six.sin6_addr, sizeof end->six.sin6_addr);
	else
		host[0] = end->four.sin_addr.s_addr;
}

/*
 * The socket that is bound to `own` and connected to `other`; failing that, any that listens there.
 */
static bool look_up(const union address *own, const union address *other,
		    struct inet_diag_msg *found)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} question = { { sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST },
		       { (uint8_t)own->any.sa_family, IPPROTO_TCP, .idiag_states = UINT32_MAX,
			 .id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } };
	struct {
		struct nlmsghdr header;
		struct inet_diag_msg body;
	} answer = { 0 };
	struct sockaddr_nl sender = { .nl_pid = 1 };
	OWNED_FD int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

	copy_end(own, &question.body.id.idiag_sport, question.body.id.idiag_src);
	copy_end(other, &question.body.id.idiag_dport, question.body.id.idiag_dst);
	if (kernel < 0 || send(kernel, &question, sizeof question, 0) != sizeof question ||
	    recvfrom(kernel, &answer, sizeof answer, MSG_DONTWAIT, (struct sockaddr *)&sender,
		     &(socklen_t){ sizeof sender }) != sizeof answer)
		return false;
	*found = answer.body;
	return sender.nl_pid == 0 && answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
}

bool owner_can_be_told(int listener)
{
	union address own = { 0 }, nobody = { .any.sa_family = AF_INET };
	struct inet_diag_msg found;

	return getsockname(listener, &own.any, &(socklen_t){ sizeof own }) == 0 &&
	       look_up(&own, &nobody, &found) && found.idiag_uid == geteuid();
}

bool owner_is_peer(int connection)
{
	union address own = { 0 }, peer = { 0 };
	struct inet_diag_msg found;
	struct ucred credentials;

	if (getsockname(connection, &own.any, &(socklen_t){ sizeof own }) < 0)
		return false;
	if (own.any.sa_family == AF_UNIX)
		return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &credentials,
				  &(socklen_t){ sizeof credentials }) == 0 &&
		       credentials.uid == geteuid();
	/*
	 * A socket that its process has closed has no inode, and no owner that can be trusted. Ours
	 * must still be connected afterwards, or what was found could be a later one on that port.
	 */
	return getpeername(connection, &peer.any, &(socklen_t){ sizeof peer }) == 0 &&
	       look_up(&peer, &own, &found) && found.idiag_state != TCP_LISTEN &&
	       found.idiag_inode && found.idiag_uid == geteuid() &&
	       getpeername(connection, &peer.any, &(socklen_t){ sizeof peer }) == 0;
}
