/* web/ opens a TCP port with a token, for cdp/ and person/. The supervisor reads no byte that a
 * client sends there: each connection has a confined helper (host/websocket/), which gets a stream
 * to relay once it has seen the token. */
#pragma once

#include "host/supervisor/rpc/request.h"

struct web_port;
struct web_client;

struct web_kind {
    const char *name;   /* starts the events: NAME.listen, .close, .connect, .disconnect, .denied */
    const char *helper; /* the program */
    const char *scheme, *before_token, *after_token;
    /* The session whose log has those events, or NULL if none is left. */
    struct session *(*audited_session)(void *owner);
    /* The client has shown the token. Call web_client_answer() exactly once, now or later. */
    void (*admitted)(void *owner, struct web_client *client);
    /* Optional: a client that was answered with a stream and this `data` has gone. */
    void (*left)(void *owner, void *data);
};

/* For a method that opens a port. */
extern const struct field web_port_params[];
/* Refuses the request, and returns false, if its "listen" is no address. */
bool web_port_check(struct request *request);
/* Whether `port`, which may be NULL, is what the request asks for. */
bool web_port_suits(const struct web_port *port, const struct request *request);
/* Opens what it asks for in place of *port, unless that suits it. The old one stays on failure. */
int web_port_open(struct web_port **port, const struct web_kind *kind, void *owner,
                  const struct request *request, struct error *err);
/* {"url", "loopback"}. The URL has the token, and ends with `suffix`. */
json_t *web_port_url(const struct web_port *port, const char *suffix);
/* {"address", "clients"}, with no token. */
json_t *web_port_inspect(const struct web_port *port);

/* Each of these accepts NULL. */

/* How many have shown the token and are still there. */
size_t web_port_clients(const struct web_port *port);
void web_port_drop_clients(struct web_port *port);
/* Ends the clients, and leaves NULL. The first also records that the operator closed it. */
void web_port_close(struct web_port **port);
void web_port_free(struct web_port **port);

/* Passes on `stream`, or if that is negative, why there is none. The caller keeps `stream`. Returns
 * whether the client has it. */
bool web_client_answer(struct web_client *client, int stream, const char *failure, void *data);
/* Its IP address and port. */
const char *web_client_address(const struct web_client *client);
