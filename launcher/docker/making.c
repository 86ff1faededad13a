/* From the options of a run or a create to its first sandbox. */
#include "launcher/docker/description.h"
#include "launcher/docker/run_options.h"
#include "launcher/ports/submit.h"
#include "launcher/requests/image_settings.h"
#include "launcher/settings/tmpfs.h"
#include "launcher/streams/signals.h"

#include <errno.h>
#include <fcntl.h>

static const char *cidfile;

/* As in Docker, it is made first, and never replaced. */
static void create_cidfile(const char *path)
{
	OWNED_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	if (fd < 0)
		die(ERROR_BAD_USAGE,
		    "cannot make the container ID file %.300s: %s; remove it, or name another",
		    path, strerror(errno));
	cidfile = path;
}

static void fill_cidfile(const struct sandbox_info *sandbox)
{
	OWNED_FD int fd = cidfile ? open(cidfile, O_WRONLY | O_CLOEXEC) : -1;

	if (cidfile &&
	    (errno = -fd_write_all(fd, container_id_of(sandbox), strlen(container_id_of(sandbox)))))
		text_say("warning: cannot write %.300s: %s; the ID is %s", cidfile, strerror(errno),
			 container_id_of(sandbox));
	cidfile = NULL;
}

static const struct profile *complete(struct docker_run *run, const struct view *view)
{
	struct request *request = &run->request;
	const struct profile *profile = view_profile(view, request->spec.profile);
	struct problem problem;

	if (profile && profile->pull && run->never_pulls &&
	    !docker_has_image(request->spec.image, &problem) && problem.code == ERROR_IMAGE_MISSING)
		die(ERROR_IMAGE_MISSING, "No such image: %.300s; leave out --pull never",
		    request->spec.image);

	json *settings = profile ? image_settings_of(&request->spec, view) : NULL;

	if (profile)
		docker_run_fit(run, &view->caller, profile, settings);
	mounts_resolve(&run->mounts, view, profile, request);
	if (profile)
		image_settings_apply(request, profile, settings);
	supervision_resolve(&run->supervision, settings, request);
	/* Held by the sandbox, so that a later exec has them too. */
	request->spec.env = docker_env_resolve(&run->env);
	request->command.flags = stream_flags(run->interactive, run->tty);
	return profile;
}

/* Its name and its host's name must last through its runs, so they cannot be a sandbox's ID. */
static void keep(struct request *request)
{
	struct spec_options *options = &request->spec.options;

	options->kept = random_id();
	if (!*request->name)
		request->name = format("%.12s", options->kept);
	if (!options->hostname)
		options->hostname = format("%.12s", options->kept);
}

/* Whether it is more than one command that ends with its client. */
static bool needs_main_job(const struct docker_run *run)
{
	const struct spec_options *options = &run->request.spec.options;

	return run->detach || !run->passes_signals || options->kept ||
	       options->supervision.restart || run->request.command.check.n;
}

/* The broker knows a container by its first name, and may have this one for another. */
static void choose_name(struct docker_run *run)
{
	const char *name = run->request.name;
	const containers all = *name && extras_have_names() ? own_containers() : (containers){ 0 };

	container_check_name(all, name);
	run->request.name = container_name_for_broker(all, name, random_id());
	if (streq(run->request.name, name))
		return;
	run->extras.name = name;
	EACH(join, run->request.spec.options.joins)
		strings_add_once(memory, &join->aliases, name);
}

static bool has_fixed_port(routes ports)
{
	EACH(route, ports)
		if (route->local)
			return true;
	return false;
}

/* For a later start. Returns the values that were left out, and that nobody can give again. */
static pairs describe(struct docker_run *run, const struct profile *profile)
{
	struct request *request = &run->request;
	pairs left_out = { 0 };

	if (request->spec.options.kept)
		request->description = description_make(request, profile, &left_out);
	else if (profile && run->is_from_api)
		run->extras.description = description_make(request, profile, &(pairs){ 0 });
	/* Compose makes a container while the one that it replaces still has the port. */
	run->extras.ports_are_closed =
		run->is_from_api && has_fixed_port(request->spec.options.ports);
	return run->is_from_api ? left_out : description_nameless(left_out);
}

static const struct extras *extras_to_write;

static void note_sandbox(const struct sandbox_info *sandbox)
{
	fill_cidfile(sandbox);
	if (extras_to_write)
		extras_write(container_id_of(sandbox), *extras_to_write);
}

struct outcome container_make(struct docker_run *run, bool is_only_created)
{
	struct request *request = &run->request;
	struct outcome outcome;

	signals_catch(NULL);
	if (!client_view(own_client(), "", &run->view, &outcome.problem))
		die_of(&outcome.problem);

	const struct profile *profile = complete(run, &run->view);

	choose_name(run);
	if (profile && profile->stopped.count && !run->removes) {
		keep(request);
		submit_leaves_spares = false;
	} else {
		tmpfs_fit_spares(&request->spec, &run->view);
	}

	const pairs left_out = describe(run, profile);

	if (is_only_created || needs_main_job(run)) {
		request->operation = OP_START;
		request->command.flags |= COMMAND_MAIN | COMMAND_DETACH;
	}
	if (profile && request->spec.narrowed.n)
		text_say("narrowed to profile '%s': %s", profile->name,
			 strings_join(memory, request->spec.narrowed, "; "));
	if (run->cidfile)
		create_cidfile(run->cidfile);
	if (request->operation == OP_START && !run->detach)
		created_hold(request, profile);
	ports_are_announced = false;
	submit_on_sandbox = note_sandbox;
	extras_to_write = run->is_from_api || run->extras.name ? &run->extras : NULL;

	bool made = (run->extras.ports_are_closed ? ports_submit_closed
						  : ports_submit)(request, &run->view, &outcome);

	if (cidfile)
		unlink(cidfile);
	if (made) {
		stopped_keep_values(container_id_of(&outcome.sandbox), profile, left_out);
		return outcome;
	}
	created_forget(&request->spec.options);
	die_of(&outcome.problem);
}
