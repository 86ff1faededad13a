/*
 * Files into and out of a container. The guest's program reads and writes them, never the engine.
 */
#include "common/base64.h"
#include "launcher/api/handlers.h"
#include "launcher/archive/tar.h"
#include "launcher/archive/writer.h"
#include "launcher/base/side.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <sys/stat.h>

struct copying {
	const struct container *container;
	const char *sandbox, *path;
	int ends[2]; /* of the pipe between the guest's stream and the side */
};

static struct copying begin(const struct api_call *call)
{
	struct copying copying = { api_container_named(call->name),
				   .path = call_text(call, "path") };

	if (!*copying.path)
		die(ERROR_BAD_USAGE, "bad parameter: path cannot be empty; give one");
	if (pipe2(copying.ends, O_CLOEXEC) < 0)
		die(ERROR_BUSY, "cannot make a pipe: %s; try again later", strerror(errno));
	copying.sandbox = stopped_visit(copying.container);
	return copying;
}

/* Returns the status of the guest's program. */
static int run_in_guest(const struct copying *copying, const char *word, const char *option,
			uint32_t flags)
{
	struct request request = request_new(OP_EXEC);
	const char *words[] = { GUEST_PROGRAM, word, copying->path, option };

	request.command =
		(struct command){ { words, option ? 4 : 3 }, .workdir = "/", .flags = flags };

	const int status =
		container_copy(copying->container, copying->sandbox, copying->path, &request);

	stopped_leave();
	return status;
}

/* Docker's program looks for the first words. */
static _Noreturn void explain(const struct copying *copying, int status)
{
	const char *said = strings_join(memory, answer_take_said(), "; ");

	if (status == PATH_IS_MISSING)
		answer_refuse(MHD_HTTP_NOT_FOUND, ERROR_NOT_FOUND,
			      "Could not find the file %.300s in container %.128s; check the path",
			      copying->path, copying->container->info.name);
	answer_refuse(status == PATH_IS_NO_DIRECTORY ? MHD_HTTP_BAD_REQUEST
						     : MHD_HTTP_INTERNAL_SERVER_ERROR,
		      ERROR_OUTPUT_FAILED,
		      "%.600s; check the path, and what the container's user may do there", said);
}

/* As Go has them. */
static uint32_t go_mode(uint32_t mode)
{
	static const struct {
		uint32_t mask, value, bit;
	} bits[] = { { S_IFMT, S_IFDIR, 31 },  { S_IFMT, S_IFLNK, 27 },	 { S_IFMT, S_IFBLK, 26 },
		     { S_IFMT, S_IFCHR, 26 },  { S_IFMT, S_IFIFO, 25 },	 { S_IFMT, S_IFSOCK, 24 },
		     { S_ISUID, S_ISUID, 23 }, { S_ISGID, S_ISGID, 22 }, { S_IFMT, S_IFCHR, 21 },
		     { S_ISVTX, S_ISVTX, 20 } };
	uint32_t result = mode & 0777;

	for (size_t i = 0; i < ARRAY_LEN(bits); i++)
		result |= (uint32_t)((mode & bits[i].mask) == bits[i].value) << bits[i].bit;
	return result;
}

static pairs headers_for(const char *name, const struct layer_item *item)
{
	json *object = json_object_new_object();
	pairs headers = { 0 };

	json_add_text(object, "name", name);
	json_add_number(object, "size", item->size & INT64_MAX);
	json_add_number(object, "mode", go_mode(item->mode));
	json_add_text(object, "mtime", docker_time(item->modified % (INT64_C(1) << 36) * SECOND));
	json_add_text(object, "linkTarget", item->link);

	const char *text = json_line(memory, object);

	*PUSH(memory, headers) = (struct pair){ "X-Docker-Container-Path-Stat",
						base64_encode(memory, text, strlen(text),
							      sodium_base64_VARIANT_ORIGINAL) };
	return headers;
}

static const char *name_of(const struct copying *copying)
{
	return basename(arena_string(memory, copying->path));
}

/* So little fits in the pipe. */
static pairs describe(const struct copying *copying)
{
	struct layer_item top;

	relay_outputs[0] = copying->ends[1];

	const int status = run_in_guest(copying, GUEST_DESCRIBE, NULL, 0);

	fcntl(copying->ends[0], F_SETFL, O_NONBLOCK);
	if (status || !layer_read(memory, copying->ends[0], &top))
		explain(copying, status);
	return headers_for(name_of(copying), &top);
}

void api_describe_path(const struct api_call *call)
{
	const struct copying copying = begin(call);

	answer_with((struct answer){ MHD_HTTP_OK, .headers = describe(&copying) });
}

/* The guest's first item decides between an archive and a refusal, so the side runs the guest. */
void api_get_archive(const struct api_call *call)
{
	struct copying copying = begin(call);
	const char *name = name_of(&copying);
	struct layer_item top;
	struct problem problem;
	bool is_side;
	struct side *side = side_start(&is_side);

	close(copying.ends[!is_side]);
	if (is_side) {
		relay_outputs[0] = copying.ends[1];
		*side->words = (char)run_in_guest(&copying, GUEST_EXPORT, NULL, 0);
		_exit(0);
	}

	const bool is_found = layer_read(memory, copying.ends[0], &top);

	if (is_found)
		answer_begin((struct answer){ MHD_HTTP_OK, ANSWER_STREAM, "application/x-tar",
					      headers_for(name, &top), .signal = SIGPIPE });

	const bool is_whole =
		is_found &&
		writer_pack(copying.ends[0], streq(name, "/") || streq(name, "..") ? "." : name,
			    STDOUT_FILENO, &problem);

	close(copying.ends[0]);
	if (!side_await(side))
		die_of(&side->problem);
	if (!is_found)
		explain(&copying, *side->words);
	_exit(!is_whole || *side->words);
}

void api_put_archive(const struct api_call *call)
{
	struct copying copying = begin(call);
	bool is_side;
	struct side *side = side_start(&is_side);

	close(copying.ends[!is_side]);
	if (is_side)
		_exit(!tar_to_stream(STDIN_FILENO, copying.ends[1], &side->problem));
	dup2(copying.ends[0], STDIN_FILENO);
	close(copying.ends[0]);

	const int status = run_in_guest(&copying, GUEST_EXTRACT,
					call_flag(call, "noOverwriteDirNonDir") ? KEEP_KINDS : NULL,
					COMMAND_STDIN);

	/* It may be waiting for more of a body that nobody needs. */
	kill(side->process, SIGKILL);
	if (!side_await(side) && side->problem.code == ERROR_BAD_VALUE)
		die_of(&side->problem);
	if (status)
		explain(&copying, status);
	answer_status(MHD_HTTP_OK);
}
