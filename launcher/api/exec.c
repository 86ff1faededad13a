/* A command in a container that runs. */
#include "launcher/api/cleaner.h"
#include "launcher/api/execs.h"
#include "launcher/api/handlers.h"
#include "launcher/api/settings.h"
#include "launcher/streams/signals.h"

#include <signal.h>
#include <stdio.h>

struct exec_settings {
	struct command command;
	const char *user; /* or NULL */
	bool tty, takes_input, hides[2];
	struct winsize console;
};

static struct exec_settings read_settings(json *body)
{
	const struct fields_of fields = { body, "" };
	struct exec_settings settings = { { field_texts(fields, "Cmd") } };

	settings.command.env = settings_variables(fields);
	settings.command.workdir = field_text(fields, "WorkingDir");
	settings.user = field_text(fields, "User");
	settings.user = *settings.user ? settings.user : NULL;
	settings.tty = field_flag(fields, "Tty");
	settings.takes_input = field_flag(fields, "AttachStdin");
	settings.hides[0] = !field_flag(fields, "AttachStdout");
	settings.hides[1] = !field_flag(fields, "AttachStderr");
	settings.console = field_size(fields, "ConsoleSize");
	/* The first two belong to the start, and clients watch for the keys themselves. */
	fields_pass_over(fields, WORDS("Detach", "Container", "DetachKeys"));
	fields_finish(fields);
	if (!settings.command.argv.n)
		die(ERROR_NO_COMMAND, "No exec command specified; give one as Cmd");
	return settings;
}

void api_exec_create(const struct api_call *call)
{
	json *body = call_body(), *object = json_object_new_object();
	const char *text = arena_string(
		memory, json_object_to_json_string_ext(body, JSON_C_TO_STRING_NOSLASHESCAPE));
	const struct exec_settings settings = read_settings(body);
	const struct container *container = api_container_briefly(call->name);

	api_need_running(container);

	struct exec *exec = exec_new((struct bytes){ text, (uint32_t)strlen(text) });

	snprintf(exec->container, sizeof exec->container, "%s", container->id);
	exec->tty = settings.tty;
	exec->takes_input = settings.takes_input;
	memcpy(exec->hides, settings.hides, sizeof exec->hides);
	exec->console = settings.console;
	exec->state = EXEC_WAITING;
	json_add_text(object, "Id", exec->id);
	answer_json(MHD_HTTP_CREATED, object);
}

static struct exec *running;

/* Clients ask for the status as soon as the stream ends. */
static void note_end(uint32_t status)
{
	running->status = status;
	running->state = EXEC_ENDED;
}

/* As in Docker, it comes as output: clients do not show why an upgrade was refused. */
static void take_problem(const struct problem *problem)
{
	text_say("%s", problem_text(problem));
	EACH(line, problem_advice)
		text_say("%s", *line);
	note_end(STATUS_REFUSED);
	/* A client that will not see those words gets a stream that was cut. */
	_exit(running->hides[1]);
}

static const char *job_of(const struct exec *exec)
{
	return format("exec-%.12s", exec->id);
}

static _Noreturn void start_detached(struct request *request, const char *user)
{
	request->command.flags = (request->command.flags & COMMAND_TTY) | COMMAND_DETACH;
	request->command.job = job_of(running);
	running->status = (uint32_t)container_exec(request, user);
	running->state = running->status ? EXEC_ENDED : EXEC_DETACHED;
	if (running->status)
		answer_words(MHD_HTTP_BAD_REQUEST, strings_join(memory, answer_take_said(), "\n"));
	answer_status(MHD_HTTP_OK);
}

void api_exec_start(const struct api_call *call)
{
	const struct fields_of start = { call_body(), "" };
	const bool is_detached = field_flag(start, "Detach"), is_raw = field_flag(start, "Tty");
	const struct winsize console = field_size(start, "ConsoleSize");

	answer_subject = NULL;

	const struct bytes body = exec_take(running = exec_named(call->name));
	const struct exec_settings settings =
		read_settings(call_parse(body.data, body.size, "the command"));
	struct answer answer = api_stream_answer(call, ANSWER_TAKEOVER, is_raw);
	struct request request = request_new(OP_EXEC);

	request.name = running->container;
	request.command = settings.command;
	request.command.flags = stream_flags(settings.takes_input, settings.tty);
	if (console.ws_row)
		running->console = console;
	terminal_elsewhere = &running->console;
	if (is_detached)
		start_detached(&request, settings.user);
	memcpy(answer.hides, settings.hides, sizeof answer.hides);
	answer.signal = settings.tty ? SIGHUP : 0;
	answer_open_streams(settings.takes_input);
	answer_begin(answer);
	take_failure = take_problem;
	/* Testcontainers takes that status to mean an image with no shell. */
	note_end(cleaner_has_id(request.name) ? STATUS_NOT_FOUND
					      : (uint32_t)container_exec(&request, settings.user));
}

void api_exec_resize(const struct api_call *call)
{
	struct exec *exec = exec_named(call->name);

	exec->console = (struct winsize){ (uint16_t)call_count(call, "h"),
					  (uint16_t)call_count(call, "w") };
	if (exec->state == EXEC_RUNNING && exec->worker)
		kill(exec->worker, SIGWINCH);
	answer_status(MHD_HTTP_OK);
}

/* Only the guest knows how a detached one is doing. One that it has forgotten has ended. */
static void ask_guest(struct exec *exec)
{
	const struct container *container = container_to_end(exec->container);
	job_infos jobs = { 0 };
	struct problem problem;

	if (container && container_is_live(container) &&
	    !job_list(exec->container, &jobs, &problem))
		die_of(&problem);
	exec->status = STATUS_UNKNOWN;
	EACH(job, jobs) {
		if (streq(job->name, job_of(exec)) && !job->has_ended)
			return;
		if (streq(job->name, job_of(exec)))
			exec->status = job->status;
	}
	exec->state = EXEC_ENDED;
}

void api_exec_inspect(const struct api_call *call)
{
	struct exec *exec = exec_named(call->name);
	json *object = json_object_new_object();

	if (exec->state == EXEC_DETACHED)
		ask_guest(exec);

	const enum exec_state state = exec->state;

	json_add_text(object, "ID", exec->id);
	json_add_text(object, "ContainerID", exec->container);
	json_add_bool(object, "Running", state == EXEC_RUNNING || state == EXEC_DETACHED);
	json_object_object_add(object, "ExitCode",
			       state == EXEC_ENDED ? json_object_new_int64(exec->status) : NULL);
	json_add_bool(json_add_object(object, "ProcessConfig"), "tty", exec->tty);
	json_add_bool(object, "OpenStdin", exec->takes_input);
	json_add_bool(object, "OpenStdout", !exec->hides[0]);
	json_add_bool(object, "OpenStderr", !exec->hides[1]);
	json_add_bool(object, "CanRemove", false);
	json_add_text(object, "DetachKeys", "");
	json_add_number(object, "Pid", 0);
	answer_json(MHD_HTTP_OK, object);
}
