/* Binds, Mounts and Tmpfs of HostConfig, and the volumes of Config. */
#include "launcher/api/settings.h"

#include "transfer/layer.h"

#define NO_DRIVER "every volume is local; leave it out"

/* A relative one would be from the server's directory, which no client knows. */
static const char *absolute(const char *path)
{
	if (*path != '/')
		die(ERROR_BAD_MOUNT, "'%.300s' is no absolute path; give one", path);
	return path;
}

static void read_binds(struct fields_of host, struct api_settings *settings)
{
	const strings binds = field_texts(host, "Binds");

	EACH(bind, binds) {
		const char *source = arena_copy(memory, *bind, strcspn(*bind, ":"));

		if (!name_fits_sandbox(source) && strchr(*bind, ':'))
			strings_add(memory, &settings->sources_to_make, absolute(source));
		docker_run_take(&settings->run, "volume", *bind);
	}
}

static void read_bind(struct fields_of options, struct mount mount, struct api_settings *settings)
{
	*PUSH(memory, settings->run.mounts.binds) = mount;
	if (field_flag(options, "CreateMountpoint"))
		strings_add(memory, &settings->sources_to_make, mount.source);
	field_allow(options, "Propagation", WORDS("private", "rprivate"),
		    "no mount spreads into or out of a sandbox; leave it out");
	/* A source with mounts below it is refused, so these change nothing. */
	fields_pass_over(options,
			 WORDS("NonRecursive", "ReadOnlyNonRecursive", "ReadOnlyForceRecursive"));
	fields_finish(options);
}

static void read_volume(struct fields_of options, struct mount mount, struct docker_run *run)
{
	const struct fields_of driver = field_object(options, "DriverConfig");

	docker_run_add_volume(run, *mount.source ? mount.source : NULL, mount.target,
			      mount.read_only);
	field_allow(driver, "Name", WORDS("local"), NO_DRIVER);
	fields_finish(driver);
	fields_leave_out(options, WORDS("Labels"), "give them when you make the volume");
	fields_finish(options);
}

static void read_tmpfs(struct fields_of options, struct mount mount, struct docker_run *run)
{
	const int64_t size = field_number(options, "SizeBytes");

	if (mount.read_only || *mount.source)
		docker_refuse("a tmpfs that is read-only or has a source", "leave that out");
	strings_add(memory, &run->tmpfs,
		    size ? format("%s:size=%jd", mount.target, (intmax_t)size) : mount.target);
	fields_finish(options);
}

static void read_mount(struct fields_of fields, struct api_settings *settings)
{
	struct mount mount = { .read_only = field_flag(fields, "ReadOnly") };

	mount.target = absolute(field_text(fields, "Target"));
	mount.source = field_text(fields, "Source");

	const char *type = field_text(fields, "Type");

	if (streq(type, "bind") && absolute(mount.source))
		read_bind(field_object(fields, "BindOptions"), mount, settings);
	else if (streq(type, "volume"))
		read_volume(field_object(fields, "VolumeOptions"), mount, &settings->run);
	else if (streq(type, "tmpfs"))
		read_tmpfs(field_object(fields, "TmpfsOptions"), mount, &settings->run);
	else
		docker_refuse(format("'%s'", type), "choose bind, volume or tmpfs");
	/* For other systems' file sharing. */
	fields_pass_over(fields, WORDS("Consistency"));
	fields_finish(fields);
}

void settings_read_mounts(struct fields_of host, struct api_settings *settings)
{
	const pairs tmpfs = field_pairs(host, "Tmpfs");
	const field_list mounts = field_objects(host, "Mounts");

	EACH(place, tmpfs)
		strings_add(memory, &settings->run.tmpfs,
			    format("%s:%s", place->name, place->value));
	EACH(mount, mounts)
		read_mount(*mount, settings);
	read_binds(host, settings);
	field_allow(host, "VolumeDriver", WORDS("local"), NO_DRIVER);
}

/* docker-py and Compose name the destination of every mount there too. */
void settings_add_anonymous_volume(struct docker_run *run, const char *path)
{
	const char *clean = layer_clean_path(memory, absolute(path));
	strings taken = { 0 };

	EACH(volume, run->mounts.volumes)
		strings_add(memory, &taken, volume_target(*volume));
	EACH(mount, run->mounts.binds)
		strings_add(memory, &taken, mount->target);
	EACH(tmpfs, run->tmpfs)
		strings_add(memory, &taken, arena_copy(memory, *tmpfs, strcspn(*tmpfs, ":")));
	EACH(target, taken)
		if (streq(layer_clean_path(memory, *target), clean))
			return;
	docker_run_add_volume(run, NULL, path, false);
}
