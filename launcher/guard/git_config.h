/*
 * Reads git's configuration files as git does, and says which settings can start a program. Pure.
 */
#pragma once

#include "common/arena.h"

struct git_setting {
	const char *key;		/* SECTION.NAME, in lower case */
	const char *subsection, *value; /* NULL where there is none */
};
typedef LIST(struct git_setting) git_settings;

/* Adds what comes before any fault. False if git might read the text differently, or not at all. */
bool git_config_read(struct arena *arena, const char *text, size_t size, git_settings *settings);
const char *git_config_text(struct arena *arena, git_settings settings);

/* Whether it is known to start no program, and to redirect nothing. */
bool git_setting_is_harmless(const struct git_setting *setting);
/* Whether its value is a command that git runs by itself. */
bool git_setting_is_command(const struct git_setting *setting);
bool git_settings_have(git_settings settings, const struct git_setting *setting);
