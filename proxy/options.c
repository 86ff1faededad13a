/* For main, as root. */
#include "proxy/options.h"

#include "proxy/dialer/upstream.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
	"Usage: gangway-proxy [OPTION]...\n"
	"The network 'proxy'. Root starts it; it stays in the foreground and logs to stderr.\n\n"
	"  --user NAME          gangway-proxy\n"
	"  --run-dir DIR        /run/gangway; the broker's\n"
	"  --ca-file FILE       roots to trust beside the system's, here and in sandboxes\n"
	"  --upstream URL       connect through http://[USER:PASSWORD@]HOST:PORT\n"
	"  --upstream-resolves  give it names, and leave the check of their addresses to it\n"
	"  --direct HOSTS       reach these without it, as in git.corp.example,*.lab.example\n";

/* Every account can read a command line, and each worker gets the environment that it came from. */
static void hide_login(char *url)
{
	const size_t start = strlen("http://");
	const char *end = strrchr(url, '@');

	if (!end)
		return;

	const size_t size = (size_t)(end - url) - start;

	for (char **variable = environ; *variable; variable++)
		for (char *copy = *variable; (copy = strstr(copy, url)); copy++)
			memset(copy + start, '*', size);
	memset(url + start, '*', size);
}

struct options options_read(int argc, char **argv)
{
	static const struct option known[] = {
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ "user", required_argument, NULL, 'u' },
		{ "run-dir", required_argument, NULL, 'r' },
		{ "ca-file", required_argument, NULL, 'c' },
		{ "upstream", required_argument, NULL, 'p' },
		{ "upstream-resolves", no_argument, NULL, 'n' },
		{ "direct", required_argument, NULL, 'd' },
		{ 0 },
	};
	struct options options = { "gangway-proxy", "/run/gangway" };
	char *upstream = NULL;
	bool by_name = false;

	for (int letter; (letter = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
		if (letter == 'h' || letter == 'V')
			exit(fputs(letter == 'h' ? usage : "gangway-proxy " GANGWAY_VERSION "\n",
				   stdout) < 0);
		else if (letter == 'u')
			options.user = optarg;
		else if (letter == 'r')
			options.run_dir = optarg;
		else if (letter == 'c')
			options.ca_file = optarg;
		else if (letter == 'p')
			upstream = optarg;
		else if (letter == 'd')
			upstream_exempt(optarg);
		else if (letter == 'n')
			by_name = true;
		else
			errx(1, "see 'gangway-proxy --help'");
	}
	if (optind < argc)
		errx(1, "unexpected '%s'; see 'gangway-proxy --help'", argv[optind]);
	if (upstream ? !upstream_set(upstream, by_name) : by_name)
		errx(1, "--upstream needs a URL such as http://proxy.example:3128");
	if (upstream)
		hide_login(upstream);
	return options;
}
