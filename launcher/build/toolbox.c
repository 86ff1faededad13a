#include "launcher/build/toolbox.h"

#include "launcher/base/program.h"
#include "launcher/base/scratch.h"
#include "launcher/build/bases.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define TOOLS GUEST_DIR "/tools"
#define ROOTS TOOLS "/roots.pem"

static bool brings_roots;

static const char *output_of(const char *const *words, strings more, const char *needed)
{
	strings argv = program_words(words, NULL);

	EACH(word, more)
		strings_add(memory, &argv, *word);

	const struct program_result result = program_run(argv, (struct bytes){ 0 });

	if (result.status == STATUS_NOT_FOUND || !result.output.size)
		die(ERROR_CANNOT_RUN,
		    "this takes the program %s, which is not here; ask the administrator to "
		    "install it",
		    needed);
	return launcher_trim(result.output.data);
}

/* In the system's own places, since one elsewhere on PATH is often a script around it. */
static const char *system_program(const char *name)
{
	return output_of(WORDS("sh", "-c", "command -pv \"$0\" || command -v \"$0\"", name),
			 (strings){ 0 }, name);
}

/* From a path in the sandbox to one of this machine's. */
static pairs programs_of(enum tool tool)
{
	const char *const *names = tool == TOOL_CURL
					   ? WORDS("curl")
					   : WORDS("git", "sed", "basename", "uname", "mkdir");
	pairs files = { 0 };

	*PUSH(memory, files) = (struct pair){ "/bin/sh", "/bin/sh" };
	for (; *names; names++)
		*PUSH(memory, files) =
			(struct pair){ format(TOOLS "/%s", *names), system_program(*names) };
	if (tool == TOOL_CURL)
		return files;

	const char *own = output_of(WORDS(files.v[1].value, "--exec-path"), (strings){ 0 }, "git");

	for (names = WORDS("git-remote-http", "git-remote-https", "git-submodule", "git-sh-setup",
			   "git-sh-i18n");
	     *names; names++)
		*PUSH(memory, files) =
			(struct pair){ format(TOOLS "/%s", *names), format("%s/%s", own, *names) };
	return files;
}

/* ldd gives each as "NAME => PATH (ADDRESS)", and the loader as "PATH (ADDRESS)". */
static void add_libraries(pairs *files)
{
	strings programs = { 0 };

	EACH(file, *files)
		strings_add(memory, &programs, file->value);

	char *rest = arena_string(memory, output_of(WORDS("ldd"), programs, "ldd"));

	for (char *line; (line = strsep(&rest, "\n"));) {
		char *end = strstr(line, " (0x"), *arrow = strstr(line, " => ");

		if (!end || !strchr(line, '/'))
			continue;
		*end = 0;
		if (arrow)
			*arrow = 0;
		line += strspn(line, "\t ");

		const char *place = *line == '/' ? line : format(TOOLS "/%s", line);

		if (!*pairs_value(*files, place))
			*PUSH(memory, *files) = (struct pair){ place, arrow ? arrow + 4 : line };
	}
}

/* On `proxy`, every sandbox is given those that it needs. */
static void add_roots(const struct runner *runner, pairs *files)
{
	const char *const *path =
		WORDS(text_or_empty(launcher_variable("SSL_CERT_FILE")),
		      "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt");

	while (*path && access(*path, R_OK) < 0)
		path++;
	brings_roots = *path && !streq(runner->like.spec.network, network_names[NETWORK_PROXY]);
	if (brings_roots)
		*PUSH(memory, *files) = (struct pair){ ROOTS, *path };
}

static void place(struct runner *runner, const struct step *step, const struct layer_writer *writer,
		  bool is_written, variables secrets)
{
	const char *words[] = { "/", "", "" };
	struct task task = runner_guest_task(GUEST_PLACE, (strings){ words, ARRAY_LEN(words) });

	if (!is_written || !layer_write(writer, (struct layer_item){ LAYER_END }, -1))
		die_of(writer->problem);
	task.input = &writer->fd;
	task.secrets.secrets = secrets;
	runner_run(runner, step, task);
}

void toolbox_start(struct runner *runner, const struct step *step, enum tool tool)
{
	if (text_index(WORDS("", network_names[NETWORK_NONE]), runner->like.spec.network) >= 0) {
		struct problem problem;

		problem_set(&problem, ERROR_NETWORK_NOT_ALLOWED,
			    "this takes a network; leave out --network none, or choose a profile "
			    "that has one");
		runner_refuse(step->line, &problem);
	}

	const struct start_image image = bases_find_any(runner, step->line);
	OWNED_FD int stream = scratch_file();
	const struct layer_writer writer = { stream, .problem = &(struct problem){ 0 } };
	pairs files = programs_of(tool);
	bool ok = layer_write(
		&writer,
		(struct layer_item){ LAYER_MEMBER, S_IFDIR | 0755, .path = TOOLBOX_WORKDIR }, -1);

	add_libraries(&files);
	add_roots(runner, &files);
	EACH(file, files) {
		OWNED_FD int fd = open(file->value, O_RDONLY | O_CLOEXEC);
		struct stat st;

		if (fstat(fd, &st) < 0)
			die(ERROR_CANNOT_RUN,
			    "cannot read %.300s; ask the administrator to install it", file->value);
		ok = ok && layer_write(&writer,
				       (struct layer_item){ LAYER_MEMBER, S_IFREG | 0755,
							    .size = (uint64_t)st.st_size,
							    .path = file->name },
				       fd);
	}
	runner_start(runner, step, &image, (struct outfit){ OUTFIT_ONLINE });
	place(runner, step, &writer, ok, (variables){ 0 });
}

struct task toolbox_task(strings argv)
{
	strings words = program_words(
		WORDS("PATH=" TOOLS, "LD_LIBRARY_PATH=" TOOLS, "GIT_EXEC_PATH=" TOOLS,
		      "HOME=" TOOLS, "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C"),
		brings_roots ? WORDS("CURL_CA_BUNDLE=" ROOTS, "GIT_SSL_CAINFO=" ROOTS) : NULL);

	strings_add(memory, &words, STEP_PROGRAM);
	EACH(word, argv)
		strings_add(memory, &words, *word);

	struct task task = runner_guest_task(GUEST_STEP, words);

	task.command.workdir = TOOLBOX_WORKDIR;
	return task;
}

void toolbox_write(struct runner *runner, const struct step *step, const char *path,
		   const char *text, variables secrets)
{
	OWNED_FD int stream = memfd_create("stream", MFD_CLOEXEC);
	const struct layer_writer writer = { stream, .problem = &(struct problem){ 0 } };
	const struct layer_item item = { LAYER_MEMBER, S_IFREG | 0600, .size = strlen(text),
					 .path = path };

	place(runner, step, &writer,
	      layer_write(&writer, item, -1) && layer_write_bytes(&writer, text, item.size),
	      secrets);
}
