/* gangwayd's command line, which is root's. */
#include "helpers/setup/setup.h"
#include "model/limits.h"
#include "policy/names.h"

#include <err.h>
#include <getopt.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
	"Usage: gangwayd [OPTION]...\n"
	"Gangway's broker. Root starts it; it stays in the foreground and logs to stderr.\n\n"
	"  --policy FILE         /etc/gangway/policy.yaml\n"
	"  --engine SOCKET_PATH  /var/run/docker.sock\n"
	"  --user NAME           gangway\n"
	"  --run-dir DIR         /run/gangway\n"
	"  --state-dir DIR       /var/lib/gangway\n"
	"  --log-dir DIR         /var/log/gangway\n"
	"  --log-max-size SIZE   64m; the audit log is rotated at this size\n"
	"  --registry-auth FILE  registries.json beside the policy\n"
	"  --machine NAME        the host's name; each log file has it\n"
	"  --roll-call TIME      3m; how often to look for owners who have left\n"
	"  --replace-key NAME    have the next start make this key anew, on record, and exit\n"
	"  --export-keys FILE    write the fingerprint keys, for other machines, and exit\n"
	"  --share-keys FILE     have the next start use the first of these, on record, and "
	"exit\n\n"
	"SIGHUP reloads the policy. SIGTERM ends the broker and leaves the sandboxes running.\n";

void setup_set_path(char field[PATH_MAX], const char *path)
{
	char cwd[PATH_MAX] = "";

	/* The broker later works from its run directory. */
	if ((*path != '/' && !getcwd(cwd, sizeof cwd)) ||
	    snprintf(field, PATH_MAX, "%s%s%s", cwd, *cwd ? "/" : "", path) >= PATH_MAX)
		errx(1, "cannot use the path %.200s; give a shorter, absolute one", path);
}

void setup_read_options(struct setup *setup, int argc, char **argv)
{
	struct host *host = &setup->host;
	static char host_name[HOST_NAME_MAX + 1];
	const char *size = NULL, *interval = NULL;
	struct {
		const char *name, *value;
		char *path;	   /* where the value goes if it is one, */
		const char **text; /* and where if not */
	} table[] = {
		{ "policy", "/etc/gangway/policy.yaml", host->policy_path },
		{ "engine", "/var/run/docker.sock", host->engine_socket },
		{ "run-dir", "/run/gangway", host->run_dir },
		{ "state-dir", "/var/lib/gangway", host->state_dir },
		{ "log-dir", "/var/log/gangway", host->log_dir },
		{ "registry-auth", NULL, host->registry_auth_path },
		{ "user", "gangway", .text = &setup->user },
		{ "log-max-size", "64m", .text = &size },
		{ "replace-key", NULL, .text = &setup->key_to_replace },
		{ "export-keys", NULL, .text = &setup->export_to },
		{ "share-keys", NULL, .text = &setup->share_from },
		{ "machine", NULL, .text = &setup->machine },
		{ "roll-call", "3m", .text = &interval },
	};
	struct option options[ARRAY_LEN(table) + 3] = { { "help", 0, NULL, 'h' },
							{ "version", 0, NULL, 'V' } };

	for (int i = 0; i < (int)ARRAY_LEN(table); i++)
		options[i + 2] = (struct option){ table[i].name, required_argument, NULL, i };
	for (int i; (i = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
		if (i == 'h' || i == 'V')
			exit(fputs(i == 'h' ? usage : "gangwayd " GANGWAY_VERSION "\n", stdout) <
			     0);
		if (i >= (int)ARRAY_LEN(table))
			errx(1, "see 'gangwayd --help'");
		table[i].value = optarg;
	}
	if (optind < argc)
		errx(1, "unexpected '%s'; see 'gangwayd --help'", argv[optind]);
	for (size_t i = 0; i < ARRAY_LEN(table); i++) {
		if (table[i].text)
			*table[i].text = table[i].value;
		else if (table[i].value)
			setup_set_path(table[i].path, table[i].value);
	}
	if (!limit_parse(LIMIT_DISK, size, &setup->log_max_size) || setup->log_max_size < 4 * KIB)
		errx(1, "--log-max-size needs a size of at least 4k, such as 64m");
	if (!limit_parse(LIMIT_IDLE, interval, &host->roll_call_interval) ||
	    host->roll_call_interval < SECOND || host->roll_call_interval > DAY)
		errx(1, "--roll-call needs a time from 1s to 1d, such as 3m");
	if (!!setup->key_to_replace + !!setup->export_to + !!setup->share_from > 1)
		errx(1, "give only one of --replace-key, --export-keys and --share-keys");
	if (setup->machine && !name_fits_sandbox(setup->machine))
		errx(1, "--machine needs a name of letters, digits, '_', '.' and '-'");
	if (!setup->machine)
		setup->machine = gethostname(host_name, sizeof host_name) == 0 &&
						 name_fits_sandbox(host_name)
					 ? host_name
					 : "unnamed";
	if (!*host->registry_auth_path)
		setup_set_path(
			host->registry_auth_path,
			arena_format(&setup->arena, "%s/registries.json",
				     dirname(arena_string(&setup->arena, host->policy_path))));
}
