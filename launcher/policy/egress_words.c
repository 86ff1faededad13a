#include "launcher/policy/egress_words.h"

#include "launcher/base/launcher.h"
#include "model/limits.h"
#include "policy/egress/rule.h"

#include <inttypes.h>
#include <stdlib.h>

static bool is_default(const char *key, const char *values)
{
	strings headers = { 0 };

	for (const char *const *header = egress_credential_headers; *header; header++)
		strings_add(memory, &headers, *header);
	strings_sort(headers);
	return streq(values, streq(key, "ports")     ? "80 443"
			     : streq(key, "headers") ? strings_join(memory, headers, " ")
						     : "");
}

static const char *with_scope(const char *subject, const struct egress_rule *rule,
			      const struct held *held)
{
	strings scope = { 0 };

	/* The hosts come first, and are the subject. */
	for (const struct egress_list *list = egress_lists + 1; list->key; list++) {
		const char *values = strings_join(memory, *egress_list_of(rule, list), " ");

		if (*values && !is_default(list->key, values))
			strings_add(memory, &scope, format("%s %s", list->key, values));
	}
	if (rule->deletes)
		strings_add(memory, &scope, "delete");
	if (held && *held->source)
		strings_add(memory, &scope,
			    format("%s %s", held->is_minted ? "command" : "file", held->source));
	if (held && held->rate.requests)
		strings_add(memory, &scope,
			    format("rate %" PRIu64 " per %s", held->rate.requests,
				   limit_format(memory, LIMIT_LIFETIME, held->rate.per)));
	if (held && *held->prefix)
		strings_add(memory, &scope, format("prefix %s", held->prefix));
	if (rule->exclusive)
		strings_add(memory, &scope, "exclusive");
	return scope.n ? format("%s (%s)", subject, strings_join(memory, scope, "; ")) : subject;
}

const char *egress_words(const char *line)
{
	const struct egress_rule rule = egress_rule_read(memory, line);

	return with_scope(strings_join(memory, rule.hosts, " "), &rule, NULL);
}

const char *egress_held_words(const struct held *held)
{
	const struct held_scope scope = held_scope_read(memory, held->scope);
	const struct egress_rule common = { .headers = scope.headers,
					    .aws = scope.aws,
					    .exclusive = scope.exclusive };
	strings places = { 0 };

	if (!streq(held->name, held->owner))
		return format("%s as a part of %s", held->name, held->owner);
	if (scope.rules.n == 1)
		return with_scope(format("%s to %s", held->name,
					 strings_join(memory, scope.rules.v->hosts, ", ")),
				  scope.rules.v, held);
	EACH(rule, scope.rules) {
		const struct egress_rule own = { .ports = rule->ports,
						 .methods = rule->methods,
						 .paths = rule->paths,
						 .repos = rule->repos,
						 .push = rule->push,
						 .deletes = rule->deletes };

		strings_add(memory, &places,
			    with_scope(strings_join(memory, rule->hosts, ", "), &own, NULL));
	}
	return format("%s to %s", with_scope(held->name, &common, held),
		      strings_join(memory, places, ", "));
}

strings egress_facts(strings lines)
{
	const egress_rules rules = egress_rules_read(memory, lines);
	strings facts = { 0 };

	EACH(rule, rules) {
		const strings ports = rule->ports;

		rule->ports = (strings){ 0 };
		EACH(port, ports)
			strings_add(
				memory, &facts,
				with_scope(format("%s:%s", strings_join(memory, rule->hosts, " "),
						  *port),
					   rule, NULL));
	}
	return facts;
}

/* Each thing that a git rule allows is a fact of its own, so that taking one out allows nothing
 * new. */
static void add_git_facts(strings *facts, const char *subject, struct egress_rule rule,
			  const struct held *held)
{
	const strings repos = rule.repos, refs = rule.push;
	const bool deletes = rule.deletes;

	rule.repos = rule.push = (strings){ 0 };
	rule.deletes = false;
	subject = with_scope(subject, &rule, held);
	EACH(repo, repos) {
		strings_add(memory, facts, format("%s, to read %s", subject, *repo));
		EACH(ref, refs) {
			strings_add(memory, facts,
				    format("%s, to push %s of %s", subject, *ref, *repo));
			if (deletes)
				strings_add(memory, facts,
					    format("%s, to delete %s of %s", subject, *ref, *repo));
		}
	}
}

