/*
 * Each list is what the service's own documentation, named above it, says a client needs. A host
 * that a release adds here is allowed by every policy that includes the list, so add sparingly.
 */
#include "policy/load/host_lists.h"

#include "common/util.h"

const char *const host_list_names[] = { "pypi",	  "npm",       "debian", "github", "huggingface",
					"ubuntu", "alpine",    "go",	 "crates", "maven",
					"conda",  "anthropic", "openai", "gemini", NULL };

/* Warehouse, "Index API". The host for uploads is left out. */
static const char *const pypi[] = { "pypi.org", "files.pythonhosted.org", NULL };

/* The npm CLI, "Registry", and Yarn's default for npmRegistryServer. */
static const char *const npm[] = { "registry.npmjs.org", "registry.yarnpkg.com", NULL };

/* APT's sources for Debian, which take the security updates from there too. */
static const char *const debian[] = { "deb.debian.org", NULL };

/* GitHub Docs: what self-hosted runners need, and for raw files Copilot's allowlist. */
static const char *const github[] = {
	"github.com",
	"api.github.com",
	"codeload.github.com",
	"raw.githubusercontent.com",
	"release-assets.githubusercontent.com",
	"objects.githubusercontent.com",
	"uploads.github.com", /* for a release's files */
	"lfs.github.com",     /* these three are for large files */
	"github-cloud.githubusercontent.com",
	"github-cloud.s3.amazonaws.com",
	NULL,
};

/*
 * The Hub's "Downloading models", and the router of its inference. Its storage hosts change often,
 * and all lie below hf.co.
 */
static const char *const huggingface[] = {
	"huggingface.co",     "router.huggingface.co", "*.xethub.hf.co",
	"*.xethub-eu.hf.co",  "*.cdn.hf.co",	       "cdn-lfs.hf.co",
	"cdn-lfs-us-1.hf.co", "cdn-lfs-eu-1.hf.co",    NULL,
};

/* APT's sources for Ubuntu. The last is for every architecture but x86. */
static const char *const ubuntu[] = { "archive.ubuntu.com", "security.ubuntu.com",
				      "ports.ubuntu.com", NULL };

/* apk's repositories in Alpine's image. */
static const char *const alpine[] = { "dl-cdn.alpinelinux.org", NULL };

/* The Go Modules Reference: the defaults of GOPROXY and GOSUMDB. */
static const char *const go[] = { "proxy.golang.org", "sum.golang.org", NULL };

/* The Cargo Book, "Registry Index". The API for publishing is left out. */
static const char *const crates[] = { "index.crates.io", "static.crates.io", NULL };

/* Maven Central, under the name in Maven's own POM and the one that other tools use. */
static const char *const maven[] = { "repo.maven.apache.org", "repo1.maven.org", NULL };

/* conda's default channel_alias, and its default_channels. */
static const char *const conda[] = { "conda.anaconda.org", "repo.anaconda.com", NULL };

/* Each maker's API reference. */
static const char *const anthropic[] = { "api.anthropic.com", NULL };
static const char *const openai[] = { "api.openai.com", NULL };
static const char *const gemini[] = { "generativelanguage.googleapis.com", NULL };

const char *const *host_list(const char *name)
{
	static const char *const *const lists[] = { pypi,   npm,       debian, github, huggingface,
						    ubuntu, alpine,    go,     crates, maven,
						    conda,  anthropic, openai, gemini };

	return lists[text_index(host_list_names, name)];
}
