/* A job's output, as one stream of pieces. */
#include "guest/jobs/builtins.h"

#include <stdlib.h>

static void add_pending(struct builtin *builtin, const void *data, size_t size)
{
	memcpy(builtin->pending + builtin->pending_size, data, size);
	builtin->pending_size += size;
}

/* Takes the next piece of the logs, or a line of it, if half of the room is free. */
static bool add_piece(struct builtin *builtin)
{
	if (builtin->pending_size > sizeof builtin->pending / 2)
		return false;

	const char *notice = builtin_pass_gap(builtin);
	struct piece piece = builtin_next_piece(builtin);
	char time[LINE_TIME_SIZE] = "";

	if (notice) {
		add_pending(builtin, &(struct logs_head){ LOGS_NOTICE, (uint32_t)strlen(notice) },
			    sizeof(struct logs_head));
		add_pending(builtin, notice, strlen(notice));
		return true;
	}
	if (!piece.size)
		return false;
	piece.size = (uint32_t)number_min(piece.size, sizeof builtin->pending / 4);

	const char *end = builtin->with_times ? memchr(piece.data, '\n', piece.size) : NULL;

	piece.size = end ? (uint32_t)(end + 1 - piece.data) : piece.size;
	if (builtin->with_times && !builtin->line_has_time[piece.stream])
		builtin_line_time(output_time(&builtin->job->output, piece.at), time);
	builtin->line_has_time[piece.stream] = !end;
	add_pending(builtin,
		    &(struct logs_head){ piece.stream, (uint32_t)strlen(time) + piece.size },
		    sizeof(struct logs_head));
	add_pending(builtin, time, strlen(time));
	add_pending(builtin, piece.data, piece.size);
	builtin->at += piece.size;
	return true;
}

static bool send_logs(struct builtin *builtin)
{
	if (clock_now() >= builtin->wake_at) {
		builtin->wake_at = NEVER;
		builtin->until = output_since(&builtin->job->output, builtin->last_moment);
	}
	for (;;) {
		while (add_piece(builtin))
			continue;
		if (!builtin->pending_size)
			return builtin->at >= builtin->until;

		const size_t size = builtin_put(builtin, STDOUT_FILENO, builtin->pending,
						builtin->pending_size);

		if (!size)
			return false;
		builtin_drop_pending(builtin, size);
	}
}

bool builtin_logs(struct builtin *builtin)
{
	const struct output *output = &builtin->job->output;
	const char *tail = builtin_option(builtin, "tail="),
		   *since = builtin_option(builtin, "since="),
		   *until = builtin_option(builtin, "until=");
	const uint64_t earliest = since ? output_since(output, strtoll(since, NULL, 10)) : 0;
	const bool follows = builtin_option(builtin, "follow");

	builtin->at = tail ? output_tail(output, strtoull(tail, NULL, 10)) : 0;
	builtin->at = builtin->at > earliest ? builtin->at : earliest;
	builtin->until = follows ? UINT64_MAX : output->end;
	if (until && (builtin->last_moment = strtoll(until, NULL, 10)) > 0)
		builtin->wake_at = clock_after(follows ? builtin->last_moment - clock_wall() : 0);
	if (builtin_option(builtin, "lossless"))
		builtin_hold_writes(builtin);
	builtin->with_times = builtin_option(builtin, "timed");
	builtin->tells_of_job = true;
	builtin->step = send_logs;
	add_pending(builtin, LOGS_START, sizeof LOGS_START);
	return send_logs(builtin);
}
