#include "launcher/build/runner.h"

#include "common/hash.h"
#include "launcher/base/routes.h"
#include "launcher/base/scratch.h"
#include "launcher/build/step_output.h"
#include "launcher/requests/own_client.h"
#include "launcher/requests/slurm.h"
#include "launcher/requests/submit.h"
#include "launcher/streams/signals.h"
#include "model/limits.h"
#include "policy/judge.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

/* In case nothing of ours is left to stop it. */
#define IDLE (10 * MINUTE)
#define STOP_TIMEOUT (3 * MINUTE)
#define SHOWN_OF_A_LOG (64 * KIB)

void runner_await_stop(struct runner *runner)
{
	struct frame frame = { 0 };
	struct problem problem;
	bool ok = true;

	while (runner->stopping >= 0 && ok && frame.type != FRAME_DONE)
		ok = client_next(own_client(), runner->stopping, STOP_TIMEOUT, &frame, &problem);
	if (!ok)
		text_say("warning: %s", problem_text(&problem));
	fd_drop(&runner->stopping);
}

void runner_stop(struct runner *runner)
{
	const char *name = runner->names[0];

	runner_await_stop(runner);
	runner->names[0] = runner->names[1];
	runner->names[1] = name;
	/* If there is no broker, the next request says so. */
	runner->stopping =
		client_send(own_client(), &(struct message){ OP_STOP, .stop = { getuid(), name } },
			    &(struct problem){ 0 });
}

/* It waits for us to end, however we do, and then stops any sandbox that we have left. */
static void start_caretaker(struct runner *runner)
{
	int ends[2];
	pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();

	if (child < 0)
		die(ERROR_CANNOT_RUN, "cannot start the build: %s; try again", strerror(errno));
	close(ends[child != 0 ? 0 : 1]);
	if (child)
		return;
	setsid();
	while (read(ends[0], &(char){ 0 }, 1) < 0 && errno == EINTR)
		continue;
	runner_stop(runner);
	runner_stop(runner);
	runner_await_stop(runner);
	_exit(0);
}

static _Noreturn void refuse_profile(struct request request)
{
	struct outcome outcome;

	/* It names no image, and is sent for the broker's own words and its record. */
	request.spec.options.is_build_step = true;
	if (!submit_request(&request, NULL, NULL, &outcome))
		die_of(&outcome.problem);
	die(ERROR_POLICY_CHANGED, "the policy has just changed; try again");
}

void runner_prepare(struct runner *runner, struct request like)
{
	struct problem problem;

	*runner = (struct runner){
		.like = like, .failure = ERROR_BUILD_FAILED, .log = -1, .stopping = -1
	};
	if (!client_view(own_client(), "", &runner->view, &problem))
		die_of(&problem);

	const struct profile *profile = view_profile(&runner->view, like.spec.profile);

	if (!profile || !profile->own_images.count)
		refuse_profile(like);
	if (profile->read_only_root)
		die(ERROR_ROOT_NOT_WRITABLE,
		    "profile '%s' has a read-only root, so no image can be made or read; choose "
		    "another",
		    profile->name);
	runner->profile = profile;
	if (!*like.spec.network && profile_way_out(profile))
		runner->like.spec.network = profile_way_out(profile);
}

void runner_prepare_plain(struct runner *runner)
{
	struct request like = request_new(OP_START);

	like.spec.profile = own_profile();
	runner_prepare(runner, like);
}

void runner_open(struct runner *runner)
{
	const char *name = format("build-%d-%jd", getpid(), (intmax_t)(clock_wall() % 1000000));

	if (runner->opener == getpid())
		return;
	runner->opener = getpid();
	runner->names[0] = format("%sa", name);
	runner->names[1] = format("%sb", name);
	runner->stopping = -1;
	start_caretaker(runner);
	signals_catch(NULL);
}

static const char *place_of(size_t line)
{
	return line ? format("%.200s: line %zu: ", dockerfile_name, line) : "";
}

void runner_refuse(size_t line, const struct problem *problem)
{
	struct problem worded;

	problem_set(&worded, problem->code, "%s%s", place_of(line), problem->message);
	memcpy(worded.rule, problem->rule, sizeof worded.rule);
	die_of(&worded);
}

static bool is_unlisted(const struct profile *profile, const struct variable *variable)
{
	return variable->value && profile->unlisted == UNLISTED_DENY &&
	       profile_variable_kind(profile, variable->name) == VARIABLE_DROPPED;
}

void runner_check_values(struct runner *runner, const struct start_image *start_image,
			 variables env, pairs arguments)
{
	struct request request = runner->like;
	struct outcome outcome;
	bool is_refused = false;

	request.operation = OP_RUN;
	request.command.entrypoint = GUEST_PROGRAM; /* should it run after all, that does nothing */
	request.spec.image = start_image->image.name;
	request.command.env = env;
	EACH(argument, arguments)
		strings_add(memory, &request.command.argv,
			    format("%s=%s", argument->name, argument->value));
	EACH(variable, env)
		is_refused |= is_unlisted(runner->profile, variable);

	const pairs held = held_values_of_caller(runner->profile, &request);

	EACH(pair, held)
		is_refused |= policy_request_carries(runner->profile, &request, pair->value);
	if (!is_refused)
		return;
	/* It fails the launcher's check too, and so is sent only for its record. */
	if (submit_request(&request, &runner->view, NULL, &outcome))
		die(ERROR_POLICY_CHANGED, "the policy has just changed; try again");
	die_of(&outcome.problem);
}

