#include "launcher/agents/preparation.h"

#include "launcher/build/build.h"
#include "launcher/options/workspace.h"
#include "launcher/requests/images.h"
#include "launcher/requests/own_client.h"
#include "launcher/requests/remedies.h"
#include "launcher/requests/user.h"

#include <sys/wait.h>

#define SHIPPED_PROFILE "agents"

const char *agent_profile(const struct agent *agent, const struct view *view)
{
	EACH(grant, view->policy.grants)
		EACH(name, grant->profiles)
			if (agent->key && view_profile(view, *name) &&
			    held_named(view_profile(view, *name)->held, agent->key))
				return *name;
	return view_profile(view, SHIPPED_PROFILE) ? SHIPPED_PROFILE : "";
}

static bool has_image(const struct view *view, const char *profile, const char *name)
{
	const struct image_request request = { profile, name };

	return image_ask(own_image_prefer(request, view), false, &(struct image_facts){ 0 },
			 &(struct problem){ 0 });
}

/* A file that holds only the key's placeholder is no login. */
static const char *login_file(const struct agent *agent, const struct view *view,
			      const struct profile *profile, const struct plan *plan)
{
	const char *root = workspace_root(profile, &view->caller, plan->mounts.workspace_root);
	const char *path = format("%s/home/%s", workspace_directory(root, plan->mounts.workspace),
				  text_or_empty(agent->login));
	const char *text = agent->login ? launcher_read_file(path, MIB, &(size_t){ 0 }) : NULL;

	return text && !strstr(text, PLACEHOLDER_MARK) ? path : NULL;
}

static void check_policy(const struct agent *agent, const struct view *view,
			 const struct plan *plan, struct needs needs)
{
	struct plan trial = *plan;

	trial.mounts.dry_run = true;
	if (needs.builds) {
		needs.images = agent->build.images;
		needs.downloads = agent->build.egress;
		/* An image of the user's own counts as the one that it is built from. */
		trial.request.spec.image = needs.images.n ? needs.images.v[0] : agent->image;
	}
	plan_resolve(&trial, view);
	own_image_resolve(&trial.request.spec, view);

	const struct remedies remedies = remedies_with(view, &trial.request, &needs);
	const struct profile *profile = view_profile(view, plan->request.spec.profile);

	if (!remedies.lines.n)
		return;
	problem_advice = remedies_text(&remedies);
	if (needs.held && strings_have(profile->credentials, needs.held))
		strings_add(memory, &problem_advice,
			    format("and takes %s out of env.credentials", needs.held));
	die(ERROR_AGENT_NOT_ALLOWED,
	    "profile '%s' lacks what %s needs; have it added, or the profile '" SHIPPED_PROFILE
	    "' granted from the shipped policy",
	    profile->name, agent->name);
}

static void check_key(const struct agent *agent, const struct profile *profile,
		      const struct plan *plan)
{
	const variables found = forward_resolve(&plan->forwarding);

	EACH(variable, found)
		if (streq(variable->name, agent->key) && !*text_or_empty(variable->value) &&
		    !*held_named(profile->held, agent->key)->source)
			die(ERROR_NO_KEY,
			    "%s has no value; set it in your shell or in %s, where the sandbox "
			    "will "
			    "not see it; or give --login to use a subscription, which it will see",
			    agent->key, forward_dotenv_path(&plan->forwarding));
}

/* In a process of its own, since a build takes over our streams. */
static void build(const struct agent *agent, const struct plan *plan, bool anew)
{
	struct build image = { request_new(OP_START), .text = agent->build.dockerfile,
			       .without_cache = anew };
	int status = 0;

	image.like.spec.profile = plan->request.spec.profile;
	strings_add(memory, &image.names, agent->image);
	text_say("building the image %s; later starts use it, until you give --rebuild",
		 agent->image);

	const pid_t builder = fork();

	if (builder == 0) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		build_image(&image);
		launcher_finish(0);
	}
	if (builder < 0 || waitpid(builder, &status, 0) < 0 || status)
		die(ERROR_BUILD_FAILED,
		    "%s has no image; mend what stopped the build, or give --image", agent->name);
}

void agent_prepare(const struct agent *agent, struct agent_wishes wishes, const struct view *view,
		   struct plan *plan)
{
	struct spec_request *spec = &plan->request.spec;
	const struct profile *profile = view_profile(view, spec->profile);
	struct needs needs = { wishes.logs_in ? NULL : agent->key, agent->hosts };
	bool is_asked_for = false;

	spec->image = wishes.image ? wishes.image : agent->image;
	/* The broker says why, and records it. */
	if (!profile)
		return;
	if (!*spec->identity && profile_offers_identity(profile, IDENTITY_CALLER))
		spec->identity = identity_names[IDENTITY_CALLER];
	if (!*spec->network && agent->hosts.n)
		spec->network = network_names[NETWORK_PROXY];
	EACH(variable, plan->forwarding.asked)
		is_asked_for |= streq(variable->name, text_or_empty(needs.held));
	if (needs.held && !is_asked_for)
		forward_add(&plan->forwarding, needs.held, NULL, SOURCE_ARGUMENT);
	needs.builds = !wishes.image && agent->build.dockerfile &&
		       (wishes.rebuilds || !has_image(view, spec->profile, agent->image));
	check_policy(agent, view, plan, needs);
	if (needs.held)
		check_key(agent, profile, plan);

	const char *login = login_file(agent, view, profile, plan);

	if (wishes.logs_in || login)
		text_say("warning: a subscription's login cannot be held: it lies in %s, where all "
			 "that runs in the sandbox can read it and use your account, and the log "
			 "cannot say where it went",
			 login ? login : "the agent's home");
	if (needs.builds)
		build(agent, plan, wishes.rebuilds);
}
