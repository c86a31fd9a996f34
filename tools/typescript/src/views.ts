/** What page verbs return. As a string, each reads as `carrel page` prints it. */

import {CarrelError} from "./errors.js";
import {escaped, general, joined, mask, quoted} from "./text.js";
import type {PageSuccess, Role, State} from "./words.js";

const BLOCKED_NOTE = "some of the page's requests were blocked";

interface ShownData {
    text?: string;
    handle?: number;
    masked?: string;
}

/** A URL, title, message or file name: its text, or else a handle to ask about. */
export class Shown {
    readonly text: string | undefined;
    readonly handle: number | undefined;
    readonly masked: string | undefined;

    constructor(data: ShownData) {
        ({text: this.text, handle: this.handle, masked: this.masked} = data);
    }

    toString(): string {
        const handle = this.handle && `[${this.handle}]`;
        return this.text === undefined ? joined(handle, mask(this.masked)) :
            joined(this.text.includes("<masked>") && handle, escaped(this.text));
    }
}

/** A node matches if it has each member that is given, exactly. */
export interface Query {
    role?: Role;
    text?: string;
    masked?: string;
}

interface NodeData extends ShownData {
    role: Role;
    value?: string;
    states?: State[];
    min?: number;
    max?: number;
    step?: number;
    max_length?: number;
    box?: [x: number, y: number, width: number, height: number];
    children?: NodeData[];
}

abstract class Parent {
    readonly children: Node[];

    constructor(children: NodeData[] = []) {
        this.children = children.map(child => new Node(child));
    }

    /** Every node below, in document order. */
    *[Symbol.iterator](): Generator<Node, void, undefined> {
        for (const child of this.children) {
            yield child;
            yield* child;
        }
    }

    findAll(query: Query = {}): Node[] {
        return [...this].filter(node => (["role", "text", "masked"] as const).every(
            member => query[member] === undefined || query[member] === node[member]));
    }

    /** Throws unless exactly one matches. */
    find(query: Query): Node {
        const found = this.findAll(query);
        if (!found[0] || found.length > 1)
            throw new CarrelError(`${found.length} nodes match ${JSON.stringify(query)}`);
        return found[0];
    }
}

export class Node extends Parent {
    readonly role: Role;
    readonly handle: number | undefined;
    readonly text: string | undefined;
    readonly masked: string | undefined;
    readonly value: string | undefined;
    readonly states: State[];
    readonly min: number | undefined;
    readonly max: number | undefined;
    readonly step: number | undefined;
    readonly maxLength: number | undefined;
    readonly box: NodeData["box"];

    constructor(data: NodeData) {
        super(data.children);
        ({role: this.role, handle: this.handle, text: this.text, masked: this.masked,
          value: this.value, states: this.states = [], min: this.min, max: this.max,
          step: this.step, max_length: this.maxLength, box: this.box} = data);
    }

