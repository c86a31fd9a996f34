/** A session as its operator has it: by way of its control socket and the carrel command. */

import {readFile} from "node:fs/promises";
import {dirname, join, resolve} from "node:path";

import {Agent, type Budget} from "./agent.js";
import {CarrelError, Gone, PageError} from "./errors.js";
import {command} from "./program.js";
import {type CallOptions, type Duration, Line, unlessGone} from "./rpc.js";
import {type Spec, Supervisor} from "./supervisor.js";
import {type Handle, handleOf} from "./targets.js";
import type {PageFailure} from "./words.js";

const DEFAULT_TENANT = "default";

/** As `carrel inspect --json`. Of one that is unresponsive, damaged or ended, little is known. */
export interface SessionInfo {
    id: string;
    tenant: string;
    state: "starting" | "running" | "paused" | "idle" | "suspended" | "crashed" | "unresponsive" |
        "damaged" | "ended";
    parent: string | null;
    /** Its parent first. */
    ancestors?: string[];
    agent_socket?: string | null;
    control_socket?: string | null;
    image?: string | null;
    template?: string | null;
    cpus?: number | null;
    memory?: number | null;
    read_only?: boolean;
    kept?: boolean;
    [more: string]: unknown;
}

export interface ExecOptions extends CallOptions {
    stdin?: string | undefined;
    env?: Readonly<Record<string, string>> | undefined;
    cwd?: string | undefined;
    user?: string | undefined;
    timeout?: Duration | undefined;
    /** Rejects a status other than 0. */
    check?: boolean | undefined;
    /** Accepts more output than a result holds, and sets `truncated`. */
    truncate?: boolean | undefined;
}

/** The result of a command. Its output is untrusted: do not show it to a planner. */
export interface Completed {
    status: number;
    stdout: string;
    stderr: string;
    truncated?: boolean;
    /** Why it did not run, or was cut short. */
    error?: string;
}

/** The flags of `carrel run`. */
export interface RunOptions {
    image?: string | undefined;
    from?: string | undefined;
    resume?: string | undefined;
    name?: string | undefined;
    tenant?: string | undefined;
    cpus?: number | undefined;
    memory?: string | undefined;
    allow?: readonly string[] | undefined;
    timeout?: Duration | undefined;
    recover?: boolean | undefined;
    detach?: boolean | undefined;
}

function flagsOf(options: RunOptions): string[] {
    return Object.entries(options as Record<string, string | boolean | undefined>).flatMap(
        ([name, given]) => [given ?? []].flat().filter(value => value !== false).map(
            value => value === true ? `--${name}` : `--${name}=${value}`));
}

async function inspect(id: string, tenant: string): Promise<SessionInfo> {
    const flags = ["--json", `--tenant=${tenant}`];
    return JSON.parse(await command("inspect", flags, [id])) as SessionInfo;
}

export class Session extends Agent {
    readonly controlSocket: string;
    /** Those that end with the tree's first session; none if that was detached or attached to. */
    readonly #supervisors: Supervisor[] | undefined;
    readonly #isFirst: boolean;

    constructor(id: string, readonly tenant: string, readonly agentSocket: string,
                supervisors?: Supervisor[], unpromoted = false) {
        const controlSocket = join(dirname(agentSocket), "control.sock");
        super(new Line(controlSocket), id, unpromoted);
        this.controlSocket = controlSocket;
        this.#supervisors = supervisors;
        this.#isFirst = !unpromoted;
    }

    protected override forkAt(id: string, agentSocket: string): Session {
        return new Session(id, this.tenant, agentSocket, this.#supervisors, true);
    }

    /** The same session with a planner's rights alone. */
    agent(): Agent {
        return new Agent(new Line(this.agentSocket), this.id);
    }

    /** Uses no shell. */
    async exec(argv: readonly string[],
               {check, truncate, signal, ...options}: ExecOptions = {}): Promise<Completed> {
        const done = await this.call<Completed>("exec", {...options, argv}, {signal});
        const [name = ""] = argv;
        if (done.truncated && !truncate) {
            throw new CarrelError(
                `'${name}' wrote more than a result holds, and exited with status ` +
                `${done.status}; write to a file and use copyOut, or set truncate`);
        }
        if (check && done.status !== 0)
            throw new CarrelError(done.error ?? `'${name}' exited with status ${done.status}`);
        return done;
    }

    async #copy(source: string, destination: string): Promise<void> {
        await command("cp", [`--tenant=${this.tenant}`], [source, destination]);
    }

    async copyIn(local: string, guestPath: string): Promise<void> {
        await this.#copy(resolve(local), `${this.id}:${guestPath}`);
    }

    async copyOut(guestPath: string, local: string): Promise<void> {
        await this.#copy(`${this.id}:${guestPath}`, resolve(local));
    }

