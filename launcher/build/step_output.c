#include "launcher/build/step_output.h"

#include <stdio.h>

#define LONGEST_LINE (4 * KIB)

static struct {
	int fd;
	const volatile size_t *company;
	char line[32 + LONGEST_LINE]; /* the step's number, and then what is not passed on yet */
	size_t number_size, size;
	bool is_continued, lacks_capability;
} output;

/* As setcap, rpm and tar word it. */
static bool tells_of_a_capability(const char *text, size_t size)
{
	static const char *const signs[] = { "CAP_SETFCAP", "cap_set_file", "set capabilities",
					     "security.capability" };

	for (size_t i = 0; i < ARRAY_LEN(signs); i++)
		if (memmem(text, size, signs[i], strlen(signs[i])))
			return true;
	return false;
}

static bool has_company(void)
{
	return output.company && *output.company > 1;
}

/* In one write, so that it mixes with no other step's. */
static void pass_line(void)
{
	const size_t skipped = has_company() && !output.is_continued ? 0 : output.number_size;

	if (output.size == output.number_size)
		return;
	fd_write_all(output.fd, output.line + skipped, output.size - skipped);
	output.is_continued = output.line[output.size - 1] != '\n';
	output.size = output.number_size;
}

static void see(const char *data, size_t size)
{
	output.lacks_capability |= tells_of_a_capability(data, size);
	if (!has_company()) {
		pass_line();
		fd_write_all(output.fd, data, size);
		output.is_continued = size && data[size - 1] != '\n';
		return;
	}
	for (const char *at = data; at < data + size; at++) {
		output.line[output.size++] = *at;
		if (*at == '\n' || output.size == sizeof output.line)
			pass_line();
	}
}

const struct output_tap *step_output_begin(const struct step *step, int fd,
					   const volatile size_t *company)
{
	static const struct output_tap tap = { see, true };

	output.fd = fd;
	output.company = company;
	output.is_continued = output.lacks_capability = false;
	output.size = output.number_size =
		(size_t)snprintf(output.line, sizeof output.line, "[%zu] ", step->number);
	return &tap;
}

void step_output_end(void)
{
	pass_line();
}

const char *step_output_advice(void)
{
	return output.lacks_capability
		       ? "no sandbox can give a file capabilities, and none would gain by them. "
			 "Leave setcap out, or write 'setcap ... || true'; for RPM, add "
			 "--setopt=tsflags=nocaps to dnf, or --nocaps to rpm"
		       : NULL;
}
