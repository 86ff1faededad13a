/*
 * What a proxy link may ask, on a thread for each sandbox. A link reads what a worker sends, so it
 * may lie. Whatever it asks is done for its own sandbox alone.
 */
#include "broker/clients/formatter.h"
#include "broker/clients/logger.h"
#include "broker/clients/networks.h"
#include "broker/host/keys.h"
#include "broker/sandbox/children.h"
#include "broker/sandbox/proxy_link.h"
#include "broker/sandbox/table.h"
#include "broker/state/policy_in_force.h"
#include "broker/state/rates.h"
#include "broker/state/run_files.h"
#include "common/prompt.h"
#include "common/threads.h"
#include "ipc/handover.h"
#include "ipc/minter.h"

#include <stdio.h>
#include <sys/socket.h>

#define SEND_TIMEOUT (2 * SECOND)

/* The link's ends of the sockets to the sandbox's dialer and worker; none if the proxy is down. */
static struct fds attach(struct sandbox *sandbox)
{
	OWNED_ARENA struct arena arena = { 0 };
	const int64_t deadline = clock_after(SECOND);
	OWNED_PEER_FD int proxy = socket_connect(PROXY_SOCKET, deadline);
	struct fds ours = { 0 }, theirs = { 0 };
	struct sandbox_info info;

	sandbox_describe(sandbox, &info);
	for (int ends[2]; proxy >= 0 && ours.n < ROLE_COUNT &&
			  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;) {
		ours.v[ours.n++] = ends[0];
		theirs.v[theirs.n++] = ends[1];
	}

	struct authority_seed seed = keys_authority_seed(info.id);
	const struct wire body =
		WIRE_ENCODE(&arena, proxy_wire_attach,
			    (&(struct proxy_attach){ sandbox->short_id, info.left }));
	bool is_attached =
		ours.n == ROLE_COUNT &&
		FRAME_SEND(ours.v[ROLE_WORKER], PROXY_VERSION, PROXY_WELCOME, proxy_wire_seed,
			   &seed, deadline) == 0 &&
		frame_send(proxy, PROXY_VERSION, PROXY_ATTACH, &body, &theirs, deadline) == 0;

	fds_close(&theirs);
	if (!is_attached)
		fds_close(&ours);
	return ours;
}

/* Traffic has a budget of its own, so that a busy sandbox cannot keep its owner from working. */
static void record(struct sandbox *sandbox, struct arena *arena, const struct frame *frame,
		   struct problem *problem)
{
	OWNED_POLICY struct policy_in_force *now = policy_hold();
	struct traffic_events traffic = { now->policy.hash, .events = { (char *)frame->body.data,
									(uint32_t)frame->size } };
	struct formatted formatted;

	sandbox_describe(sandbox, &traffic.sandbox);
	sandbox_secrets(sandbox, arena, &traffic.secrets);
	children_add_parents_secrets(sandbox, arena, &traffic.secrets);

	const struct audit_charge charge = { traffic.sandbox.owner.uid, frame->type == LINK_DENIAL
										? BUDGET_DENIALS
										: BUDGET_TRAFFIC };

	if (!formatter_ask_traffic(arena, &traffic, &formatted, problem)) {
		/* The link leaves it to us to count a denial that is not written. */
		if (frame->type == LINK_DENIAL)
			audit_note_and_wait(charge, "");
	} else if (frame->type != LINK_COMMIT) {
		problem->code = audit_note_and_wait(charge, formatted.members) ? ERROR_NONE
									       : ERROR_AUDIT_BUDGET;
	} else if (audit_commit(charge, formatted.members, &sandbox->ending, problem)) {
		/*
		 * A reload that came meanwhile arrives ahead of the answer, so before any byte
		 * leaves.
		 */
		proxy_link_update(sandbox);
	}
}

static bool write_file(const struct sandbox *sandbox, struct frame *frame, struct problem *problem)
{
	static const char *const names[] = { PROXY_FILE_NAMES, GUEST_JAVA_FILE, NULL };
	struct link_file file = { 0 };

	if (!FRAME_READ(frame, HELPER_VERSION, LINK_FILE, link_file_wire, &file) ||
	    text_index(names, file.name) < 0)
		return false;
	if (!sandbox->ending)
		(void)!guest_dir_write(sandbox->short_id, file.name, file.content, problem);
	return true;
}

static bool note_lost_names(struct sandbox *sandbox, struct arena *arena, struct frame *frame)
{
	strings names = { 0 };

	if (!FRAME_READ(frame, HELPER_VERSION, LINK_LOST, wire_strings, &names))
		return false;

	HOLD(&sandbox->proxy_link.mutex);
	snprintf(sandbox->proxy_link.lost, sizeof sandbox->proxy_link.lost, "%s",
		 strings_join(arena, names, " "));
	return true;
}

