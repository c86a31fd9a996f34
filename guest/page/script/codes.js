// A one-time code that has been put into this document. Unlike other masked text, no answerer may
// read it and no verb may copy it, whatever the disclosure.

const codeHolders = new WeakSet(); // fields that got it, and text nodes that may draw some of it
const enteredCodes = new Set();

const drawsCode = (node) => codeHolders.has(node) && isText(node);

function holdCode(node) {
    codeHolders.add(node);
    // With no masking, nothing is painted over for a screenshot.
    const element = isText(node) ? drawnParent(node) : node;
    if (!policy.masking) element?.style?.setProperty("-webkit-text-security", "disc", "important");
}

// A widget may keep the code in an unseen field, and draw each digit in a box of its own. Any new
// digits count, or a planner could type some to learn which are in the code.
function noteDrawnCode(node) {
    if (isElement(node)) for (const child of drawnChildren(node)) noteDrawnCode(child);
    const text = isText(node) ? node.data.replace(/[\s-]/g, "") : "";
    if (/^\d+$/.test(text) || [...enteredCodes].some((code) => text.includes(code))) holdCode(node);
}

function noteCodeChanges(records) {
    for (const {type, target, addedNodes} of enteredCodes.size ? records : [])
        for (const node of type === "characterData" ? [target] : addedNodes) noteDrawnCode(node);
}

// A framework may repeat a field's value in an attribute, and a box has only ten values to try.
const probesCode = (selector) =>
    enteredCodes.size > 0 && /\\|\/\*|value\s*=\s*["']?\d/i.test(selector);
