/** A session's browser. docs/pages.md describes the verbs. */

import {PageError} from "./errors.js";
import type {CallOptions, Duration, Line, Params} from "./rpc.js";
import {type Handle, handleOf, optionalHandle, type Target} from "./targets.js";
import {
    Download, type DownloadData, Outcome, type OutcomeData, Tab, type TabData, View, type ViewData,
} from "./views.js";
import type {PageFailure} from "./words.js";

/** In the screenshot's pixels. */
export interface Point {
    x: number;
    y: number;
}

export type Direction = "up" | "down" | "left" | "right" | "top" | "bottom";

export interface VerbOptions extends CallOptions {
    timeout?: Duration | undefined;
}

type With<More> = VerbOptions & {[Name in keyof More]?: More[Name] | undefined};

const CARRIED_OUT = ["ok", "dialog", "download"];

function isPoint(thing: Target | Point): thing is Point {
    return typeof thing === "object" && "x" in thing;
}

function aimed(target: Target | Point | undefined): Params {
    if (target === undefined || typeof target === "string")
        return {selector: target};
    return isPoint(target) ? {x: target.x, y: target.y} : {handle: handleOf(target)};
}

function content(source: string | {from?: Handle; credential?: string}): Params {
    return typeof source === "string" ? {text: source} :
        {from: optionalHandle(source.from), credential: source.credential};
}

/** A verb that is not carried out rejects with PageError. */
export class Page {
    readonly #line: Line;

    constructor(line: Line) {
        this.#line = line;
    }

    /** The supervisor gets every option, so that it refuses one that is misspelt. */
    async #call<R>(verb: string, params: Params, {signal, ...options}: VerbOptions = {},
                   accepted = ["ok"]): Promise<R> {
        const result = await this.#line.call<R & {status: string; http_status?: number}>(
            `page.${verb}`, {...options, ...params}, {signal});
        if (!accepted.includes(result.status))
            throw new PageError(result.status as PageFailure, result.http_status);
        return result;
    }

    async #act(verb: string, params: Params, options?: VerbOptions): Promise<Outcome> {
        return new Outcome(await this.#call<OutcomeData>(verb, params, options, CARRIED_OUT));
    }

    async open(url: string, options?: VerbOptions): Promise<Outcome> {
        return this.#act("open", {url}, options);
    }

    async back(options?: VerbOptions): Promise<Outcome> {
        return this.#act("back", {}, options);
    }

    async forward(options?: VerbOptions): Promise<Outcome> {
        return this.#act("forward", {}, options);
    }

    async reload(options?: VerbOptions): Promise<Outcome> {
        return this.#act("reload", {}, options);
    }

    async wait(selector?: string, options?: VerbOptions): Promise<Outcome> {
        return this.#act("wait", {selector}, options);
    }

    async view(options?: With<{
        part: number; changed: boolean; within: Handle; controls: boolean; boxes: boolean;
    }>): Promise<View> {
        const within = optionalHandle(options?.within);
        return new View(await this.#call<ViewData>("view", {within}, options));
    }

    /** A PNG. */
    async screenshot(options?: With<{full: boolean}>): Promise<Uint8Array> {
        const {png} = await this.#call<{png: string}>("screenshot", {}, options);
        return Buffer.from(png, "base64");
    }

    async click(target: Target | Point, options?: With<{
        count: 1 | 2 | 3; button: "left" | "right" | "middle";
    }>): Promise<Outcome> {
        return this.#act("click", aimed(target), options);
    }

    async drag(target: Target | Point, to: Handle | Point,
               options?: VerbOptions): Promise<Outcome> {
        const goal = isPoint(to) ? {to_x: to.x, to_y: to.y} : {to: handleOf(to)};
        return this.#act("drag", {...aimed(target), ...goal}, options);
    }

    async hover(target: Target | Point, options?: VerbOptions): Promise<Outcome> {
        return this.#act("hover", aimed(target), options);
    }

    async press(key: string, options?: VerbOptions): Promise<Outcome> {
        return this.#act("press", {key}, options);
    }

    /** With no direction, scrolls the target into view. */
    async scroll({target, ...options}: With<{
        target: Target; direction: Direction; amount: number;
    }>): Promise<Outcome> {
        return this.#act("scroll", aimed(target), options);
    }

    /** By an option's text or value, or by its handle. */
    async select(target: Target, option: string | Handle, options?: VerbOptions): Promise<Outcome> {
        const chosen = typeof option === "string" ? {option} : {option_handle: handleOf(option)};
        return this.#act("select", {...aimed(target), ...chosen}, options);
    }

    async type(target: Target, text: string | {from: Handle},
               options?: With<{at: "start" | "caret" | "end"}>): Promise<Outcome> {
        return this.#act("type", {...aimed(target), ...content(text)}, options);
    }

    async fill(target: Target, text: string | {from: Handle} | {credential: string},
               options?: VerbOptions): Promise<Outcome> {
        return this.#act("fill", {...aimed(target), ...content(text)}, options);
    }

    /** A handle to a copy of the text, which outlasts the page. */
    async keep(target: Target, options?: VerbOptions): Promise<number> {
        return (await this.#call<{handle: number}>("keep", aimed(target), options)).handle;
    }

    async dialog(action: "accept" | "dismiss", options?: With<{text: string}>): Promise<Outcome> {
        return this.#act("dialog", {action}, options);
    }

    /** By their names in the spec's `uploads`, or from a download. */
    async upload(target: Target, files: string | readonly string[] | {from: Handle},
                 options?: VerbOptions): Promise<Outcome> {
        const source = typeof files === "string" ? {name: files} :
            "from" in files ? content(files) : {names: files};
        return this.#act("upload", {...aimed(target), ...source}, options);
    }

    /** Puts their text before the person who watches. */
    async show(regions: readonly Handle[], options?: VerbOptions): Promise<Outcome> {
        return this.#act("show", {handles: regions.map(handleOf)}, options);
    }

    /** Returns once a person has taken over and handed back. */
    async handoff(reason?: string, options?: VerbOptions): Promise<Outcome> {
        return this.#act("handoff", {reason}, options);
    }

    async downloads(options?: VerbOptions): Promise<Download[]> {
        const result = await this.#call<{downloads: DownloadData[]}>("downloads", {}, options);
        return result.downloads.map(data => new Download(data));
    }

    async tabs(options?: VerbOptions): Promise<Tab[]> {
        const result = await this.#call<{tabs: TabData[]}>("tabs", {}, options);
        return result.tabs.map(data => new Tab(data));
    }

    async tab(number: number, options?: With<{close: boolean}>): Promise<Outcome> {
        return this.#act("tab", {tab: number}, options);
    }
}
