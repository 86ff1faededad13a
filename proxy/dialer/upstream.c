/*
 * Every port goes through CONNECT, 80 too. A connection that took ordinary proxy requests would let
 * the worker that is given it ask for any host. The URL is root's.
 */
#include "proxy/dialer/upstream.h"

#include "common/base64.h"
#include "policy/names.h"
#include "proxy/dialer/network.h"
#include "proxy/parse/head.h"

#include <ctype.h>
#include <poll.h>
#include <sodium/utils.h>
#include <stdlib.h>

#define ANSWER_TIMEOUT (20 * SECOND)

static struct arena settings;
static const char *host, *login;
static uint32_t own_port;
static bool resolves;
static strings exempt;

static const char *login_field(char *typed)
{
	size_t size = 0;

	for (const char *at = typed; *at; at++, size++) {
		typed[size] = *at;
		if (*at == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])) {
			typed[size] = (char)strtoul((char[]){ at[1], at[2], 0 }, NULL, 16);
			at += 2;
		}
	}
	return arena_format(&settings, "Proxy-Authorization: Basic %s\r\n",
			    base64_encode(&settings, typed, size, sodium_base64_VARIANT_ORIGINAL));
}

bool upstream_set(const char *url, bool by_name)
{
	if (!text_after(url, "http://"))
		return false;

	char *rest = arena_string(&settings, text_after(url, "http://")), *at = strrchr(rest, '@');

	login = "";
	if (at) {
		*at = 0;
		login = login_field(rest);
		rest = at + 1;
	}
	if (text_ends_with(rest, "/"))
		rest[strlen(rest) - 1] = 0;

	bool bracketed = *rest == '[';

	rest += bracketed;
	host = strsep(&rest, bracketed ? "]" : ":");
	if (bracketed && (!rest || (*rest && *rest != ':')))
		return false;

	const char *port = !rest || (bracketed && !*rest) ? "80" : rest + bracketed;

	own_port = (uint32_t)strtoul(port, NULL, 10);
	resolves = by_name;
	return text_made_of(host, LETTERS DIGITS ".-_:") && text_made_of(port, DIGITS) &&
	       strlen(port) <= 5 && own_port && own_port <= UINT16_MAX;
}

void upstream_forget(void)
{
	arena_free(&settings);
	host = login = NULL;
	exempt = (strings){ 0 };
}

void upstream_exempt(const char *patterns)
{
	char *rest = arena_string(&settings, patterns);

	for (char *at = rest; *at; at++)
		*at = (char)tolower((uint8_t)*at);
	while (rest)
		strings_add(&settings, &exempt, strsep(&rest, ", "));
}

bool upstream_serves(const char *name)
{
	EACH(pattern, exempt)
		if (pattern_match(*pattern, name))
			return false;
	return host != NULL;
}

bool upstream_resolves(const char *name)
{
	return resolves && upstream_serves(name);
}

/* A byte at a time: what follows the head is the host's, and is for the worker to read. */
static bool read_answer(struct arena *arena, int fd, struct head *answer)
{
	int64_t deadline = clock_after(ANSWER_TIMEOUT);
	char *data = arena_alloc(arena, MAX_HEAD_SIZE);
	enum reading reading = READ_MORE;

	for (size_t size = 0, used; reading == READ_MORE && size < MAX_HEAD_SIZE; size++) {
		if (fd_wait(fd, POLLIN, deadline) < 0 || read(fd, data + size, 1) != 1)
			return false;
		if (data[size] == '\n')
			reading = head_read_answer(arena, data, size + 1, answer, &used);
	}
	return reading == READ_DONE;
}

enum refusal upstream_connect(const char *target, uint32_t port, int *fd)
{
	OWNED_ARENA struct arena arena = { 0 };
	const addresses found = network_look_up(&arena, host);
	const char *authority = strchr(target, ':') ? arena_format(&arena, "[%s]:%u", target, port)
						    : arena_format(&arena, "%s:%u", target, port);
	const char *request = arena_format(&arena, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n",
					   authority, authority, login);
	OWNED_FD int tunnel = -1;
	struct head answer;
	struct race race = { 0 };

	for (size_t i = 0, count = (size_t)number_min((int64_t)found.n, MOST_ADDRESSES_TRIED);
	     i < count && tunnel < 0; i++) {
		network_race_add(&race, &found.v[i], own_port);
		tunnel = network_race_wait(&race, i + 1 < count ? HEAD_START : CONNECT_TIMEOUT);
	}
	network_race_end(&race);
	if (tunnel < 0 || fd_write_all(tunnel, request, strlen(request)) < 0 ||
	    !read_answer(&arena, tunnel, &answer))
		return REFUSAL_UPSTREAM;
	if (answer.status / 100 != 2)
		return answer.status / 100 == 5 ? REFUSAL_UNREACHABLE : REFUSAL_UPSTREAM;
	*fd = fd_move(&tunnel);
	return REFUSAL_NONE;
}
