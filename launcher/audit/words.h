/* Records in words. Every view uses these, so that none can say less than another. */
#pragma once

#include "launcher/audit/log/record.h"

const char *record_user(const struct record *record);
/* As a shell would need it written, with a mark where it was cut. */
const char *record_command(const struct record *record);
/* What was cut or hidden, and whether that is suspect; or empty. */
const char *record_notes(const struct record *record);
bool record_is_cut(const struct record *record);
bool record_is_suspect(const struct record *record);
/* For an item of `hidden`: its credential's name, or in brackets its kind. */
const char *hidden_name(struct arena *arena, struct slice hidden);
/* The notes in braces, and then the command. */
const char *record_noted_command(const struct record *record);
/* The variables, files and sockets that it gave to a sandbox. */
const char *record_given(const struct record *record);
/* Those that a denial kept out. */
const char *record_refused(const struct record *record);
/* "allow", "deny: REASON", or how something ended. */
const char *record_result(const struct record *record);
/* Its own, or where a connection went, or what happened to the log. */
const char *record_message(const struct record *record);

/* "2026-01-05 09:30:00" */
const char *short_time(struct arena *arena, const char *time);
/* Its start and its end, with a mark that says how much lies between. */
const char *shortened(struct arena *arena, const char *text, size_t most);

/* For an entry of a record's `secrets`. The first is "NAME in PATH". */
const char *secret_place(struct arena *arena, struct slice secret);
bool secret_is_held(struct slice secret);
/* Of its mounts: the credential files and sockets, and such files inside the others. */
strings record_credential_paths(const struct record *record);
/* The credentials whose values it lets into its sandbox, by name or by path. */
strings record_exposed(const struct record *record);
/* Of a save or a tag: those that the image may hold. */
strings record_image_credentials(const struct record *record);
/* A volume, a network or a kept container. Its `name` is then no credential's. */
bool record_is_about_a_resource(const struct record *record);
/* One that allowed or revoked a host, and was not denied. */
bool record_is_approval(const struct record *record);
