/* The files that the launcher reads. */
#include "audit/log/chain.h"
#include "launcher/archive/tar.h"
#include "launcher/audit/credentials.h"
#include "launcher/audit/report/stories.h"
#include "launcher/audit/trace/coverage.h"
#include "launcher/audit/trace/findings.h"
#include "launcher/audit/verify.h"
#include "launcher/base/dotenv.h"
#include "launcher/build/recipe.h"
#include "launcher/build/settings.h"
#include "launcher/docker/run_options.h"
#include "launcher/guard/git_config.h"
#include "launcher/options/dates.h"
#include "launcher/secrets/formats.h"
#include "launcher/settings/config.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <sys/mman.h>

void files_config(char *data, size_t size)
{
	store("config.yaml", data, size);
	if (size % 4)
		unsetenv("TERMINAL_DOCKER_ENV");
	else
		setenv("TERMINAL_DOCKER_ENV", data, true);
	config_load("config.yaml", size % 2);
}

void files_dotenv(char *data, size_t size)
{
	dotenv_parse(memory, data, size);
	store("env", data, size);
	docker_env_resolve(&(struct docker_env){ { &(const char *){ "env" }, 1 } });
}

/* What the guard writes in place of a config must mean what it kept. */
void files_git_config(char *data, size_t size)
{
	git_settings read = { 0 }, again = { 0 };

	git_config_read(memory, data, size, &read);

	const char *text = git_config_text(memory, read);

	REQUIRE(git_config_read(memory, text, strlen(text), &again) && again.n == read.n);
	EACH(setting, again)
		REQUIRE(git_settings_have(read, setting));
}

void files_secrets(char *data, size_t size)
{
	static const char *const paths[] = { "/.env",	 "/.npmrc",	 "/.netrc",
					     "/.pypirc", "/.git/config", "/.git-credentials" };
	const finding_list found =
		secret_file_read(memory, paths[size % ARRAY_LEN(paths)], data, (strings){ 0 });

	EACH(finding, found)
		REQUIRE(*finding->name && *finding->value && finding->host && finding->spelling);
}

struct views {
	struct live_table live;
	struct tally tally;
	struct findings findings;
	struct coverage coverage;
};

static void visit(void *context, const struct record *record)
{
	struct views *views = context;
	struct live_sandbox *sandbox = live_find(&views->live, record);

	tally_add(&views->tally, record, sandbox);
	findings_add(&views->findings, record);
	coverage_add(&views->coverage, record);
	if (sandbox) {
		story_add(sandbox, record, true);
		json_object_put(story_row(sandbox, record));
	}
	live_update(&views->live, sandbox, record);
	record_result(record);
	record_given(record);
	record_refused(record);
	record_message(record);
	shortened(record->arena, record_noted_command(record), 20);
}

void files_audit(char *data, size_t size)
{
	const machines here = { &(struct machine){ "here", { (const char *[]){ "." }, 1 } }, 1 };
	struct filter filter = { .since = date_parse(memory, data, size % 2) };
	struct views views = { .tally = tally_new(&filter, 3),
			       .coverage = coverage_new(here, (strings){ 0 }),
			       .findings = { "value-sought", { (const char *[]){ "f" }, 1 } } };

	store("audit.jsonl", data, size);
	findings_begin(&views.findings);
	log_read(&(struct reading){ here, visit, &views });
	findings_finish(&views.findings);
	live_finish(&views.live);
	json_object_put(views.findings.users);
	json_object_put(coverage_finish(&views.coverage));
	json_object_put(tally_rows(&views.tally));
	log_verify(here, &(struct verify_options){ .partial = size % 2 });

	OWNED_FD int log = open("audit.jsonl", O_RDONLY);

	chain_recover(memory, log, -1);
}

static struct start_image any_base(const char *name, size_t line)
{
	(void)line;
	return (struct start_image){ { "", name }, "0" };
}

static void check_input(struct input *input)
{
	REQUIRE(input->line && !input->stage);
}

/* The same bytes as a Dockerfile, and as rules that are tried on their own first line. */
void files_dockerfile(char *data, size_t size)
{
	const struct recipe_inputs inputs = { .context = (const void *)"any",
					      .has_other_users = true,
					      .look_up = any_base,
					      .check_input = check_input };
	const strings lines = dockerfile_lines("", data, size);
	ignore_rules rules = { 0 };

	settings_free_all();
	EACH(line, lines)
		if (!ignore_add(memory, &rules, *line))
			break;
	ignore_judge(rules,
		     layer_clean_path(memory, arena_copy(memory, data, strcspn(data, "\n"))));

	const struct dockerfile file = dockerfile_parse(data, size);
	const struct stage *target = recipe_make(&file, &inputs);

	EACH(step, target->steps) {
		REQUIRE(step->line && (step->kind != STEP_RUN || step->argv.n));
		REQUIRE(step->kind != STEP_COPY ||
			(*step->destination == '/' && !strstr(step->destination, "/../")));
	}
}

void files_archive(char *data, size_t size)
{
	OWNED_FD int fd = memfd_create("archive", 0);
	uint64_t sum = 0;

	/* So that the first header passes for one. */
	for (size_t i = 0; size >= 512 && i < 512; i++)
		sum += i >= 148 && i < 156 ? ' ' : (uint8_t)data[i];
	if (size >= 512)
		snprintf(data + 148, 8, "%06o", (unsigned)sum);
	REQUIRE(fd_write_all(fd, data, size) == 0 && lseek(fd, 0, SEEK_SET) == 0);

	struct problem problem;
	struct tar_layer layer = { fd, "", &(uint64_t){ MIB }, -1, -1 };

	REQUIRE(tar_layer_to_stream(&layer, &problem) || problem.code);
}
