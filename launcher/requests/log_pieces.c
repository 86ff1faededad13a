#include "launcher/requests/log_pieces.h"

#include "launcher/base/launcher.h"

#include <errno.h>
#include <signal.h>

static void print(enum logs_kind kind, const char *data, size_t size)
{
	const int error =
		-fd_write_all(kind == LOGS_STDOUT ? STDOUT_FILENO : STDERR_FILENO, data, size);

	if (error == EPIPE)
		launcher_finish(STATUS_SIGNALLED + SIGPIPE);
	if (error)
		die(ERROR_OUTPUT_FAILED, "the job's output was lost: %s; check where it goes",
		    strerror(error));
}

void (*log_sink)(enum logs_kind kind, const char *data, size_t size) = print;

void log_pieces_take(const char *data, size_t size)
{
	static enum { UNKNOWN, IN_PIECES, BARE } form;
	static struct logs_head head;
	static size_t known; /* bytes of the head */

	if (form == UNKNOWN && size >= sizeof LOGS_START &&
	    memcmp(data, LOGS_START, sizeof LOGS_START) == 0) {
		form = IN_PIECES;
		data += sizeof LOGS_START;
		size -= sizeof LOGS_START;
	}
	if (form != IN_PIECES) {
		form = BARE;
		log_sink(LOGS_STDOUT, data, size);
		return;
	}
	for (size_t taken; size; data += taken, size -= taken) {
		if (known < sizeof head) {
			taken = size < sizeof head - known ? size : sizeof head - known;
			memcpy((char *)&head + known, data, taken);
			known += taken;
			continue;
		}
		taken = size < head.size ? size : head.size;
		log_sink(head.kind < LOGS_NOTICE ? (enum logs_kind)head.kind : LOGS_NOTICE, data,
			 taken);
		if (!(head.size -= (uint32_t)taken))
			known = 0;
	}
}
