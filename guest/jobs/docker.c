/*
 * For a sandbox with --docker: the socket of its Engine API. The server is started when the first
 * client comes, and again if it is killed. It has no more rights than any command here.
 */
#include "common/directory.h"
#include "guest/guest.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

/* The one place that every sandbox can write. */
#define DOCKER_HOME "/dev/shm/.gangway-docker"
#define DOCKER_SOCKET DOCKER_HOME "/docker.sock"
#define SERVERS_DESCRIPTOR 3
/* A server that dies at once must not keep its clients waiting, or us busy. */
#define SHORTEST_LIFE 200

static int listener = -1;
static pid_t server;
static uint64_t tag;
static int64_t started;

void docker_begin(struct arena *arena, strings *env, const struct account *account)
{
	if (access(GUEST_API_DIR, F_OK) < 0)
		return;
	directory_make(DOCKER_HOME, 0755);

	OWNED_FD int fd = socket_listen(DOCKER_SOCKET);

	if (account)
		(void)!chown(DOCKER_HOME, account->uid, account->gid);
	listener = fcntl(fd, F_DUPFD_CLOEXEC, SERVERS_DESCRIPTOR + 1);
	tag = tag_next();
	environment_put(arena, env, "DOCKER_HOST=unix://" DOCKER_SOCKET);
	environment_put(arena, env, "DOCKER_BUILDKIT=0");
}

int docker_socket_to_watch(void)
{
	return server > 0 ? -1 : listener;
}

void docker_reaped(pid_t pid)
{
	if (pid == server)
		server = 0;
}

bool docker_has_tag(uint64_t other)
{
	return listener >= 0 && other == tag;
}

void docker_start_server(void)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct spawn spawn = {
		.workdir = "/", .stdio = { -1, -1, -1 }, .tag = tag, .is_helper = true
	};

	if (clock_now() < started + SHORTEST_LIFE) {
		fd_drop(&(int){ accept4(listener, NULL, NULL, SOCK_CLOEXEC) });
		return;
	}
	strings_add(&arena, &spawn.argv, GUEST_API_DIR "/" GUEST_API_PROGRAM);
	strings_add(&arena, &spawn.argv, GUEST_API_WORD);
	users_choose(&arena, NULL, &spawn);
	environment_put(&arena, &spawn.env, "HOME=" DOCKER_HOME);
	*PUSH(&arena, spawn.extra) = (struct passed_fd){ listener, SERVERS_DESCRIPTOR };
	started = clock_now();
	server = spawn_command(&arena, &spawn, &(struct exit_report){ 0 });
}
