// The document as it is drawn, with a verdict on every node. Each request builds it afresh, and
// nothing shows text without asking it.
//
// An entry has: node, tag (none for text), parent, children, and
//   label      it starts a region with that label
//   masked     it starts a region or lies in one
//   free       it lies in what `trusted` selects, so any text shows; `named` if it is that element
//   trusted    it is free, or the vocabulary vouches for it. One that is neither trusted nor masked
//              only leads to something trusted.
//   said       what to show in place of its text: a phrase, even if it starts a region
//   hidesText  it is trusted, but some of its own text is masked
//   holdsMask  something inside it is masked, which its own attributes may well repeat

const UNDRAWN = words("head script style template noscript link meta");
const FRAMES = words("iframe frame object embed fencedframe");

// Content that no selector can look into is masked unless the rules name that very element.
function opaqueLabel({node, tag, named, free}) {
    if (FRAMES.has(tag))
        return surroundings.openFrames.includes(frameIds.get(node)) ? null : "frame";
    if (named) return null;
    if (tag === "canvas") return "canvas";
    if (tag === "video") return "media";
    const source = free && imageSource(node, tag);
    return source && (!isSourceTrusted(source) || wasRedirectedAway(node)) ? "image" : null;
}

// The page's own address has led to another origin if the picture taints a canvas.
function wasRedirectedAway(node) {
    if (!(node instanceof HTMLImageElement) || !node.naturalWidth) return false;
    if (!node.currentSrc.startsWith(`${location.origin}/`)) return false;
    const context = new OffscreenCanvas(1, 1).getContext("2d");
    try {
        context.fillStyle = context.createPattern(node, "no-repeat");
        context.getImageData(0, 0, 1, 1);
        return false;
    } catch {
        return true;
    }
}

function imageSource(node, tag) {
    if (tag === "img") return node.currentSrc || node.src;
    if (tag === "input" && node.type === "image") return node.src;
    return node instanceof SVGElement && tag !== "a" ? node.href?.animVal : null;
}

class Model {
    constructor({judged = true} = {}) {
        this.entries = new Map();
        this.roots = [];
        this.named = new Set();
        this.wholeMask = policy.masking && (surroundings.masked || !isDocumentTrusted());
        this.worded = policy.masking && Boolean(policy.rules?.vocabulary);
        this.enter(document);
        const root = document.documentElement ?? newElement("html");
        this.top = this.add(root, {free: !policy.masking, masked: false});
        if (!judged) return;
        if (!this.wholeMask) applyVocabulary(this);
        this.wholeMask ||= policy.masking && isErrorPage() && !this.top.hasKnown;
        if (this.wholeMask && !surroundings.masked) this.top.label ??= "page";
        this.maskBorrowedShapes();
        this.judge(this.top, this.wholeMask);
    }

    enter(root) {
        this.roots.push(root);
        watch(root);
        applyRules(root);
        for (const selector of (!isErrorPage() && policy.rules?.trusted) || [])
            for (const element of root.querySelectorAll(selector)) this.named.add(element);
    }

    add(node, parent) {
        const tag = isElement(node) ? localName(node) : null;
        const named = this.named.has(node);
        const free = parent.free || named;
        const entry = {
            node,
            tag,
            parent,
            children: [],
            label: maskOn(node),
            named,
            free,
            trusted: free,
            leadsToTrust: free,
            masked: false,
            holdsMask: false,
        };
        this.entries.set(node, entry);
        if (!tag) return entry;
        if (policy.masking && !this.wholeMask) entry.label ??= opaqueLabel(entry);
        if (shadowRoot(node)) this.enter(shadowRoot(node));
        for (const child of drawnChildren(node)) {
            if (isElement(child) ? overlays.has(child) : !isText(child)) continue;
            const inner = this.add(child, entry);
            entry.children.push(inner);
            entry.leadsToTrust ||= inner.leadsToTrust;
        }
        return entry;
    }

    // <use> draws a copy of another element, which may be masked or hold a mask.
    maskBorrowedShapes() {
        const isLabelled = (entry) =>
            entry.label || !entry.trusted || entry.tag === "use" || entry.children.some(isLabelled);
        for (const root of this.roots) {
            for (const use of root.querySelectorAll("use")) {
                const target = use.href?.animVal ?? "";
                const source = target.startsWith("#") && root.getElementById(target.slice(1));
                const entry = this.entries.get(use);
                if (!source || !entry) continue;
                const shape = this.entries.get(source);
                if (!shape || liesInMask(source) || isLabelled(shape)) entry.label ??= "image";
            }
        }
    }

    judge(entry, inMask) {
        const blank = entry.tag ? UNDRAWN.has(entry.tag) : !entry.node.data.trim();
        if (!inMask && !entry.leadsToTrust && !blank) entry.label ??= DEFAULT_LABEL;
        entry.masked = policy.masking && (inMask || entry.label !== null || !entry.leadsToTrust);
        entry.masked ||= drawsCode(entry.node) || entry.label === PRIVATE_LABEL;
        for (const child of entry.children) {
            this.judge(child, entry.masked);
            entry.holdsMask ||= child.holdsMask || (policy.masking && child.label !== null);
        }
    }

    hasMaskedSheet() {
        const isMasked = (sheet) => liesInMask(sheet.ownerNode);
        return (this.maskedSheet ??= this.roots.some((root) =>
            [...root.styleSheets].some(isMasked),
        ));
    }

    holds(outer, node) {
        let entry = this.entries.get(node);
        while (entry && entry.node !== outer) entry = entry.parent;
        return Boolean(entry);
    }
}

const showsText = (entry) => entry.trusted && !entry.masked;
const showsAttributes = (entry) => showsText(entry) && !entry.holdsMask;
const startsMask = (entry) => entry.masked && entry.label !== null;

// The item that carrel-page replaces with a child frame's own items, if `entry` holds a frame.
function frameItems(entry, extra) {
    const frame = frameIds.get(entry.node);
    return frame ? [{frame, with: {masked: !showsText(entry), ...extra}}] : [];
}
