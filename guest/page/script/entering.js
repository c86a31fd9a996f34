// `fill` and `type`: reach the field as a person does, put the text in, and read it back. If the
// result is not what was asked, the field gets its old content again.
//
// A job has `text`, and `at`: "start", "caret", "end", or "all" to replace. `given` is the text
// as the planner wrote it. `secret` text is not the planner's, so it stays masked. `host` is where
// alone it may go. If it `isCode`, that is narrowed to `origin`: see codes.js.

const CLICK_TAKERS =
    "a[href], button, input, select, label, summary, img, [role=button], [role=checkbox], " +
    "[role=link], [contenteditable=false]:not([aria-hidden=true])";
const DECORATION_MARGIN = 40; // pixels
const MOST_IN_A_BOX = 5; // characters of a code

// A handle may be that of an editor's frame, or of the box around a field.
function fieldIn(element) {
    if (fieldRole(element)) return element;
    const isWrapper = matches(element, "[role=combobox], [role=textbox], [role=searchbox]");
    const inner = [...selectWithin(element, "input, textarea, [contenteditable], [role=textbox]")]
        .filter((node) => takesText(node) && hasBox(node) && !node.readOnly)
        .filter((node) => isWrapper || isEditor(node) || isKeyCatcher(node));
    return inner.find(isSegment) ?? (inner.length === 1 ? inner[0] : element);
}

// A click in the middle could work a number's arrows, or a link or a checkbox in an editor.
function isSafeToClick(field, surface) {
    if (!takesText(field) || field.type === "number") return false;
    return [...selectWithin(surface, CLICK_TAKERS)].every((node) => node === field);
}

// A hint or an icon that lies on a field does not count.
function isCoveredUp(surface) {
    scrollIntoView(surface, {block: "nearest", behavior: "instant"});
    const isSmall = (element) =>
        boundingRect(element).height <= boundingRect(surface).height + DECORATION_MARGIN;
    const isNear = (hit) => {
        for (let around = hit; around && isSmall(around); around = drawnParent(around))
            if (liesWithin(surface, around)) return true;
        return liesWithin(hit, surface) || liesWithin(surface, hit);
    };
    const isFree = ([x, y]) => {
        const hit = deepestAt(x, y);
        return !hit || (isNear(hit) && !matches(hit, ":modal"));
    };
    if (pointsOn(surface).length === 0 || pointsOn(surface).some(isFree)) return false;
    scrollIntoView(surface, {block: "center", behavior: "instant"});
    return !pointsOn(surface).some(isFree);
}

// A form may insist that another field comes first. That one must not get this one's text.
function isAnotherField(focused, field, neighbours) {
    const standApart = (node) => neighbours.includes(node) && hitOn(node) === node;
    const isOneCode = () =>
        focused.maxLength <= MOST_IN_A_BOX && boxesFrom(focused).includes(field);
    return focused !== field && standApart(focused) && standApart(field) && !isOneCode();
}

// Returns the field that has the focus. A page may pass that on, to a search box that opens or to
// the first empty box of a code.
function* reach(field, {at}) {
    const earlier = focusedElement();
    if (at === "caret" && earlier === field) return field;
    const neighbours = fieldsAround(field).filter((node) => isRoomy(node) && isVisible(node));
    const surface = surfaceOf(field);
    const click = {click: handleOf(surface)};
    const clicks = at !== "caret" && isSafeToClick(field, surface);
    const outcome = clicks ? yield click : null;
    if (outcome !== "ok") {
        // This also closes a list that the last field has left open over this one.
        focusOn(field);
        yield* nextFrame();
        if (isCoveredUp(surface)) {
            field.blur();
            if (earlier instanceof HTMLElement) focusOn(earlier, {preventScroll: true});
            throw new Refusal("obscured");
        }
        if (outcome === "obscured") yield click;
    }
    yield* nextFrame();
    const focused = focusedElement();
    const tookOver = focused !== earlier && takesText(focused) && takesText(field);
    if (tookOver && !focused.readOnly && !isAnotherField(focused, field, neighbours))
        return focused;
    focusOn(field);
    if (focusedElement() === field) return field;
    if (!isConnected(field)) throw new Refusal("stale");
    throw new Refusal(takesText(focusedElement()) ? "no_effect" : "hidden");
}

const fieldsAround = (field) =>
    [...new Set([document, rootOf(field)])]
        .flatMap((root) => [...root.querySelectorAll("input, textarea, [role=spinbutton]")])
        .filter((node) => holdsValue(node) && hasBox(node));

// Due before masked text is put into the page. If that is a number or a date, the site could repeat
// it in any field.
function beginCopy({text}) {
    const isFigure = FIGURE.test(text.trim()) || (/\d/.test(text) && !hasLetter(text));
    for (const node of isFigure ? fieldsAround(document) : [])
        if (showsFigure(node, valueOf(node))) figures.earlier.set(node, valueOf(node));
    figures.copiedHere ||= isFigure;
    return isFigure ? {origin: location.origin} : {};
}

// The page may copy the text to other fields, or spread it over them.
function* keepingSecret(field, {isCode, text}, steps) {
    const values = new Map(fieldsAround(field).map((node) => [node, valueOf(node)]));
    secretFields.add(field);
    ownTexts.delete(field);
    if (isCode) enteredCodes.add(text);
    if (isCode) holdCode(field);
    try {
        yield* steps;
    } finally {
        for (const [node, value] of values) {
            if (valueOf(node) === value) continue;
            secretFields.add(node);
            ownTexts.delete(node);
            if (isCode) holdCode(node);
        }
    }
}

function enterIn(field, job) {
    if (PICKED_ROLES.has(fieldRole(field))) return enterPicked(field, job);
    if (isSegment(field)) return enterInSegments(field, job);
    return isEditor(field) || isKeyCatcher(field)
        ? enterInEditor(field, job)
        : enterInInput(field, job);
}

function* enter(named, job) {
    const field = yield* reach(named, job);
    if (job.text === "" && job.at !== "all") return {};
    if (job.at !== "all" && isPrivate(field)) throw new Refusal("disabled");
    yield* job.secret ? keepingSecret(field, job, enterIn(field, job)) : enterIn(field, job);
    return {settled: true};
}

function enterText({handle, host, origin, text, ...rest}) {
    nodeOf(handle);
    if (origin && origin !== location.origin) throw new Refusal("wrong_origin");
    if (host && (self.origin !== location.origin || location.hostname.replace(/\.$/, "") !== host))
        throw new Refusal("wrong_origin");
    const field = fieldIn(enabledElement(handle));
    const role = fieldRole(field);
    const job = {...rest, host, given: text, text: text.replace(/\r\n?/g, "\n")};
    if (role === "file" && job.at === "all" && text === "") return clearFiles(field);
    if (!TYPED_ROLES.has(role) && !(PICKED_ROLES.has(role) && job.at === "all"))
        throw new Refusal("wrong_element");
    if (field.readOnly === true || matches(field, ":disabled, [aria-readonly=true]"))
        throw new Refusal("disabled");
    if (field instanceof HTMLInputElement && !isKeyCatcher(field)) {
        // A block of text or a file ends in a line break, which is no part of its one line.
        if (job.secret) job.text = job.text.replace(/^\n+|\n+$/g, "");
        const isParsed = job.at === "all" && (PICKED_ROLES.has(role) || role === "spinbutton");
        if (job.text.includes("\n") || (isParsed && !suits(field, job.text)))
            throw new Refusal("bad_value");
    }
    return startSteps(enter(field, job));
}
