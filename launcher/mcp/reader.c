#include "launcher/mcp/reader.h"

#include "common/text.h"

#include <err.h>
#include <stdlib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MOST_VALUES 20000 /* json-c takes up to 800 bytes for each */

json *message_token(json *object, const char *key)
{
	json *text = json_member(object, key, json_type_string);

	return text ? text : json_member(object, key, json_type_int);
}

static struct rpc_message invalid(json *id, const char *why)
{
	return (struct rpc_message){ RPC_INVALID_REQUEST, why, id };
}

static bool has(json *object, const char *key)
{
	return json_object_object_get_ex(object, key, NULL);
}

struct rpc_message message_read(json *value)
{
	if (!json_object_is_type(value, json_type_object))
		return invalid(NULL, "a message must be a JSON object");

	struct rpc_message message = { .id = message_token(value, "id"),
				       .method = json_member_text(value, "method"),
				       .params = json_member(value, "params", json_type_object) };

	/* We ask nothing, and answering an answer could go on for ever. */
	if (!has(value, "method") && (has(value, "result") || has(value, "error")))
		return (struct rpc_message){ 0 };
	if (!streq(json_member_text(value, "jsonrpc"), "2.0"))
		return invalid(message.id, "a message must have \"jsonrpc\":\"2.0\"");
	if (!*message.method)
		return invalid(message.id, "a message must have a method, as a string");
	if (has(value, "id") && !message.id)
		return invalid(NULL, "an id must be a string or an integer");
	if (!message.params && json_object_object_get(value, "params"))
		return message.id ? (struct rpc_message){ RPC_INVALID_PARAMS,
							  "params must be an object", message.id }
				  : (struct rpc_message){ 0 };
	return message;
}

/* Each short member of the outer object is tried as JSON of its own. */
static void end_member(struct id_finder *finder)
{
	const char *key = finder->member + strspn(finder->member, " \t");

	if (finder->length < sizeof finder->member && text_after(key, "\"id\""))
		memcpy(finder->found, finder->member, sizeof finder->found);
	memset(finder->member, 0, sizeof finder->member);
	finder->length = 0;
}

static void find_id(struct id_finder *finder, const char *data, size_t size)
{
	for (const char *at = data; at < data + size; at++) {
		finder->values += !finder->in_string && (*at == ',' || *at == '{' || *at == '[');
		if (finder->in_string) {
			finder->in_string = finder->escaped || *at != '"';
			finder->escaped = !finder->escaped && *at == '\\';
		} else if (finder->depth == 1 && (*at == ',' || *at == '}')) {
			end_member(finder);
			continue;
		} else if (*at == '{' || *at == '[') {
			if (!finder->depth++)
				continue;
		} else if (*at == '}' || *at == ']') {
			finder->depth -= finder->depth != 0;
		} else {
			finder->in_string = *at == '"';
		}
		if (finder->length++ < sizeof finder->member - 1)
			finder->member[finder->length - 1] = *at;
	}
}

static bool is_utf8(const char *text, size_t size)
{
	size_t at = 0, length = 1;

	for (uint32_t c; at < size && length; at += length)
		length = text_decode(text + at, size - at, &c);
	return at == size;
}

static void take_too_large(struct line_reader *reader)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *member = arena_format(&scratch, "{%s}", reader->finder.found);
	OWNED_JSON json *found = json_parse(member, strlen(member));
	const struct rpc_message fault = invalid(message_token(found, "id"),
						 "the message is over 8 MiB or 20,000 values, and "
						 "nothing was done; send a large file in parts");

	reader->take(NULL, &fault);
}

static void take_line(struct line_reader *reader)
{
	const char *line = reader->line;
	size_t size = reader->size;

	if (size >= strlen(BYTE_ORDER_MARK) &&
	    memcmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) {
		line += strlen(BYTE_ORDER_MARK);
		size -= strlen(BYTE_ORDER_MARK);
	}
	while (size && line[size - 1] && strchr(" \t\r", line[size - 1]))
		size--;
	if (!size)
		return;

	OWNED_JSON json *value = is_utf8(line, size) ? json_parse(line, size) : NULL;

	reader->take(value, value ? NULL
				  : &(struct rpc_message){
					    RPC_PARSE_ERROR,
					    "the line is not a message in JSON and UTF-8; send "
					    "one whole message on each line" });
}

static void end_line(struct line_reader *reader)
{
	if (!reader->is_too_large && reader->size > MOST_VALUES)
		find_id(&reader->finder, reader->line, reader->size);
	if (reader->is_too_large || reader->finder.values > MOST_VALUES)
		take_too_large(reader);
	else
		take_line(reader);
	free(reader->line);
	reader->line = NULL;
	reader->size = reader->room = 0;
	reader->is_too_large = false;
	memset(&reader->finder, 0, sizeof reader->finder);
}

static void add_to_line(struct line_reader *reader, const char *data, size_t size)
{
	if (!reader->is_too_large && reader->size + size > reader->limit) {
		reader->is_too_large = true;
		find_id(&reader->finder, reader->line, reader->size);
	}
	if (reader->is_too_large) {
		find_id(&reader->finder, data, size);
		return;
	}
	if (reader->size + size >= reader->room) {
		char *larger = realloc(reader->line, reader->room = 2 * (reader->size + size) + 1);

		if (!larger)
			errx(STATUS_REFUSED, "out of memory");
		reader->line = larger;
	}
	memcpy(reader->line + reader->size, data, size);
	reader->size += size;
}

void lines_feed(struct line_reader *reader, const char *data, size_t size)
{
	for (const char *end = data + size, *newline; data < end; data = newline + 1) {
		newline = memchr(data, '\n', (size_t)(end - data));
		add_to_line(reader, data, (size_t)((newline ? newline : end) - data));
		if (!newline)
			return;
		end_line(reader);
	}
}

void lines_end(struct line_reader *reader)
{
	end_line(reader);
}
