/* What one end of a tunnel does with an other end that breaks the rules. */
#include "tests/unit/unit.h"

#include "transfer/tunnel.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

enum { OPEN = 1, DATA, CREDIT, END, CLOSE, URGENT };

struct header {
	uint16_t kind, id;
	uint32_t size;
};

static int server = -1;

static struct tunnel_end dial(void *context, uint32_t target)
{
	int ends[2];

	(void)context;
	if (target || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) < 0)
		return (struct tunnel_end){ -1 };
	fd_drop(&server);
	server = ends[0];
	return (struct tunnel_end){ ends[1] };
}

/* Whether it still works after these. */
static bool takes(tunnel_dialer *dialer, const struct header *headers, size_t size)
{
	int in[2], out[2];
	bool works = true;

	signal(SIGPIPE, SIG_IGN);
	assert_true(pipe(in) == 0 && pipe(out) == 0 && fd_write_all(in[1], headers, size) == 0);

	struct tunnel *tunnel = tunnel_new(in[0], out[1], dialer, NULL);

	while (works && fd_wait(in[0], POLLIN, 0) == 0) {
		OWNED_ARENA struct arena scratch = { 0 };
		poll_list watched = { 0 };

		tunnel_watch(tunnel, &scratch, &watched);
		poll(watched.v, watched.n, 0);
		works = tunnel_advance(tunnel, watched.v);
	}
	tunnel_free(tunnel);
	close(in[1]);
	close(out[0]);
	return works;
}

#define TAKES(dialer, ...)                                                                         \
	takes(dialer, (struct header[]){ __VA_ARGS__ }, sizeof((struct header[]){ __VA_ARGS__ }))

TEST(only_the_end_that_was_asked_to_dials)
{
	char got[16];

	assert_true(TAKES(dial, { OPEN, 5 }, { DATA, 5, 8 }, { 'a' }, { END, 5 }));
	assert_true(read(server, got, sizeof got) == 8 && *got == 'a');
	assert_false(TAKES(NULL, { OPEN, 5 }));
	assert_true(TAKES(dial, { OPEN, 5, 1 }, { DATA, 5, 8 }, { 0 }, { CLOSE, 5 }, { OPEN, 5 }));
	(void)arena;
}

TEST(no_frame_reaches_beyond_its_connection_or_its_credit)
{
	assert_true(TAKES(dial, { OPEN, TUNNEL_MOST_CONNECTIONS - 1 }));
	assert_false(TAKES(dial, { OPEN, TUNNEL_MOST_CONNECTIONS }));
	assert_false(TAKES(dial, { OPEN }, { OPEN }));
	assert_false(TAKES(dial, { DATA, 1, 8 }));
	assert_true(TAKES(dial, { OPEN }, { DATA, 0, 64 * KIB }));
	assert_false(TAKES(dial, { OPEN }, { DATA, 0, 64 * KIB + 1 }));
	assert_false(TAKES(dial, { OPEN }, { END }, { DATA, 0, 8 }));
	assert_false(TAKES(dial, { OPEN }, { CREDIT, 0, UINT32_MAX }));
	assert_false(TAKES(dial, { OPEN }, { URGENT + 1 }));
	assert_false(TAKES(dial, { OPEN }, { END }, { URGENT }));
	(void)arena;
}

RUN_TESTS(T(only_the_end_that_was_asked_to_dials),
	  T(no_frame_reaches_beyond_its_connection_or_its_credit))
