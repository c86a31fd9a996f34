// Finding regions, and reading their text for an answerer. This is the one place that reads masked
// text. Each region is an item {handle} followed by items {text}.

const MAX_REGIONS = 1000;
const MAX_REGION_TEXT = 65536;
const INLINE = words(
    "a abbr b bdi bdo cite code data del em font i ins kbd mark q s samp small " +
        "span strong sub sup time tspan u var wbr slot",
);

// What these hold is drawn only by a browser that lacks them.
const REPLACED = words("canvas video audio progress meter iframe");
const TOLD_STATES = words("checked mixed selected pressed expanded collapsed disabled");
const MAX_LINK_TARGET = 300;
const GAPS = ["", " ", "\t", "\n"]; // where several meet, the latest in this list stands

// An option of a closed list has no box, and a view lists it all the same.
function isLaidOut(element, style) {
    if (style.display === "none") return false;
    if (style.display !== "contents" && !matches(element, "select *")) return hasBox(element);
    const parent = drawnParent(element);
    return Boolean(parent) && isLaidOut(parent, getComputedStyle(parent));
}

function drawnParent(node) {
    const parent = parentNode(node);
    return parent instanceof ShadowRoot ? parent.host : parent instanceof Element ? parent : null;
}

function isDrawn(node) {
    const element = isElement(node) ? node : drawnParent(node);
    const style = element && getComputedStyle(element);
    return Boolean(style) && style.visibility === "visible" && isLaidOut(element, style);
}

// A panel that is faded out or folded flat. Sites do the same to the real field behind a styled
// one, and to words that they put beside a picture for a screen reader.
function isPutAway(element, style) {
    if (isPlainField(element) || element instanceof HTMLSelectElement) return false;
    if (INLINE.has(localName(element)) && style.position === "absolute") return false;
    if (style.opacity === "0") return true;
    const clips = style.overflow !== "visible" && !/^(inline|contents)$/.test(style.display);
    if (!clips || element === document.body || style.contentVisibility === "auto") return false;
    const escapes = (inner) => getComputedStyle(inner).position === "fixed" && hasBox(inner);
    return isEmpty(boundingRect(element)) && ![...selectWithin(element, "*")].some(escapes);
}

// A hint in an empty editor, the numbers of its lines, or the field that takes its keys.
function isDecoration(element, style) {
    if (isPlainField(element) || attribute(element, "aria-hidden") === "true") return true;
    if (isEditable(element instanceof HTMLElement ? element : document.documentElement))
        return false;
    const numbers =
        element.nextElementSibling && /^\s*1\s*(2\s*(3[\d\s]*)?)?$/.test(element.textContent);
    return (
        style.userSelect === "none" ||
        Boolean(
            numbers &&
            boundingRect(element).right <= boundingRect(element.nextElementSibling).left &&
            !INLINE.has(localName(element)),
        )
    );
}

// Its textContent, without what no answerer may read.
function labelText(node) {
    if (!node || codeHolders.has(node) || isPrivate(node)) return "";
    let text = isText(node) ? node.data : "";
    for (let child = firstChild(node); child; child = nextSibling(child)) text += labelText(child);
    return text;
}

function spokenName(element) {
    const labelledBy = (attribute(element, "aria-labelledby") ?? "").split(" ").filter(Boolean);
    const name =
        labelledBy.map((id) => labelText(rootOf(element).getElementById(id))).join(" ") ||
        attribute(element, "aria-label") ||
        attribute(element, "alt") ||
        (element instanceof SVGElement &&
            selectWithin(element, ":scope > title")[0]?.textContent) ||
        attribute(element, "title") ||
        attribute(element, "placeholder");
    return squeeze(name ?? "");
}

function targetOf(link) {
    const url = URL.parse(link.href.animVal ?? link.href, document.baseURI);
    if (!url) return "";
    const isOwn = /^https?:$/.test(url.protocol) && url.origin === location.origin;
    return (isOwn ? url.pathname + url.search + url.hash : url.href).slice(0, MAX_LINK_TARGET);
}

