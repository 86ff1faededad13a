/*
 * Each cleaner has a file among the containers' extras, which it keeps locked for as long as it
 * takes clients.
 */
#include "common/hash.h"
#include "launcher/api/cleaner.h"
#include "launcher/base/docker_words.h"
#include "launcher/build/recipe.h"
#include "launcher/docker/extras.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>

#define SUFFIX ".cleaner"
#define RYUK_PORT 8080
/* As Ryuk has them. */
#define USUAL_PATIENCE MINUTE
#define USUAL_GRACE (10 * SECOND)

bool cleaner_is_image(const char *name)
{
	const char *found = strstr(name, "testcontainers/ryuk");

	return found && (found == name || found[-1] == '/') &&
	       strchr(":@", found[strlen("testcontainers/ryuk")]);
}

static const char *image_id(void)
{
	char *hash = arena_alloc(memory, HASH_TEXT_SIZE);

	hash_text(CLEANER_LOG, strlen(CLEANER_LOG), hash);
	return hash;
}

json *cleaner_image(const char *name)
{
	json *object = json_object_new_object();

	json_add_text(object, "Id", image_id());
	json_add_text(json_add_array(object, "RepoTags"), NULL, name);
	json_add_text(object, "Os", "linux");
	json_add_text(object, "Architecture", recipe_architecture());
	json_add_object(json_add_object(json_add_object(object, "Config"), "ExposedPorts"),
			format("%d/tcp", RYUK_PORT));
	return object;
}

static const char *file_of(const char *id)
{
	return format("%s" SUFFIX, id);
}

/* 0 if it has none. */
static pid_t process_of(const char *id)
{
	OWNED_FD int file = extras_open(file_of(id), O_RDWR);
	struct flock lock = { F_WRLCK };

	return fcntl(file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

bool cleaner_has_id(const char *id)
{
	return process_of(id) > 0;
}

static struct container as_container(const char *id, json *note)
{
	json *labels = json_member(note, "Labels", json_type_object);
	const strings keys = template_keys(labels);
	struct container container = { id, CONTAINER_RUNNING, json_member_number(note, "Created"),
				       .brokers_name = "" };
	struct spec *spec = &container.info.spec;

	container.info = (struct sandbox_info){ id, json_member_text(note, "Name"), .image = "",
						image_id(), .created = container.created };
	*spec = (struct spec){ "", json_member_text(note, "Image"), "", .network = NETWORK_BRIDGE };
	*PUSH(memory, spec->options.ports) =
		(struct route){ NULL, (uint32_t)json_member_number(note, "Port"), RYUK_PORT };
	EACH(key, keys)
		*PUSH(memory, spec->labels) = (struct pair){ *key, json_member_text(labels, *key) };
	return container;
}

containers cleaners_list(void)
{
	const strings files = extras_files();
	containers all = { 0 };

	EACH(file, files) {
		const char *id = arena_copy(memory, *file, strcspn(*file, "."));
		size_t size = 0;
		const char *text = text_ends_with(*file, SUFFIX) && cleaner_has_id(id)
					   ? launcher_read_file(extras_path(*file), 4 * MIB, &size)
					   : NULL;

		if (text)
			*PUSH(memory, all) = as_container(id, json_parse(text, size));
	}
	return all;
}

bool cleaner_end(const struct container *container)
{
	const pid_t process = container_is_cleaner(container) ? process_of(container->id) : 0;

	if (process > 0) {
		kill(process, SIGTERM);
		unlink(extras_path(file_of(container->id)));
	}
	return container_is_cleaner(container);
}

static int64_t time_in(json *body, const char *variable, int64_t usual)
{
	const strings env = json_member_texts(memory, body, "Env");
	uint64_t nanoseconds;

	EACH(entry, env)
		if (text_after(*entry, variable) &&
		    docker_duration(text_after(*entry, variable), &nanoseconds))
			return (int64_t)(nanoseconds / 1000000);
	return usual;
}

/* It keeps nothing of the worker's but the listeners. Its stdout closes once it has the lock. */
static _Noreturn void become_cleaner(const char *id, json *body, listeners all, int ready)
{
	const int nothing = open("/dev/null", O_RDWR);
	int next = STDERR_FILENO + 1;

	setsid();
	dup2(ready, STDOUT_FILENO);
	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDERR_FILENO);
	/* They were opened last, so none has one of these numbers. */
	EACH(listener, all)
		listener->fd = dup2(listener->fd, next++);
	close_range((unsigned)next, ~0U, 0);
	take_failure = NULL;
	complaints_are_failures = false;
	fcntl(extras_open(file_of(id), O_RDWR), F_SETLK, &(struct flock){ F_WRLCK });
	dup2(STDERR_FILENO, STDOUT_FILENO);

	const cleaning_list wishes =
		cleaning_listen(all, time_in(body, "RYUK_CONNECTION_TIMEOUT=", USUAL_PATIENCE),
				time_in(body, "RYUK_RECONNECTION_TIMEOUT=", USUAL_GRACE));

	unlink(extras_path(file_of(id)));
	listeners_close(all);
	cleaning_remove(wishes);
	_exit(0);
}

const char *cleaner_start(const char *name, json *body)
{
	const char *id = random_id();
	OWNED_FD int file = extras_open(file_of(id), O_WRONLY | O_CREAT),
		     directory = extras_open(".", O_RDONLY);
	struct route route = { .port = RYUK_PORT };
	json *note = json_object_new_object();
	int ends[2];

	/* The processes of one test run share a cleaner, and find that out by its name. */
	flock(directory, LOCK_EX);
	container_check_name(cleaners_list(), name);

	const listeners all = listeners_open((routes){ &route, 1 });

	json_add_text(note, "Name", *name ? name : format("%.12s", id));
	json_add_text(note, "Image", json_member_text(body, "Image"));
	json_object_object_add(note, "Labels",
			       json_object_get(json_member(body, "Labels", json_type_object)));
	json_add_number(note, "Created", (uint64_t)clock_wall());
	json_add_number(note, "Port", route.local);

	const char *text = json_line(memory, note);
	const pid_t child =
		(errno = -fd_write_all(file, text, strlen(text))) || pipe2(ends, O_CLOEXEC) < 0
			? -1
			: fork();

	if (child < 0)
		die(ERROR_CANNOT_RUN,
		    "cannot start the cleaner: %s; make room in your home, or set "
		    "TESTCONTAINERS_RYUK_DISABLED=true",
		    strerror(errno));
	if (child == 0)
		become_cleaner(id, body, all, ends[1]);
	close(ends[1]);
	(void)!read(ends[0], &(char){ 0 }, 1);
	return id;
}
