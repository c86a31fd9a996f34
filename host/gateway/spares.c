#include "host/gateway/spares.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "host/gateway/secrets/encrypted_state.h"

static int send_one(const struct gateway *gateway, struct error *err)
{
    AUTO_BUFFER struct buffer spare = {0};
    struct certificate_authority *authority = authority_new_unused(err);
    if (!authority)
        return -1;
    const char *certificate = authority_certificate(authority);
    AUTO_JSON json_t *state = json_pack("{ss}", "authority", authority_saved(authority));
    buffer_append(&spare, certificate, strlen(certificate) + 1);
    authority_free(authority);
    if (state_encrypt(gateway->start.key, state, &spare, err))
        return -1;
    supervisor_send(gateway->supervisor, GATEWAY_SPARE, 0, spare.data, spare.length);
    return 0;
}

void spares_send(const struct gateway *gateway, uint32_t count)
{
    pid_t maker = count > 0 ? fork() : -1;
    if (maker == 0) {
        struct error ignored;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (count-- > 0 && send_one(gateway, &ignored) == 0) {
        }
        _exit(EXIT_SUCCESS);
    }
    if (maker > 0)
        waitpid(maker, NULL, 0);
}
