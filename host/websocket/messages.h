/* Between the supervisor and a carrel-cdp or carrel-watch, which serves one TCP connection and then
 * exits. */
#pragma once

#define WEB_CHANNEL_FD 3
#define WEB_MAX_MESSAGE 1024

enum web_message {
    WEB_GREET = 1, /* the path that holds the token, with the connection's descriptor */
    /* The supervisor answers WEB_ADMITTED with one of these two. */
    WEB_STREAM,      /* the descriptor of the stream to relay */
    WEB_UNAVAILABLE, /* text for the client */

    WEB_ADMITTED = 100,
    WEB_REFUSED, /* the id is an enum web_verdict, below WEB_REFUSAL_COUNT */
};

enum web_verdict {
    WEB_NOT_WEBSOCKET,
    WEB_WRONG_ORIGIN,
    WEB_WRONG_TOKEN,
    WEB_WRONG_HOST,
    WEB_REFUSAL_COUNT,
    WEB_SERVED = WEB_REFUSAL_COUNT, /* it has its answer, and needs no stream */
    WEB_WELCOME,
};
