// The fork tree. Choosing a session changes the address's fragment, which main.js follows.
import {badge, element, find} from "./dom.js";

export const toneOf = (state) => ({running: "good", ending: "bad"})[state] ?? "";

function branchOf(session, children, chosenId) {
    const {id, state, read_only, handoff, control} = session;
    const button = element("button", "", id, badge(state, toneOf(state)),
                           read_only && badge("read-only"),
                           control ? badge("a person has control", "yours") :
                               handoff && badge("asks for help", "asks"));
    button.setAttribute("aria-current", id === chosenId);
    button.onclick = () => location.replace(`#${id}`);
    const branches = children.get(id)?.map((child) => branchOf(child, children, chosenId));
    return element("li", "", button, branches && element("ul", "", ...branches));
}

let drawn = "";

// Drawing it again would drop the focus, and a click that is under way.
export function drawTree(sessions, chosenId) {
    const now = JSON.stringify([sessions, chosenId],
                               (key, value) => (/^(seen|shown)$/.test(key) ? undefined : value));
    if (now === drawn) return;
    drawn = now;
    const children = Map.groupBy(sessions, ({parent}) => parent);
    find("#forks ul").replaceChildren(
        ...children.get(null).map((root) => branchOf(root, children, chosenId)));
}
