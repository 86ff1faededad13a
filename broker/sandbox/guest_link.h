/* The broker's side of the guest's conversation. Failures are -errno where there is no problem. */
#pragma once

#include "broker/sandbox/sandbox.h"
#include "ipc/guest.h"
#include "model/problem.h"

/* For the owning thread, before the sandbox is ready. */
void guest_pin(struct sandbox *sandbox);
int guest_listen(const struct sandbox *sandbox);
/* Waits for the sandbox's first process to dial, and fills in `sandbox->guest`. */
MUST_USE bool guest_accept(struct sandbox *sandbox, int listener, struct arena *arena,
			   struct hello *hello, struct problem *problem);
/* The first part of the set-up: what does not depend on the request. The descriptor may be -1. */
MUST_USE int guest_set_up(const struct sandbox *sandbox, pairs image_variables, int proxy_table);
/* The second part of the set-up, with which the sandbox's lifetime begins. */
MUST_USE int guest_begin(const struct sandbox *sandbox, const struct spec *spec, variables judged);

/* Whether it answers, and finds each mount at its destination. */
MUST_USE bool guest_is_sound(const struct sandbox *spare);
/* A descriptor of one of its mounts, from a guest that has run nothing yet; or -1. */
int guest_open_mount(const struct sandbox *sandbox, const char *target);
/* From the image's accounts, and from a guest that has run nothing yet. */
MUST_USE bool guest_find_user(const struct sandbox *sandbox, const char *user,
			      struct guest_ids *ids, struct problem *problem);
/* Waits until no process of the sandbox is left. */
MUST_USE bool guest_has_died(const struct sandbox *sandbox, int64_t deadline);

/* Whether this guest, which may be of an earlier release, can do what the command asks. */
MUST_USE bool guest_supports(const struct sandbox *sandbox, const struct command *command,
			     struct problem *problem);

/*
 * One command: a channel of its own, the command, its streams, and its report.
 * Opening one waits for a save, so that no command's time or record begins during that.
 */
int guest_open_channel(const struct sandbox *sandbox);
/* Sends only the judged values that may enter, and then those of `set`. */
MUST_USE int guest_send_command(const struct sandbox *sandbox, int channel,
				struct guest_command message, pairs set);
/* `frame` is left with the checked descriptors, or with the report of a command that never ran. */
MUST_USE int guest_receive_streams(const struct sandbox *sandbox, int channel, uint32_t flags,
				   struct arena *arena, struct frame *frame);
void guest_kill(const struct sandbox *sandbox, int channel);
/* Takes it from `frame` if that holds one already. */
MUST_USE int guest_receive_report(const struct sandbox *sandbox, int channel, struct arena *arena,
				  struct frame *frame, struct exit_report *report);

/* Asks it to have its processes end. */
void guest_terminate(const struct sandbox *sandbox);
/* All that a guest says on its control socket: GUEST_EXIT for a job's end, or GUEST_ENDED. */
MUST_USE int guest_receive_news(const struct sandbox *sandbox, struct arena *arena,
				int64_t deadline, struct exit_report *report,
				struct main_state *state);
