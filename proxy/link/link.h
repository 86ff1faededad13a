/* gangway-proxy-link's parts. Each sandbox has a process of its own, with one thread. */
#pragma once

#include "ipc/proxy_link.h"

#include <poll.h>

/* main.c: the latest from the broker, without its values. */
extern struct link_config config;

/* values.c */
/* The config's values, while it still has them. */
held_values values_from_broker(struct arena *arena);
/*
 * Of those that a worker gives back, the ones that a caller could have given, fingerprinted anew.
 */
held_values values_from_worker(struct arena *arena, held_values returned);

/* mints.c: the sandbox's minted values. */
#define MOST_MINTS 64

/* Puts those that it has into the administrator's empty values. */
void mints_fill(struct arena *arena, held_values values);
/* The worker waits, under that id, for a config with the value. */
void mints_want(const char *name, uint32_t id);
void mints_note_use(const char *name);
/* The broker's LINK_MINT. Takes the socket over, which is -1 if there is none. */
void mints_take_socket(const char *name, int minter);
/* The outbox's word on the record of a new value. */
void mints_take_verdict(const char *name, enum refusal refusal);
void mints_forget_waiters(void);
/* Reads answers, lets values lapse and orders new ones. Returns when it must be called again. */
int64_t mints_tend(int broker);
/* Fills in what to poll for, and returns how many. */
size_t mints_watch(struct pollfd watched[MOST_MINTS]);

/* pair.c: the conversation with the sandbox's dialer and worker. */
#define READY_TIMEOUT (10 * SECOND)

extern int pair_sockets[ROLE_COUNT]; /* -1 while there are none */

/* Passes on the config's rules and these values, if anything has changed. */
void pair_configure(held_values fresh);
/* The same with the values that it has. */
void pair_refresh(void);
/* When the next approval lapses, after which pair_refresh is due. */
int64_t pair_lapse_due(void);
/* For LINK_VALUE. */
const char *pair_value_of(struct pair placeholder);
/* Takes over the sockets of the broker's LINK_ATTACH. */
void pair_attach(const struct fds *sockets);
bool pair_is_attached(void);
bool pair_is_ready(void);
/*
 * By when the worker must be ready. Until it is, the worker keeps its connections under the old
 * rules.
 */
int64_t pair_ready_due(void);
/* Takes in what the dialer and the worker have sent. */
void pair_hear(void);
/* Takes the socket over, which is -1 if there is none. */
void pair_give_listener(struct listener *wanted, int given);
void pair_answer(enum proxy_role role, uint32_t id, enum refusal refusal);
/* Refuses a use for its rate. */
void pair_put_off(uint32_t id, uint32_t seconds);
/* The sandbox's processes have ended: gives the worker that long to pass their last bytes on. */
void pair_drain(uint32_t timeout);
bool pair_is_drained(void);
/* Has the dialer and the worker send what they have counted, and end. */
void pair_finish(void);
/*
 * Ends this process. The two keep their connections for the next link, but a spare will have none.
 */
_Noreturn void pair_leave(void);
/* After a fault, or when they are too slow to finish. */
void pair_give_up(void);

/* listeners.c: gets the worker its sockets from the broker, or from a guest that binds them. */
extern int listeners_broker, listeners_guest;

uint32_t listeners_address(void);
/* The answer goes to pair_give_listener. False if no worker may ask for that. */
MUST_USE bool listeners_want(struct listener *wanted);
/* -1 if the guest gives none, or one that is no listener of its own. */
int listeners_ask_guest(int guest, struct listener *wanted);

/* java_roots.c: the certificates of a PEM text, as a JKS file. */
struct wire java_roots(struct arena *arena, const char *pem);

/* outbox.c: the messages on their way to the broker. */
void outbox_add_event(enum proxy_role from, struct proxy_event *event);
void outbox_add_loss(void);
/* False if too much is waiting. */
MUST_USE bool outbox_add_file(const char *name, const void *data, size_t size);
/* For `ps`. They are sent if they have changed. */
void outbox_set_lost_names(strings names);
/* Those who wait for an answer have gone. Their successors will use the same ids. */
void outbox_forget_waiters(void);
/* Sends the next message if none is under way. With `all`, the suppressed count does not wait. */
void outbox_send(int broker, bool all);
/* The broker's LINK_DONE. */
void outbox_done(const struct link_done *done);
/* For records of what is allowed. */
bool outbox_has_allowance(void);
bool outbox_has_notes(void);
bool outbox_has_files(void);
/* When outbox_send next has something to do by itself. */
int64_t outbox_due(void);

/* refusals.c: what launchers are told. */
void refusals_add(enum refusal why, const char *host, uint32_t port);
/* The refusals since that time, and any that nobody has been told of. */
refused_list refusals_take(struct arena *arena, int64_t since);
refused_list refusals_all(struct arena *arena);
