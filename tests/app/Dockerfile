# Debian's servers, each behind an entrypoint that starts as root, chowns and drops privilege.
FROM test/database AS base
COPY --chmod=755 entry /usr/local/bin/
ENTRYPOINT ["entry"]

FROM base AS db
VOLUME /var/lib/postgresql/data
STOPSIGNAL SIGINT
HEALTHCHECK --interval=500ms --start-period=10m --start-interval=500ms CMD pg_isready -h 127.0.0.1
CMD ["postgres"]

FROM base AS cache
VOLUME /data
HEALTHCHECK --interval=500ms --start-period=10m --start-interval=500ms CMD ["redis-cli", "ping"]
CMD ["redis"]

FROM base AS app
COPY --chmod=755 visit /srv/cgi-bin/
USER nobody
ENTRYPOINT ["busybox", "httpd", "-f", "-p", "8000", "-h", "/srv"]

FROM base AS web
COPY site /etc/nginx/sites-available/default
STOPSIGNAL SIGQUIT
ENTRYPOINT ["nginx", "-g", "daemon off;"]
