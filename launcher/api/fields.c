#include "launcher/api/fields.h"

#include "launcher/api/answer.h"
#include "launcher/docker/docker.h"

#include <ctype.h>
#include <strings.h>

/* The option of `docker run` for each field whose name is not that option's with capitals. */
static const struct pair options[] = {
	{ "PidMode", "pid" },
	{ "UTSMode", "uts" },
	{ "UsernsMode", "userns" },
	{ "Sysctls", "sysctl" },
	{ "DnsOptions", "dns-option" },
	{ "Devices", "runtime" },
	{ "DeviceCgroupRules", "runtime" },
	{ "IPv4Address", "ip" },
	{ "IPv6Address", "ip6" },
	{ "LinkLocalIPs", "link-local-ip" },
	{ "DriverOpts", "driver-opt" },
	{ "Options", "opt" },
	{ "Config", "subnet" },
	{ "EnableIPv6", "ipv6" },
};

static const char *key_of(struct fields_of fields, const char *name)
{
	const strings keys = template_keys(fields.object);

	if (json_object_object_get_ex(fields.object, name, NULL))
		return name;
	EACH(key, keys)
		if (strcasecmp(*key, name) == 0)
			return arena_string(memory, *key);
	return NULL;
}

bool field_is_given(struct fields_of fields, const char *name)
{
	return key_of(fields, name) && json_object_object_get(fields.object, key_of(fields, name));
}

/* The value is never freed. */
static json *take_any(struct fields_of fields, const char *name)
{
	const char *key = key_of(fields, name);
	json *value = key ? json_object_get(json_object_object_get(fields.object, key)) : NULL;

	answer_subject = format("%s%.64s", fields.path, name);
	if (key)
		json_object_object_del(fields.object, key);
	return value;
}

static json *of_type(json *value, json_type type)
{
	if (value && !json_object_is_type(value, type))
		die(ERROR_BAD_REQUEST, "it is of type %s; send one of type %s",
		    json_type_to_name(json_object_get_type(value)), json_type_to_name(type));
	return value;
}

const char *field_text(struct fields_of fields, const char *name)
{
	return json_as_text(of_type(take_any(fields, name), json_type_string));
}

int64_t field_number(struct fields_of fields, const char *name)
{
	return json_object_get_int64(of_type(take_any(fields, name), json_type_int));
}

bool field_flag(struct fields_of fields, const char *name)
{
	return json_object_get_boolean(of_type(take_any(fields, name), json_type_boolean));
}

strings field_texts(struct fields_of fields, const char *name)
{
	json *value = take_any(fields, name);
	strings texts = { 0 };

	if (json_object_is_type(value, json_type_string))
		strings_add(memory, &texts, json_as_text(value));
	else
		for (size_t i = 0; i < json_length(of_type(value, json_type_array)); i++)
			strings_add(memory, &texts,
				    json_as_text(of_type(json_object_array_get_idx(value, i),
							 json_type_string)));
	return texts;
}

struct fields_of field_object(struct fields_of fields, const char *name)
{
	return (struct fields_of){ of_type(take_any(fields, name), json_type_object),
				   format("%s%.64s.", fields.path, name) };
}

strings field_keys(struct fields_of fields, const char *name)
{
	return template_keys(field_object(fields, name).object);
}

pairs field_pairs(struct fields_of fields, const char *name)
{
	json *object = field_object(fields, name).object;
	const strings keys = template_keys(object);
	pairs all = { 0 };

	EACH(key, keys)
		*PUSH(memory, all) =
			(struct pair){ *key,
				       json_as_text(of_type(json_object_object_get(object, *key),
							    json_type_string)) };
	return all;
}

field_list field_objects(struct fields_of fields, const char *name)
{
	json *array = of_type(take_any(fields, name), json_type_array);
	field_list all = { 0 };

	for (size_t i = 0; i < json_length(array); i++)
		*PUSH(memory, all) =
			(struct fields_of){ of_type(json_object_array_get_idx(array, i),
						    json_type_object),
					    format("%s%.64s[%zu].", fields.path, name, i) };
	return all;
}

struct winsize field_size(struct fields_of fields, const char *name)
{
	json *array = of_type(take_any(fields, name), json_type_array);

	if (json_length(array) != 2)
		return (struct winsize){ 0 };
	return (struct winsize){ (uint16_t)json_object_get_int(json_object_array_get_idx(array, 0)),
				 (uint16_t)json_object_get_int(
					 json_object_array_get_idx(array, 1)) };
}

void field_allow(struct fields_of fields, const char *name, const char *const *values,
		 const char *advice)
{
	const char *value = field_text(fields, name);

	if (*value && text_index(values, value) < 0)
		docker_refuse(format("'%s'", value), advice);
}

/* Docker's own program sends most fields, each with the empty value of its type. */
static bool is_set(json *value)
{
	if (json_object_is_type(value, json_type_object))
		return json_object_object_length(value);
	if (json_object_is_type(value, json_type_array))
		return json_length(value);
	return json_object_get_boolean(value);
}

void fields_pass_over(struct fields_of fields, const char *const *names)
{
	while (*names)
		take_any(fields, *names++);
}

void fields_leave_out(struct fields_of fields, const char *const *names, const char *why)
{
	for (; *names; names++)
		if (is_set(take_any(fields, *names)))
			text_say("%s%s is left out: %s", fields.path, *names, why);
}

/* CgroupParent is --cgroup-parent. */
static const char *option_for(const char *name)
{
	const char *known =
		pairs_value((pairs){ (struct pair *)options, ARRAY_LEN(options) }, name);
	char *option = arena_alloc(memory, 2 * strlen(name)), *end = option;

	for (const char *at = name; *at; at++) {
		if (at > name && isupper((uint8_t)*at))
			*end++ = '-';
		*end++ = (char)tolower((uint8_t)*at);
	}
	return *known ? known : option;
}

void fields_finish(struct fields_of fields)
{
	const strings keys = template_keys(fields.object);
	strings refusals = { 0 };

	answer_subject = NULL;
	EACH(key, keys) {
		if (!is_set(json_object_object_get(fields.object, *key)))
			continue;

		const char *advice = docker_advice_for(option_for(*key));

		strings_add(memory, &refusals,
			    format("%s%.64s is not supported: %s", fields.path, *key,
				   advice ? advice : "leave it out"));
	}
	if (refusals.n)
		die(ERROR_OPTION_REFUSED, "%s", strings_join(memory, refusals, ". "));
}
