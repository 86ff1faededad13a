/* A child for each channel, so that one which hangs or crashes holds up no other. */
#include "helpers/serve.h"

#include "common/socket.h"

#include <errno.h>
#include <signal.h>

/* A request with an image's command, and the names of a policy. */
#define MAX_QUESTION (32 * MIB)

static question_handler *handler;
static unsigned handler_seconds;

void serve_channels(void (*serve)(int channel))
{
	signal(SIGCHLD, SIG_IGN); /* nobody waits for the children: their channel tells */
	for (;;) {
		OWNED_FD int channel = socket_accept_channel(STDIN_FILENO, NEVER);

		if (channel == -ECONNRESET)
			_exit(0);
		if (channel >= 0 && fork() == 0) {
			close(STDIN_FILENO);
			serve(channel);
			_exit(0);
		}
	}
}

static void answer_all(int channel)
{
	for (bool goes_on = true; goes_on; alarm(0)) {
		OWNED_ARENA struct arena arena = { 0 };
		struct frame question;

		if (frame_receive(channel, &arena, MAX_QUESTION, false, NEVER, &question) < 0)
			return;
		alarm(handler_seconds);
		goes_on = handler(channel, &arena, &question);
	}
}

void serve_questions(question_handler *answer, unsigned seconds)
{
	handler = answer;
	handler_seconds = seconds;
	serve_channels(answer_all);
}
