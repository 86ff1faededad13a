/* The options that say how a main job is stopped, checked and started again. */
#pragma once

#include "launcher/base/launcher.h"
#include "launcher/options/args.h"
#include "model/request.h"

#define SUPERVISION_HELP                                                                           \
	"With -d, as in Docker, and otherwise as the image has them:\n"                            \
	"  --restart no|on-failure[:N]|always|unless-stopped    while this machine is up\n"        \
	"  --stop-signal SIGNAL         what 'stop --grace' sends first\n"                         \
	"  --health-cmd COMMAND         with --health-interval, -timeout, -retries,\n"             \
	"                               -start-period and -start-interval; or --no-healthcheck\n"

enum { CHECK_TIMES = 4 };

/* Each is NULL unless it was typed. */
struct supervision_options {
	const char *restart, *stop_signal, *stop_timeout;
	const char *check, *times[CHECK_TIMES], *retries;
	strings check_words; /* in place of `check`, with no shell */
	bool no_check, is_given;
};

/* By `enum restart_rule` and `enum health`, and ended by NULL. */
extern const char *const restart_rule_names[], *const health_names[];

bool supervision_option(struct args *args, struct supervision_options *options);
/* `settings` are the image's, or NULL. Ends the process at what cannot be read. */
void supervision_resolve(const struct supervision_options *options, json *settings,
			 struct request *request);
/* A count of seconds, as `docker stop -t` takes it. */
uint64_t supervision_grace(const char *seconds, const char *option);
