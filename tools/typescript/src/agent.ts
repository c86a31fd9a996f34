/** All that a planner can do: a session by way of its agent socket. */

import {resolve} from "node:path";

import {
    type Answer, type Answers, type AskResult, type Each, paramsOf, type Question, readAnswer,
    type Schema, type ValueOf,
} from "./answers.js";
import {Page} from "./page.js";
import {type CallOptions, Line, type Params, unlessGone} from "./rpc.js";
import type {Target} from "./targets.js";

export interface About {
    id: string;
    disclosure: "open" | "masked" | "sealed";
    read_only: boolean;
    agent_forks: number;
    answerer: string;
    copy_masked: boolean;
    credentials: string[];
    uploads: string[];
    writable_forks: boolean;
}

/** In bits. */
export interface Budget {
    total: number;
    spent: number;
    remaining: number;
}

export interface ForkOptions {
    readOnly?: boolean | undefined;
    writable?: boolean | undefined;
    paused?: boolean | undefined;
}

/** By default a promotion ends the fork's siblings. */
export interface PromoteOptions {
    keepSiblings?: boolean | undefined;
    /** Ends all the other forks of the tree. */
    only?: boolean | undefined;
}

/** Closing or disposing of it stops those that have not been promoted. */
export type Forks<A> = [A, ...A[]] & AsyncDisposable & {close(): Promise<void>};

function asForks<A extends Agent>(forks: A[]): Forks<A> {
    const made = [...forks];
    async function close() {
        for (const end of await Promise.allSettled(made.map(fork => fork.close()))) {
            if (end.status === "rejected")
                throw end.reason;
        }
    }
    return Object.defineProperties(
        forks, {close: {value: close}, [Symbol.asyncDispose]: {value: close}}) as Forks<A>;
}

export class Agent implements AsyncDisposable {
    readonly page: Page;
    readonly #line: Line;
    #unpromoted: boolean;

    constructor(line: Line, readonly id: string, unpromoted = false) {
        this.page = new Page(line);
        this.#line = line;
        this.#unpromoted = unpromoted;
    }

    /** Any method of the socket, with its result as it comes. */
    async call<R = unknown>(method: string, params?: Params, options?: CallOptions): Promise<R> {
        return this.#line.call(method, params, options);
    }

    /** What the spec lets a planner do. */
    async about(): Promise<About> {
        return this.call("about");
    }

    async ask<const S extends Schema>(question: string, schema: S, target: Target,
                                      options?: CallOptions): Promise<Answer<ValueOf<S>>> {
        return readAnswer(await this.call("ask", paramsOf({question, schema, target}), options));
    }

    /** One for each region with the label. An empty list would sum to 0, so that is NoAnswer. */
    async askEach<const S extends Schema>(question: string, schema: S, label: string,
                                          options?: CallOptions): Promise<Answer<ValueOf<S>>[]> {
        const params = paramsOf({question, schema, label});
        const result = await this.call<AskResult>("ask", params, options);
        return readAnswer<Answer<ValueOf<S>>[]>(result).valueOrThrow();
    }

    /** The answerer gets them together. */
    async askAll<const Batch extends readonly (Question | Each)[]>(
        questions: Batch, options?: CallOptions,
    ): Promise<Answers<Batch>> {
        const {answers} = questions.length === 0 ? {answers: []} :
            await this.call<{answers: AskResult[]}>(
                "ask", {batch: questions.map(paramsOf)}, options);
        return answers.map(result => readAnswer(result)) as Answers<Batch>;
    }

    async budget(): Promise<Budget> {
        return this.call("budget");
    }

    /** Uses the parent's socket: a planner may not reach the fork's, which cannot promote it. */
    protected forkAt(id: string, _agentSocket: string): Agent {
        return new Agent(new Line(this.#line.path, id), id, true);
    }

    /** The forks are read-only until promoted, unless `writable` or the spec says otherwise. */
    async fork(count = 1, {readOnly, ...options}: ForkOptions = {}): Promise<Forks<this>> {
        const {ids, agent_sockets} = await this.call<{ids: string[]; agent_sockets: string[]}>(
            "fork", {read_only: readOnly, ...options, count});
        return asForks(ids.map((id, i) => this.forkAt(id, agent_sockets[i] as string) as this));
    }

    /** Lets this fork write. Gives the ids of the forks that it ended. */
    async promote({keepSiblings, ...options}: PromoteOptions = {}): Promise<string[]> {
        const {ended} = await this.call<{ended: string[]}>(
            "promote", {keep_siblings: keepSiblings, ...options});
        this.#unpromoted = false;
        return ended;
    }

    /** Suspends it if it is kept, and else destroys it. Its forks keep running. */
    async stop(): Promise<void> {
        await this.call("stop");
    }

    /** Ends what this object started, except a fork that has been promoted. */
    async close(): Promise<void> {
        if (this.#unpromoted)
            await unlessGone(this.stop());
    }

    async [Symbol.asyncDispose](): Promise<void> {
        await this.close();
    }
}

/** Needs nothing but the socket. */
export async function connect(agentSocket: string): Promise<Agent> {
    const line = new Line(resolve(agentSocket));
    return new Agent(line, (await line.call<About>("about")).id);
}
