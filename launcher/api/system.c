/* What the server says of itself, and the events. */
#include "launcher/api/handlers.h"
#include "launcher/build/recipe.h"

#include <signal.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

/* Clients judge a server by Docker's numbers. This is the release whose API we speak. */
#define SERVER_VERSION "25.0.0+gangway." GANGWAY_VERSION

void api_ping(const struct api_call *call)
{
	struct pair headers[] = { { "Builder-Version", "1" },
				  { "Swarm", "inactive" },
				  { "Cache-Control", "no-cache, no-store, must-revalidate" } };

	(void)call;
	answer_with((struct answer){ MHD_HTTP_OK,
				     .type = "text/plain; charset=utf-8",
				     { headers, ARRAY_LEN(headers) },
				     { "OK", 2 } });
}

static json *add_versions(json *object)
{
	struct utsname system;

	uname(&system);
	json_add_text(object, "ApiVersion", format("1.%d", NEWEST_API));
	json_add_text(object, "MinAPIVersion", format("1.%d", OLDEST_API));
	json_add_text(object, "Os", "linux");
	json_add_text(object, "Arch", recipe_architecture());
	json_add_text(object, "KernelVersion", system.release);
	for (const char *const *key = WORDS("GitCommit", "GoVersion", "BuildTime"); *key; key++)
		json_add_text(object, *key, "");
	return object;
}

void api_version(const struct api_call *call)
{
	json *object = add_versions(json_object_new_object());
	json *engine = json_add_object(json_add_array(object, "Components"), NULL);

	(void)call;
	json_add_text(json_add_object(object, "Platform"), "Name", "Gangway " GANGWAY_VERSION);
	json_add_text(object, "Version", SERVER_VERSION);
	json_add_text(engine, "Name", "Engine");
	json_add_text(engine, "Version", SERVER_VERSION);
	json_add_text(add_versions(json_add_object(engine, "Details")), "Experimental", "false");
	answer_json(MHD_HTTP_OK, object);
}

static void add_counts(json *object)
{
	const containers all = own_containers();
	const size_t running = containers_filtered(all, (strings){ 0 }, false, 0).n;

	json_add_number(object, "Containers", all.n);
	json_add_number(object, "ContainersRunning", running);
	json_add_number(object, "ContainersPaused", 0);
	json_add_number(object, "ContainersStopped", all.n - running);
	json_add_number(object, "Images", docker_images_list((strings){ 0 }).n);
}

void api_info(const struct api_call *call)
{
	json *object = docker_info_object(), *plugins = json_add_object(object, "Plugins");
	struct sysinfo machine = { 0 };
	struct utsname system;

	(void)call;
	uname(&system);
	sysinfo(&machine);
	add_counts(object);
	json_add_text(object, "ID", "gangway");
	json_add_text(object, "Name", system.nodename);
	json_add_text(object, "ServerVersion", SERVER_VERSION);
	json_add_text(object, "OperatingSystem", "Gangway " GANGWAY_VERSION);
	json_add_text(object, "KernelVersion", system.release);
	json_add_text(object, "Architecture", system.machine);
	json_add_number(object, "MemTotal", (uint64_t)machine.totalram * machine.mem_unit);
	json_add_text(object, "SystemTime", docker_time(clock_wall()));
	json_add_text(object, "IndexServerAddress", "https://index.docker.io/v1/");
	json_add_text(object, "LoggingDriver", "json-file");
	json_add_text(object, "DockerRootDir", "");
	json_add_text(object, "DefaultRuntime", "runc");
	json_add_text(json_add_object(json_add_object(object, "Runtimes"), "runc"), "path", "runc");
	json_add_text(json_add_object(object, "Swarm"), "LocalNodeState", "inactive");
	json_add_text(json_add_array(plugins, "Volume"), NULL, "local");
	json_add_text(json_add_array(plugins, "Network"), NULL, "bridge");
	json_add_array(object, "DriverStatus");
	json_add_array(object, "Labels");
	/* Docker's program warns of each that is false. */
	for (const char *const *key =
		     WORDS("MemoryLimit", "SwapLimit", "CpuCfsPeriod", "CpuCfsQuota", "PidsLimit",
			   "CPUShares", "CPUSet", "OomKillDisable", "IPv4Forwarding",
			   "BridgeNfIptables", "BridgeNfIp6tables");
	     *key; key++)
		json_add_bool(object, *key, true);
	answer_json(MHD_HTTP_OK, object);
}

static int64_t events_until;

static void begin_events(void)
{
	answer_begin((struct answer){ MHD_HTTP_OK, ANSWER_STREAM, JSON_TYPE, .signal = SIGTERM,
				      .ends_at = events_until });
}

void api_events(const struct api_call *call)
{
	events_until = call_moment(call, "until");
	events_follow(call_filters(call), begin_events, answer_add_json);
}
