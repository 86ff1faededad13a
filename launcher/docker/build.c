/* docker build, commit, tag and rmi. */
#include "launcher/build/build.h"
#include "launcher/build/saving.h"
#include "launcher/docker/docker.h"
#include "launcher/options/plan.h"

#include "common/hash.h"
#include "launcher/requests/images.h"

#include <errno.h>
#include <stdio.h>

/* Each is how a build works here anyway, or changes only how Docker shows one. */
static bool needless_option(struct args *args)
{
	const char *text;
	bool set;

	return args_flag(args, "rm", 0, &set) || args_flag(args, "force-rm", 0, &set) ||
	       args_flag(args, "load", 0, &set) || args_text(args, "progress", 0, &text);
}

static void write_id(const char *path, const char *id)
{
	FILE *file = fopen(path, "we");

	if (!file || fputs(id, file) < 0 || fclose(file) != 0)
		die(ERROR_OUTPUT_FAILED, "cannot write %.300s: %s; choose another --iidfile", path,
		    strerror(errno));
}

const char *docker_build_network(const char *asked)
{
	struct problem problem;
	struct view view;

	if (!streq(asked, "bridge"))
		return streq(asked, "default") ? "" : asked;
	if (!client_view(own_client(), "", &view, &problem))
		die_of(&problem);
	return profile_in_place_of_bridge(docker_profile(&view));
}

int docker_build(struct args *args)
{
	struct build build = { request_new(OP_START) };
	const char *platform = "", *id_file = NULL;
	strings cache_sources = { 0 };
	bool pulls = false;

	args->anywhere = true;
	while (args_at_option(args))
		if (!build_option(args, &build) && !needless_option(args) &&
		    !plan_limit_option(args, LIMIT_MEMORY, &build.like.spec.limits[LIMIT_MEMORY]) &&
		    !args_text(args, "platform", 0, &platform) &&
		    !args_text(args, "iidfile", 0, &id_file) &&
		    !args_flag(args, "pull", 0, &pulls) &&
		    !args_list(args, "cache-from", 0, &cache_sources))
			docker_reject(args);
	docker_check_platform(platform);
	args_expect(args, 1, 1, "a directory, such as '.'");
	if (pulls)
		text_say("leaving out --pull: only the administrator refreshes an image");
	if (cache_sources.n)
		text_say("leaving out --cache-from: the only cache is that of your own builds");
	build.context = args->operands.v[0];
	build.like.spec.network = docker_build_network(build.like.spec.network);

	const struct own_image *image = build_image(&build);

	if (image && id_file)
		write_id(id_file, format(HASH_PREFIX "%s", image->id));
	if (!image || build_writes_to_stdout(&build))
		return 0;
	if (build.quiet)
		return printf(HASH_PREFIX "%s\n", image->id) < 0;
	/* Programs look for these lines. */
	printf("Successfully built %.*s\n", SHORT_ID_LENGTH, image->id);
	EACH(name, build.names)
		printf("Successfully tagged %s\n", image_in_short(image_in_full(*name)));
	return 0;
}

int docker_commit(struct args *args)
{
	strings changes = { 0 }, left_out;
	const char *remark = NULL;
	bool pauses = true;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_list(args, "change", 'c', &changes) &&
		    !args_flag(args, "pause", 'p', &pauses) &&
		    !args_text(args, "message", 'm', &remark) &&
		    !args_text(args, "author", 'a', &remark))
			docker_reject(args);
	args_expect(args, 1, 2, "a container, and a name for the image");
	if (!pauses)
		text_say("leaving out --pause=false: a sandbox is always paused while it is saved");
	if (remark)
		text_say("leaving out --message and --author; keep them with --change 'LABEL ...'");

	const struct container *container = container_named(own_containers(), args->operands.v[0]);

	if (!container) {
		text_say("a container that has ended can be committed only if its profile has "
			 "'stopped' and it ran without --rm; or commit one that runs");
		return container_missing(args->operands.v[0]);
	}

	const struct own_image *image =
		saving_save(stopped_visit(container),
			    args->operands.n > 1 ? args->operands.v[1] : "", changes, &left_out);

	stopped_leave();
	return printf(HASH_PREFIX "%s\n", image->id) < 0;
}

void docker_add_tag(const char *image, const char *name)
{
	struct build build = { request_new(OP_START), .quiet = true };
	struct problem problem;
	struct view view;

	if (!client_view(own_client(), "", &view, &problem))
		die_of(&problem);

	const struct image_request source =
		own_image_prefer((struct image_request){ own_profile(), image }, &view);

	strings_add(memory, &build.names, name);
	if (source.base) {
		own_image_tag((struct tag_request){ source, .names = build.names });
		return;
	}
	/*
	 * The administrator's names are not ours to add to, so it becomes an image of the caller's.
	 */
	if (!image_ask(source, false, &(struct image_facts){ 0 }, &problem))
		die_of(&problem);
	build.text = format("FROM %s", source.name);
	build_image(&build);
}

int docker_tag(struct args *args)
{
	if (args_at_option(args))
		docker_reject(args);
	args_expect(args, 2, 2, "an image, and another name for it");
	docker_add_tag(args->operands.v[0], args->operands.v[1]);
	return 0;
}

int docker_rmi(struct args *args)
{
	struct removal how = { getuid() };
	bool failed = false;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_flag(args, "force", 'f', &how.by_force))
			docker_reject(args);
	args_expect(args, 1, SIZE_MAX, "an image");

	const strings removed = saving_remove(how, args->operands, &failed);

	EACH(name, removed)
		if (text_after(*name, UNTAGGED))
			printf("Deleted: " HASH_PREFIX "%s\n", *name + strlen(UNTAGGED));
		else
			printf("Untagged: %s\n", image_in_short(*name));
	return failed;
}