    async inspect(): Promise<SessionInfo> {
        return inspect(this.id, this.tenant);
    }

    /** A masked region's text, to show to a person. */
    async reveal(region: Handle): Promise<string> {
        const {status, text} = await this.call<{status: "ok" | PageFailure; text: string}>(
            "reveal", {handle: handleOf(region)});
        if (status !== "ok")
            throw new PageError(status);
        return text;
    }

    async addBudget(bits: number): Promise<Budget> {
        return this.call("budget", {add: bits});
    }

    /** The URL that `carrel watch` prints. */
    async watch(listen?: string): Promise<string> {
        return (await this.call<{url: string}>("watch", {listen})).url;
    }

    /** The URL that `carrel cdp` prints. */
    async cdp(listen?: string): Promise<string> {
        return (await this.call<{url: string}>("cdp", {listen})).url;
    }

    async snapshot(name: string, options?: {flat?: boolean; wait?: "browser"}): Promise<void> {
        await this.call("snapshot.create", {...options, name});
    }

    async rollback(snapshot: string): Promise<void> {
        await this.call("rollback", {snapshot});
    }

    /** Keeps the browser's cookies and local storage, for a spec's `login`. */
    async saveLogin(name: string, options?: {replace?: boolean}): Promise<void> {
        await this.call("login.save", {...options, name});
    }

    async pause(): Promise<void> {
        await this.call("pause");
    }

    /** From now on it is kept: stop() and close() suspend it, and only destroy() removes it. */
    async suspend(): Promise<void> {
        await this.call("suspend");
    }

    /** Wakes it, whether it is suspended, idle or paused. */
    async resume({recover}: Pick<RunOptions, "recover"> = {}): Promise<void> {
        if (await unlessGone(this.call("resume")))
            return;
        const flags = flagsOf({resume: this.id, tenant: this.tenant, recover});
        const [supervisor] = await Supervisor.start(flags, undefined, !this.#supervisors);
        this.#supervisors?.push(supervisor);
    }

    /** Ends it and keeps nothing, whatever on_exit says, even if it is suspended. */
    async destroy(): Promise<void> {
        await command("stop", ["--destroy", `--tenant=${this.tenant}`], [this.id]);
    }

    /** A signal would have the supervisor keep trying, with no way to say that it failed. */
    async #suspendIfKept(): Promise<void> {
        if ((await this.call<SessionInfo>("inspect")).kept)
            await this.stop();
    }

    /**
     * Ends what this object started: a fork that has not been promoted, or for a session from
     * run(), the whole tree. A session that is kept is suspended; if that fails, it runs on.
     */
    override async close(): Promise<void> {
        await super.close();
        if (!this.#isFirst || !this.#supervisors?.length)
            return;
        await unlessGone(this.#suspendIfKept());
        const ends = await Promise.all(this.#supervisors.splice(0).map(each => each.end()));
        if (ends.includes(false)) {
            throw new CarrelError(
                `session '${this.id}' failed; \`carrel audit ${this.id}\` has the cause`);
        }
    }
}

async function find(id: string, tenant: string, supervisors?: Supervisor[]): Promise<Session> {
    const {agent_socket, state} = await inspect(id, tenant);
    if (!agent_socket)
        throw new Gone(`session '${id}' is ${state}; see run(undefined, {resume: "${id}"})`);
    return new Session(id, tenant, agent_socket, supervisors);
}

/** Of a spec that Carrel has accepted. */
async function tenantOf(spec: Spec = {}): Promise<string> {
    const keys: unknown = typeof spec === "object" ? spec :
        JSON.parse(new TextDecoder().decode(await readFile(spec)));
    return (keys as {tenant?: string}).tenant ?? DEFAULT_TENANT;
}

/** Unless `detach`, the session's tree ends when it is closed or this process ends. */
export async function run(spec?: Spec,
                          {detach = false, ...options}: RunOptions = {}): Promise<Session> {
    const [supervisor, id] = await Supervisor.start(flagsOf(options), spec, detach);
    try {
        const tenant = options.tenant ?? await tenantOf(spec);
        return await find(id, tenant, detach ? undefined : [supervisor]);
    } catch (error) {
        await supervisor.end();
        throw error;
    }
}

/** A session that is already there. Closing it leaves it running. */
export async function attach(id: string, {tenant = DEFAULT_TENANT} = {}): Promise<Session> {
    return find(id, tenant);
}

/** Each comes before its forks. `all` adds their ended ancestors. This wakes none. */
export async function sessions(
    {tenant = DEFAULT_TENANT, all = false} = {},
): Promise<SessionInfo[]> {
    const flags = ["--json", `--tenant=${tenant}`, ...all ? ["--all"] : []];
    return JSON.parse(await command("ls", flags, [])) as SessionInfo[];
}
