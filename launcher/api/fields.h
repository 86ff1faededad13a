/*
 * Reads an object of a request by taking its fields out. Whatever is left and set is then refused
 * by name, so no field is ignored in silence. As in the engine, the case of a name does not matter.
 * Each function ends the process at a value of another type.
 */
#pragma once

#include "launcher/base/launcher.h"

#include <sys/ioctl.h>

struct fields_of {
	json *object;	  /* or NULL */
	const char *path; /* as in "HostConfig." */
};

/* Whether it is there and not null. It stays. */
bool field_is_given(struct fields_of fields, const char *name);
/*
 * Each gives an empty value for one that is absent or null. From now on, a failure names that
 * field.
 */
const char *field_text(struct fields_of fields, const char *name);
int64_t field_number(struct fields_of fields, const char *name);
bool field_flag(struct fields_of fields, const char *name);
/* A list of texts, or one. */
strings field_texts(struct fields_of fields, const char *name);
/* An object whose values are texts. */
pairs field_pairs(struct fields_of fields, const char *name);
/* The keys of an object. */
strings field_keys(struct fields_of fields, const char *name);
struct fields_of field_object(struct fields_of fields, const char *name);
typedef LIST(struct fields_of) field_list;
field_list field_objects(struct fields_of fields, const char *name);
/* The rows and the columns of a terminal, or 0. */
struct winsize field_size(struct fields_of fields, const char *name);

/* Takes a text that may only be empty or one of these, which all mean what is done anyway. */
void field_allow(struct fields_of fields, const char *name, const char *const *values,
		 const char *advice);
/* Takes these out, whatever they hold. */
void fields_pass_over(struct fields_of fields, const char *const *names);
/* The same, with a warning for each that is set. */
void fields_leave_out(struct fields_of fields, const char *const *names, const char *why);
void fields_finish(struct fields_of fields);