strings egress_held_facts(held_list list)
{
	strings facts = { 0 };

	EACH(entry, list) {
		const struct held_scope scope = held_scope_read(memory, entry->scope);
		struct held held = *entry;

		held.rate = (struct rate){ 0 }; /* a number, and no fact */
		EACH(rule, scope.rules) {
			EACH(host, rule->hosts) {
				const char *subject = format("%s to %s", held.name, *host);

				if (rule->repos.n)
					add_git_facts(&facts, subject, *rule, &held);
				else
					strings_add(memory, &facts,
						    with_scope(subject, rule, &held));
			}
		}
	}
	return facts;
}

void egress_add_json(json *object, const char *key, strings lines)
{
	const egress_rules rules = egress_rules_read(memory, lines);
	json *array = json_add_array(object, key);

	EACH(rule, rules) {
		json *entry = json_add_object(array, NULL);

		json_add_text(entry, "host", strings_join(memory, rule->hosts, " "));

		json *ports = json_add_array(entry, "ports");

		EACH(port, rule->ports)
			json_add_number(ports, NULL, strtoul(*port, NULL, 10));
		json_add_texts(entry, "addresses", rule->addresses);
		json_add_texts(entry, "methods", rule->methods);
		json_add_texts(entry, "paths", rule->paths);
	}
}

static void add_git_json(json *git, const struct egress_rule *rule)
{
	json_add_texts(git, "repos", rule->repos);
	json_add_texts(git, "push", rule->push);
	json_add_bool(git, "delete", rule->deletes);
}

static void add_rare_keys(json *object, const struct held *held, struct held_scope scope)
{
	json *aws = scope.aws.n ? json_add_object(object, "aws") : NULL;
	json *rate = held->rate.requests ? json_add_object(object, "rate") : NULL;

	if (held->is_minted)
		json_add_text(object, "command", held->source);
	if (!streq(held->name, held->owner))
		json_add_text(object, "part_of", held->owner);
	EACH(name, scope.aws)
		json_add_text(aws, name == scope.aws.v ? "secret" : "session", *name);
	if (rate) {
		json_add_number(rate, "requests", held->rate.requests);
		json_add_number(rate, "per", held->rate.per / SECOND);
	}
}

/* `methods` and `paths` are those of all its rules together, and empty if any rule allows all. */
void egress_add_held_json(json *object, const struct held *held)
{
	const struct held_scope scope = held_scope_read(memory, held->scope);
	json *rules = json_add_array(object, "rules");
	strings methods = { 0 }, paths = { 0 };
	bool any_method = false, any_path = false;

	EACH(rule, scope.rules) {
		any_method |= !rule->methods.n && !rule->repos.n;
		any_path |= !rule->paths.n && !rule->repos.n;
		EACH(method, rule->methods)
			strings_add_once(memory, &methods, *method);
		EACH(path, rule->paths)
			strings_add_once(memory, &paths, *path);
		EACH(host, rule->hosts) {
			json *entry = json_add_object(rules, NULL);

			json_add_text(entry, "host", *host);
			json_add_texts(entry, "methods", rule->methods);
			json_add_texts(entry, "paths", rule->paths);
			if (rule->ports.n)
				json_add_number(entry, "port", held_rule_port(rule));
			if (rule->repos.n)
				add_git_json(json_add_object(entry, "git"), rule);
		}
	}
	json_add_texts(object, "hosts", held_scope_hosts(memory, scope));
	json_add_text(object, "file", held->is_minted ? "" : held->source);
	add_rare_keys(object, held, scope);
	json_add_texts(object, "headers", scope.headers);
	json_add_texts(object, "methods", any_method ? (strings){ 0 } : methods);
	json_add_texts(object, "paths", any_path ? (strings){ 0 } : paths);
	json_add_text(object, "prefix", held->prefix);
	json_add_bool(object, "exclusive", scope.exclusive);
}

egress_rules egress_wildcards(egress_rules rules)
{
	egress_rules wildcards = { 0 };

	EACH(rule, rules)
		if (*rule->hosts.v[0] == '*')
			*PUSH(memory, wildcards) = *rule;
	return wildcards;
}