/* With no view, so that no name is looked up again. */
static bool start_when_there_is_room(struct runner *runner, const struct request *request,
				     struct outcome *outcome)
{
	if (!runner->has_room_for_two)
		runner_await_stop(runner);
	if (submit_request(request, NULL, NULL, outcome))
		return true;
	if (runner->stopping < 0 || (outcome->problem.code != ERROR_QUOTA_EXCEEDED &&
				     outcome->problem.code != ERROR_HOST_QUOTA_EXCEEDED))
		return false;
	runner->has_room_for_two = false;
	return start_when_there_is_room(runner, request, outcome);
}

void runner_start(struct runner *runner, const struct step *step,
		  const struct start_image *start_image, struct outfit outfit)
{
	struct request request = runner->like;
	uint64_t idle = runner->profile->limits[LIMIT_IDLE];
	struct outcome outcome;

	request.operation = OP_START;
	request.name = runner->names[0];
	request.spec.identity = profile_remapped_identity(runner->profile);
	if (!request.spec.identity)
		request.spec.identity = identity_names[IDENTITY_ROOT]; /* for the refusal */
	/* A step that needs no network has none, if the profile offers that. */
	if (outfit.network == OUTFIT_OFFLINE ||
	    (outfit.network == OUTFIT_ANY_NETWORK &&
	     profile_offers_network(runner->profile, NETWORK_NONE)))
		request.spec.network = network_names[NETWORK_NONE];
	request.spec.image = start_image->image.name;
	request.spec.limits[LIMIT_IDLE] = idle && idle < IDLE ? idle : IDLE;
	request.spec.labels = (pairs){ 0 };
	request.spec.mounts = outfit.volumes;
	request.spec.options =
		(struct spec_options){ start_image->image.base,
				       .allocation = runner->like.spec.options.allocation,
				       .is_build_step = true };
	if (!start_when_there_is_room(runner, &request, &outcome))
		runner_refuse(step->line, &outcome.problem);
	if (!streq(hash_digits(outcome.sandbox.image_id), start_image->id))
		die(ERROR_BUILD_FAILED, "%.300s has changed meanwhile; try again",
		    start_image->image.name);
}

static void show_log(int log)
{
	off_t size = lseek(log, 0, SEEK_END), from = size - number_min(size, SHOWN_OF_A_LOG);
	char *text = arena_alloc(memory, SHOWN_OF_A_LOG);
	ssize_t n = pread(log, text, SHOWN_OF_A_LOG, from);

	if (from)
		text_say("the first %jd bytes of the output are left out; build without -q to see "
			 "all",
			 (intmax_t)from);
	fd_write_all(STDERR_FILENO, text, n > 0 ? (size_t)n : 0);
}

static _Noreturn void fail_step(struct runner *runner, const struct step *step,
				const struct outcome *outcome)
{
	runner_stop(runner);
	runner_await_stop(runner);
	if (ending_signal)
		launcher_finish(STATUS_SIGNALLED + ending_signal);
	if (step_output_advice())
		strings_add(memory, &problem_advice, step_output_advice());
	failure_status = 1;
	die(runner->failure, "%s%.200s %s; see above for why", place_of(step->line),
	    step->shown ? step->shown : "the step",
	    outcome->report.timed_out
		    ? "ran into its time limit, which is at most the profile's limits.timeout"
		    : format("failed with status %u", outcome->report.status));
}

struct task runner_guest_task(const char *word, strings more)
{
	struct task task = { { .workdir = "/" } };

	strings_add(memory, &task.command.argv, GUEST_PROGRAM);
	strings_add(memory, &task.command.argv, word);
	EACH(other, more)
		strings_add(memory, &task.command.argv, *other);
	return task;
}

void runner_run(struct runner *runner, const struct step *step, struct task task)
{
	const int shown = runner->log >= 0 ? runner->log : STDERR_FILENO;
	const struct output_tap *tap =
		step_output_begin(step, shown, runner->log >= 0 ? NULL : runner->company);
	struct request request = request_new(OP_EXEC);
	const bool needs_view = task.command.env.n;
	struct outcome outcome;
	struct view view;

	request.name = runner->names[0];
	request.command = task.command;
	request.protection = task.secrets;
	request.command.timeout = runner->like.command.timeout;
	if (task.input && lseek(*task.input, 0, SEEK_SET) == 0 &&
	    dup2(*task.input, STDIN_FILENO) >= 0)
		request.command.flags |= COMMAND_STDIN;
	if (runner->log >= 0 && ftruncate(runner->log, 0) == 0)
		lseek(runner->log, 0, SEEK_SET);
	relay_outputs[1] = shown;
	relay_outputs[0] = task.output ? *task.output : shown;

	/* An image is the same whoever builds it. */
	const mode_t own_mask = umask(022);

	if ((needs_view && !client_view(own_client(), runner->names[0], &view, &outcome.problem)) ||
	    !submit_request(&request, needs_view ? &view : NULL, task.output ? NULL : tap,
			    &outcome))
		runner_refuse(step->line, &outcome.problem);
	umask(own_mask);
	step_output_end();

	const strings remarks = outcome_remarks(&outcome, true);

	if (outcome.report.status && runner->log >= 0 && !ending_signal)
		show_log(runner->log);
	EACH(remark, remarks)
		text_say("%s", *remark);
	if (outcome.report.status || ending_signal)
		fail_step(runner, step, &outcome);
}

int runner_gather(struct runner *runner, const struct step *step, struct selection selection)
{
	struct task task = runner_guest_task(GUEST_GATHER, selection_words(memory, &selection));
	const int stream = scratch_file();

	task.output = &stream;
	runner_run(runner, step, task);
	return stream;
}
