/*
 * A server reads what we write, and could be led to find a second request inside the first. So a
 * head that leaves any doubt about its host or its length is refused, and we write those ourselves.
 * RFC 9112 has the grammar. A head is any bytes, from a sandbox or from a host.
 */
#include "proxy/parse/head.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define TOKEN LETTERS DIGITS "!#$%&'*+-.^_`|~"
#define BLANK " \t"
#define LONGEST_METHOD 32

static const char *const framing_fields[] = { "Host", "Content-Length", "Transfer-Encoding", NULL };
static const char *const one_hop_fields[] = {
	"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization",
	"TE",	      "Trailer",    "Upgrade",		NULL
};

static int folded(char c)
{
	return c == '_' ? '-' : tolower((uint8_t)c);
}

bool head_name_is(const char *name, const char *wanted)
{
	for (; *name && folded(*name) == folded(*wanted); name++)
		wanted++;
	return !*name && !*wanted;
}

bool head_name_among(const char *name, const char *const *names)
{
	while (*names && !head_name_is(name, *names))
		names++;
	return *names != NULL;
}

/* Each line must end in CR LF. A bad byte is refused as it comes, not when the head is whole. */
static enum reading find_end(const char *data, size_t size, size_t *used)
{
	for (size_t i = 0; i < size && i < MAX_HEAD_SIZE; i++) {
		if (reading_breaks_line(data, i))
			return READ_BAD;
		if (data[i] == '\n' && i >= 3 && data[i - 2] == '\n') {
			*used = i + 1;
			return READ_DONE;
		}
	}
	return size < MAX_HEAD_SIZE ? READ_MORE : READ_BAD;
}

/*
 * An answer is written afresh, so the client cannot read it another way. Its lines may therefore
 * end in a bare LF, and be folded. With READ_DONE, `*text` is the same head as a request would have
 * it.
 */
static enum reading tidy_answer(struct arena *arena, const char *data, size_t size, char **text,
				size_t *used)
{
	const size_t most = size < MAX_HEAD_SIZE ? size : MAX_HEAD_SIZE;
	const char *bare = memmem(data, most, "\n\n", 2), *usual = memmem(data, most, "\n\r\n", 3);
	const char *end = bare && (!usual || bare < usual) ? bare + 2 : usual ? usual + 3 : NULL;

	if (!end)
		return size < MAX_HEAD_SIZE && memcmp(data, "HTTP/", size < 5 ? size : 5) == 0
			       ? READ_MORE
			       : READ_BAD;
	*used = (size_t)(end - data);

	char *out = *text = arena_alloc(arena, 2 * *used);

	for (const char *at = data; at < end; at++) {
		if (*at == '\n' && at + 1 < end && (at[1] == ' ' || at[1] == '\t'))
			continue;
		if (*at == '\n')
			*out++ = '\r';
		if (*at != '\r' || at[1] != '\n')
			*out++ = *at;
	}
	for (size_t i = 0; *text + i < out; i++)
		if (reading_breaks_line(*text, i))
			return READ_BAD;
	return READ_DONE;
}

static char *take_line(char **rest)
{
	char *line = strsep(rest, "\r");

	*rest += 1;
	return line;
}

static char *trimmed(char *text)
{
	text += strspn(text, BLANK);
	for (size_t length = strlen(text); length && strchr(BLANK, text[length - 1]);)
		text[--length] = 0;
	return text;
}

/* A folded line, and a space before the colon, both make a name that is no token. */
static bool read_fields(struct arena *arena, char *rest, pairs *fields)
{
	for (char *value; *(value = take_line(&rest));) {
		const char *name = strsep(&value, ":");

		if (!value || !text_made_of(name, TOKEN) || fields->n == MAX_FIELDS)
			return false;
		*PUSH(arena, *fields) = (struct pair){ name, trimmed(value) };
	}
	return true;
}

size_t head_count_fields(pairs fields, const char *name, const char **value)
{
	size_t count = 0;

	EACH(field, fields) {
		if (head_name_is(field->name, name)) {
			*value = field->value;
			count++;
		}
	}
	return count;
}

