// The planner's last view or screenshot, just as it got it.
import {badge, clock, element, find, setText} from "./dom.js";

const FILTERS = {changed: "only what changed", controls: "only controls", within: "one element"};

const quoted = (text) => text !== undefined && element("bdi", "", JSON.stringify(text));
const handleOf = ({handle}) => handle && element("span", "handle", `[${handle}]`);
const maskOf = ({masked}) => masked && badge(`masked: ${masked}`, "asks");

const listOf = (nodes) => element("ul", "", ...nodes.map(lineOf));

function lineOf(node) {
    const {role, text, value, states, children} = node;
    return element("li", "", handleOf(node), role !== "text" && element("span", "faint", role),
                   quoted(text), value !== undefined && "=", quoted(value), maskOf(node),
                   states && element("span", "faint", `(${states.join(", ")})`),
                   children && listOf(children));
}

const headingOf = (name, shown) =>
    shown && element("p", "", element("span", "faint", `${name}:`),
                     shown.text ? element("bdi", "", shown.text) : handleOf(shown), maskOf(shown));

function contentOf({png, url, title, nodes}) {
    if (!png) return element("div", "", headingOf("url", url), headingOf("title", title),
                             listOf(nodes));
    return Object.assign(element("img"),
                         {src: `data:image/png;base64,${png}`, alt: "The planner's screenshot"});
}

export function drawSeen({time_ms, params, outcome}) {
    const notes = outcome ? [
        `as of ${clock(time_ms)}`,
        ...Object.keys(FILTERS).map((name) => params[name] && FILTERS[name]),
        outcome.parts > 1 && `part ${outcome.part} of ${outcome.parts}`,
    ] : [];
    setText(find("#seen-note"), notes.filter(Boolean).join(", "));
    find("#seen").replaceChildren(
        outcome ? contentOf(outcome) : element("p", "faint", "It has not looked yet."));
}
