/* The targets, by their file, and what they share. */
#pragma once

#include "launcher/base/launcher.h"
#include "policy/policy.h"

#include <stdlib.h>

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

extern const struct caller ana;
extern struct policy policy;

void store(const char *path, const char *data, size_t size);
void decide(const struct policy *judge, const struct request *request);

typedef void fuzz_target(char *data, size_t size);

fuzz_target trusted_wire_broker, trusted_wire_others, trusted_redaction, trusted_policy,
	trusted_image, trusted_engine, trusted_own_settings;
fuzz_target files_config, files_dotenv, files_git_config, files_secrets, files_audit,
	files_dockerfile, files_archive;
fuzz_target words_docker_options, words_template;
fuzz_target streams_mcp, streams_capture, streams_shell_state, streams_tunnel;
fuzz_target traffic_http, traffic_websocket, traffic_hello, traffic_dns, traffic_git, traffic_aws;
fuzz_target fuzz_api_request, fuzz_api_archive;
