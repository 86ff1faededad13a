/* For the policy and gangway-config. The names are users' text, of any length. */
#include "policy/names.h"

#include "model/spec.h"

#include <linux/capability.h>
#include <strings.h>

bool name_fits_variable(const char *name)
{
	return text_made_of(name, LETTERS DIGITS "_") && !strchr(DIGITS, name[0]) &&
	       strlen(name) <= 255;
}

/* A word ends in one of these, so that APIKEY and PGPASSWORD count too. */
static bool word_is_secret(const char *word, size_t length)
{
	static const char *const endings[] = { "TOKEN",	     "SECRET",	   "PASSWORD", "PASSWD",
					       "PASSPHRASE", "CREDENTIAL", "APIKEY" };

	while (length && strchr(DIGITS, word[length - 1]))
		length--;
	if (length && strchr("sS", word[length - 1]))
		length--;
	for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
		size_t size = strlen(endings[i]);

		if (length >= size && strncasecmp(word + length - size, endings[i], size) == 0)
			return true;
	}
	return length == 3 && strncasecmp(word, "KEY", 3) == 0;
}

bool name_has_secret_word(const char *name)
{
	for (size_t length; *name; name += length + strspn(name + length, "_")) {
		length = strcspn(name, "_");
		if (word_is_secret(name, length))
			return true;
	}
	return false;
}

bool name_is_of_a_secret(const char *name)
{
	static const char *const counts[] = { "MAX_*TOKENS", "*_MAX_*TOKENS", "*_BUDGET_TOKENS" };

	for (size_t i = 0; i < ARRAY_LEN(counts); i++)
		if (pattern_match(counts[i], name))
			return false;
	return name_has_secret_word(name);
}

bool name_signs_requests(const char *name)
{
	return pattern_match("AWS_*ACCESS_KEY*", name) || streq(name, "AWS_SESSION_TOKEN");
}

bool name_ends_in_password(const char *name)
{
	static const char *const endings[] = { "PASSWORD", "PASSWD", "PASSPHRASE",
					       "_PASS",	   "-PASS",  "_PWD" };
	size_t length = strlen(name);

	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (length >= strlen(endings[i]) &&
		    strcasecmp(name + length - strlen(endings[i]), endings[i]) == 0)
			return true;
	return false;
}

bool name_is_provider_setting(const char *name)
{
	static const char *const prefixes[] = {
		"ANTHROPIC_",  "AZURE_OPENAI_", "CLAUDE_",     "COHERE_",    "DASHSCOPE_",
		"DEEPSEEK_",   "DISCORD_",	"EMAIL_",      "FIREWORKS_", "GATEWAY_ALLOW",
		"GEMINI_",     "GLM_",		"GOOGLE_API_", "GROQ_",	     "HASS_",
		"HELICONE_",   "KIMI_",		"LLM_",	       "MATRIX_",    "MATTERMOST_",
		"MINIMAX_",    "MISTRAL_",	"NOUS_",       "OPENAI_",    "OPENROUTER_",
		"PERPLEXITY_", "SIGNAL_",	"SLACK_",      "TELEGRAM_",  "TOGETHER_",
		"TWILIO_",     "WHATSAPP_",	"XAI_",	       "ZAI_",
	};

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
		if (strncasecmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

bool pattern_match_sized(const char *pattern, size_t pattern_size, const char *text,
			 size_t text_size, char star)
{
	size_t p = 0, t = 0, after_star = 0, swallowed_to = 0;

	while (t < text_size) {
		if (p < pattern_size && pattern[p] == star) {
			after_star = ++p;
			swallowed_to = t;
		} else if (p < pattern_size && pattern[p] == text[t]) {
			p++;
			t++;
		} else if (after_star) {
			p = after_star;
			t = ++swallowed_to;
		} else {
			return false;
		}
	}
	while (p < pattern_size && pattern[p] == star)
		p++;
	return p == pattern_size;
}

bool pattern_match(const char *pattern, const char *text)
{
	return pattern_match_sized(pattern, strlen(pattern), text, strlen(text), '*');
}

/* Within a user namespace, none of these reaches a file or a process of the host's. */
static const struct {
	const char *name;
	int number;
} safe_capabilities[] = {
	{ "CHOWN", CAP_CHOWN },	  { "DAC_OVERRIDE", CAP_DAC_OVERRIDE },
	{ "FOWNER", CAP_FOWNER }, { "FSETID", CAP_FSETID },
	{ "KILL", CAP_KILL },	  { "NET_BIND_SERVICE", CAP_NET_BIND_SERVICE },
	{ "SETGID", CAP_SETGID }, { "SETUID", CAP_SETUID },
};

strings capability_names(struct arena *arena, uint64_t mask)
{
	strings names = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(safe_capabilities); i++)
		if (mask >> safe_capabilities[i].number & 1)
			strings_add(arena, &names, safe_capabilities[i].name);
	return names;
}

uint64_t capability_bit(const char *name)
{
	OWNED_ARENA struct arena arena = { 0 };

	if (strncasecmp(name, "CAP_", 4) == 0)
		name += 4;
	for (uint64_t bit = 1; bit; bit <<= 1) {
		const strings known = capability_names(&arena, bit);

		if (known.n && strcasecmp(name, known.v[0]) == 0)
			return bit;
	}
	return 0;
}
