/* Docker's words that we know and do not support. The nearest of ours could do something else. */
#include "launcher/docker/docker.h"

#define NO_NAMESPACE "a sandbox shares no namespace; leave it out"

struct advice {
	const char *words, *text; /* the words have a space on either side */
};

static const struct advice commands[] = {
	{ " buildx builder bake ", "use 'build'; 'gangway rmi --cache' empties its cache" },
	{ " import ", "build FROM scratch, and ADD the archive" },
	{ " export ", "copy files out with 'cp', or 'commit' the container and 'save' that" },
	{ " history manifest search ", "see 'images' and 'image inspect' for those that are here" },
	{ " trust ", "sign an image in its registry, after 'push'" },
	{ " stack service swarm node secret config ", "there is no swarm; use 'compose'" },
	{ " pause unpause ",
	  "with 'exec', run sh -c 'kill -STOP -1', and later the same with -CONT" },
	{ " update ", "a sandbox's settings are fixed; start another" },
	{ " diff ", "run find with 'exec'" },
	{ " df ", "'gangway images' and 'gangway volume ls' show what yours take, and 'gangway "
		  "stats' what each sandbox does" },
	{ " prune system ", "use 'container prune', 'volume prune' and 'network prune'; 'gangway "
			    "rmi --cache' empties the cache of builds" },
	{ " context plugin checkpoint ",
	  "there is one broker, which GANGWAY_SOCKET names; 'gangway api enable' gives Docker's "
	  "own program a context" },
};

static const struct advice options[] = {
	{ " privileged ", "no sandbox is privileged; leave it out" },
	{ " pid ipc uts userns cgroupns cgroup-parent ", NO_NAMESPACE },
	{ " device-cgroup-rule runtime ",
	  "ask for devices with --gpus, or --device and a CDI name" },
	{ " volumes-from volume-driver ", "mount each volume or path with -v" },
	{ " publish-all P ", "name each port with -p" },
	{ " dns dns-search dns-option domainname ip ip6 mac-address link-local-ip ",
	  "the network is the profile's; leave it out, and name hosts with --add-host" },
	{ " subnet gateway ip-range ipv6 ipam-driver ipam-opt aux-address ",
	  "Gangway chooses a network's addresses; use the containers' names" },
	{ " opt o driver-opt ", "volumes and networks have no options; leave it out" },
	{ " cpu-period cpu-quota cpuset-cpus cpuset-mems memory-reservation "
	  "memory-swappiness "
	  "kernel-memory blkio-weight oom-kill-disable oom-score-adj ",
	  "set limits with --cpus, --memory and --pids-limit" },
	{ " sysctl group-add ", "a sandbox's confinement cannot be changed; leave it out" },
	{ " signal ", "send it with 'kill -s', or give --stop-signal to 'run'" },
	{ " since until details ",
	  "'logs -t' gives each line's time, and the audit log each command's" },
	{ " ssh ", "no step has an ssh agent; fetch over https, with a --secret" },
	{ " squash cache-to ",
	  "a build's layers and its cache are Gangway's to keep; leave it out" },
	{ " detach-keys ", "the keys are Ctrl-P Ctrl-Q" },
	{ " log-opt ", "the latest output is kept in memory; leave it out" },
};

static const char *advice_in(const struct advice *table, size_t count, const char *word)
{
	for (size_t i = 0; i < count && *word && !strchr(word, ' '); i++)
		if (strstr(table[i].words, format(" %s ", word)))
			return table[i].text;
	return NULL;
}

const char *docker_advice_for(const char *option)
{
	return advice_in(options, ARRAY_LEN(options), option);
}

static void refuse_with(const char *advice, const char *shown)
{
	if (advice)
		die(ERROR_OPTION_REFUSED, "%s is not supported: %s", shown, advice);
}

void docker_check_command(const char *word)
{
	if (word)
		refuse_with(advice_in(commands, ARRAY_LEN(commands), word), format("'%s'", word));
}

void docker_reject(const struct args *args)
{
	const char *name =
		args->cluster ? arena_copy(memory, args->cluster, 1)
			      : arena_copy(memory, *args->next + 2, strcspn(*args->next + 2, "="));

	refuse_with(docker_advice_for(name), format("%s%s", args->cluster ? "-" : "--", name));
	args_reject(args);
}
