/* The loop of the unprivileged helpers. Only the broker holds the other end of their stdin. */
#pragma once

#include "ipc/helpers.h"

/* The logger's socket to the mounter, in both; and the formatter's socket to the broker. */
#define SECOND_SOCKET 3
#define THIRD_SOCKET 4

/* Runs `serve` in a child for each channel. Ends with the broker. */
_Noreturn void serve_channels(void (*serve)(int channel));

/* False ends the child. `arena` is wiped afterwards. */
typedef bool question_handler(int channel, struct arena *arena, struct frame *question);

/* The same, where the child answers one question after another, and dies if one takes too long. */
_Noreturn void serve_questions(question_handler *answer, unsigned seconds);

#define SERVE_READ(frame, type, codec, value) FRAME_READ(frame, HELPER_VERSION, type, codec, value)
#define SERVE_ANSWER(channel, type, codec, value)                                                  \
	(FRAME_SEND(channel, HELPER_VERSION, type, codec, value, NEVER) == 0)
#define SERVE_REFUSE(channel, problem) SERVE_ANSWER(channel, HELPER_PROBLEM, problem_wire, problem)
