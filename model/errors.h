/*
 * The error codes that cross a wire. The words are what scripts match on, what the log holds and
 * what the wire carries, so none ever changes. The numbers never leave a process. gangway(1) lists
 * these and the launcher's own.
 */
#pragma once

#define ERRORS(X)                                                                                  \
	X(ERROR_NONE, "")                                                                          \
	/* The policy says no. */                                                                  \
	X(ERROR_NO_GRANT, "no-grant")                                                              \
	X(ERROR_NO_ACCOUNT, "no-account")                                                          \
	X(ERROR_ROOT_CALLER, "root-caller")                                                        \
	X(ERROR_NOT_PERMITTED, "not-permitted")                                                    \
	X(ERROR_PROFILE_NOT_ALLOWED, "profile-not-allowed")                                        \
	X(ERROR_IMAGE_NOT_ALLOWED, "image-not-allowed")                                            \
	X(ERROR_OWN_IMAGES_NOT_ALLOWED, "own-images-not-allowed")                                  \
	X(ERROR_USER_NOT_ALLOWED, "user-not-allowed")                                              \
	X(ERROR_NETWORK_NOT_ALLOWED, "network-not-allowed")                                        \
	X(ERROR_CAPABILITY_NOT_ALLOWED, "capability-not-allowed")                                  \
	X(ERROR_TMPFS_NOT_ALLOWED, "tmpfs-not-allowed")                                            \
	X(ERROR_ENV_NOT_ALLOWED, "env-not-allowed")                                                \
	X(ERROR_MOUNT_NOT_ALLOWED, "mount-not-allowed")                                            \
	X(ERROR_MOUNT_READ_ONLY, "mount-read-only")                                                \
	X(ERROR_MOUNT_FORBIDDEN, "mount-forbidden")                                                \
	X(ERROR_PORTS_NOT_ALLOWED, "ports-not-allowed")                                            \
	X(ERROR_LINK_NOT_ALLOWED, "link-not-allowed")                                              \
	X(ERROR_VOLUMES_NOT_ALLOWED, "volumes-not-allowed")                                        \
	X(ERROR_NETWORKS_NOT_ALLOWED, "networks-not-allowed")                                      \
	X(ERROR_STOPPED_NOT_ALLOWED, "stopped-not-allowed")                                        \
	X(ERROR_HOST_NOT_ALLOWED, "host-not-allowed")                                              \
	X(ERROR_DOCKER_NOT_ALLOWED, "docker-not-allowed")                                          \
	X(ERROR_DEVICE_NOT_ALLOWED, "device-not-allowed")                                          \
	X(ERROR_NO_ALLOCATION, "no-allocation")                                                    \
	X(ERROR_ROOT_NOT_WRITABLE, "root-not-writable")                                            \
	X(ERROR_LIMIT_EXCEEDED, "limit-exceeded")                                                  \
	X(ERROR_QUOTA_EXCEEDED, "quota-exceeded")                                                  \
	X(ERROR_HOST_QUOTA_EXCEEDED, "host-quota-exceeded")                                        \
	X(ERROR_IMAGE_QUOTA_EXCEEDED, "image-quota-exceeded")                                      \
	X(ERROR_VOLUME_QUOTA_EXCEEDED, "volume-quota-exceeded")                                    \
	X(ERROR_NETWORK_QUOTA_EXCEEDED, "network-quota-exceeded")                                  \
	X(ERROR_STOPPED_QUOTA_EXCEEDED, "stopped-quota-exceeded")                                  \
	X(ERROR_ALLOCATION_EXCEEDED, "allocation-exceeded")                                        \
	X(ERROR_POLICY_CHANGED, "policy-changed")                                                  \
	/* The request is wrong. */                                                                \
	X(ERROR_BAD_NAME, "bad-name")                                                              \
	X(ERROR_BAD_IMAGE, "bad-image")                                                            \
	X(ERROR_BAD_LIMIT, "bad-limit")                                                            \
	X(ERROR_BAD_MOUNT, "bad-mount")                                                            \
	X(ERROR_BAD_ENV_NAME, "bad-env-name")                                                      \
	X(ERROR_BAD_VALUE, "bad-value")                                                            \
	X(ERROR_HELD_VALUE_TYPED, "held-value-typed")                                              \
	X(ERROR_BAD_POLICY, "bad-policy")                                                          \
	X(ERROR_BAD_REQUEST, "bad-request")                                                        \
	X(ERROR_BAD_VERSION, "bad-version")                                                        \
	X(ERROR_TOO_LARGE, "too-large")                                                            \
	X(ERROR_REQUEST_TIMEOUT, "request-timeout")                                                \
	X(ERROR_NO_COMMAND, "no-command")                                                          \
	X(ERROR_NAME_TAKEN, "name-taken")                                                          \
	X(ERROR_IN_USE, "in-use")                                                                  \
	X(ERROR_CREDENTIAL_MISSING, "credential-missing")                                          \
	X(ERROR_NO_SUCH_VOLUME, "no-such-volume")                                                  \
	X(ERROR_NO_SUCH_NETWORK, "no-such-network")                                                \
	X(ERROR_NO_SUCH_APPROVAL, "no-such-approval")                                              \
	X(ERROR_IMAGE_MISSING, "image-missing")                                                    \
	X(ERROR_MOUNT_MISSING, "mount-missing")                                                    \
	X(ERROR_MOUNT_UNREACHABLE, "mount-unreachable")                                            \
	X(ERROR_MOUNT_CHANGED, "mount-changed")                                                    \
	X(ERROR_MOUNT_HAS_SUBMOUNTS, "mount-has-submounts")                                        \
	/* Something failed. */                                                                    \
	X(ERROR_BAD_REPLY, "bad-reply")                                                            \
	X(ERROR_BUSY, "busy")                                                                      \
	X(ERROR_ACCOUNTS_UNAVAILABLE, "accounts-unavailable")                                      \
	X(ERROR_AUDIT_UNAVAILABLE, "audit-unavailable")                                            \
	X(ERROR_AUDIT_BUDGET, "audit-budget")                                                      \
	X(ERROR_STATE_UNAVAILABLE, "state-unavailable")                                            \
	X(ERROR_STORAGE_UNAVAILABLE, "storage-unavailable")                                        \
	X(ERROR_ENGINE_UNAVAILABLE, "engine-unavailable")                                          \
	X(ERROR_ENGINE_UNSUPPORTED, "engine-unsupported")                                          \
	X(ERROR_ENGINE_ERROR, "engine-error")                                                      \
	X(ERROR_LIMIT_UNSUPPORTED, "limit-unsupported")                                            \
	X(ERROR_ROOT_UNAVAILABLE, "root-unavailable")                                              \
	X(ERROR_NETWORK_UNAVAILABLE, "network-unavailable")                                        \
	X(ERROR_DEVICE_UNAVAILABLE, "device-unavailable")                                          \
	X(ERROR_PROXY_UNAVAILABLE, "proxy-unavailable")                                            \
	X(ERROR_SECRET_UNAVAILABLE, "secret-unavailable")                                          \
	X(ERROR_WRONG_ARCHITECTURE, "wrong-architecture")                                          \
	X(ERROR_PULL_FAILED, "pull-failed")                                                        \
	X(ERROR_MOUNT_FAILED, "mount-failed")                                                      \
	X(ERROR_GUARD_FAILED, "guard-failed")                                                      \
	X(ERROR_GUEST_FAILED, "guest-failed")                                                      \
	X(ERROR_WRONG_IDENTITY, "wrong-identity")                                                  \
	X(ERROR_CALLER_GONE, "caller-gone")                                                        \
	/* The command did not run. */                                                             \
	X(ERROR_NO_SUCH_SANDBOX, "no-such-sandbox")                                                \
	X(ERROR_GUEST_OUTDATED, "guest-outdated")                                                  \
	/* The command may have run in part. */                                                    \
	X(ERROR_SANDBOX_ENDED, "sandbox-ended")                                                    \
	X(ERROR_OUTPUT_FAILED, "output-failed")

#define ERROR_ENUMERATOR(name, word) name,
enum error { ERRORS(ERROR_ENUMERATOR) ERROR_FIRST_LOCAL };

/* By code, and ended by NULL. */
extern const char *const error_words[];
