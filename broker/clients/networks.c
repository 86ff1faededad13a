/* gangway-networks is root-equivalent, so its answers are believed. */
#include "broker/clients/networks.h"

#include "broker/clients/helper.h"
#include "broker/host/host.h"
#include "common/directory.h"

#include <fcntl.h>

static const struct helper networks = { "gangway-networks", &host.networks, NETWORKS_SECONDS,
					ERROR_NETWORK_UNAVAILABLE };

#define ASK(type, codec, question, process, answer, problem)                                       \
	helper_ask_once(&networks, &arena, type, WIRE_ENCODE(&arena, codec, question), process,    \
			answer, problem)

int networks_add_proxy(const char *hub, int process, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct hub_question question = { hub };
	struct frame answer;

	return ASK(NETWORKS_ADD_PROXY, hub_question_wire, &question, process, &answer, problem)
		       ? answer.fds.v[0]
		       : -1;
}

int networks_listen(struct listen_question question)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct problem problem;
	struct frame answer;

	return ASK(NETWORKS_LISTEN, listen_question_wire, &question, -1, &answer, &problem)
		       ? answer.fds.v[0]
		       : -1;
}

bool networks_add_link_source(int process, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };

	return helper_ask_once(&networks, &arena, NETWORKS_ADD_LINK_SOURCE, WIRE_OF("", 0), process,
			       &(struct frame){ 0 }, problem);
}

uint32_t networks_join(struct member_question question, int process, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct frame answer;
	uint32_t address = 0;

	return ASK(NETWORKS_JOIN, member_question_wire, &question, process, &answer, problem) &&
			       HELPER_READ(&networks, &answer, wire_u32, &address, problem)
		       ? address
		       : 0;
}

bool networks_leave(struct member_question question, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct frame answer;

	return ASK(NETWORKS_LEAVE, member_question_wire, &question, -1, &answer, problem);
}

bool networks_remove_hub(const char *hub, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct hub_question question = { hub };
	struct frame answer;

	return ASK(NETWORKS_REMOVE_HUB, hub_question_wire, &question, -1, &answer, problem);
}

void networks_abandon_hub(const char *hub)
{
	OWNED_FD int channel = socket_open_channel(host.networks, clock_now());
	struct hub_question question = { hub };

	FRAME_SEND(channel, HELPER_VERSION, NETWORKS_REMOVE_HUB, hub_question_wire, &question,
		   clock_now());
}

int networks_list_hubs(struct arena *arena, strings *names)
{
	OWNED_FD int directory = open(HUBS_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return directory_list(arena, directory, names);
}
