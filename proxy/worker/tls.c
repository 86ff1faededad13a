/*
 * Only this sandbox trusts its certificate authority, and it can reach nothing but this worker. So
 * the authority has no name constraints, which would have to be issued anew whenever a reload adds
 * a host.
 */
#include "proxy/worker/tls.h"

#include "proxy/worker/connection.h"
#include <err.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <stdlib.h>

#define BACKDATING_SECONDS (24 * 3600L) /* for an image whose clock is behind */
#define AUTHORITY_DAYS 3650
#define LEAF_DAYS 30

static const uint8_t http_1_1[] = "\x08http/1.1", http_2[] = "\x02h2";

static struct arena lasting;
static const char *system_roots = "", *site_roots = "";
static SSL_CTX *to_clients, *to_hosts;
static const struct authority {
	struct authority_seed seed;
	EVP_PKEY *key, *leaf_key;
	X509 *certificate;
} * _Atomic current;

static const char *text_of(struct arena *arena, BIO *memory)
{
	char *data = NULL;
	long size = BIO_get_mem_data(memory, &data);
	const char *text = arena_copy(arena, data, (size_t)size);

	BIO_free(memory);
	return text;
}

/* Written afresh, so that a key which lies in the same file reaches no sandbox. NULL for none. */
static const char *trust(const char *path)
{
	BIO *file = path ? BIO_new_file(path, "r") : NULL, *copy = BIO_new(BIO_s_mem());

	ERR_clear_error();
	for (X509 *root; file && (root = PEM_read_bio_X509(file, NULL, NULL, NULL));
	     X509_free(root))
		if (!X509_STORE_add_cert(SSL_CTX_get_cert_store(to_hosts), root) ||
		    !PEM_write_bio_X509(copy, root))
			errx(1, "out of memory");
	if (file && ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
		errx(1, "a certificate in %s is damaged; check it with 'openssl storeutl -certs'",
		     path);
	BIO_free(file);

	const char *text = text_of(&lasting, copy);

	return *text ? text : NULL;
}

static bool offers(const uint8_t *offered, unsigned size, const uint8_t *protocol,
		   const uint8_t **out, uint8_t *out_size)
{
	return size && SSL_select_next_proto((uint8_t **)out, out_size, protocol, 1U + *protocol,
					     offered, size) == OPENSSL_NPN_NEGOTIATED;
}

/*
 * HTTP/1.1 is all that we read. A client that offers neither version gets no answer on the matter.
 */
static int choose_protocol(SSL *tls, const uint8_t **out, uint8_t *out_size, const uint8_t *offered,
			   unsigned size, void *unused)
{
	(void)unused;
	if (offers(offered, size, http_1_1, out, out_size))
		return SSL_TLSEXT_ERR_OK;
	if (!offers(offered, size, http_2, out, out_size))
		return SSL_TLSEXT_ERR_NOACK;
	/* Before the alert, on which its command may end. */
	connection_refuse(SSL_get_app_data(tls), REFUSAL_HTTP2, NULL, NULL);
	SSL_set_app_data(tls, NULL);
	return SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* No session is resumed, so every connection's name is checked in full. */
static SSL_CTX *new_context(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);

	if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION))
		errx(1, "OpenSSL cannot start; check its configuration");
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
	SSL_CTX_clear_options(context, SSL_OP_ENABLE_KTLS); /* which the filter would kill us for */
	SSL_CTX_set_mode(context,
			 SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(context, 0);
	SSL_CTX_set_read_ahead(context, 1);
	return context;
}

static bool extend(X509 *certificate, X509 *issuer, int kind, const char *value)
{
	X509V3_CTX context = { 0 };

	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);

	X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, kind, value);
	bool ok = extension && X509_add_ext(certificate, extension, -1);

	X509_EXTENSION_free(extension);
	return ok;
}

static bool name_subject(X509 *certificate, const char *subject)
{
	X509_NAME *name = X509_NAME_new();
	bool ok = name &&
		  X509_NAME_add_entry_by_txt(name, "O", MBSTRING_ASC, (const uint8_t *)subject, -1,
					     -1, 0) &&
		  X509_set_subject_name(certificate, name);

	X509_NAME_free(name);
	return ok;
}

/* The authority's own if `host` is NULL. Python 3.13 wants the key identifiers and the usage. */
static X509 *certify(const struct authority *authority, const char *subject, const char *host)
{
	OWNED_ARENA struct arena arena = { 0 };
	X509 *made = X509_new(), *issuer = host ? authority->certificate : made;
	uint64_t serial;
	bool ok = made && RAND_bytes((uint8_t *)&serial, sizeof serial) == 1 &&
		  X509_set_version(made, X509_VERSION_3) &&
		  ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial >> 1 | 1) &&
		  X509_gmtime_adj(X509_getm_notBefore(made), -BACKDATING_SECONDS) &&
		  X509_time_adj_ex(X509_getm_notAfter(made), host ? LEAF_DAYS : AUTHORITY_DAYS, 0,
				   NULL) &&
		  name_subject(made, subject) &&
		  X509_set_issuer_name(made, X509_get_subject_name(issuer)) &&
		  X509_set_pubkey(made, host ? authority->leaf_key : authority->key) &&
		  extend(made, issuer, NID_subject_key_identifier, "hash") &&
		  extend(made, issuer, NID_basic_constraints,
			 host ? "critical,CA:FALSE" : "critical,CA:TRUE,pathlen:0") &&
		  extend(made, issuer, NID_key_usage,
			 host ? "critical,digitalSignature" : "critical,keyCertSign,cRLSign");

	/* A normalised name has no comma, so it cannot add another. */
	if (ok && host)
		ok = extend(made, issuer, NID_authority_key_identifier, "keyid:always") &&
		     extend(made, issuer, NID_ext_key_usage, "serverAuth") &&
		     extend(made, issuer, NID_subject_alt_name,
			    arena_format(&arena, "DNS:%s", host));
	if (ok && X509_sign(made, authority->key, EVP_sha256()))
		return made;
	X509_free(made);
	return NULL;
}

