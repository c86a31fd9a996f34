#include "host/gateway/tunnel.h"

#include "host/gateway/report.h"
#include "host/gateway/secrets/websocket.h"

static void pass_bytes(struct stream *from, struct stream *to)
{
    if (stream_is_full(to))
        return;
    stream_write_buffer(to, &from->input);
    if (from->ended)
        stream_finish(to);
}

static int pass_frames(struct connection *connection, struct websocket_filter *filter,
                       struct echo *echo)
{
    struct error err;
    AUTO_BUFFER struct buffer frames = {0};
    if (stream_is_full(&connection->guest))
        return 0;
    if (websocket_filter_run(filter, echo_scrubber(echo), &connection->server.input, &frames, &err))
        return refuse(connection, REFUSED_BAD_RESPONSE, "%s", err.text);
    stream_write_buffer(&connection->guest, &frames);
    if (connection->server.ended)
        stream_finish(&connection->guest);
    return 0;
}

static bool is_done_sending(const struct stream *stream)
{
    return stream->unwritable || (stream->finished && stream->output.length == 0);
}

void tunnel_run(struct connection *connection, struct echo *echo)
{
    struct websocket_filter filter = {0};
    do {
        pass_bytes(&connection->guest, &connection->server);
        if (!echo)
            pass_bytes(&connection->server, &connection->guest);
        else if (pass_frames(connection, &filter, echo))
            break;
    } while (!(is_done_sending(&connection->guest) && is_done_sending(&connection->server)) &&
             connection_wait(connection) == 0);
    websocket_filter_free(&filter);
}
