/** The ways to name an element. */

import {BadRequest} from "./errors.js";

/** A number from a view, or what has one: a Node, a Shown or a Download. */
export type Handle = number | {readonly handle: number | undefined};

/** A string is a CSS selector. */
export type Target = Handle | string;

export function handleOf(thing: Handle): number {
    const handle = typeof thing === "number" ? thing : thing.handle;
    if (handle === undefined)
        throw new BadRequest("plain text has no handle; use the element around it");
    return handle;
}

export function optionalHandle(thing: Handle | undefined): number | undefined {
    return thing === undefined ? undefined : handleOf(thing);
}
