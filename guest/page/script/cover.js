// Makes the page fit to be photographed. Painting over a box is not enough, since text overflows,
// casts shadows and is positioned elsewhere. So what is masked is first made not to draw at all;
// the boxes of paint.js only say where it was. After the capture the plan is made again, and the
// picture is kept only if the same things were hidden throughout.

const TRANSPARENT = "rgba(0, 0, 0, 0)";
const EFFECTS = {
    clear: {opacity: "0"},
    unseen: {visibility: "hidden"},
    seen: {visibility: "visible"},
    plain: {
        backgroundImage: "none",
        borderImageSource: "none",
        listStyleImage: "none",
        maskImage: "none",
    },
    unfilled: {backgroundColor: TRANSPARENT},
    inkless: {color: TRANSPARENT},
};
const BATCH = 250;
const MAX_PICTURE_HEIGHT = 16384;
const TOP_LAYER = ":modal, :popover-open, :fullscreen";

// One symbol is an icon or a bullet. More is text that no selector can vouch for.
function isGeneratedText(content) {
    if (/(url|attr|image-set)\(/.test(content)) return true;
    const text = (content.match(/"(?:[^"\\]|\\.)*"/g) ?? [])
        .map((quoted) => quoted.slice(1, -1))
        .join("");
    return /[\p{L}\p{N}]/u.test(text) || [...text.trim()].length > 2;
}

const drawsUnknownHint = ({node, names}) =>
    Boolean(names?.has("placeholder")) && !names.get("placeholder")?.whole && valueOf(node) === "";

class Plan {
    constructor(model) {
        this.model = model;
        this.steps = []; // {node, pseudo, effect}
        this.boxes = []; // {entry, label, clip}
        this.floating = []; // trusted elements that may lie above a box
        this.frames = [];
        this.visit(model.top, pictured());
    }

    need(node, effect, pseudo = null) {
        this.steps.push({node, effect, pseudo});
    }

    visit(entry, clip) {
        const {node, tag} = entry;
        const phrase = !entry.parent.masked && entry.said && withoutEdges(entry.said).trim();
        if (startsMask(entry)) this.boxes.push({entry, label: phrase || entry.label, clip});
        if (!tag) return this.visitText(entry);
        const style = getComputedStyle(node);
        if (style.display === "none") return;
        if (entry.masked) this.hide(entry, style);
        else if (!entry.trusted) this.hideOwnDrawing(entry);
        else if (entry.hidesText) this.hideOwnDrawing(entry);
        else if (this.visitTrusted(entry, style, clip)) return;
        const clips = style.overflowY !== "visible" && tag !== "html" && tag !== "body";
        const inner = clips ? overlap(clip, boundingRect(node)) : clip;
        for (const child of entry.children) this.visit(child, inner);
    }

    // Text has no style of its own, so the element around it hides.
    visitText(entry) {
        const {parent} = entry;
        if (startsMask(entry) && showsText(parent) && !parent.hidesText)
            this.hide(parent, getComputedStyle(parent.node), true);
    }

    // Opacity takes all descendants with it, but for those in the top layer. It does nothing to an
    // element without a box, or to parts of SVG text.
    hide(entry, style, forced = false) {
        const {node, tag, parent} = entry;
        const boxless = style.display === "contents" || node instanceof SVGElement;
        const floats = matches(node, TOP_LAYER);
        const exposed = forced || !parent.masked || parent.boxless || floats;
        entry.boxless = boxless && exposed;
        if (tag === "body" || tag === "html") this.need(node, "plain");
        if (!exposed) return;
        this.need(node, "clear");
        if (floats) this.need(node, "clear", "::backdrop");
        if (boxless) this.hideOwnDrawing(entry);
        if (boxless && forced)
            for (const child of entry.children) if (child.tag) this.need(child.node, "clear");
    }

    hideOwnDrawing({node}) {
        this.need(node, "unseen");
        this.need(node, "plain");
        for (const pseudo of ["::before", "::after"])
            if (getComputedStyle(node, pseudo).content !== "none") this.need(node, "clear", pseudo);
    }

    // With no masking, all that is hidden is private, or in a frame that cannot say.
    visitOpen(entry, clip) {
        const {node, tag} = entry;
        const isUnsure =
            FRAMES.has(tag) &&
            frameIds.has(node) &&
            (opaqueLabel(entry) !== null || (covering.full && !isInViewport(node)));
        if (!isUnsure && !isPrivate(node)) {
            this.frames.push(...frameItems(entry, {}));
            return false;
        }
        this.need(node, "clear");
        this.boxes.push({entry, label: isUnsure ? "frame" : PRIVATE_LABEL, clip});
        return true;
    }

    // Returns whether the element is hidden whole.
    visitTrusted(entry, style, clip) {
        const {node, tag, parent} = entry;
        if (!policy.masking) return this.visitOpen(entry, clip);
        if (parent.tag && (!parent.trusted || parent.hidesText) && style.visibility === "visible")
            this.need(node, "seen");
        const hidesValue = holdsValue(node) && (isValueMasked(node) || drawsUnknownHint(entry));
        const hidesList = entry.holdsMask && (tag === "select" || tag === "textarea");
        if (hidesValue || hidesList || isUnknownPicture(entry)) {
            this.need(node, "clear");
            this.boxes.push({entry, label: hidesValue || hidesList ? valueLabel(node) : "image", clip});
            return true;
        }
        if (hasUnknownBackground(entry, style) || isGeneratedText(style.content))
            this.need(node, style.content === "normal" ? "plain" : "clear");
        // Such a background is drawn in the shape of the text inside.
        if (entry.holdsMask && style.backgroundClip.includes("text")) {
            this.need(node, "plain");
            this.need(node, "unfilled");
        }
        this.hideGeneratedText(entry, style);
        if (style.position !== "static" && style.position !== "relative") this.floating.push(node);
        // The browser does not keep the drawing of a frame up to date outside the viewport.
        if (covering.full && FRAMES.has(tag) && !isInViewport(node)) {
            this.need(node, "clear");
            this.boxes.push({entry, label: "frame", clip});
        }
        this.frames.push(...frameItems(entry, {}));
        return false;
    }

    hideGeneratedText(entry, style) {
        const {node} = entry;
        for (const pseudo of ["::before", "::after"]) {
            const drawn = getComputedStyle(node, pseudo);
            if (drawn.content === "none") continue;
            const isShown =
                shownGenerated(entry, pseudo) && /^"(?:[^"\\]|\\.)*"$/.test(drawn.content);
            const quotesWords = /-quote/.test(drawn.content) && /"[^"]*\p{L}/u.test(drawn.quotes);
            if (
                quotesWords ||
                (!isShown && isGeneratedText(drawn.content)) ||
                hasUnknownBackground(entry, drawn)
            )
                this.need(node, "clear", pseudo);
        }
        if (
            style.display.includes("list-item") &&
            isGeneratedText(style.listStyleType + getComputedStyle(node, "::marker").content)
        )
            this.need(node, "inkless", "::marker");
    }
}

