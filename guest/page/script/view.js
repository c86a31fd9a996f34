// The outline. It is built as a tree of {role, node, children, ...} and strings of trusted text,
// then flattened.

const MAX_DEPTH = 31;
const MAX_TEXT = 2000; // of one node; longer text takes several
const BREAK = Symbol("the edge of a block");
const LONG_TEXT = new RegExp(`.{1,${MAX_TEXT}}(?: |$)|.{1,${MAX_TEXT}}`, "gsu");
const NEVER_GROUPS = words("html body thead tbody tfoot");
const KEPT_EMPTY = words("cell columnheader frame");
const KEPT_IN_MASKS = words("row listitem heading");

class Outline {
    constructor() {
        this.model = new Model();
        this.labels = labelsByControl(this.model);
    }

    visit(entry, out, around) {
        if (entry.tag) this.visitElement(entry, out, around);
        else if (around.visible) this.visitText(entry, out, around);
    }

    visitText(entry, out, {silent}) {
        const {node, label} = entry;
        if (startsMask(entry)) out.push({role: "region", masked: label, node, children: []});
        else if (showsText(entry) && !silent) out.push(node.data);
    }

    visitElement(entry, out, around) {
        const {node, tag} = entry;
        if (UNDRAWN.has(tag)) return;
        const style = getComputedStyle(node);
        const display = style.display;
        // A file input is often hidden behind a button, and can still be given a file.
        if (display !== "contents" && !hasBox(node) && fieldRole(node) !== "file") return;
        const inside = {
            visible: style.visibility === "visible",
            pointer: style.cursor === "pointer",
            silent: around.silent || this.namesItsControl(entry),
        };
        const role = inside.visible
            ? this.roleShown(entry, style, inside.pointer && !around.pointer)
            : null;
        const isBlock = tag === "br" || !/^(inline|contents|ruby)/.test(display);
        if (!role && !isBlock) return this.visitChildren(entry, out, inside);

        const pieces = [];
        this.visitChildren(entry, pieces, role ? {...inside, silent: false} : inside);
        const children = joinText(pieces);
        if (role) out.push(...this.describe(entry, role, children));
        else if (children.length > 1 && !entry.masked && !NEVER_GROUPS.has(tag))
            out.push({role: "group", node, children});
        else if (children.length || tag === "br") appendBlock(out, children);
    }

    visitChildren(entry, out, inside) {
        const {node, tag} = entry;
        if (node instanceof HTMLSelectElement) {
            for (const option of node.options) out.push(...this.describeOption(option));
        } else if (!FRAMES.has(tag) && !holdsValue(node)) {
            const folded = tag === "details" && !node.open;
            for (const child of entry.children)
                if (!folded || child.tag === "summary") this.visit(child, out, inside);
        }
    }

    namesItsControl({node, tag}) {
        const control = tag === "label" && node.control;
        const entry =
            control && this.labels.get(control) === node && this.model.entries.get(control);
        return Boolean(entry) && showsText(entry) && hasBox(control);
    }

    roleShown(entry, style, startsPointer) {
        const {node, tag} = entry;
        let role = roleOf(entry);
        const standsIn = tag === "label" && node.control && !hasBox(node.control);
        if (!role && (standsIn || (startsPointer && tag !== "label") || attribute(node, "onclick")))
            role = "clickable";
        if (startsMask(entry)) return role ?? "region";
        if (!entry.masked) return role ?? (isScrollable(node, style) ? "group" : null);
        return CONTROL_ROLES.has(role) || KEPT_IN_MASKS.has(role) || role === "frame" ? role : null;
    }

    describe(entry, role, children) {
        const {node} = entry;
        const item = {role, node, children, entry, text: nameOf(entry, this.model, this.labels)};
        if (startsMask(entry)) item.masked = entry.label;
        if (!item.text && (children.length === 0 || node instanceof HTMLSelectElement))
            item.text = tooltipOf(entry);
        item.states = statesOf(node);
        if (role !== "cell" && isScrollable(node, getComputedStyle(node)))
            item.states.push("scrollable");
        if (holdsValue(node)) describeValue(entry, item);
        if (role === "link" && !policy.masking) item.value = String(node.href).slice(0, MAX_TEXT);
        const isBare = !item.text && children.length === 0 && !item.masked && !entry.masked;
        return isBare && !CONTROL_ROLES.has(role) && !KEPT_EMPTY.has(role) ? [] : [item];
    }

    describeOption(node) {
        const entry = this.model.entries.get(node);
        if (!entry) return [];
        const item = {role: "option", node, children: [], states: statesOf(node)};
        item.text = optionText(entry).slice(0, MAX_NAME);
        if (!showsAttributes(entry)) item.masked = entry.label ?? DEFAULT_LABEL;
        return [item];
    }
}

function isScrollable(element, style) {
    return (
        /auto|scroll/.test(style.overflowY) &&
        element !== document.documentElement &&
        element !== document.body &&
        element.scrollHeight > element.clientHeight + 1
    );
}

function describeValue(entry, item) {
    const {node} = entry;
    if (isValueMasked(node)) item.masked ??= "value";
    else if (item.role !== "password") item.value = valueOf(node).slice(0, MAX_TEXT);
    if (item.role !== "slider" || !showsAttributes(entry)) return;
    const number = (text, otherwise) =>
        Number.isFinite(parseFloat(text)) ? parseFloat(text) : otherwise;
    Object.assign(item, {
        min: number(node.min, 0),
        max: number(node.max, 100),
        step: number(node.step, 1),
    });
}

function appendBlock(out, children) {
    out.push(BREAK);
    for (const child of children) out.push(child, BREAK);
}

// Runs of text become single strings, and breaks are dropped.
function joinText(pieces) {
    const joined = [];
    let run = "";
    for (const piece of [...pieces, BREAK]) {
        if (typeof piece === "string") {
            run += piece;
            continue;
        }
        const text = squeeze(run);
        run = "";
        if (text) joined.push(text);
        if (piece !== BREAK) joined.push(piece);
    }
    return joined;
}

function flatten(children, depth, items) {
    const deeper = Math.min(depth + 1, MAX_DEPTH);
    for (const child of children) {
        if (typeof child === "string") {
            for (const text of child.match(LONG_TEXT))
                items.push({depth, role: "text", text: text.trim()});
            continue;
        }
        const {role, node, entry, masked, value, min, max, step} = child;
        let {text, children: inner} = child;
        const only = inner.length === 1 && typeof inner[0] === "string" ? inner[0] : null;
        if (only && only.length <= MAX_TEXT && (!text || text === only)) [text, inner] = [only, []];
        items.push({
            depth,
            role,
            handle: handleOf(node),
            text: text || undefined,
            masked,
            value: value || undefined,
            states: child.states?.length ? child.states : undefined,
            min,
            max,
            step,
        });
        if (role === "frame") items.push(...frameItems(entry, {depth: deeper}));
        flatten(inner, deeper, items);
    }
    return items;
}

// Sites build a title from what they show, so it stays masked unless `trusted` names it.
function titleOf(model) {
    const element = document.querySelector("head > title");
    const entry = model.named.has(element) && model.entries.get(element);
    const trusted = Boolean(entry) && showsAttributes(entry);
    // `document.title` may come from an earlier <title> elsewhere.
    return {text: squeeze(trusted ? element.text : document.title).slice(0, MAX_TEXT), trusted};
}

function view({depth = 0}) {
    const outline = new Outline();
    const pieces = [];
    outline.visit(outline.model.top, pieces, {visible: true, pointer: false, silent: false});
    return {items: flatten(joinText(pieces), depth, []), title: titleOf(outline.model)};
}
