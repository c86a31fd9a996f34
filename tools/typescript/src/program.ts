/** Runs the carrel command: $CARREL, or else the one on the PATH. */

import {execFile} from "node:child_process";
import {promisify} from "node:util";

import {BadRequest, CarrelError} from "./errors.js";

const STATUS_BAD_USAGE = 2;

export function program(): string {
    return process.env.CARREL || "carrel";
}

export function cannotRun(cause: string): CarrelError {
    return new CarrelError(
        `cannot run '${program()}': ${cause}; install Carrel, or set $CARREL to its path`);
}

/** The last line, without the name of the program that wrote it. */
export function complaintIn(stderr: string): string {
    const line = stderr.trimEnd().split("\n").at(-1) || "carrel ended with no message";
    return line.replace(/^.*?: /, "");
}

export function checkWords(words: string[]): string[] {
    if (words.some(word => word.includes("\0")))
        throw new BadRequest("a command cannot take text with a NUL");
    return words;
}

/** What it prints. */
export async function command(name: string, flags: string[], operands: string[]): Promise<string> {
    const words = checkWords([name, ...flags, ...operands.length > 0 ? ["--", ...operands] : []]);
    try {
        return (await promisify(execFile)(program(), words, {maxBuffer: Infinity})).stdout;
    } catch (error) {
        const {code, stderr} = error as {code: string | number | null; stderr: string};
        if (typeof code === "string")
            throw cannotRun(code);
        throw new (code === STATUS_BAD_USAGE ? BadRequest : CarrelError)(complaintIn(stderr));
    }
}