function holds({node, effect, pseudo}) {
    const style = getComputedStyle(node, pseudo);
    return Object.entries(EFFECTS[effect]).every(([name, value]) => style[name] === value);
}

const covering = {steps: [], wanted: [], undo: [], restructured: -1, full: false};

// What a screenshot of the whole page takes in, in the document's coordinates.
function pageArea() {
    const height = Math.max(innerHeight, document.scrollingElement?.scrollHeight ?? 0);
    if (height > MAX_PICTURE_HEIGHT) throw new Refusal("too_long");
    return {clip: {x: scrollX, y: 0, width: innerWidth, height, scale: 1}};
}

// What this screenshot takes in, in the viewport's coordinates.
const pictured = () =>
    covering.full
        ? {...viewport(), top: -scrollY, bottom: pageArea().clip.height - scrollY}
        : viewport();

function isInViewport(node) {
    const {left, top, right, bottom} = boundingRect(node);
    return left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight;
}

// An animation overrides the page's styles and changes nothing that the page's scripts watch.
function applyGently({node, effect, pseudo}) {
    const frames = [EFFECTS[effect], EFFECTS[effect]];
    const animation = animate(node, frames, {fill: "both", pseudoElement: pseudo});
    animation.persist();
    covering.undo.push(() => animation.cancel());
}

