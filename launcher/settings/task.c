#include "launcher/settings/task.h"

#include "launcher/base/launcher.h"
#include "launcher/options/workspace.h"
#include "launcher/requests/own_client.h"
#include "launcher/requests/slurm.h"
#include "launcher/settings/task_hash.h"
#include "launcher/settings/tmpfs.h"
#include "policy/load/yaml_tree.h"

const char *task_image(const struct config *config, const struct profile *profile)
{
	if (config->settings[SETTING_IMAGE].text)
		return config->settings[SETTING_IMAGE].text;
	return profile && profile->images.n && !strchr(profile->images.v[0], '*')
		       ? profile->images.v[0]
		       : NULL;
}

/* A default gives way to the profile. What the user chose is theirs to be refused. */
uint64_t task_limit(const struct setting *setting, const struct profile *profile, enum limit limit)
{
	uint64_t ceiling = profile ? profile->limits[limit] : 0;

	return !setting->number || (!setting->origin && ceiling && ceiling < setting->number)
		       ? ceiling
		       : setting->number;
}

const char *task_name(const char *task, bool gateway)
{
	return format("%s-%s", gateway ? "gateway" : "term", workspace_name(task));
}

static const char *network_of(const struct setting *setting, const struct profile *profile)
{
	const char *text = setting->text, *way_out = profile ? profile_way_out(profile) : NULL;
	bool on;

	if (!text)
		return way_out ? way_out : "";
	if (yaml_bool(streq(text, "1") ? "true" : streq(text, "0") ? "false" : text, &on))
		return on && way_out ? way_out : network_names[on ? NETWORK_BRIDGE : NETWORK_NONE];
	return streq(text, network_names[NETWORK_BRIDGE]) ? profile_in_place_of_bridge(profile)
							  : text;
}

/* Whether an option already mounts something at this volume's destination. */
static bool overridden(const char *volume, strings options)
{
	EACH(option, options)
		if (streq(volume_target(*option), volume_target(volume)))
			return true;
	return false;
}

static void add_mounts(const char *task, const struct config *config, struct mount_options *mounts)
{
	const struct setting *settings = config->settings;
	const strings options = mounts->volumes;

	EACH(volume, settings[SETTING_VOLUMES].list)
		if (!overridden(*volume, options))
			strings_add(memory, &mounts->volumes, *volume);
	EACH(file, settings[SETTING_CREDENTIAL_FILES].list)
		strings_add_once(memory, &mounts->credential_files, *file);
	mounts->cwd |= settings[SETTING_MOUNT_CWD].on;
	mounts->workspace_root = settings[SETTING_SANDBOX_DIR].text;
	/* Strangers at the gateway never get the owner's files, whatever their task is called. */
	if (!mounts->workspace && settings[SETTING_PERSISTENT].on)
		mounts->workspace = config->gateway ? format("gateway:%s", task)
				    : text_after(task, "gateway:") || text_after(task, "terminal:")
					    ? format("terminal:%s", task)
					    : task;
}

struct request task_request(const char *task, const struct config *config, struct plan *plan,
			    const struct view *view)
{
	static const enum setting_name settings_of[LIMIT_COUNT] = { [LIMIT_CPUS] = SETTING_CPU,
								    [LIMIT_MEMORY] = SETTING_MEMORY,
								    [LIMIT_DISK] = SETTING_DISK };
	const struct setting *settings = config->settings;
	const struct profile *profile = view_profile(view, plan->request.spec.profile);
	struct request request = request_new(OP_START);
	struct spec_request *spec = &request.spec;

	request.name = task_name(task, config->gateway);
	request.context = config->gateway ? "gateway" : "";
	*spec = plan->request.spec;
	if (!spec->options.allocation)
		slurm_add_allocation(&spec->options);
	if (!*spec->image && !(spec->image = task_image(config, profile)) && profile)
		die(ERROR_BAD_CONFIG,
		    "profile '%s' starts with a pattern, not an image; set terminal.docker_image "
		    "in %s, or use --image",
		    profile->name, config->path);
	if (!spec->image)
		spec->image = "";
	request.spec.identity = !*plan->request.spec.identity && settings[SETTING_AS_CALLER].on
					? identity_names[IDENTITY_CALLER]
					: plan->request.spec.identity;
	request.spec.network = *plan->request.spec.network
				       ? plan->request.spec.network
				       : network_of(&settings[SETTING_NETWORK], profile);
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		if (!spec->limits[limit] && settings_of[limit])
			spec->limits[limit] = settings[settings_of[limit]].number;
	if (!spec->limits[LIMIT_IDLE])
		spec->limits[LIMIT_IDLE] =
			task_limit(&settings[SETTING_LIFETIME], profile, LIMIT_IDLE);
	spec->shm_size = settings[SETTING_SHM_SIZE].number;
	spec->workdir =
		streq(settings[SETTING_CWD].text, ".") ? "/workspace" : settings[SETTING_CWD].text;
	if (!strchr("/~", *spec->workdir))
		spec->workdir = format("/workspace/%s", spec->workdir);

	struct forwarding fixed = { 0 };

	EACH(pair, settings[SETTING_ENV].map)
		forward_add(&fixed, pair->name, pair->value, SOURCE_CONFIG);
	spec->env = fixed.asked;
	user_resolve(spec, profile);
	add_mounts(task, config, &plan->mounts);
	mounts_resolve(&plan->mounts, view, profile, &request);
	if (profile)
		tmpfs_fit_memory(spec, profile, view);
	task_hash_add(&request, plan->rare_options, profile, settings[SETTING_SHM_SIZE].number);
	return request;
}
