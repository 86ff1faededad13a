/*
 * The network `proxy`, from inside: the settings by which clients trust the
 * proxy and find their placeholders. No held value ever comes here.
 */
#include "guest/guest.h"
#include "ipc/guest_network.h"
#include "model/placeholder.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#define JAVA_ROOTS "-Djavax.net.ssl.trustStore=" GUEST_RUN_DIR "/" GUEST_JAVA_FILE
#define ASKS_USER "Username for '"
#define ASKS_PASSWORD "Password for '"

void network_add_variables(struct arena *arena, strings *env)
{
	static const char *const settings[] = {
		"SSL_CERT_FILE=" GUEST_BUNDLE,
		"CURL_CA_BUNDLE=" GUEST_BUNDLE,
		"REQUESTS_CA_BUNDLE=" GUEST_BUNDLE,
		"AWS_CA_BUNDLE=" GUEST_BUNDLE,
		"GIT_SSL_CAINFO=" GUEST_BUNDLE,
		"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH=" GUEST_BUNDLE,
		"CONDA_SSL_VERIFY=" GUEST_BUNDLE,
		"MAMBA_SSL_VERIFY=" GUEST_BUNDLE,
		"CARGO_HTTP_CAINFO=" GUEST_BUNDLE,
		"DENO_CERT=" GUEST_BUNDLE,
		"HTTPLIB2_CA_CERTS=" GUEST_BUNDLE,
		"NIX_SSL_CERT_FILE=" GUEST_BUNDLE,
		"COMPOSER_CAFILE=" GUEST_BUNDLE,
		"NODE_EXTRA_CA_CERTS=" GUEST_RUN_DIR "/" GUEST_CA_FILE,
		"SYSTEM_WGETRC=" GUEST_RUN_DIR "/" GUEST_WGET_FILE,
		"APT_CONFIG=" GUEST_RUN_DIR "/" GUEST_APT_FILE,
		/* git asks this only if the URL and the credential helpers gave it nothing. */
		"GIT_ASKPASS=" GUEST_PROGRAM,
	};
	/* Not JAVA_TOOL_OPTIONS, which every Java program would announce on stderr. */
	static const char *const java_options[] = { "MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS" };

	for (size_t i = 0; i < ARRAY_LEN(settings); i++)
		environment_put(arena, env, settings[i]);
	for (size_t i = 0; i < ARRAY_LEN(java_options); i++) {
		const char *own = environment_get(*env, java_options[i]);

		environment_set(
			arena, env, java_options[i],
			arena_format(arena, "%s%s" JAVA_ROOTS, own ? own : "", own ? " " : ""));
	}
}

bool network_is_git_prompt(const char *text)
{
	return text_after(text, ASKS_USER) || text_after(text, ASKS_PASSWORD);
}

/* Of the credentials that are held for this host, the first that the command was given. */
static const char *placeholder_for(struct arena *arena, const char *host)
{
	OWNED_FD int fd = open(GUEST_RUN_DIR "/" GUEST_HELD_FILE, O_RDONLY | O_CLOEXEC);

	for (char *rest = arena_read(arena, fd, MIB, &(size_t){ 0 }); rest;) {
		char *name = strsep(&rest, "\n");
		const char *listed = strsep(&name, " "), *value = name ? getenv(name) : NULL;

		if (value && strcasecmp(listed, host) == 0 && strstr(value, PLACEHOLDER_MARK))
			return value;
	}
	return NULL;
}

/* The prompt is: Password for 'https://USER@HOST': */
int network_askpass_main(const char *prompt)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *url = text_after(strchr(prompt, '\'') + 1, "https://");
	char *host = arena_copy(&arena, url, url ? strcspn(url, "/'") : 0);

	host = strchr(host, '@') ? strrchr(host, '@') + 1 : host;
	if (text_ends_with(host, ":443"))
		*strrchr(host, ':') = 0;

	const char *placeholder = placeholder_for(&arena, host);

	if (!placeholder)
		errx(1, "this command has no held credential for that host; forward one with -e");
	/* The forges take any name beside a token, but for GitHub's apps, which need this one. */
	return puts(text_after(prompt, ASKS_USER) ? "x-access-token" : placeholder) < 0;
}
