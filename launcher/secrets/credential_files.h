/*
 * A credential file is meant to enter the sandbox, so each secret in it is put on record as
 * exposed.
 */
#pragma once

#include "ipc/launcher.h"

/* Adds them to the protection. `spec` is as the policy decided it. */
void secrets_of_credential_files(const struct profile *profile, const struct spec *spec,
				 struct protection *protection);
