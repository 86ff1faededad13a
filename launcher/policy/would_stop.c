#include "launcher/policy/would_stop.h"

#include "launcher/base/launcher.h"
#include "launcher/requests/own_client.h"

#include <grp.h>

/* The broker has named only the groups that the policy in force asks about. */
static void name_groups(struct caller *owner)
{
	EACH(own, owner->groups) {
		const struct group *group = *own->name ? NULL : getgrgid(own->gid);

		if (group)
			own->name = arena_string(memory, group->gr_name);
	}
}

/* As the broker does at a reload. */
static void judge(const struct policy *policy, struct sandbox_info *info, json *stops)
{
	const struct request request = { OP_EXEC, "", "", .spec = spec_as_request(&info->spec),
					 .command.workdir = "" };
	struct decision decision;
	struct problem problem;

	name_groups(&info->owner);
	if (policy_decide(memory, policy, &info->owner, &request, &decision, &problem)) {
		uint64_t lifetime = decision.spec.limits[LIMIT_LIFETIME],
			 idle = decision.spec.limits[LIMIT_IDLE];
		bool too_old = clock_wall() - info->created >= (int64_t)lifetime;

		if (!too_old && (!idle || info->idle < (int64_t)idle))
			return;
		problem_set(&problem, ERROR_LIMIT_EXCEEDED, "it is past the %s",
			    too_old ? "lifetime" : "idle limit");
	}

	json *stop = json_add_object(stops, NULL);

	json_add_text(stop, "user", info->owner.name);
	json_add_text(stop, "sandbox", info->name);
	json_add_text(stop, "profile", info->spec.profile);
	json_add_text(stop, "reason", error_word(problem.code));
	json_add_text(stop, "message", problem.message);
}

struct would_stop policy_would_stop(const struct policy *policy)
{
	struct would_stop found = { json_object_new_array(), .scope = "everyone's" };
	struct list_request request = { 0 };
	sandbox_infos live = { 0 };
	struct problem problem;

	request.all_users = true;

	bool listed = client_list(own_client(), request, &live, &problem);

	if (!listed && problem.code == ERROR_NOT_PERMITTED) {
		request.all_users = false;
		found.scope = "only yours; root and auditors see everyone's";
		listed = client_list(own_client(), request, &live, &problem);
	}
	if (!listed)
		found.scope = "no broker answers, so none could be looked at";
	EACH(info, live)
		judge(policy, info, found.stops);
	found.judged = live.n;
	return found;
}
