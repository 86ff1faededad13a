/* The output is a sandbox's own words, and may be anything. */
#include "launcher/requests/output_tail.h"

#include "launcher/base/launcher.h"
#include "launcher/requests/log_pieces.h"
#include "launcher/requests/own_client.h"

#include <inttypes.h>
#include <stdlib.h>

/* One byte of the job's output, without the marks around it. */
struct written {
	char byte;
	int fd;
	int64_t time; /* 0 where an earlier release kept none */
};
typedef LIST(struct written) writings;

static struct output_tail parse(const char *kept)
{
	struct output_tail tail = { .text = "",
				    .job = { MAIN_JOB, "exited", "", .has_ended = true } };
	const char *end = strchrnul(kept, '\n');
	const builtin_rows head =
		builtin_split(arena_copy(memory, kept, (size_t)(end - kept)), " ", 6);

	if (!head.n)
		return tail;

	const char *const *fields = head.v[0].v;

	tail.dropped = builtin_number(fields[0]);
	tail.text = end + (*end == '\n');
	tail.cut = strlen(tail.text) < builtin_number(fields[1]);
	tail.job = (struct job_info){ .name = MAIN_JOB,
				      .state = "exited",
				      .status = (uint8_t)builtin_number(fields[2]),
				      .duration = (int64_t)builtin_number(fields[3]),
				      .pid = (uint32_t)builtin_number(fields[4]),
				      .command = fields[5],
				      .has_ended = true };
	tail.found = true;
	return tail;
}

struct output_tail output_tail_before(const char *kept)
{
	struct problem problem;
	strings runs;

	if (!client_output(own_client(), kept, &runs, &problem))
		die_of(&problem);

	struct output_tail tail = parse(runs.n ? runs.v[runs.n - 1] : "");

	for (size_t i = 0; i + 1 < runs.n; i++) {
		const struct output_tail earlier = parse(runs.v[i]);

		tail.dropped += earlier.dropped;
		strings_add(memory, &tail.earlier, earlier.text);
	}
	return tail;
}

struct output_tail output_tail_of(const char *sandbox, const char *job)
{
	if (*job && !streq(job, MAIN_JOB))
		return (struct output_tail){ 0 };

	const struct ending ending = client_ending(own_client(), sandbox);
	struct output_tail tail =
		ending.kept ? output_tail_before(ending.kept) : parse(ending.output_tail);

	tail.refused = ending.refused;
	if (ending.kept) {
		tail.found = true;
		tail.job.status = ending.status;
	}
	return tail;
}

static void decode(const char *text, writings *all)
{
	struct written next = { .fd = STDOUT_FILENO };

	for (char *end; *text; text++) {
		if (*text == OUTPUT_TAIL_STDOUT || *text == OUTPUT_TAIL_STDERR) {
			next.fd = *text == OUTPUT_TAIL_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
		} else if (*text == OUTPUT_TAIL_ESCAPE && text[1] == OUTPUT_TAIL_TIME) {
			next.time += strtoll(text + 2, &end, 10) % (INT64_C(1) << 48);
			text = *end ? end : end - 1;
		} else {
			next.byte = (char)(*text == OUTPUT_TAIL_ESCAPE && text[1] ? *++text - '0'
										  : *text);
			*PUSH(memory, *all) = next;
		}
	}
}

/* Writes from `*at` on, as far as one descriptor goes, and moves `*at` there. */
static void print_stretch(writings all, size_t *at, bool with_times)
{
	static bool in_line[STDERR_FILENO + 1];
	OWNED_ARENA struct arena scratch = { 0 };
	struct wire out = wire_writer(&scratch, KIB);
	const int fd = all.v[*at].fd;
	char time[LINE_TIME_SIZE];

	for (; *at < all.n && all.v[*at].fd == fd; ++*at) {
		if (with_times && !in_line[fd]) {
			builtin_line_time(all.v[*at].time, time);
			wire_append(&out, time, strlen(time));
		}
		wire_append(&out, &all.v[*at].byte, 1);
		in_line[fd] = all.v[*at].byte != '\n';
	}
	log_sink(fd == STDOUT_FILENO ? LOGS_STDOUT : LOGS_STDERR, (const char *)out.data, out.at);
}

bool output_tail_print(const struct output_tail *tail, struct log_options options,
		       struct problem *problem)
{
	uint64_t lines = options.tail ? builtin_number(options.tail) : UINT64_MAX;
	writings all = { 0 };

	EACH(text, tail->earlier)
		decode(*text, &all);
	decode(tail->text, &all);

	size_t at = all.n;

	if ((options.with_times || options.since || options.until) && all.n && !all.v[0].time)
		return problem_fail(problem, ERROR_GUEST_OUTDATED,
				    "the release that started it kept no times; ask for none");
	while (at && lines && !(all.v[at - 1].byte == '\n' && at < all.n && !--lines))
		at--;
	while (at < all.n && all.v[at].time < options.since)
		at++;
	while (options.until && all.n > at && all.v[all.n - 1].time >= options.until)
		all.n--;

	const char *notice = format("gangway: %" PRIu64 " " DROPPED_WORDS "\n", tail->dropped);

	if (tail->dropped && lines && !options.since)
		log_sink(LOGS_NOTICE, notice, strlen(notice));
	while (at < all.n)
		print_stretch(all, &at, options.with_times);
	return !tail->cut ||
	       problem_fail(problem, ERROR_OUTPUT_FAILED,
			    "the broker is short of pipes, and gave only a part; try again");
}