void head_drop_fields(struct arena *arena, pairs *fields, const char *const *names)
{
	const pairs all = *fields;

	*fields = (pairs){ 0 };
	EACH(field, all)
		if (!head_name_among(field->name, names))
			*PUSH(arena, *fields) = *field;
}

/* For an answer, in which a host and a proxy before it may each have said the same. */
static size_t count_of_different(struct arena *arena, pairs fields, const char *name,
				 const char **value)
{
	size_t count = 0;

	EACH(field, fields) {
		for (char *rest = head_name_is(field->name, name)
					  ? arena_string(arena, field->value)
					  : NULL;
		     rest;) {
			const char *item = trimmed(strsep(&rest, ","));

			count += !count || strcasecmp(item, *value) != 0;
			*value = item;
		}
	}
	return count;
}

static bool read_framing(struct arena *arena, pairs fields, struct head *head)
{
	const char *length = "", *coding = "";
	size_t lengths = head->method
				 ? head_count_fields(fields, "Content-Length", &length)
				 : count_of_different(arena, fields, "Content-Length", &length);
	size_t codings = head->method
				 ? head_count_fields(fields, "Transfer-Encoding", &coding)
				 : count_of_different(arena, fields, "Transfer-Encoding", &coding);

	if (!head->method && codings == 1 && strcasecmp(coding, "identity") == 0)
		codings = 0;
	/* RFC 9112 lets the chunks of an answer decide. */
	if (!head->method && codings)
		lengths = 0;
	if (lengths + codings > 1)
		return false;
	if (codings) {
		head->framing = FRAMING_CHUNKS;
		return head->is_http_1_1 && strcasecmp(coding, "chunked") == 0;
	}
	if (lengths) {
		head->framing = FRAMING_LENGTH;
		head->length = strtoull(length, NULL, 10);
	}
	return !lengths || (text_made_of(length, DIGITS) && strlen(length) <= 18);
}

/*
 * The names in Connection, ended by NULL. A request may not have a hop drop a framing field. Some
 * large hosts' answers name one, to no effect here.
 */
static bool read_options(struct arena *arena, pairs fields, bool is_request, strings *options)
{
	EACH(field, fields) {
		for (char *rest = head_name_is(field->name, "Connection")
					  ? arena_string(arena, field->value)
					  : NULL;
		     rest;) {
			const char *option = trimmed(strsep(&rest, ","));

			if (options->n == MAX_FIELDS ||
			    (is_request && head_name_among(option, framing_fields)))
				return false;
			strings_add(arena, options, option);
		}
	}
	strings_add(arena, options, NULL);
	return true;
}

/*
 * After an upgrade nothing is checked, so none passes that would carry more requests, as h2c does.
 */
static bool sort_fields(struct arena *arena, pairs all, struct head *head)
{
	const char *upgrade = "";
	strings options = { 0 };

	if (!read_framing(arena, all, head) ||
	    !read_options(arena, all, head->method != NULL, &options))
		return false;
	head->closes = !head->is_http_1_1 || head_name_among("close", options.v);
	head->upgrades = head_count_fields(all, "Upgrade", &upgrade) == 1 &&
			 strcasecmp(upgrade, "websocket") == 0 &&
			 head_name_among("upgrade", options.v);
	EACH(field, all)
		if (!head_name_among(field->name, framing_fields) &&
		    !head_name_among(field->name, one_hop_fields) &&
		    !head_name_among(field->name, options.v))
			*PUSH(arena, head->fields) = *field;
	return true;
}

static bool read_version(const char *text, struct head *head)
{
	head->is_http_1_1 = text && streq(text, "HTTP/1.1");
	return head->is_http_1_1 || (text && streq(text, "HTTP/1.0"));
}

static bool read_host(pairs fields, struct head *head)
{
	const char *value = "";

	if (head_count_fields(fields, "Host", &value) != 1)
		return false;

	const char *colon = strchrnul(value, ':');

	if (*colon && (!text_made_of(colon + 1, DIGITS) || strlen(colon + 1) > 5 ||
		       !(head->port = (uint32_t)strtoul(colon + 1, NULL, 10))))
		return false;
	return egress_host_normalise(value, (size_t)(colon - value), head->host);
}