/* OpenSSL works the public half out. */
static EVP_PKEY *key_of(const struct authority_seed *seed)
{
	/* RFC 5915's ECPrivateKey for P-256, with room for the number. */
	uint8_t der[] = { 0x30, 0x31, 2,    1,	  1,	4,    32, [39] = 0xa0, 10, 6,
			  8,	0x2a, 0x86, 0x48, 0xce, 0x3d, 3,  1,	       7 };

	memcpy(der + 7, seed->bytes, sizeof seed->bytes);
	der[7] &= 0x7f; /* below the curve's order */

	EVP_PKEY *key = d2i_PrivateKey(EVP_PKEY_EC, NULL, &(const uint8_t *){ der }, sizeof der);

	explicit_bzero(der, sizeof der);
	return key;
}

/* An earlier one is not freed, since a connection's thread may be signing with it. */
bool tls_make_authority(const char *sandbox, const struct authority_seed *seed)
{
	if (seed && current && memcmp(seed, &current->seed, sizeof *seed) == 0)
		return true;

	struct authority *made = arena_alloc(&lasting, sizeof *made);

	if (seed)
		made->seed = *seed;
	made->key = seed ? key_of(seed) : EVP_EC_gen("P-256");
	made->leaf_key = EVP_EC_gen("P-256");
	if (!made->key || !made->leaf_key ||
	    !(made->certificate =
		      certify(made, arena_format(&lasting, "Gangway sandbox %s", sandbox), NULL)))
		return false;
	current = made;
	return true;
}

void tls_load(const char *extra_roots)
{
	const char *const places[] = { "/etc/ssl/certs/ca-certificates.crt",
				       "/etc/pki/tls/certs/ca-bundle.crt",
				       X509_get_default_cert_file() };
	const char *found = NULL;

	to_clients = new_context(TLS_server_method());
	to_hosts = new_context(TLS_client_method());
	/* A client that stops sending without a word may still want its answer. */
	SSL_CTX_set_options(to_clients, SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_alpn_select_cb(to_clients, choose_protocol, NULL);
	SSL_CTX_set_verify(to_hosts, SSL_VERIFY_PEER, NULL);
	for (size_t i = 0; i < ARRAY_LEN(places) && !found; i++)
		found = trust(places[i]);
	if (found)
		system_roots = found;
	else
		warnx("the system has no root certificates; install ca-certificates, and start "
		      "again");
	if (extra_roots && !(site_roots = trust(extra_roots)))
		errx(1, "%s cannot be read, or holds no certificate; give a PEM file", extra_roots);
	/*
	 * A trial shows a fault now. The workers also share the tables that OpenSSL builds for it.
	 */
	if (SSL_CTX_set_alpn_protos(to_hosts, http_1_1, sizeof http_1_1 - 1) != 0 ||
	    !tls_make_authority("trial", &(struct authority_seed){ { 1 } }))
		errx(1, "OpenSSL cannot make a certificate; check its configuration");
}

const char *tls_own_roots(struct arena *arena)
{
	BIO *memory = BIO_new(BIO_s_mem());

	if (!memory || !PEM_write_bio_X509(memory, current->certificate))
		errx(1, "out of memory");
	return arena_format(arena, "%s%s", text_of(arena, memory), site_roots);
}

const char *tls_all_roots(struct arena *arena)
{
	return arena_format(arena, "%s%s", tls_own_roots(arena), system_roots);
}

SSL *tls_towards_client(int fd, const char *host, const void *hello, size_t size)
{
	SSL *tls = SSL_new(to_clients);
	const struct authority *authority = current;
	X509 *leaf = certify(authority, "Gangway", host);
	bool ok = tls && leaf && SSL_use_cert_and_key(tls, leaf, authority->leaf_key, NULL, 1) &&
		  SSL_set_wfd(tls, fd);
	BIO *first = ok ? BIO_new_mem_buf(hello, (int)size) : NULL;

	X509_free(leaf);
	if (!first) {
		SSL_free(tls);
		return NULL;
	}
	BIO_set_mem_eof_return(first, -1); /* "try again", and not the stream's end */
	SSL_set0_rbio(tls, first);
	SSL_set_accept_state(tls);
	return tls;
}

SSL *tls_towards_host(int fd, const char *host)
{
	SSL *tls = SSL_new(to_hosts);

	if (!tls || !SSL_set_fd(tls, fd) || !SSL_set_tlsext_host_name(tls, host) ||
	    !X509_VERIFY_PARAM_set1_host(SSL_get0_param(tls), host, 0)) {
		SSL_free(tls);
		return NULL;
	}
	SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
				       X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
	SSL_set_connect_state(tls);
	return tls;
}

bool tls_shake_hands(SSL *tls, int fd, int64_t deadline)
{
	for (;;) {
		ERR_clear_error();

		int error = SSL_get_error(tls, SSL_do_handshake(tls));

		if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE)
			return error == SSL_ERROR_NONE;
		/* The hello is used up, and the rest comes from the socket. */
		if (error == SSL_ERROR_WANT_READ && SSL_get_rfd(tls) != fd && !SSL_set_rfd(tls, fd))
			return false;
		if (clock_now() >= deadline ||
		    fd_wait(fd, error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline) < 0)
			return false;
	}
}