static bool answer(struct sandbox *sandbox, uint8_t type, const struct wire *body, struct fds fds)
{
	HOLD(&sandbox->proxy_link.mutex);
	int r = frame_send(sandbox->proxy_link.fd, HELPER_VERSION, type, body, &fds,
			   clock_after(SEND_TIMEOUT));

	fds_close(&fds);
	return r == 0;
}

/* In the sandbox's own hub, whatever the link asks for. */
static bool pass_listener(struct sandbox *sandbox, struct frame *frame)
{
	struct listen_question question = { sandbox->short_id };

	if (!FRAME_READ(frame, HELPER_VERSION, LINK_LISTEN, guest_wire_listener,
			&question.listener))
		return false;

	const int fd = networks_listen(question);

	return answer(sandbox, LINK_LISTEN, &WIRE_OF(frame->body.data, frame->size),
		      (struct fds){ { fd }, fd >= 0 });
}

/* NULL unless the sandbox has been given it. `info` is a description of the sandbox. */
static const struct held *find_held(const struct policy *policy, const struct sandbox_info *info,
				    const char *name)
{
	const struct profile *profile = policy_profile(policy, info->spec.profile);

	return profile && strings_have(info->credentials, name) ? held_named(profile->held, name)
								: NULL;
}

/* The command and all that it is told are ours, and the link chooses only among the sandbox's
 * credentials. */
static int order_minting(struct sandbox *sandbox, const char *name)
{
	OWNED_POLICY struct policy_in_force *now = policy_hold();
	struct sandbox_info info;

	sandbox_describe(sandbox, &info);

	const struct held *held = find_held(&now->policy, &info, name);

	if (!held || !held->is_minted || !sandbox->on_record ||
	    !rates_admit_minting(info.owner.uid))
		return -1;

	const int64_t deadline = clock_after(SECOND);
	OWNED_FD int minter = socket_connect(MINTER_SOCKET, deadline);
	struct mint_order order = { held->source,      name,
				    info.owner.name,   info.owner.uid,
				    info.spec.profile, info.name,
				    sandbox->short_id, info.spec.options.repos };

	return minter >= 0 && FRAME_SEND(minter, MINTER_VERSION, MINTER_ORDER, mint_order_wire,
					 &order, deadline) == 0
		       ? fd_move(&minter)
		       : -1;
}

static bool pass_minter(struct sandbox *sandbox, struct frame *frame)
{
	const char *name = NULL;

	if (!FRAME_READ(frame, HELPER_VERSION, LINK_MINT, wire_string, &name))
		return false;

	const int fd = order_minting(sandbox, name);

	return answer(sandbox, LINK_MINT, &WIRE_OF(frame->body.data, frame->size),
		      (struct fds){ { fd }, fd >= 0 });
}

/* Against the sandbox's own owner, whatever the link asks for. */
static bool count_request(struct sandbox *sandbox, struct frame *frame, struct link_done *done)
{
	OWNED_POLICY struct policy_in_force *now = policy_hold();
	struct sandbox_info info;
	const char *name = NULL;

	if (!FRAME_READ(frame, HELPER_VERSION, LINK_RATE, wire_string, &name))
		return false;
	sandbox_describe(sandbox, &info);

	const struct held *held = find_held(&now->policy, &info, name);

	if (held && held->rate.requests)
		(void)!rates_admit(info.owner.uid, held, &done->seconds_to_wait, &done->problem);
	return true;
}

bool proxy_link_serve(struct sandbox *sandbox)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct link_done done = { 0 };
	struct frame frame;

	if (frame_receive(sandbox->proxy_link.fd, &arena, MAX_FROM_LINK, false, NEVER, &frame) < 0)
		return false;
	switch (frame.type) {
	case LINK_ATTACH:
		return answer(sandbox, LINK_ATTACH, NULL, attach(sandbox));
	case LINK_LISTEN:
		return pass_listener(sandbox, &frame);
	case LINK_MINT:
		return pass_minter(sandbox, &frame);
	case LINK_RATE:
		if (!count_request(sandbox, &frame, &done))
			return false;
		break;
	case LINK_COMMIT:
	case LINK_NOTE:
	case LINK_DENIAL:
		record(sandbox, &arena, &frame, &done.problem);
		break;
	case LINK_FILE:
		if (!write_file(sandbox, &frame, &done.problem))
			return false;
		break;
	case LINK_LOST:
		if (!note_lost_names(sandbox, &arena, &frame))
			return false;
		break;
	default:
		return false;
	}

	const struct wire body = WIRE_ENCODE(&arena, link_done_wire, &done);

	return answer(sandbox, LINK_DONE, &body, (struct fds){ 0 });
}
