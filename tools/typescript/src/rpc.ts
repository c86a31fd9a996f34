/**
 * Calls on a session's sockets. Each has a connection of its own, so that one which is aborted can
 * hang up, which ends the command or question that it started.
 */

import {open} from "node:fs/promises";
import {createConnection} from "node:net";
import {setTimeout as pause} from "node:timers/promises";

import {BadRequest, CarrelError, Gone} from "./errors.js";

/** Those that are undefined are left out. */
export type Params = Readonly<Record<string, unknown>>;

/** Seconds, or such as "20s". */
export type Duration = number | string;

export interface CallOptions {
    /** Hangs up, and rejects with the signal's reason. */
    signal?: AbortSignal | undefined;
}

interface Reply {
    result?: unknown;
    error?: {code: number; message: string};
}

const FAILED = -32000;
const NO_METHOD = -32601;
const NO_SUCH_FORK = "there is no such session";
const NOT_RUNNING = ["ENOENT", "ECONNREFUSED", "ECONNRESET", "EPIPE"];
const FULL_QUEUE_PAUSE_MS = 10;
const O_PATH = 0o10000000; // Node has no name for it.

/** Refuses NaN and Infinity, which JSON.stringify() would turn into null. */
export function encode(message: unknown): string {
    try {
        return JSON.stringify(message, (name, value: unknown) => {
            if (typeof value === "number" && !Number.isFinite(value))
                throw new RangeError(`'${name}' is ${value}, which JSON cannot hold`);
            return value;
        });
    } catch (error) {
        throw new BadRequest((error as Error).message);
    }
}

/** The reply, or undefined if the connection ended before a whole line. */
async function exchange(path: string, request: string,
                        signal?: AbortSignal): Promise<Reply | undefined> {
    // By way of a descriptor, since a path may be longer than a socket's address.
    await using place = await open(path, O_PATH);
    signal?.throwIfAborted();
    const socket = createConnection(`/proc/self/fd/${place.fd}`);
    const hangUp = () => socket.destroy();
    signal?.addEventListener("abort", hangUp);
    try {
        socket.write(request);
        let line = "";
        for await (const piece of socket.setEncoding("utf8") as AsyncIterable<string>) {
            line += piece;
            if (piece.endsWith("\n"))
                return JSON.parse(line) as Reply;
        }
        return undefined;
    } finally {
        signal?.removeEventListener("abort", hangUp);
    }
}

function errorOf(method: string, code: number, message: string): CarrelError {
    if (code === NO_METHOD) {
        return new CarrelError(`this socket has no method '${method}'; an agent's has fork, ` +
                               "promote and stop only where the spec sets agent_forks");
    }
    if (message.startsWith(NO_SUCH_FORK))
        return new Gone(message);
    return code === FAILED ? new CarrelError(message) : new BadRequest(message);
}

/** The address of one session: a socket, and perhaps one of its forks. */
export class Line {
    /** The supervisor's RPC_MAX_LINE. It hangs up on more, and Node then drops its reply. */
    static readonly MAX_BYTES = 8 << 20;

    constructor(readonly path: string, readonly fork?: string) {}

    async #send(request: string, signal?: AbortSignal): Promise<Reply | undefined> {
        for (;;) {
            try {
                return await exchange(this.path, request, signal);
            } catch (error) {
                signal?.throwIfAborted();
                const {code = "", message} = error as NodeJS.ErrnoException;
                if (NOT_RUNNING.includes(code))
                    throw new Gone(`no session is running at '${this.path}'`);
                if (code !== "EAGAIN")
                    throw new CarrelError(`cannot reach '${this.path}': ${message}`);
            }
            await pause(FULL_QUEUE_PAUSE_MS);
        }
    }

    async call<R>(method: string, params: Params = {}, {signal}: CallOptions = {}): Promise<R> {
        const request = encode(
            {jsonrpc: "2.0", id: 1, method, params: {session: this.fork, ...params}}) + "\n";
        if (Buffer.byteLength(request) > Line.MAX_BYTES)
            throw new BadRequest(`a request is at most ${Line.MAX_BYTES >> 20} MiB`);
        const reply = await this.#send(request, signal);
        if (!reply)
            throw new Gone("the session ended before it answered");
        if (reply.error)
            throw errorOf(method, reply.error.code, reply.error.message);
        return reply.result as R;
    }
}

/** Whether the session was there for the call. */
export async function unlessGone(call: Promise<unknown>): Promise<boolean> {
    try {
        await call;
        return true;
    } catch (error) {
        if (error instanceof Gone)
            return false;
        throw error;
    }
}
