/* A helper's child may crash or hang, so every call has a deadline. */
#include "broker/clients/helper.h"

#include "common/threads.h"

/* Aliases and defaults make a policy larger than its file. */
#define MAX_ANSWER (64 * MIB)

static int64_t deadline_for(const struct helper *helper)
{
	return clock_after(helper->seconds * SECOND);
}

bool helper_failed(const struct helper *helper, struct problem *problem)
{
	return problem_fail(problem, helper->silence,
			    "%s gave no usable answer; try again, or tell the administrator",
			    helper->name);
}

static bool exchange(int channel, struct arena *arena, uint8_t type, struct wire question,
		     int64_t deadline, struct frame *answer)
{
	return channel >= 0 &&
	       frame_send(channel, HELPER_VERSION, type, &question, NULL, deadline) == 0 &&
	       frame_receive(channel, arena, MAX_ANSWER, false, deadline, answer) == 0;
}

static bool is_as_asked(const struct helper *helper, uint8_t type, struct frame *answer,
			struct problem *problem)
{
	struct problem objection = { 0 };

	if (frame_is(answer, HELPER_VERSION, type))
		return true;
	/* Without a code, an objection would be recorded as a request that was allowed. */
	if (!FRAME_READ(answer, HELPER_VERSION, HELPER_PROBLEM, problem_wire, &objection) ||
	    !objection.code)
		return helper_failed(helper, problem);
	*problem = objection;
	return false;
}

int helper_open(const struct helper *helper)
{
	return socket_open_channel(*helper->socket, deadline_for(helper));
}

bool helper_ask_on(const struct helper *helper, int channel, struct arena *arena, uint8_t type,
		   struct wire question, struct frame *answer, struct problem *problem)
{
	if (!exchange(channel, arena, type, question, deadline_for(helper), answer))
		return helper_failed(helper, problem);
	return is_as_asked(helper, type, answer, problem);
}

bool helper_ask_once(const struct helper *helper, struct arena *arena, uint8_t type,
		     struct wire question, int fd, struct frame *answer, struct problem *problem)
{
	const int64_t deadline = deadline_for(helper);
	OWNED_FD int channel = helper_open(helper);

	if (channel < 0 ||
	    frame_send(channel, HELPER_VERSION, type, &question, &(struct fds){ { fd }, fd >= 0 },
		       deadline) < 0 ||
	    frame_receive(channel, arena, MAX_ANSWER, true, deadline, answer) < 0)
		return helper_failed(helper, problem);
	return is_as_asked(helper, type, answer, problem);
}

static int take_idle(struct helper *helper)
{
	HOLD(&helper->mutex);
	return helper->idle_count ? helper->idle[--helper->idle_count] : -1;
}

static void keep_idle(struct helper *helper, int *channel)
{
	HOLD(&helper->mutex);
	if (helper->idle_count < helper->most_idle)
		helper->idle[helper->idle_count++] = fd_move(channel);
}

bool helper_ask(struct helper *helper, struct arena *arena, uint8_t type, struct wire question,
		struct frame *answer, struct problem *problem)
{
	const int64_t deadline = deadline_for(helper);
	OWNED_FD int channel = take_idle(helper);

	/* A child that was kept may have been killed since. */
	if (!exchange(channel, arena, type, question, deadline, answer)) {
		fd_drop(&channel);
		if (clock_now() < deadline)
			channel = socket_open_channel(*helper->socket, deadline);
		if (!exchange(channel, arena, type, question, deadline, answer))
			return helper_failed(helper, problem);
	}
	keep_idle(helper, &channel);
	return is_as_asked(helper, type, answer, problem);
}
