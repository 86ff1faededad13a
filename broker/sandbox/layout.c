/* The policy has judged all that the caller sent. Here it meets the engine and the image. */
#include "broker/sandbox/layout.h"

#include "common/path.h"

#include <sys/stat.h>

#if defined(__x86_64__)
#define OWN_ARCHITECTURE "amd64"
#define ITS_32_BIT_TWIN "386"
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE "arm64"
#define ITS_32_BIT_TWIN "arm"
#else
#error "give the engine's name for this architecture"
#endif

static bool needs_firewall(enum network network)
{
	switch (network) {
	case NETWORK_NONE:
	case NETWORK_PROXY:
		return false;
	case NETWORK_BRIDGE:
		break;
	}
	return true;
}

/* The policy cannot know where the engine keeps its data. */
static bool keeps_out_of_the_engine(const struct spec *spec, const char *data,
				    struct problem *problem)
{
	EACH(mount, spec->mounts)
		if (*data && paths_overlap(mount->source, data))
			return problem_fail(problem, ERROR_MOUNT_FORBIDDEN,
					    "%s is, holds or lies in the engine's data, which no "
					    "policy can allow; mount another path",
					    mount->source);
	return true;
}

static bool engine_takes_ids(const struct sandbox_info *sandbox, struct problem *problem)
{
	return identity_is_remapped(sandbox->spec.identity) ||
	       (sandbox->owner.uid <= MAX_ENGINE_ID && sandbox->owner.gid <= MAX_ENGINE_ID) ||
	       problem_fail(problem, ERROR_WRONG_IDENTITY,
			    "the engine cannot run a sandbox with a uid or gid above %d, as yours "
			    "is; use --user root, or ask the administrator for lower ids",
			    MAX_ENGINE_ID);
}

/* Left to fail later, each of these would look like something else. */
static bool engine_can_run(const struct engine_info *engine, const struct spec *spec,
			   struct problem *problem)
{
	const char *missing = !engine->limits_memory ? "memory"
			      : !engine->limits_cpu  ? "CPU"
			      : !engine->limits_pids ? "process"
						     : NULL;

	if (missing)
		return problem_fail(problem, ERROR_LIMIT_UNSUPPORTED,
				    "the engine cannot enforce a %s limit; ask the administrator "
				    "to run 'gangway doctor'",
				    missing);
	if (engine->no_firewall && needs_firewall(spec->network))
		return problem_fail(
			problem, ERROR_NETWORK_UNAVAILABLE,
			"Gangway's own engine leaves the firewall alone, so it cannot offer the "
			"network 'bridge'; use --network proxy or none, and ask the administrator "
			"to take 'bridge' out of the policy");
	return true;
}

/* The administrator may have had the kernel run such programs through QEMU. */
static bool is_emulated(const char *architecture)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *name = streq(architecture, "arm64")	  ? "aarch64"
			   : streq(architecture, "amd64") ? "x86_64"
							  : architecture;

	return text_made_of(name, LETTERS DIGITS "_") &&
	       stat(arena_format(&arena, "/proc/sys/fs/binfmt_misc/qemu-%s", name),
		    &(struct stat){ 0 }) == 0;
}

static bool machine_can_run(const char *name, const char *architecture, struct problem *problem)
{
	return !*architecture || streq(architecture, OWN_ARCHITECTURE) ||
	       streq(architecture, ITS_32_BIT_TWIN) || is_emulated(architecture) ||
	       problem_fail(problem, ERROR_WRONG_ARCHITECTURE,
			    "the image %s is for %.32s, and this machine is " OWN_ARCHITECTURE
			    "; use another, or ask the administrator to pull it with '--platform "
			    "linux/" OWN_ARCHITECTURE "'",
			    name, architecture);
}

/* But for the names that the broker sets itself. One with no value sets nothing. */
static pairs image_variables(struct arena *arena, const struct image_info *image,
			     enum identity identity)
{
	pairs found = { 0 };

	EACH(entry, image->env) {
		const char *equals = strchrnul(*entry, '=');
		const char *name = arena_copy(arena, *entry, (size_t)(equals - *entry));

		if (*name && *equals && (identity == IDENTITY_IMAGE || !streq(name, "HOME")) &&
		    !(identity_is_remapped(identity) && streq(name, "APT_CONFIG")))
			*PUSH(arena, found) = (struct pair){ name, equals + 1 };
	}
	return found;
}

bool layout_make(struct arena *arena, const struct sandbox_info *sandbox,
		 const struct engine_info *engine, const struct image_info *image,
		 uint32_t occupied, struct layout *layout, struct problem *problem)
{
	*layout = (struct layout){ image_variables(arena, image, sandbox->spec.identity) };
	return keeps_out_of_the_engine(&sandbox->spec, engine->data_root, problem) &&
	       engine_takes_ids(sandbox, problem) &&
	       engine_can_run(engine, &sandbox->spec, problem) &&
	       machine_can_run(sandbox->image, image->architecture, problem) &&
	       layout_tmpfs(arena, sandbox, image, occupied, layout, problem);
}
