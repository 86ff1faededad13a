/*
 * Ryuk's conversation: a client sends filters as a line in the form of a query, and stays
 * connected.
 */
#include "launcher/api/cleaner.h"
#include "launcher/api/handlers.h"
#include "launcher/base/side.h"

#include <poll.h>
#include <sys/socket.h>

#define MOST_CLIENTS 256
#define MOST_WISHES 1024
#define LONGEST_LINE (4 * KIB)
#define ROUNDS 3

struct visitor {
	size_t size;
	char line[LONGEST_LINE];
};

strings cleaning_read_line(const char *line)
{
	strings filters = { 0 };

	for (char *rest = launcher_trim(line), *filter; (filter = strsep(&rest, "&"));) {
		for (char *plus = filter; (plus = strchr(plus, '+'));)
			*plus = ' ';
		MHD_http_unescape(filter);
		if (!*text_or_empty(text_after(filter, "label=")))
			return (strings){ 0 };
		strings_add(memory, &filters, filter);
	}
	return filters;
}

static void take_line(int client, const char *line, cleaning_list *wishes)
{
	const strings filters = cleaning_read_line(line);
	bool is_known = false;

	EACH(wish, *wishes)
		is_known |= streq(strings_join(memory, *wish, "\n"),
				  strings_join(memory, filters, "\n"));
	if (filters.n && !is_known && wishes->n < MOST_WISHES) {
		*PUSH(memory, *wishes) = filters;
		is_known = true;
	}
	send(client, is_known ? "ACK\n" : "NAK\n", 4, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* False once it has gone, or its line is too long. */
static bool hear(int client, struct visitor *visitor, cleaning_list *wishes)
{
	const ssize_t n =
		read(client, visitor->line + visitor->size, sizeof visitor->line - visitor->size);

	visitor->size += n > 0 ? (size_t)n : 0;
	for (char *end; (end = memchr(visitor->line, '\n', visitor->size));) {
		*end++ = 0;
		take_line(client, visitor->line, wishes);
		visitor->size -= (size_t)(end - visitor->line);
		memmove(visitor->line, end, visitor->size);
	}
	return n > 0;
}

cleaning_list cleaning_listen(listeners all, int64_t patience, int64_t grace)
{
	static struct pollfd watched[MOST_CLIENTS];
	static struct visitor visitors[MOST_CLIENTS];
	cleaning_list wishes = { 0 };
	size_t count = all.n;

	for (size_t i = 0; i < all.n; i++)
		watched[i] = (struct pollfd){ all.v[i].fd, POLLIN };
	for (int64_t deadline = clock_after(patience);
	     poll(watched, count, count > all.n ? -1 : clock_left(deadline));) {
		for (size_t i = count; i-- > all.n;) {
			if (!watched[i].revents || hear(watched[i].fd, &visitors[i], &wishes))
				continue;
			close(watched[i].fd);
			watched[i] = watched[--count];
			visitors[i] = visitors[count];
			/* A look at the port is not yet the test run. */
			deadline = clock_after(wishes.n ? grace : patience);
		}
		for (size_t i = 0; i < all.n; i++) {
			OWNED_FD int client = watched[i].revents ? listener_accept(&all.v[i]) : -1;

			if (client < 0 || count == MOST_CLIENTS)
				continue;
			visitors[count].size = 0;
			watched[count++] = (struct pollfd){ fd_move(&client), POLLIN };
		}
	}
	return wishes;
}

static bool remove_matching(strings filters)
{
	const containers chosen = containers_filtered(own_containers(), filters, true, 0);
	bool failed = false;

	EACH(container, chosen)
		failed |= !container_remove(container, true, true);
	resources_remove_unused(RESOURCE_NETWORK, filters, true, &failed);
	resources_remove_unused(RESOURCE_VOLUME, filters, true, &failed);
	api_remove_unused_images(filters);
	return !failed;
}

/* Each try has a process of its own, so that one failure does not spare the rest. */
void cleaning_remove(cleaning_list wishes)
{
	EACH(wish, wishes) {
		for (int round = 0; round < ROUNDS; round++) {
			bool is_side;
			struct side *side = side_start(&is_side);

			if (is_side)
				_exit(!remove_matching(*wish));
			if (side_await(side))
				break;
			poll(NULL, 0, 5 * SECOND);
		}
	}
}
