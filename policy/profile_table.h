/*
 * One row for each key of a profile; gangway-policy(5) says what each means. The codec expands it,
 * and so does profile_keys.c, for the parser, `policy show` and `policy diff`. So a new key is one
 * member of `struct profile`, one row, and what judges by it.
 *
 * A row has the key's member, and then `struct profile_key` from its section on. The rows stand in
 * the order of the manual.
 */
#pragma once

#define PROFILE_KEYS(X)                                                                            \
	X(images, "", "images", KEY_TEXTS, FORM_IMAGE, "the image", .required = true)              \
	X(pull, "", "pull", KEY_CHOICE, FORM_ANY, "pulling missing images", pull_words)            \
	X(own_images, "", "own_images", KEY_QUOTA, FORM_ANY, "own images")                         \
	X(volumes, "", "volumes", KEY_QUOTA, FORM_ANY, "volumes")                                  \
	X(own_networks, "", "networks", KEY_COUNT, FORM_ANY, "networks of one's own",              \
	  .most = SUBNET_COUNT)                                                                    \
	X(stopped, "", "stopped", KEY_RETENTION, FORM_ANY, "stopped containers")                   \
	X(identities, "", "user", KEY_TEXTS, FORM_ANY, "running as", identity_names)               \
	X(networks, "", "network", KEY_TEXTS, FORM_ANY, "the network", network_names)              \
	X(egress, "", "egress", KEY_EGRESS, FORM_ANY, "reaching")                                  \
	X(on_request, "", "on_request", KEY_ON_REQUEST, FORM_ANY, "reaching")                      \
	X(docker_socket, "", "docker_socket", KEY_OFFER, FORM_ANY, "--docker")                     \
	X(ports, "", "ports", KEY_PERMIT, FORM_ANY, "ports and links")                             \
	X(capabilities, "", "capabilities", KEY_CAPABILITIES, FORM_CAPABILITY, "the capability")   \
	X(read_only_root, "", "read_only_root", KEY_BOOL, FORM_ANY, "a writable root file system") \
	X(devices, "", "devices", KEY_TEXTS, FORM_DEVICE, "the device")                            \
	X(needs_allocation, "", "needs_allocation", KEY_DEMAND)                                    \
	X(spares, "", "spares", KEY_COUNT, .most = MOST_SPARES)                                    \
	X(limits[LIMIT_CPUS], "limits", "cpus", KEY_LIMIT, .limit = LIMIT_CPUS)                    \
	X(limits[LIMIT_MEMORY], "limits", "memory", KEY_LIMIT, .limit = LIMIT_MEMORY)              \
	X(limits[LIMIT_PIDS], "limits", "pids", KEY_LIMIT, .limit = LIMIT_PIDS)                    \
	X(limits[LIMIT_DISK], "limits", "disk", KEY_LIMIT, .limit = LIMIT_DISK)                    \
	X(limits[LIMIT_TIMEOUT], "limits", "timeout", KEY_LIMIT, .limit = LIMIT_TIMEOUT)           \
	X(limits[LIMIT_IDLE], "limits", "idle", KEY_LIMIT, .limit = LIMIT_IDLE)                    \
	X(limits[LIMIT_LIFETIME], "limits", "lifetime", KEY_LIMIT, .limit = LIMIT_LIFETIME)        \
	X(tmpfs, "", "tmpfs", KEY_TMPFS, FORM_ANY, "a tmpfs at")                                   \
	X(credentials, "env", "credentials", KEY_TEXTS, FORM_CREDENTIAL, "the credential")         \
	X(held, "env", "held", KEY_HELD, FORM_CREDENTIAL, "the held credential")                   \
	X(plain, "env", "plain", KEY_TEXTS, FORM_VARIABLE_OR_PATTERN, "the variable")              \
	X(set, "env", "set", KEY_PAIRS, FORM_VARIABLE)                                             \
	X(unlisted, "env", "unlisted", KEY_WORD, FORM_ANY, "any variable", unlisted_words)         \
	X(mounts, "", "mounts", KEY_MOUNTS, FORM_ANY, "reading")                                   \
	X(credential_files, "", "credential_files", KEY_TEXTS, FORM_PATH, "the credential file")   \
	X(sockets, "", "sockets", KEY_TEXTS, FORM_PATH, "the socket")                              \
	X(workspace_root, "", "workspace_root", KEY_TEXT, FORM_DIRECTORY, "workspaces in")
