/* --format. */
#pragma once

#include "launcher/base/launcher.h"

#define TEMPLATE_SUPPORTED "use fields, range, if, with and the functions in gangway-docker(1)"

/*
 * Returns the text, or NULL with `problem` set. An object's user data are its labels, for .Label.
 */
const char *template_render(const char *template, json *object, struct problem *problem);
/* The same, but it ends the process on a problem. "json" stands for the whole object. */
const char *template_apply(const char *template, json *object);
/* And a newline. */
void template_print(const char *template, json *object);

/* template_functions.c. NULL is an empty list, the only kind of null that our objects have. */
typedef LIST(json *) json_list;
/* Gives a reference of its own. False if the arguments do not fit. */
typedef bool template_function(json_list arguments, json **result);

template_function *template_function_named(const char *name);
const char *template_text(json *value);
bool template_is_true(json *value);
/* Sorted. None for what is no map. */
strings template_keys(json *value);

/* listing.c: the rows of ps, images and stats, as lines or as a "table ...". */
struct listing {
	const char *template;
	bool is_table;
	LIST(strings) rows;
};

/* `headings` has each field's name and then its heading, and ends with NULL. */
struct listing listing_begin(const char *template, const char *usual, const char *const *headings);
void listing_add(struct listing *listing, json *object);
void listing_end(struct listing *listing);
