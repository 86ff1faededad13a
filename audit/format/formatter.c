/*
 * The formatter, with the broker on stdin: redacts and formats each record that holds a user's or a
 * sandbox's text, so that neither the broker nor the logger searches such text. The logger forks it
 * before reading the signing key. It reads its own keys as root, and after that can open nothing.
 */
#include "audit/format/format.h"
#include "helpers/serve.h"
#include "seccomp/drop.h"
#include "seccomp/filter.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium/core.h>
#include <sys/prctl.h>
#include <time.h>

static keyring keys;

static bool answer(int channel, struct arena *arena, struct frame *frame)
{
	struct request_event request = { 0 };
	struct traffic_events traffic = { 0 };
	struct formatted formatted = { 0 };

	if (SERVE_READ(frame, FORMAT_REQUEST, request_event_wire, &request))
		formatted = format_request(arena, &request, keys);
	else if (SERVE_READ(frame, FORMAT_TRAFFIC, traffic_events_wire, &traffic))
		formatted.members = format_traffic(arena, &traffic, keys.v->bytes);
	if (!formatted.members)
		return SERVE_REFUSE(
			channel, (&(struct problem){ ERROR_BAD_REQUEST, "", "it is malformed" }));
	return SERVE_ANSWER(channel, frame->type, formatted_wire, &formatted);
}

void formatter_serve(const char *state_dir)
{
	static struct arena arena;
	int state = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	uint8_t key[LARGEST_KEY];

	if (sodium_init() < 0 || (errno = -key_file_read(state, KEY_REDACTION, key)) ||
	    (errno = -keyring_read(&arena, state, &keys)))
		err(1, "cannot open the keys in %s", state_dir);
	secrets_use_key(key);
	close(state);
	json_prepare();
	tzset(); /* gmtime_r would read the zone file later, under the filter */
	prctl(PR_SET_NAME, "gangway-format", 0, 0, 0);
	drop_to_nobody();
	if (filter_formatter() < 0)
		errx(1, "cannot load the system call filter");
	serve_questions(answer, FORMATTER_SECONDS);
}
