/*
 * Why the proxy did not carry something. The words are in the log and in messages, like the error
 * codes, so none ever changes. gangway-proxy(8) lists the same.
 */
#pragma once

#include "common/wire.h"

/* The word, and what happened with what to do about it. */
#define REFUSALS(X)                                                                                \
	X(REFUSAL_NONE, "", "")                                                                    \
	X(REFUSAL_HOST, "host-not-allowed",                                                        \
	  "the profile does not list that host; ask the administrator to add it under egress")     \
	X(REFUSAL_PORT, "port-not-allowed",                                                        \
	  "the profile does not list that port; ask the administrator to add an entry for that "   \
	  "host and port")                                                                         \
	X(REFUSAL_ADDRESS, "address-not-allowed",                                                  \
	  "its address is not a public one; ask the administrator to list it under 'addresses', "  \
	  "in an entry that keeps the host's methods and paths")                                   \
	X(REFUSAL_METHOD, "method-not-allowed",                                                    \
	  "the profile does not allow that method there; see 'gangway policy show'")               \
	X(REFUSAL_PATH, "path-not-allowed",                                                        \
	  "the profile does not allow that path there; see 'gangway policy show'")                 \
	X(REFUSAL_CUT, "rules-changed",                                                            \
	  "the rules for that host changed, so the connection was cut; try again")                 \
	X(REFUSAL_OTHER_CREDENTIAL, "other-credential",                                            \
	  "that host takes only the held credential; send its placeholder, and no other")          \
	X(REFUSAL_CREDENTIAL_MISSING, "credential-missing",                                        \
	  "the proxy does not hold the value behind that placeholder: this sandbox was not given " \
	  "it, or it was lost when the broker and the proxy ended together, since it is never "    \
	  "stored; forward the variable again with -e, or ask if the administrator has withdrawn " \
	  "it")                                                                                    \
	X(REFUSAL_MISMATCH, "host-mismatch",                                                       \
	  "a request named another host than its connection did; use one name for both")           \
	X(REFUSAL_MALFORMED, "bad-traffic",                                                        \
	  "what was sent is malformed or too large, or names no host; port 80 takes HTTP/1 and "   \
	  "443 TLS, within the limits in gangway-proxy(8)")                                        \
	X(REFUSAL_STALLED, "traffic-stalled",                                                      \
	  "a request was begun and not finished in time; send it at once")                         \
	X(REFUSAL_CROWDED, "too-many-connections",                                                 \
	  "the sandbox has 1024 connections open; close some")                                     \
	X(REFUSAL_UNTRUSTED, "proxy-not-trusted",                                                  \
	  "TLS with the client failed; it must take a P-256 certificate, and trust the roots in "  \
	  "$SSL_CERT_FILE")                                                                        \
	X(REFUSAL_NOT_FOUND, "host-not-found",                                                     \
	  "the server cannot look that name up; check its spelling")                               \
	X(REFUSAL_UNREACHABLE, "host-unreachable",                                                 \
	  "it does not answer; try again, or tell the administrator")                              \
	X(REFUSAL_UPSTREAM, "upstream-refused",                                                    \
	  "the site's own proxy would not connect to it; tell the administrator")                  \
	X(REFUSAL_CERTIFICATE, "bad-certificate",                                                  \
	  "its certificate is not valid for that name; if a private authority signed it, ask the " \
	  "administrator to add that with --ca-file")                                              \
	X(REFUSAL_BAD_ANSWER, "bad-answer", "its answer is malformed or cut short; try again")     \
	X(REFUSAL_COMPRESSED, "compressed-answer",                                                 \
	  "it compressed its answer unasked, and a held credential could be in that; fetch it "    \
	  "from a sandbox that does not have the credential")                                      \
	X(REFUSAL_UNRECORDED, "audit-unavailable",                                                 \
	  "it could not be put on record; try again, or run 'gangway doctor'")                     \
	X(REFUSAL_BUDGET, "audit-budget",                                                          \
	  "your traffic has filled your share of the audit log for now; wait a minute and send "   \
	  "fewer requests")                                                                        \
	X(REFUSAL_PORT_TAKEN, "port-taken",                                                        \
	  "a server in the sandbox holds that port on every address; bind it to 127.0.0.1, in a "  \
	  "new sandbox")                                                                           \
	X(REFUSAL_RESTARTED, "proxy-restarted",                                                    \
	  "the proxy ended, and with it the open connections; try again")                          \
	X(REFUSAL_DOWN, "proxy-unavailable",                                                       \
	  "the proxy does not answer, so the sandbox has no network; ask the administrator to "    \
	  "start gangway-proxy")                                                                   \
	X(REFUSAL_HTTP2, "http-version",                                                           \
	  "the client speaks only HTTP/2, as gRPC does, and this host's requests are read, which " \
	  "takes HTTP/1; choose its REST transport, or use a sandbox with no held credential for " \
	  "a host with no rule on methods or paths")                                               \
	X(NOTE_RESET, "connection-reset",                                                          \
	  "the host reset the connection, so what it sent may be cut short; try again")            \
	X(REFUSAL_UNSENT, "bytes-lost",                                                            \
	  "it had not taken all that was sent when the sandbox ended; have the command wait for "  \
	  "its answer")                                                                            \
	X(NOTE_PLACEHOLDER, "placeholder-unused",                                                  \
	  "a placeholder may have gone there as it is; the value takes its place only over TLS "   \
	  "on the ports and in the headers that 'gangway policy show' lists")                      \
	X(NOTE_SRV, "no-srv-records",                                                              \
	  "the proxy answers no SRV look-up; give the client the hosts' own names, as with "       \
	  "mongodb:// for mongodb+srv://")                                                         \
	X(REFUSAL_REPO, "repo-not-allowed",                                                        \
	  "the credential is not for that repository; see 'gangway policy show', and the "         \
	  "sandbox's "                                                                             \
	  "--repo")                                                                                \
	X(REFUSAL_REF, "ref-not-allowed",                                                          \
	  "the credential may not push to that ref; see 'gangway policy show' for those that it "  \
	  "may")                                                                                   \
	X(REFUSAL_DELETION, "deletion-not-allowed",                                                \
	  "the credential may not delete that ref; delete it from the host")                       \
	X(REFUSAL_PUSH_FORM, "push-not-judged",                                                    \
	  "the push is signed, has options or over 1000 refs, or is malformed, so its effect is "  \
	  "not "                                                                                   \
	  "known; push plainly, and fewer refs at a time")                                         \
	X(REFUSAL_RATE, "rate-exceeded",                                                           \
	  "you have used up your requests with that credential for now; try again later, and see " \
	  "'gangway policy show' for the rate")                                                    \
	X(REFUSAL_MINT, "mint-failed",                                                             \
	  "the command that makes the credential failed, or took too long; try again, or ask the " \
	  "administrator to read gangway-minter's journal")                                        \
	X(REFUSAL_NO_MINTER, "minter-unavailable",                                                 \
	  "the credential cannot be made now; if you have had 120 made in a minute, wait, and "    \
	  "otherwise ask the administrator to start gangway-minter")                               \
	X(REFUSAL_AWS_SIGNATURE, "aws-bad-signature",                                              \
	  "the request is not signed with this sandbox's placeholders, or its host and date are "  \
	  "not; "                                                                                  \
	  "forward all of the key's variables with -e")                                            \
	X(REFUSAL_AWS_PRESIGNED, "aws-presigned",                                                  \
	  "a presigned URL cannot work with a held key; send the request with a signed header, "   \
	  "or "                                                                                    \
	  "make the URL on the host")                                                              \
	X(REFUSAL_AWS_FORM, "aws-unsupported",                                                     \
	  "a held key signs only with Signature Version 4, for one region, and no stream of "      \
	  "events; "                                                                               \
	  "use a regional endpoint")                                                               \
	X(REFUSAL_AWS_TOO_LARGE, "aws-too-large",                                                  \
	  "a body over 32 MiB cannot be signed unless X-Amz-Content-Sha256 describes it; set "     \
	  "that "                                                                                  \
	  "header, or send less")                                                                  \
	X(REFUSAL_BUSY, "too-many-uploads",                                                        \
	  "the sandbox's uploads that the proxy must read ahead are too large together; send "     \
	  "fewer "                                                                                 \
	  "at a time")                                                                             \
	X(REFUSAL_MORE, "more-refused",                                                            \
	  "there were more refusals than are kept; ask an auditor for 'gangway audit egress'")

#define REFUSAL_ENUMERATOR(name, word, why) name,
enum refusal { REFUSALS(REFUSAL_ENUMERATOR) };

/* These tell the user why something may have failed. Nothing was refused, so none is on record. */
static inline bool refusal_is_a_note(enum refusal why)
{
	return why == NOTE_PLACEHOLDER || why == NOTE_SRV || why == NOTE_RESET;
}

/* By code, and ended by NULL. */
extern const char *const refusal_words[];

/* What a launcher is told after a command. */
struct refused {
	enum refusal why;
	const char *host; /* empty if none is known */
	uint32_t port;	  /* 0 if the name itself was refused */
	/* For a host that can be allowed on request: how, up to the host's name. Otherwise NULL. */
	const char *advice;
	int64_t when; /* last, on the wall clock */
};
typedef LIST(struct refused) refused_list;

/* What happened, and what to do about it. */
const char *refusal_explanation(enum refusal why);
/* One line that ends with the code. */
const char *refused_text(struct arena *arena, const struct refused *refused);
/* The body of the launcher's FRAME_REFUSALS. */
void refused_wire(struct wire *wire, refused_list *list);