/* The target is a path only: a whole URL would name a second host. TRACE sends headers back. */
static bool read_request_line(struct arena *arena, char *line, struct head *head)
{
	const char *method = strsep(&line, " "), *target = strsep(&line, " ");

	if (!read_version(line, head) || !text_made_of(method, TOKEN) ||
	    strlen(method) > LONGEST_METHOD || *target != '/' || strpbrk(target, "#\t"))
		return false;
	head->method = method;
	head->target = target;
	head->path = arena_copy(arena, target, strcspn(target, "?"));
	return strcasecmp(method, "TRACE") != 0 && strcasecmp(method, "TRACK") != 0 &&
	       strcasecmp(method, "CONNECT") != 0;
}

enum reading head_read_request(struct arena *arena, const char *data, size_t size,
			       struct head *head, size_t *used)
{
	enum reading reading = find_end(data, size, used);
	pairs fields = { 0 };

	*head = (struct head){ 0 };
	if (reading != READ_DONE)
		return reading;

	char *rest = arena_copy(arena, data, *used), *line = take_line(&rest);

	if (!read_fields(arena, rest, &fields))
		return READ_BAD;
	/* The host first, so that a refusal can name it. */
	if (!read_host(fields, head)) {
		*head->host = 0;
		return READ_BAD;
	}
	return read_request_line(arena, line, head) && sort_fields(arena, fields, head) ? READ_DONE
											: READ_BAD;
}

enum reading head_read_answer(struct arena *arena, const char *data, size_t size, struct head *head,
			      size_t *used)
{
	char *rest = NULL;
	enum reading reading = tidy_answer(arena, data, size, &rest, used);
	pairs fields = { 0 };

	*head = (struct head){ 0 };
	if (reading != READ_DONE)
		return reading;

	char *line = take_line(&rest);
	const char *version = strsep(&line, " "), *status = strsep(&line, " ");

	if (!read_version(version, head) || !status || !text_made_of(status, DIGITS) ||
	    strlen(status) != 3 || *status == '0')
		return READ_BAD;
	head->status = (unsigned)strtoul(status, NULL, 10);
	head->reason = line ? line : "";
	return read_fields(arena, rest, &fields) && sort_fields(arena, fields, head) ? READ_DONE
										     : READ_BAD;
}

#define PUT(out, ...) put(out, (const char *[]){ __VA_ARGS__, NULL })

static void put(struct wire *out, const char *const *texts)
{
	for (; *texts; texts++)
		wire_append(out, *texts, strlen(*texts));
}

void head_write(struct wire *out, const struct head *head)
{
	const char *version = head->is_http_1_1 ? "HTTP/1.1" : "HTTP/1.0";
	char number[24];

	if (head->method) {
		snprintf(number, sizeof number, ":%u", head->port);
		PUT(out, head->method, " ", head->target, " ", version, "\r\nHost: ", head->host,
		    head->port ? number : "", "\r\n");
	} else {
		snprintf(number, sizeof number, "%u", head->status);
		PUT(out, version, " ", number, " ", head->reason, "\r\n");
	}
	EACH(field, head->fields)
		PUT(out, field->name, ": ", field->value, "\r\n");
	snprintf(number, sizeof number, "%" PRIu64, head->length);
	if (head->framing == FRAMING_LENGTH)
		PUT(out, "Content-Length: ", number, "\r\n");
	if (head->framing == FRAMING_CHUNKS)
		PUT(out, "Transfer-Encoding: chunked\r\n");
	if (head->upgrades)
		PUT(out, "Upgrade: websocket\r\n");
	if (head->upgrades || head->closes)
		PUT(out, "Connection: ", head->upgrades ? "Upgrade" : "",
		    head->upgrades && head->closes ? ", " : "", head->closes ? "close" : "",
		    "\r\n");
	PUT(out, "\r\n");
}
