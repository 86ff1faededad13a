/* What the launcher reads from its command line. */
#include "launcher/docker/run_options.h"
#include "launcher/docker/template.h"
#include "launcher/options/plan.h"
#include "tests/fuzz/fuzz.h"

void words_docker_options(char *data, size_t size)
{
	strings words = { 0 };

	for (char *rest = data; rest;)
		strings_add(memory, &words, strsep(&rest, "\n"));
	strings_add(memory, &words, NULL);

	struct args args = { (char **)words.v, "fuzz", "" };

	if (size % 4 == 0) {
		plan_parse(&args, OP_RUN);
		return;
	}

	struct docker_run run = docker_run_parse(&args);

	run.request.spec.options.joins.n = 0; /* it would ask a broker about them */
	docker_run_fit(&run, &ana, policy.profiles.v, NULL);
	supervision_resolve(&run.supervision, NULL, &run.request);
	/* With another user, the guest has what it needs to become that one. */
	REQUIRE(run.request.spec.options.user ||
		!(run.request.spec.capabilities & ~policy.profiles.v->capabilities));
	mounts_resolve(&run.mounts, &(struct view){ ana, policy }, policy.profiles.v, &run.request);
	decide(&policy, &run.request);
}

void words_template(char *data, size_t size)
{
	static const char text[] = "{\"Id\":\"a\",\"A\":{\"B\":[1,null,{\"k\":\"v\"}],\"Labels\":{"
				   "\"k\":\"v\"}},\"N\":null}";
	OWNED_JSON json *object = json_parse(text, strlen(text));
	struct problem problem;

	if (size % 2)
		json_object_set_userdata(object, json_object_object_get(object, "A"), NULL);
	template_render(data, object, &problem);
}