// Text as it is laid out. White space that a style keeps is kept, and the rest becomes single gaps.
class Lines {
    constructor() {
        this.text = "";
        this.gap = "";
        this.endsInBreak = false; // of a <br>, which ends its line and starts none
    }

    addGap(gap) {
        if (GAPS.indexOf(gap) > GAPS.indexOf(this.gap)) this.gap = gap;
    }

    addKept(text) {
        if (!text) return;
        if (this.text && !this.isAtLineStart) this.text += this.gap;
        this.text += text;
        Object.assign(this, {gap: "", endsInBreak: false, isAtLineStart: text.endsWith("\n")});
    }

    addBreak() {
        if (this.gap !== "\n") this.gap = "";
        this.addKept("\n");
        this.endsInBreak = true;
    }

    addWords(text, spaces) {
        const squeezed = text.replace(spaces, " ");
        if (squeezed.startsWith(" ")) this.addGap(" ");
        this.addKept(squeezed.replace(/^ | $/g, ""));
        if (squeezed.endsWith(" ")) this.addGap(" ");
    }

    toString() {
        return this.endsInBreak ? this.text.slice(0, -1) : this.text;
    }
}

// Reads what is drawn. An element that has a name and no text gives its name. If `annotated`, a
// control is followed by a note of its role, name, target and states: here [link, to /total].
// `exact` text is for a field: it has no names, and keeps its no-break spaces. In an `editor`, what
// only decorates the text is left out.
class TextReader {
    constructor({annotated = false, exact = false, editor = false}) {
        Object.assign(this, {annotated, exact, editor, items: [], lines: new Lines(), length: 0});
        this.most = editor ? Infinity : MAX_REGION_TEXT;
    }

    add(text, collapse = "collapse") {
        const spaces = this.exact ? /[ \t\r\n]+/g : /\s+/g;
        this.length += text.trim().length;
        if (collapse === "collapse") return this.lines.addWords(text, spaces);
        if (collapse !== "preserve-breaks") return this.lines.addKept(text);
        for (const [index, line] of text.split("\n").entries()) {
            if (index) this.lines.addBreak();
            this.lines.addWords(line, spaces);
        }
    }

    edgeOf(tag, {display}) {
        if (tag === "td" || tag === "th") return "\t";
        const isInline = this.exact ? /^(inline|contents|ruby)/.test(display) : INLINE.has(tag);
        return isInline ? "" : "\n";
    }

    // `collapse` is the parent's white-space-collapse, or null if its text is not drawn.
    read(node, collapse, isInner) {
        if (this.length > this.most || codeHolders.has(node)) return;
        if (!this.editor && isPrivate(node)) return this.add(` ${HIDDEN_TEXT} `);
        if (isText(node)) return collapse && this.add(node.data, collapse);
        if (!isElement(node) || overlays.has(node) || UNDRAWN.has(localName(node))) return;
        const tag = localName(node);
        const style = getComputedStyle(node);
        if (tag === "br") return style.display !== "none" && collapse && this.lines.addBreak();
        if (!isLaidOut(node, style) || (isInner && isPutAway(node, style))) return;
        if (this.editor && isInner && isDecoration(node, style)) return;
        const edge = this.edgeOf(tag, style);
        this.lines.addGap(edge);
        const before = this.length;
        this.readContent(node, tag, style);
        if (style.visibility === "visible" && !this.exact)
            this.describe(node, tag, this.length > before);
        this.lines.addGap(edge);
    }

    readContent(element, tag, style) {
        const visible = style.visibility === "visible";
        if (frameIds.has(element)) {
            const frame = {frame: frameIds.get(element), call: "documentText", with: {}};
            if (visible) this.finish().push(frame);
        } else if (isPlainField(element)) {
            if (visible && !/^(password|checkbox|radio|image)$/.test(element.type))
                this.add(valueOf(element), "preserve");
        } else if (!REPLACED.has(tag) && style.contentVisibility !== "hidden") {
            const folded = tag === "details" && !element.open;
            const collapse = visible && style.fontSize !== "0px" ? style.whiteSpaceCollapse : null;
            for (const child of drawnChildren(element))
                if (!folded || isElement(child)) this.read(child, collapse, true);
        }
    }

