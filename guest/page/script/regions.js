// Finding regions, and reading their text for an answerer. This is the one place that reads masked
// text. Each region is an item {handle} followed by items {text}.

const MAX_REGIONS = 1000;
const MAX_REGION_TEXT = 65536;
const INLINE = words(
    "a abbr b bdi bdo cite code data del em font i ins kbd mark q s samp small " +
        "span strong sub sup time tspan u var wbr slot",
);

class TextReader {
    constructor() {
        this.items = [];
        this.run = "";
        this.length = 0;
    }

    add(text) {
        this.run += text;
        this.length += text.trim().length;
    }

    // The DOM's text, hidden or not, and so not the drawn tree's.
    read(node) {
        if (this.length > MAX_REGION_TEXT) return;
        if (isText(node)) return this.add(node.data.replace(/\s+/g, " "));
        if (!isElement(node) || /^(script|style|template)$/.test(localName(node))) return;
        const tag = localName(node);
        const edge = INLINE.has(tag) ? "" : tag === "td" || tag === "th" ? "\t" : "\n";
        this.add(edge);
        if (frameIds.has(node))
            this.finish().push({frame: frameIds.get(node), call: "documentText", with: {}});
        else if (isPlainField(node))
            this.add(/^(password|hidden)$/.test(node.type) ? "" : valueOf(node));
        else if (tag === "img") this.add(attribute(node, "alt") ?? "");
        else this.readChildren(node);
        this.add(edge);
    }

    readChildren(element) {
        for (const child of childrenOf(shadowRoot(element) ?? element)) this.read(child);
        if (shadowRoot(element)) for (const child of childrenOf(element)) this.read(child);
    }

    finish() {
        const tidy = (gap) => (gap.includes("\n") ? "\n" : gap.includes("\t") ? "\t" : " ");
        const text = this.run
            .replace(/\s+/g, tidy)
            .trim()
            .slice(0, MAX_REGION_TEXT + 1);
        if (text) this.items.push({text});
        this.run = "";
        return this.items;
    }
}

function textItems(node) {
    const reader = new TextReader();
    reader.read(node);
    return reader.finish();
}

const documentText = () => ({items: textItems(document.body ?? document.documentElement)});

function selected(model, selector) {
    if (!parses(selector)) throw new Refusal("no_match");
    return new Set(model.roots.flatMap((root) => [...root.querySelectorAll(selector)]));
}

function regions({handle, selector, label, withText}) {
    const itemsOf = (node) => [{handle: handleOf(node)}, ...(withText ? textItems(node) : [])];
    if (handle) return {items: itemsOf(nodeOf(handle))};

    const model = new Model();
    const wanted = label ? null : selected(model, selector);
    const most = label ? MAX_REGIONS : 1;
    const items = [];
    let count = 0;
    for (const entry of model.entries.values()) {
        const isWanted = label ? entry.label === label : wanted.delete(entry.node);
        if (isWanted && count++ <= most) items.push(...itemsOf(entry.node));
        if (FRAMES.has(entry.tag)) items.push(...frameItems(entry, {}));
    }
    // What is left is in the DOM but is not drawn.
    for (const node of wanted ?? []) if (count++ <= most) items.push(...itemsOf(node));
    return {items};
}
