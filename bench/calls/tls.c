/* TLS over loopback. */
#include "calls.h"

#include <limits.h>
#include <weft/tls.h>

enum { CLIENT, SERVER };

typedef struct {
    weft_tls_config *configs[2];
    weft_io *ends[2];
    weft_tls *endpoints[2];
} session;

static void create_configs(session *self)
{
    char cert_path[PATH_MAX];
    char key_path[PATH_MAX];
    snprintf(cert_path, sizeof cert_path, "%s/cert.pem", data_directory);
    snprintf(key_path, sizeof key_path, "%s/key.pem", data_directory);
    REQUIRE(weft_tls_client_config(&self->configs[CLIENT], cert_path) == 0);
    REQUIRE(weft_tls_server_config(&self->configs[SERVER], cert_path, key_path) == 0);
}

static void free_configs(session *self)
{
    weft_tls_config_free(self->configs[CLIENT]);
    weft_tls_config_free(self->configs[SERVER]);
}

static void *run_handshake(void *endpoint)
{
    REQUIRE(weft_tls_handshake(endpoint) == 0 && !*weft_tls_error(endpoint));
    return nullptr;
}

static void open_session(session *self)
{
    connect_pair(self->ends);
    REQUIRE(weft_tls_client(&self->endpoints[CLIENT], self->ends[CLIENT], self->configs[CLIENT],
                            "localhost") == 0);
    REQUIRE(weft_tls_server(&self->endpoints[SERVER], self->ends[SERVER], self->configs[SERVER]) ==
            0);
    weft_fiber *server = spawn_partner(run_handshake, self->endpoints[SERVER]);
    run_handshake(self->endpoints[CLIENT]);
    join_partner(server);
}

static void close_session(session *self)
{
    REQUIRE(weft_tls_close_write(self->endpoints[CLIENT]) == 0);
    weft_tls_free(self->endpoints[CLIENT]);
    weft_tls_free(self->endpoints[SERVER]);
    /* The client's close would wait for the server's, since its session tickets are unread. */
    close_pair((weft_io *[]){self->ends[SERVER], self->ends[CLIENT]});
}

PROBE(tls_config, "tls_client_config tls_server_config tls_context tls_config_free",
      SINGLE_CALLER_ONLY)
{
    EACH_ROUND {
        session self;
        create_configs(&self);
        REQUIRE(weft_tls_context(self.configs[CLIENT]));
        free_configs(&self);
    }
}

PROBE(tls_lifecycle, "tls_client tls_server tls_handshake tls_error tls_close_write tls_free",
      ANY_CALLER)
{
    session self;
    create_configs(&self);
    EACH_ROUND {
        open_session(&self);
        close_session(&self);
    }
    free_configs(&self);
}

PROBE(tls_4096, "tls_write tls_read: 4096 B", ANY_CALLER)
{
    session self;
    char item[4096] = {1};
    create_configs(&self);
    open_session(&self);
    EACH_ROUND
        REQUIRE(weft_tls_write(self.endpoints[CLIENT], item, sizeof item) == sizeof item &&
                weft_tls_read(self.endpoints[SERVER], item, sizeof item) == sizeof item);
    close_session(&self);
    free_configs(&self);
}
