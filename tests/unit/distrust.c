/* What the dialer and the proxy link do when the worker or the guest is no longer ours. */
#include "tests/unit/unit.h"

#include "proxy/dialer/dialer.h"
#include "proxy/link/link.h"

#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#define SOON clock_after(MINUTE)

struct link_config config;

static int pair_with(int *other)
{
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	*other = ends[1];
	return ends[0];
}

static int listen_on_loopback(uint32_t *port)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	assert_true(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
		    listen(fd, 1) == 0);
	getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof address });
	*port = ntohs(address.sin_port);
	return fd;
}

static struct proxy_event next_event(int fd, uint8_t type)
{
	struct proxy_event event = { 0 };
	struct frame frame;

	assert_int_equal(frame_receive(fd, &arena, MIB, true, SOON, &frame), 0);
	assert_true(FRAME_READ(&frame, PROXY_VERSION, type, proxy_wire_event, &event));
	event.count = frame.fds.n;
	return event;
}

static void send_event(int fd, uint8_t type, struct proxy_event event)
{
	assert_int_equal(FRAME_SEND(fd, PROXY_VERSION, type, proxy_wire_event, &event, SOON), 0);
}

static void send_rule(int link, const char *line)
{
	assert_int_equal(FRAME_SEND(link, PROXY_VERSION, PROXY_CONFIG, proxy_wire_config,
				    (&(struct proxy_config){ 1, { &line, 1 } }), SOON),
			 0);
}

static void expect_refusal(int link, int worker, enum refusal refusal)
{
	const struct proxy_event answer = next_event(worker, PROXY_ANSWER);

	assert_true(answer.refusal == refusal && !answer.count);
	assert_int_equal(next_event(link, PROXY_EVENT).refusal, refusal);
}

TEST(the_dialer_judges_again_and_connects_only_after_the_record)
{
	struct pair_setup post = { "sandbox", .end = SOON };
	int control = pair_with(&post.control), worker = pair_with(&post.partner), status;
	uint32_t port;
	int server = listen_on_loopback(&port);
	const char *opened =
		arena_format(&arena, "hosts=localhost ports=%u addresses=127.0.0.1", port);
	const struct proxy_event dial = { 1, .host = "localhost", .port = port };
	pid_t dialer = fork();

	if (dialer == 0)
		dialer_run(&post);

	int link = socket_open_channel(control, SOON);
	const struct {
		const char *line;
		enum refusal refusal;
	} rows[] = { { "hosts=other ports=443", REFUSAL_HOST },
		     { "hosts=localhost ports=443", REFUSAL_PORT },
		     { arena_format(&arena, "hosts=localhost ports=%u", port), REFUSAL_ADDRESS } };

	ROWS(row, rows) {
		send_rule(link, row->line);
		send_event(worker, PROXY_DIAL, dial);
		expect_refusal(link, worker, row->refusal);
	}
	/* A reload comes while the record is synced. */
	send_rule(link, opened);
	send_event(worker, PROXY_DIAL, dial);

	struct proxy_event asked = next_event(link, PROXY_EVENT);

	send_rule(link, rows[0].line);
	send_event(link, PROXY_ANSWER, asked);
	expect_refusal(link, worker, REFUSAL_HOST);
	send_rule(link, opened);
	send_event(worker, PROXY_DIAL, dial);
	asked = next_event(link, PROXY_EVENT);
	assert_int_not_equal(fd_wait(server, POLLIN, 0), 0);
	send_event(link, PROXY_ANSWER, asked);
	assert_int_equal(next_event(worker, PROXY_ANSWER).count, 1);
	assert_int_equal(fd_wait(server, POLLIN, SOON), 0);
	frame_send(link, PROXY_VERSION, PROXY_FINISH, NULL, NULL, SOON);
	assert_true(waitpid(dialer, &status, 0) == dialer && status == 0);
}

TEST(a_guest_can_hand_out_no_file_and_no_socket_of_the_hosts)
{
	uint32_t port;
	int guest, channel = pair_with(&guest), other;
	const int offered[] = { STDIN_FILENO, pair_with(&other), socket(AF_INET, SOCK_STREAM, 0),
				listen_on_loopback(&port) };

	ROWS(fd, offered) {
		frame_send(guest, GUEST_VERSION, GUEST_LISTEN, NULL, &(struct fds){ { *fd }, 1 },
			   SOON);
		assert_int_equal(
			listeners_ask_guest(channel, &(struct listener){ PROXY_ADDRESS, 443 }), -1);
	}
}

TEST(only_the_dialer_can_put_an_allowed_connection_on_record)
{
	int worker, dialer;
	const struct proxy_event claim = { 7, EVENT_CONNECT, .host = "a.example", .port = 443 };

	pair_sockets[ROLE_WORKER] = pair_with(&worker);
	pair_sockets[ROLE_DIALER] = pair_with(&dialer);
	send_event(worker, PROXY_EVENT, claim);
	pair_hear();
	assert_true(outbox_due() == NEVER && next_event(worker, PROXY_ANSWER).refusal);
	send_event(dialer, PROXY_EVENT, claim);
	pair_hear();
	assert_int_equal(outbox_due(), 0);
}

RUN_TESTS(T(the_dialer_judges_again_and_connects_only_after_the_record),
	  T(a_guest_can_hand_out_no_file_and_no_socket_of_the_hosts),
	  T(only_the_dialer_can_put_an_allowed_connection_on_record))
