/** The pieces of a view's text, as `carrel page` prints them. */

// eslint-disable-next-line no-control-regex
const UNPRINTABLE = /[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;
const PRECISION = 6;

export function escaped(text: string): string {
    return text.replace(
        UNPRINTABLE, found => Buffer.from(found).toString("hex").replace(/../g, "\\x$&"));
}

/** Neither a quote nor a newline can end it, so a page cannot forge a handle or a mask. */
export function quoted(text: string): string {
    return `"${escaped(text.replace(/[\\"]/g, "\\$&"))}"`;
}

/** Leaves out those that are empty. */
export function joined(...words: (string | number | false | undefined)[]): string {
    return words.filter(Boolean).join(" ");
}

export function mask(label: string | undefined): string {
    return label ? `<masked: ${escaped(label)}>` : "";
}

/** As printf's %g. */
export function general(number: number): string {
    const rounded = Number(number.toPrecision(PRECISION));
    const size = Math.abs(rounded);
    return size === 0 || (size >= 1e-4 && size < 10 ** PRECISION) ?
        String(rounded) : rounded.toExponential().replace(/(?<=e[+-])\d$/, "0$&");
}
