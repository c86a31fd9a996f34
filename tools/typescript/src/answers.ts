/** Typed questions, and answers that cannot pass for a value unless they have one. */

import {NoAnswer, PartialList} from "./errors.js";
import type {Params} from "./rpc.js";
import {handleOf, type Target} from "./targets.js";
import type {AnswerFailure} from "./words.js";

/** As in docs/broker.md. A date is "YYYY-MM-DD". */
export type Schema =
    | {type: "bool"}
    | {type: "int"; min: number; max: number}
    | {type: "float"; min: number; max: number; decimals?: number}
    | {type: "enum"; options: readonly string[]}
    | {type: "date"; min?: string; max?: string};

export type ValueOf<S extends Schema> =
    S extends {type: "enum"; options: readonly (infer Option)[]} ? Option :
    S extends {type: "bool"} ? boolean :
    S extends {type: "date"} ? string : number;

export type AnswerStatus = "ok" | AnswerFailure;

export class Answered<T> {
    readonly ok = true;
    readonly status = "ok";

    /** `region` is the handle, for an answer to `each` that is not sealed. */
    constructor(readonly value: T, readonly region?: number) {}

    valueOr<D>(_fallback: D): T | D {
        return this.value;
    }

    valueOrThrow(): T {
        return this.value;
    }

    [Symbol.toPrimitive](): T {
        return this.value;
    }
}

/** Its type has no `value`. Code that reads one all the same, or converts it, gets NoAnswer. */
export class Unanswered {
    readonly ok = false;
    readonly status: AnswerFailure;
    readonly #error: NoAnswer;

    constructor(error: NoAnswer, readonly region?: number) {
        this.status = error.status;
        this.#error = error;
        Object.defineProperty(this, "value", {get: () => this.valueOrThrow()});
    }

    valueOr<D>(fallback: D): D {
        return fallback;
    }

    valueOrThrow(): never {
        throw this.#error;
    }

    [Symbol.toPrimitive](): never {
        return this.valueOrThrow();
    }
}

/** Test `ok` or `status` to reach `value`. Like any object, an answer is itself always truthy. */
export type Answer<T> = Answered<T> | Unanswered;

/** About one region. */
export interface Question<S extends Schema = Schema> {
    question: string;
    schema: S;
    target: Target;
    label?: never;
}

/** About every region with a label. */
export interface Each<S extends Schema = Schema> {
    question: string;
    schema: S;
    label: string;
    target?: never;
}

type AnswerTo<Q> =
    Q extends Each<infer S> ? Answer<Answer<ValueOf<S>>[]> :
    Q extends Question<infer S> ? Answer<ValueOf<S>> : never;

/** Those to a batch, in order. That to an Each is ok if it has the whole list. */
export type Answers<Batch extends readonly (Question | Each)[]> = {
    -readonly [Place in keyof Batch]: AnswerTo<Batch[Place]>;
};

export interface AskResult {
    status: AnswerStatus;
    value?: unknown;
    answers?: AskResult[];
    regions?: number[];
}

export function paramsOf({question, schema, target, label}: Question | Each): Params {
    const one = typeof target === "string" || target === undefined ?
        {selector: target} : {region: handleOf(target)};
    return {question, schema, each: label, ...one};
}

export function readAnswer<T>({status, value, answers, regions}: AskResult,
                              region?: number): Answer<T> {
    const list = answers?.map((result, place) => readAnswer(result, regions?.[place]));
    if (status === "ok")
        return new Answered((list ?? value) as T, region);
    return new Unanswered(
        list && status === "partial" ? new PartialList(list) : new NoAnswer(status), region);
}
