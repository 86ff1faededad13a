#include "launcher/build/cache_mounts.h"

#include "common/hash.h"
#include "launcher/requests/resources.h"

#define PREFIX "build-cache-"
#define LABEL "gangway.build-cache"
/* No image has files there, so a new volume gets none. */
#define EMPTY_PLACE "/.gangway-cache"

/* The volumes that this process has found or made. */
static strings known;

/* Another owner or mode is another cache, as in BuildKit. */
static const char *volume_name(const struct run_mount *mount)
{
	const char *all = format("%s %s %s", mount->owner, mount->mode, mount->id);
	char hash[HASH_TEXT_SIZE];

	hash_text(all, strlen(all), hash);
	return format(PREFIX "%.16s", hash_digits(hash));
}

static void fill(struct runner *runner, const struct step *step,
		 const struct start_image *start_image, const struct run_mount *mount)
{
	struct mount volume = { volume_name(mount), EMPTY_PLACE, .kind = MOUNT_VOLUME };
	const char *words[] = { EMPTY_PLACE, mount->owner, mount->mode };
	struct task task =
		runner_guest_task(GUEST_BEGIN_CACHE, (strings){ words, ARRAY_LEN(words) });

	if (mount->input) {
		strings_add(memory, &task.command.argv, LEND_FILES);
		task.input = &mount->input->stream;
		task.secrets = mount->input->secrets;
	}
	runner_start(runner, step, start_image, (struct outfit){ .volumes = { &volume, 1 } });
	runner_run(runner, step, task);
	runner_stop(runner);
}

/* Returns whether it is there now. */
static bool make(struct runner *runner, const struct step *step,
		 const struct start_image *start_image, const struct run_mount *mount)
{
	const resources all =
		resources_list((struct resources_request){ RESOURCE_VOLUME, getuid() });
	const struct create_request request = { RESOURCE_VOLUME,
						runner->like.spec.profile,
						volume_name(mount),
						{ &(struct pair){ LABEL, mount->id }, 1 } };
	struct problem problem;

	if (resources_find(resources_without_childrens(all), RESOURCE_VOLUME, request.name))
		return true;
	/* A refusal that can be foreseen would only be one more denial on record. */
	if (all.n >= runner->profile->volumes.count) {
		problem_set(&problem, ERROR_VOLUME_QUOTA_EXCEEDED, "profile '%s' allows %s volume",
			    runner->profile->name,
			    runner->profile->volumes.count ? "no more" : "no");
	} else if (client_create(own_client(), request, &(struct resource){ 0 }, &problem)) {
		fill(runner, step, start_image, mount);
		return true;
	}
	if (problem.code == ERROR_VOLUME_QUOTA_EXCEEDED)
		text_say("%s: line %zu: the cache at %s is not kept, since it takes a volume: %s",
			 dockerfile_name, step->line, mount->target, problem.message);
	else if (problem.code != ERROR_NAME_TAKEN)
		runner_refuse(step->line, &problem);
	return problem.code == ERROR_NAME_TAKEN;
}

void cache_mounts_make(struct runner *runner, const struct step *step,
		       const struct start_image *start_image)
{
	EACH(mount, step->mounts)
		if (mount->type == RUN_CACHE && !strings_have(known, volume_name(mount)) &&
		    make(runner, step, start_image, mount))
			strings_add(memory, &known, volume_name(mount));
}

mount_list cache_mounts_of(const struct step *step)
{
	mount_list volumes = { 0 };

	EACH(mount, step->mounts)
		if (mount->type == RUN_CACHE && strings_have(known, volume_name(mount)))
			*PUSH(memory, volumes) = (struct mount){ volume_name(mount), mount->target,
								 .kind = MOUNT_VOLUME };
	return volumes;
}

void cache_mounts_remove(uint32_t owner)
{
	const resources all = resources_without_childrens(
		resources_list((struct resources_request){ RESOURCE_VOLUME, owner }));

	EACH(volume, all)
		if (text_after(volume->name, PREFIX) && *pairs_value(volume->labels, LABEL) &&
		    !volume->users.n)
			(void)!resource_remove(RESOURCE_VOLUME, owner, volume->name);
}
