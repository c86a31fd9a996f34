/**
 * A `carrel run`. Unless it is detached, it ends with this process, even on kill -9: util-linux's
 * setpriv asks the kernel for that, which Node cannot do. It does not keep this process alive.
 */

import {type ChildProcess, spawn} from "node:child_process";
import {once} from "node:events";
import type {Readable} from "node:stream";
import {text} from "node:stream/consumers";

import {CarrelError} from "./errors.js";
import {cannotRun, checkWords, complaintIn, program} from "./program.js";
import {encode} from "./rpc.js";

/** The keys of docs/spec.md, or a file's path. */
export type Spec = Readonly<Record<string, unknown>> | string;

const READY_FD = 3;
const STATUS_FAILED = 125;
const STATUSES_NOT_RUN = [126, 127];

export class Supervisor {
    readonly #child: ChildProcess;
    readonly #exited: Promise<unknown>;

    private constructor(words: string[]) {
        this.#child = spawn("setpriv", checkWords(["--pdeathsig=TERM", "--", program(), ...words]),
                            {stdio: ["pipe", "ignore", "pipe", "pipe"], detached: true});
        this.#exited = new Promise(resolve => this.#child.once("exit", resolve));
    }

    /** Returns once the session serves requests, with its id. */
    static async start(flags: string[], spec: Spec | undefined,
                       detach: boolean): Promise<[Supervisor, string]> {
        const [path, input] = typeof spec === "object" ? ["-", encode(spec)] : [spec, ""];
        const source = path === undefined ? [] : [`--spec=${path}`];
        const supervisor = new Supervisor(
            ["run", `--ready-fd=${READY_FD}`, ...flags, ...source, ...detach ? ["--detach"] : []]);
        const id = await supervisor.#untilReady(input);
        if (detach)
            await supervisor.#exited;
        supervisor.#child.unref();
        return [supervisor, id];
    }

    /** From then on its stderr goes nowhere, since a note there may quote a page. */
    async #untilReady(input: string): Promise<string> {
        const child = this.#child;
        await once(child, "spawn").catch((error: unknown) => {
            throw new CarrelError(`cannot run util-linux's setpriv: ${(error as Error).message}`);
        });
        const stderr = child.stderr as Readable;
        let said = "";
        stderr.setEncoding("utf8").on("data", (piece: string) => said += piece);
        const closed = once(child, "close");
        // If it does not read the spec, its own message says why.
        child.stdin?.on("error", () => undefined).end(input);
        const id = (await text(child.stdio[READY_FD] as Readable)).trim();
        if (id) {
            stderr.destroy();
            return id;
        }
        await closed;
        throw STATUSES_NOT_RUN.includes(child.exitCode ?? 0) ?
            cannotRun(complaintIn(said)) : new CarrelError(complaintIn(said));
    }

    /** Stops each session of the tree. Gives false if Carrel failed in doing so. */
    async end(): Promise<boolean> {
        this.#child.ref();
        const wasRunning = this.#child.kill("SIGTERM");
        await this.#exited;
        return !wasRunning || this.#child.exitCode !== STATUS_FAILED;
    }
}