// For a style marked !important. A pseudo-element has no inline style, so its owner goes instead.
function applyFirmly(step) {
    if (step.pseudo) Object.assign(step, {pseudo: null, effect: "clear"});
    const {node} = step;
    const style = getter(node instanceof SVGElement ? SVGElement : HTMLElement, "style")(node);
    const before = attribute(node, "style");
    covering.undo.push(() => {
        style.cssText = before ?? "";
        if (before === null && attribute(node, "style") !== null)
            Element.prototype.removeAttribute.call(node, "style");
    });
    for (const [name, value] of Object.entries({transition: "none", ...EFFECTS[step.effect]}))
        style.setProperty(
            name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`),
            value,
            "important",
        );
}

// Each transparent element gets a layer, which the browser places by searching forward for the next
// one. Working back from the end, a batch at a time, keeps that search short.
function applyAll(steps) {
    for (let end = steps.length; end > 0; end -= BATCH) {
        const batch = steps.slice(Math.max(end - BATCH, 0), end);
        batch.forEach(applyGently);
        batch.filter((step) => step.effect !== "seen" && !holds(step)).forEach(applyFirmly);
    }
}

// A style sheet inside a region could write on any part of the page.
function disableMaskedSheets(model) {
    for (const entry of model.entries.values()) {
        const {node, tag} = entry;
        if ((tag !== "style" && tag !== "link") || !node.sheet || node.sheet.disabled) continue;
        if (!isInRegion(entry)) continue;
        const sheet = node.sheet;
        sheet.disabled = true;
        covering.undo.push(() => (sheet.disabled = false));
    }
}

const isInRegion = (entry) => Boolean(entry.tag) && (startsMask(entry) || isInRegion(entry.parent));

// An open list or calendar is a window of its own, drawn above the page and any paint.
const openPickers = (roots) =>
    roots.flatMap((root) => [...root.querySelectorAll("select:open, input:open")]);

// Called in every frame, masked or not.
function closePickers() {
    let focused = document.activeElement;
    while (focused && shadowRoot(focused)?.activeElement)
        focused = shadowRoot(focused).activeElement;
    const isUnknownFrame = focused && FRAMES.has(localName(focused)) && !frameIds.has(focused);
    if (isUnknownFrame || (focused && matches(focused, "select:open, input:open"))) {
        focused.blur();
        if (!isUnknownFrame) focused.focus({preventScroll: true});
    }
    return {};
}

function cover({full}) {
    uncover();
    covering.full = Boolean(full) && self === top;
    const model = new Model();
    // Its scripts are hostile and could undo all this, so such a page is drawn, not photographed.
    if (model.wholeMask && self === top) return {items: [], drawing: drawMaskedPage(model)};
    const focused = document.activeElement;
    covering.undo.push(
        () => focused !== document.activeElement && focused?.focus({preventScroll: true}),
    );
    document.activeViewTransition?.skipTransition();
    if (policy.masking) disableMaskedSheets(model);
    const plan = new Plan(model);
    askAboutNewTexts();
    const boxes = measureBoxes(plan);
    const wanted = plan.steps.map((step) => ({...step}));
    applyAll(plan.steps);
    if (boxes.length) covering.undo.push(showOverlay(boxes));
    noteChanges(observer.takeRecords());
    Object.assign(covering, {steps: plan.steps, wanted, restructured: activity.restructured});
    return {items: [{covered: true}, ...plan.frames]};
}

// Whether all that needs hiding now has been hidden since cover().
function checkCover() {
    if (covering.restructured < 0) return {held: false};
    const done = new Map();
    const name = ({effect, pseudo}) => `${effect}${pseudo}`;
    for (const step of covering.wanted)
        done.set(step.node, [...(done.get(step.node) ?? []), name(step)]);
    const plan = new Plan(new Model());
    const hiding = ({effect}) => effect !== "seen";
    const held =
        openPickers(plan.model.roots).length === 0 &&
        activity.restructured === covering.restructured &&
        plan.steps.filter(hiding).every((step) => done.get(step.node)?.includes(name(step))) &&
        covering.steps.filter(hiding).every(holds);
    return {held};
}

function uncover() {
    while (covering.undo.length) covering.undo.pop()();
    Object.assign(covering, {steps: [], wanted: [], restructured: -1});
    return {};
}
