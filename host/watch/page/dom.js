// Nothing here makes markup of a string, and the content policy would refuse it.

export const find = (selector) => document.querySelector(selector);

// A child is a node or text. A false or empty one is left out.
export function element(tag, className, ...children) {
    const made = document.createElement(tag);
    if (className) made.className = className;
    for (const child of children.filter(Boolean)) made.append(child, " ");
    if (made.lastChild) made.lastChild.remove();
    return made;
}

export const badge = (text, tone = "") => element("span", `badge ${tone}`, text);

export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

// Leaves unchanged text alone, so that a selection in it lasts.
export function setText(node, text) {
    if (node.textContent !== text) node.textContent = text;
}
