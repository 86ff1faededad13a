#include "launcher/ports/tunnel_client.h"

#include "launcher/base/background.h"
#include "launcher/base/launcher.h"
#include "launcher/requests/builtins.h"
#include "launcher/requests/own_client.h"

#include <sys/wait.h>

#define RETRY_PAUSE SECOND
#define LONGEST_NOTICE_INTERVAL (5 * MINUTE)
#define NOTIFIER_LOOK 100

enum { SIGNAL_PIPE, FROM_SANDBOX, TO_SANDBOX, STREAM_COUNT };
/* How the child of `notify` exits. */
enum { NOTIFIED, NOTIFY_FORBIDDEN, NOTIFY_OUTDATED };

static bool keep_streams(void *kept, int connection, struct fds *streams, struct problem *problem)
{
	(void)connection;
	(void)problem;
	*(struct fds *)kept = *streams;
	return true;
}

/* The streams outlast the request, so an open tunnel needs no broker and takes no connection. */
static bool ask(const struct tunnel_client *client, const char *sandbox, strings words,
		struct fds *streams, struct problem *problem)
{
	struct request request = builtin_request(sandbox, (const char *[]){ NULL });
	struct work_result result;

	request.command.argv = words;
	request.command.flags |= COMMAND_STDIN | COMMAND_MERGE;
	request.command.linked_from = client->linked_from;
	if (!client_work(own_client(), &request,
			 &(struct work_hooks){ streams, .on_streams = keep_streams }, &result,
			 problem))
		return false;
	return (!result.report.status && streams->n == STREAM_COUNT) ||
	       problem_fail(problem, ERROR_CANNOT_RUN,
			    "cannot start the tunnel in '%.128s': %s; end something there first",
			    client->sandbox, strerror((int)result.report.error));
}

static bool open_now(struct tunnel_client *client, struct problem *problem)
{
	struct fds streams = { 0 };
	struct view view;

	/* A question first, so that a sandbox which has gone fills the log with no denials. */
	if (!client_view(own_client(), client->sandbox, &view, problem))
		return false;
	if (!view.has_sandbox)
		return problem_fail(problem, ERROR_NO_SUCH_SANDBOX,
				    "you have no sandbox '%.128s'; see 'gangway ps', or start one",
				    client->sandbox);
	if (!ask(client, view.sandbox.id, client->words, &streams, problem)) {
		fds_close(&streams);
		return false;
	}

	int64_t idle_limit = (int64_t)view.sandbox.spec.limits[LIMIT_IDLE];

	fd_drop(&client->signal_pipe);
	client->signal_pipe = streams.v[SIGNAL_PIPE];
	client->tunnel = tunnel_new(streams.v[FROM_SANDBOX], streams.v[TO_SANDBOX], client->dial,
				    client->context);
	client->notice_interval =
		number_min(idle_limit ? idle_limit / 3 : NEVER, LONGEST_NOTICE_INTERVAL);
	client->next_notice = clock_after(client->notice_interval);
	client->is_forbidden = false;
	return true;
}

static bool is_outdated(const struct problem *problem)
{
	return problem->code == ERROR_BAD_VERSION && background_newer_program();
}

bool tunnel_client_open(struct tunnel_client *client, struct problem *problem)
{
	if (client->tunnel || clock_now() < client->next_attempt)
		return client->tunnel != NULL;

	/* We may run for weeks. */
	const struct arena lasting = launcher_set_memory_aside();

	if (!open_now(client, problem))
		client->next_attempt = clock_after(
			problem->code == ERROR_NO_SUCH_SANDBOX && !client->dial ? 0 : RETRY_PAUSE);
	client->is_outdated = !client->tunnel && is_outdated(problem);
	launcher_restore_memory(lasting);
	return client->tunnel != NULL;
}

void tunnel_client_ask_no_more(struct tunnel_client *client)
{
	client->next_attempt = client->next_notice = NEVER;
}

/*
 * Traffic is activity, but the broker sees none. So while there is any, a command says so now and
 * then, and the policy is asked again. A child waits for its record, so that no connection does.
 */
static void notify(struct tunnel_client *client)
{
	client->was_used = false;
	client->next_notice = clock_after(client->notice_interval);
	if (client->notifier > 0 || (client->notifier = fork()) != 0)
		return;

	const char *word = BUILTIN_FORWARD;
	struct problem problem = { 0 };

	close_range(STDERR_FILENO + 1, ~0U, 0);
	ask(client, client->sandbox, (strings){ &word, 1 }, &(struct fds){ 0 }, &problem);
	_exit(problem.code == ERROR_PORTS_NOT_ALLOWED ? NOTIFY_FORBIDDEN
	      : is_outdated(&problem)		      ? NOTIFY_OUTDATED
						      : NOTIFIED);
}

bool tunnel_client_owes(const struct tunnel_client *client)
{
	return client->broken || (client->tunnel && tunnel_owes(client->tunnel));
}

static void add_losses(struct tunnel_client *client, struct tunnel *tunnel)
{
	const struct tunnel_losses more = tunnel_take_losses(tunnel);

	client->losses.refused += more.refused;
	client->losses.cut += more.cut;
}

static void discard(struct tunnel_client *client, struct tunnel **tunnel)
{
	if (!*tunnel)
		return;
	client->losses.cut += tunnel_connections(*tunnel);
	tunnel_free(*tunnel);
	*tunnel = NULL;
}

void tunnel_client_watch(struct tunnel_client *client, struct arena *arena, poll_list *watched,
			 int64_t *deadline)
{
	if (client->notifier > 0)
		*deadline = number_min(*deadline, clock_after(NOTIFIER_LOOK));
	if (client->broken)
		tunnel_watch(client->broken, arena, watched);
	if (!client->tunnel)
		return;
	tunnel_watch(client->tunnel, arena, watched);
	/* A sandbox's own links are in use only while a command of its own is. */
	client->was_used |= !client->dial && tunnel_connections(client->tunnel);
	if (client->was_used)
		*deadline = number_min(*deadline, client->next_notice);
}

void tunnel_client_advance(struct tunnel_client *client, const struct pollfd *watched)
{
	int status;

	if (client->notifier > 0 && waitpid(client->notifier, &status, WNOHANG) > 0) {
		client->notifier = 0;
		client->is_forbidden = WIFEXITED(status) && WEXITSTATUS(status) == NOTIFY_FORBIDDEN;
		client->is_outdated = WIFEXITED(status) && WEXITSTATUS(status) == NOTIFY_OUTDATED;
	}
	if (client->is_forbidden)
		discard(client, &client->tunnel);
	if (client->broken)
		tunnel_advance(client->broken, watched);
	if (client->tunnel) {
		bool works = tunnel_advance(client->tunnel, watched);

		add_losses(client, client->tunnel);
		if (!works) {
			discard(client, &client->broken);
			client->broken = client->tunnel;
			client->tunnel = NULL;
		}
	}
	if (client->broken && !tunnel_connections(client->broken))
		discard(client, &client->broken);
	if (client->tunnel && client->was_used && clock_now() >= client->next_notice)
		notify(client);
}
