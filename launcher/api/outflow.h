/* A worker's stream, on its way to the client. */
#pragma once

#include "launcher/api/answer.h"

#define OUTFLOW_ROOM (256 * KIB)

struct outflow {
	struct answer answer;
	int pipes[2]; /* each is -1 once it has ended */
	pid_t worker; /* 0 once it has been waited for */
	int client;
};

enum { OUTFLOW_WHOLE = -1, OUTFLOW_CUT = -2 };

/* Waits for the next piece, and returns its size; or how the stream has ended. */
ssize_t outflow_take(struct outflow *outflow, char *buffer, size_t room);
/* Tells the worker, if it still runs, that the client has gone. */
void outflow_end(struct outflow *outflow);
/* For ANSWER_TAKEOVER: writes `head`, and then all of the stream, straight to the client. */
void outflow_take_over(struct outflow *outflow, const char *head);

/* These two are for a client that is written to without the HTTP library. */
bool client_write(int client, const char *data, size_t size);
/* To close with unread input would end the client's reading with an error. */
void client_take_leave(int client);

#define FRAME_HEAD 8
/* Writes Docker's head for so many bytes of that stream, and returns the size of both. */
size_t outflow_frame(char *buffer, int stream, size_t size);
