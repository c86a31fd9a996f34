/** What the client throws. */

import type {Answer} from "./answers.js";
import type {AnswerFailure, PageFailure} from "./words.js";

/** Carrel refused or failed. The message names the cause. */
export class CarrelError extends Error {
    override readonly name: string = this.constructor.name;
}

/** The request was wrong in itself, and nothing was done. */
export class BadRequest extends CarrelError {}

/** The session has ended or is suspended. */
export class Gone extends CarrelError {}

/** A page verb ended with a status other than ok, dialog and download. */
export class PageError extends CarrelError {
    constructor(readonly status: PageFailure, readonly httpStatus?: number) {
        super(httpStatus ? `${status} ${httpStatus}` : status);
    }
}

/** An answer that is not ok was used as a value. */
export class NoAnswer extends CarrelError {
    constructor(readonly status: AnswerFailure,
                message = `the answer is ${status}, and has no value`) {
        super(message);
    }
}

/** The page had drawn only part of a list. `answers` are for that part; scroll for more. */
export class PartialList extends NoAnswer {
    constructor(readonly answers: Answer<unknown>[]) {
        super("partial", `the page has drawn only ${answers.length} rows of a longer list`);
    }
}