    describe(node, tag, hasText) {
        const role = roleOf({node, tag});
        const isControl = CONTROL_ROLES.has(role);
        if (!this.annotated || !isControl) {
            const isNamed = !hasText || (this.annotated && attribute(node, "aria-label"));
            const name = isNamed && !holdsValue(node) && spokenName(node);
            if (name) this.add(` ${name} `);
            return;
        }
        const name = spokenName(node);
        const target = matches(node, ":any-link") && targetOf(node);
        const states = statesOf(node).filter((state) => TOLD_STATES.has(state));
        const isOn = states.includes("checked") || states.includes("mixed");
        if (/^(checkbox|radio|switch)$/.test(role) && !isOn) states.push("not checked");
        const notes = [name && `named "${name}"`, target && `to ${target}`, ...states];
        if (notes.some(Boolean)) this.add(` [${[role, ...notes].filter(Boolean).join(", ")}] `);
    }

    finish() {
        const text = String(this.lines).slice(0, this.most + 1);
        if (this.exact ? text : text.trim()) this.items.push({text});
        this.lines = new Lines();
        return this.items;
    }
}

function textItems(node, manner = {}) {
    const reader = new TextReader(manner);
    const collapse = isDrawn(node) && getComputedStyle(elementOf(node)).whiteSpaceCollapse;
    // The tab shows the title.
    if (node instanceof HTMLTitleElement) reader.add(node.text);
    else if (liesInPrivate(node)) reader.add(HIDDEN_TEXT);
    else reader.read(isKeyCatcher(node) ? surfaceOf(node) : node, collapse, false);
    const items = reader.finish();
    const hasOnlyAName = manner.exact && items.length === 0 && !holdsValue(node);
    return hasOnlyAName ? textItems(node) : items;
}

function editorText(element) {
    const reader = new TextReader({exact: true, editor: true});
    reader.readContent(element, localName(element), getComputedStyle(element));
    return reader
        .finish()
        .map(({text}) => text ?? "")
        .join("");
}

const documentText = ({annotated, exact}) => ({
    items: textItems(document.body ?? document.documentElement, {annotated, exact}),
});

function selected(model, selector) {
    if (!parses(selector) || probesCode(selector) || testsPrivateValue(selector))
        throw new Refusal("no_match");
    return new Set(model.roots.flatMap((root) => [...root.querySelectorAll(selector)]));
}

// For reading, what is not drawn is not there: an empty text would be answered as if it were.
function regions({handle, selector, label, withText, annotated, exact}) {
    const items = [];
    const most = label ? MAX_REGIONS : 1;
    const lists = new Map();
    let count = 0;
    const take = (node) => {
        if (count > most) return;
        const text = withText ? textItems(node, {annotated, exact}) : [];
        if (withText && text.length === 0 && !isDrawn(node)) return;
        const partial = Boolean(label) && hasUnseenRows(node, lists);
        const isEditor = Boolean(exact && editorAt(node));
        items.push({handle: handleOf(node), partial, isEditor}, ...text);
        count++;
    };
    if (handle) {
        take(nodeOf(handle));
        return {items};
    }

    const model = new Model();
    const wanted = label ? null : selected(model, selector);
    for (const entry of model.entries.values()) {
        if (label ? entry.label === label : wanted.delete(entry.node)) take(entry.node);
        if (FRAMES.has(entry.tag) && (!withText || isDrawn(entry.node)))
            items.push(...frameItems(entry, {}));
    }
    // What is left is in the DOM but is not drawn.
    for (const node of wanted ?? []) take(node);
    return {items};
}