    #head(): string {
        const {role, text, value, min = 0, max, step = 0, maxLength, states, box} = this;
        if (role === "text")
            return quoted(text ?? "");
        return joined(
            `[${this.handle ?? 0}]`, role !== "cell" && role !== "region" && role,
            text !== undefined && quoted(text), mask(this.masked),
            value !== undefined && `= ${quoted(value)}`,
            max !== undefined && `${general(min)}..${general(max)} step ${general(step)}`,
            maxLength !== undefined && `max ${maxLength}`,
            states.length > 0 && `(${states.join(", ")})`,
            box && `@${box[0]},${box[1]} ${box[2]}x${box[3]}`);
    }

    #takesOneLine(): boolean {
        const contents = this.children.flatMap(child => child.children);
        if (["option", "menuitem", "tab"].includes(this.role))
            return this.children.length === 1 && contents.length === 0;
        return this.role === "row" && this.children.length > 0 &&
            contents.every(node => node.children.length === 0);
    }

    #lines(): string[] {
        if (this.#takesOneLine()) {
            const cells = this.children.map(
                cell => [cell, ...cell.children].map(node => node.#head()).join(" "));
            return [`${this.#head()}: ${cells.join(" | ")}`];
        }
        const below = this.children.flatMap(child => child.#lines());
        return [this.#head(), ...below.map(line => `  ${line}`)];
    }

    override toString(): string {
        return this.#lines().join("\n");
    }
}

interface PlaceData {
    origin?: string;
    url?: ShownData;
    title?: ShownData;
}

function placeOf({url, origin}: View | Tab): string {
    return joined(url?.toString(), url?.masked && origin && `on ${origin}`);
}

export interface ViewData extends PlaceData {
    tab?: number;
    part: number;
    parts: number;
    nodes: NodeData[];
    blocked?: boolean;
    gone?: {handle: number}[];
}

/** One part of a page's outline. */
export class View extends Parent {
    readonly origin: string | undefined;
    readonly url: Shown | undefined;
    readonly title: Shown | undefined;
    readonly tab: number | undefined;
    readonly part: number;
    readonly parts: number;
    readonly blocked: boolean;
    /** Undefined unless this is only what has changed. */
    readonly gone: number[] | undefined;

    constructor(data: ViewData) {
        super(data.nodes);
        ({origin: this.origin, tab: this.tab, part: this.part, parts: this.parts,
          blocked: this.blocked = false} = data);
        this.url = data.url && new Shown(data.url);
        this.title = data.title && new Shown(data.title);
        this.gone = data.gone?.map(item => item.handle);
    }

    override toString(): string {
        const {gone, children} = this;
        return [
            this.url && `url: ${placeOf(this)}`, this.title && `title: ${this.title.toString()}`,
            ...children.map(String),
            gone?.length && joined("gone:", ...gone.map(handle => `[${handle}]`)),
            gone?.length === 0 && children.length === 0 && "no change",
            this.blocked && BLOCKED_NOTE,
            this.part < this.parts && `part ${this.part} of ${this.parts}`,
        ].filter(Boolean).join("\n");
    }
}

export interface TabData extends PlaceData {
    tab: number;
    current: boolean;
}

export class Tab {
    readonly number: number;
    readonly current: boolean;
    readonly origin: string | undefined;
    readonly url: Shown | undefined;
    readonly title: Shown | undefined;

    constructor(data: TabData) {
        ({tab: this.number, current: this.current, origin: this.origin} = data);
        this.url = data.url && new Shown(data.url);
        this.title = data.title && new Shown(data.title);
    }

    toString(): string {
        return joined(this.current ? "*" : " ", this.number, placeOf(this), this.title?.toString());
    }
}

export interface DownloadData {
    number: number;
    state: string;
    bytes?: number;
    name: ShownData;
    handle?: number;
}

export class Download {
    readonly number: number;
    readonly state: string;
    readonly bytes: number | undefined;
    readonly name: Shown;
    /** Of its content, once it is done. */
    readonly handle: number | undefined;

    constructor(data: DownloadData) {
        ({number: this.number, state: this.state, bytes: this.bytes, handle: this.handle} = data);
        this.name = new Shown(data.name);
    }

    toString(): string {
        return joined(this.number, this.state, this.bytes && `${this.bytes} bytes`,
                      this.name.toString(), this.handle && `content [${this.handle}]`);
    }
}

export interface OutcomeData {
    status: PageSuccess;
    dialog?: ShownData & {kind: string};
    tab?: number;
    blocked?: boolean;
}

/** Of an action that was carried out. */
export class Outcome {
    readonly status: PageSuccess;
    readonly dialog: {readonly kind: string; readonly message: Shown} | undefined;
    /** If the action opened one. */
    readonly tab: number | undefined;
    readonly blocked: boolean;

    constructor(data: OutcomeData) {
        ({status: this.status, tab: this.tab, blocked: this.blocked = false} = data);
        this.dialog = data.dialog && {kind: data.dialog.kind, message: new Shown(data.dialog)};
    }

    toString(): string {
        return joined(this.status, this.dialog?.kind, this.dialog?.message.toString()) +
            (this.blocked ? `, but ${BLOCKED_NOTE}` : "") +
            (this.tab ? `, now in tab ${this.tab}` : "");
    }
}
