/*
 * gangway-networks HUBS_DIR, with the broker on stdin. It is root-equivalent: it can enter and
 * change any network namespace. It takes only the broker's questions, and reads no traffic.
 */
#include "helpers/networks/hubs.h"
#include "helpers/networks/wiring.h"
#include "helpers/serve.h"
#include "seccomp/drop.h"
#include "seccomp/filter.h"

#include <err.h>
#include <errno.h>
#include <linux/capability.h>

#define MAX_QUESTION KIB

/* Each is a file's name, and a member's is also a device's. */
static bool is_name(const char *text)
{
	return text_made_of(text, HEX_DIGITS "-");
}

/* Returns -errno on failure. The last two are for the answer. */
static int perform(struct frame *frame, uint32_t *address, int *fd)
{
	const int process = frame->fds.n ? frame->fds.v[0] : -1;
	struct member_question member = { 0 };
	struct listen_question listen = { 0 };
	struct hub_question hub = { 0 };

	if (SERVE_READ(frame, NETWORKS_ADD_PROXY, hub_question_wire, &hub) && is_name(hub.hub))
		return *fd = wiring_add_proxy(&hub, process);
	if (SERVE_READ(frame, NETWORKS_LISTEN, listen_question_wire, &listen) &&
	    is_name(listen.hub))
		return *fd = wiring_listen(&listen);
	if (frame_is(frame, HELPER_VERSION, NETWORKS_ADD_LINK_SOURCE))
		return wiring_add_link_source(process);
	if (SERVE_READ(frame, NETWORKS_JOIN, member_question_wire, &member) && is_name(member.hub))
		return wiring_join(&member, process, address);
	if (SERVE_READ(frame, NETWORKS_LEAVE, member_question_wire, &member) && is_name(member.hub))
		return wiring_leave(&member);
	if (SERVE_READ(frame, NETWORKS_REMOVE_HUB, hub_question_wire, &hub) && is_name(hub.hub))
		return hubs_remove(hub.hub);
	return -EINVAL;
}

static void serve(int channel)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct problem problem;
	struct frame question;
	uint32_t address = 0;
	int fd = -1;

	alarm(NETWORKS_SECONDS);
	if (frame_receive(channel, &arena, MAX_QUESTION, true, NEVER, &question) < 0)
		return;

	int r = perform(&question, &address, &fd);
	const struct wire body = WIRE_ENCODE(&arena, wire_u32, &address);

	if (r >= 0) {
		frame_send(channel, HELPER_VERSION, question.type, &body,
			   &(struct fds){ { fd }, fd >= 0 }, NEVER);
		return;
	}
	if (r == -EXFULL)
		problem_set(&problem, ERROR_NETWORK_UNAVAILABLE,
			    "a network has addresses for %d sandboxes; stop one, or use another",
			    HOST_COUNT);
	else
		problem_set(
			&problem, ERROR_NETWORK_UNAVAILABLE,
			"cannot wire the sandbox's network (%s); ask the administrator to check "
			"that gangwayd has CAP_NET_ADMIN, and the kernel veth and bridge",
			strerror(-r));
	(void)!SERVE_REFUSE(channel, &problem);
}

int main(int argc, char **argv)
{
	if (argc != 2 || chdir(argv[1]) < 0)
		errx(1, "gangwayd starts this program");
	/* To enter the namespace of a sandbox that runs as its caller takes CAP_SYS_PTRACE. */
	drop_to_root_with(1U << CAP_SYS_ADMIN | 1U << CAP_NET_ADMIN | 1U << CAP_NET_BIND_SERVICE |
			  1U << CAP_SYS_PTRACE);
	if (filter_networks() < 0)
		errx(1, "cannot load the system call filter");
	serve_channels(serve);
}
