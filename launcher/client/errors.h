/* The error codes that only the launcher gives. As with the others, no word ever changes. */
#pragma once

#include "model/errors.h"

#define LOCAL_ERRORS(X)                                                                            \
	X(ERROR_BAD_USAGE, "bad-usage")                                                            \
	X(ERROR_BAD_ENV_FILE, "bad-env-file")                                                      \
	X(ERROR_BAD_CONFIG, "bad-config")                                                          \
	X(ERROR_BAD_DOCKERFILE, "bad-dockerfile")                                                  \
	X(ERROR_BUILD_FAILED, "build-failed")                                                      \
	X(ERROR_PUSH_FAILED, "push-failed")                                                        \
	X(ERROR_LOGIN_FAILED, "login-failed")                                                      \
	X(ERROR_BAD_FORMAT, "bad-format")                                                          \
	X(ERROR_BAD_KEY, "bad-key")                                                                \
	X(ERROR_BAD_CHECKPOINT, "bad-checkpoint")                                                  \
	X(ERROR_PORT_TAKEN, "port-taken")                                                          \
	X(ERROR_NO_SUCH_JOB, "no-such-job")                                                        \
	X(ERROR_OPTION_REFUSED, "option-refused")                                                  \
	X(ERROR_STILL_RUNNING, "still-running")                                                    \
	X(ERROR_UNKNOWN_BACKEND, "unknown-backend")                                                \
	X(ERROR_BACKEND_REFUSED, "backend-refused")                                                \
	X(ERROR_NO_SUCH_WORKSPACE, "no-such-workspace")                                            \
	X(ERROR_WORKSPACE_IN_USE, "workspace-in-use")                                              \
	X(ERROR_NO_SUCH_DRAFT, "no-such-draft")                                                    \
	X(ERROR_DRAFT_IN_USE, "draft-in-use")                                                      \
	X(ERROR_DRAFT_NOT_APPLIED, "draft-not-applied")                                            \
	X(ERROR_DRAFT_FAILED, "draft-failed")                                                      \
	X(ERROR_NO_SUCH_AGENT, "no-such-agent")                                                    \
	X(ERROR_AGENT_NOT_ALLOWED, "agent-not-allowed")                                            \
	X(ERROR_NO_KEY, "no-key")                                                                  \
	X(ERROR_BROKER_UNAVAILABLE, "broker-unavailable")                                          \
	X(ERROR_WORKSPACE_FAILED, "workspace-failed")                                              \
	X(ERROR_LOG_UNREADABLE, "log-unreadable")                                                  \
	X(ERROR_LOG_NOT_WHOLE, "log-not-whole")                                                    \
	X(ERROR_NOT_FOUND, "not-found")                                                            \
	X(ERROR_CANNOT_RUN, "cannot-run")                                                          \
	X(ERROR_BAD_WORKDIR, "bad-workdir")                                                        \
	X(ERROR_TIMEOUT, "timeout")                                                                \
	X(ERROR_BROKER_LOST, "broker-lost")                                                        \
	X(ERROR_MEMORY_LIMIT, "memory-limit")                                                      \
	X(ERROR_PIDS_LIMIT, "pids-limit")

/* Constants of the same type, numbered after the shared ones. */
#define LOCAL_PLACE(name, word) name##_PLACE,
#define LOCAL_CODE(name, word) static const enum error name = ERROR_FIRST_LOCAL + name##_PLACE;
enum { LOCAL_ERRORS(LOCAL_PLACE) };
LOCAL_ERRORS(LOCAL_CODE)

/* Of any code. */
const char *error_word(enum error code);
