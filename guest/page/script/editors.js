// Putting text into an editor that keeps its own model of it. Such an editor may draw only the
// lines in sight, and may indent or close brackets as one types. But it answers a paste and a copy,
// so those are offered to it as events, which never touch the clipboard.

const PASTE_PATIENCE_MS = 1000;
const FOCUS_MS = 50; // an editor may put its own caret back just after it gets the focus
const MAX_UNDO_STEPS = 4;
const WALKING_ROUNDS = 12;
const PLAIN_MARKUP = "div, p, br, span:not([style], [contenteditable])";

const nativeEditors = new WeakSet(); // the browser itself edits these

// Editors put these where the browser would otherwise lose a space or the caret.
const asDrawn = (text) => text.replaceAll("\u00a0", " ").replace(/[\u200b\ufeff]/g, "");
const withoutSpace = (text) => asDrawn(text).replace(/\s/g, "");

// Returns whether the page has dealt with it.
function offerClipboard(field, type, clipboardData) {
    const options = {clipboardData, bubbles: true, cancelable: true, composed: true};
    return !field.dispatchEvent(new ClipboardEvent(type, options));
}

const selectionIn = (field) => rootOf(field).getSelection?.() ?? getSelection();

// An editor mirrors its selection in its field, for screen readers and input methods.
function hasSelection(field) {
    const mirror = isPlainField(field) ? field : editContext(field);
    return mirror ? mirror.selectionStart !== mirror.selectionEnd : !selectionIn(field).isCollapsed;
}

// With nothing selected, many editors would copy the caret's line.
function copySelection(field) {
    if (!hasSelection(field)) return "";
    const data = new DataTransfer();
    offerClipboard(field, "copy", data);
    const mirrored =
        isPlainField(field) && field.value.slice(field.selectionStart, field.selectionEnd);
    return (data.getData("text/plain") || mirrored || "").replace(/\r\n?/g, "\n");
}

// The browser's own caret stops short of a last line break.
function* goTo(field, at) {
    if (at === "caret") return;
    yield* press({all: "Control+a", start: "Control+Home", end: "Control+End"}[at]);
    const last = !isKeyCatcher(field) && field.lastChild;
    if (!isText(last) || !last.data.endsWith("\n") || at === "start" || nativeEditors.has(field))
        return;
    selectionIn(field).setBaseAndExtent(
        at === "all" ? firstChild(field) : last,
        at === "all" ? 0 : last.length,
        last,
        last.length,
    );
}

// The arrow that leads towards the text's start or its end.
function arrowTo(field, side) {
    const isBackwards = getComputedStyle(field).direction === "rtl";
    return isBackwards === (side === "end") ? "ArrowLeft" : "ArrowRight";
}

// What lies between the caret and that side. The caret stays where it is.
function* copyTowards(field, side) {
    yield* press(side === "end" ? "Control+Shift+End" : "Control+Shift+Home");
    const text = copySelection(field);
    if (hasSelection(field)) yield* press(arrowTo(field, side === "end" ? "start" : "end"));
    return text;
}

// From the start of `whole` to where `tail` begins. Lines that wrap take more than one round.
function* walkTo(field, whole, tail) {
    let rest = whole;
    for (let round = 0; rest.length > tail.length && round < WALKING_ROUNDS; round++) {
        const way = rest.slice(0, rest.length - tail.length);
        const breaks = way.match(/\n/g);
        const key = breaks ? "ArrowDown" : arrowTo(field, "end");
        const presses = (breaks ?? [...new Intl.Segmenter().segment(way)]).length;
        for (let count = 0; count < presses; count++) yield {key};
        rest = yield* copyTowards(field, "end");
    }
    return rest === tail;
}

// Not every editor mirrors, or even keeps, a selection that runs backwards.
function* copyAroundCaret(field) {
    const tail = yield* copyTowards(field, "end");
    const head = yield* copyTowards(field, "start");
    if (head || !isKeyCatcher(field)) return {head, tail};
    yield* goTo(field, "start");
    const whole = yield* copyTowards(field, "end");
    const isLost = !(yield* walkTo(field, whole, tail));
    return {head: whole.slice(0, whole.length - tail.length), tail, isLost};
}

function* copyAll(field) {
    yield* goTo(field, "start");
    yield* press("Control+Shift+End");
    const head = copySelection(field);
    yield* goTo(field, "end");
    return {head, tail: ""};
}

// Leaves the caret at the end, unless it `stays`. `isCopied` if the copy has more than is drawn. If
// not, the drawing is the better guide to blank lines.
function* readEditor(field, stays) {
    const halves = yield* stays ? copyAroundCaret(field) : copyAll(field);
    const drawn = editorText(surfaceOf(field));
    const copied = halves.head + halves.tail;
    const isCopied =
        copied !== "" &&
        (isKeyCatcher(field) || !withoutSpace(drawn).includes(withoutSpace(copied)));
    return {...halves, copied, drawn, isCopied};
}

const isSameText = (one, other) =>
    one.isCopied || other.isCopied ? one.copied === other.copied : one.drawn === other.drawn;

function isOutcomeOf({at}, text, before, after) {
    if (at !== "caret")
        return after === (at === "all" ? text : at === "start" ? text + before : before + text);
    if (after.length !== before.length + text.length) return false;
    for (let at = after.indexOf(text); at >= 0; at = after.indexOf(text, at + 1))
        if (after.slice(0, at) + after.slice(at + text.length) === before) return true;
    return false;
}

// When the browser itself ends a text with a line break, it adds a second for the caret.
function isDrawnRight(job, before, after, isNative) {
    const isOutcome = (old, now) => isOutcomeOf(job, asDrawn(job.text), asDrawn(old), asDrawn(now));
    const bare = (text) => text.replace(/\n$/, "");
    return (
        isOutcome(before, after) ||
        (isNative && (isOutcome(before, bare(after)) || isOutcome(bare(before), bare(after))))
    );
}

function isCopiedRight(job, before, after) {
    const isEmptied = before.isCopied && job.text === "" && after.copied === "";
    return isEmptied || (after.isCopied && isOutcomeOf(job, job.text, before.copied, after.copied));
}

// Each way of putting text in returns whether the editor may have taken it.

function* byPaste(field, text) {
    const data = new DataTransfer();
    data.setData("text/plain", text);
    const {changes} = activity;
    if (!offerClipboard(field, "paste", data)) return false;
    yield* waitUntil(() => activity.changes > changes, PASTE_PATIENCE_MS);
    return true;
}

function* byInsertion(field, text) {
    yield text ? {insert: text} : {key: "Backspace"};
    return true;
}

// For a list of suggestions, such as a mention's.
function* byTyping(field, text) {
    const [head, last] = splitLastKey(text);
    if (head) yield {insert: head};
    yield* nextFrame();
    yield {key: last};
    return true;
}

function waysFor(field, text, {copied, drawn, isCopied}) {
    if (text === "") return [byInsertion];
    if (isKeyCatcher(field)) return [byPaste, byInsertion];
    if (/^.*[a-z\d]$/i.test(text)) return [byTyping, byPaste];
    // One that puts blank lines into its copy takes them out of a paste.
    const spacesOut = !isCopied && copied.split("\n").length > drawn.split("\n").length;
    return spacesOut && text.includes("\n") ? [byInsertion, byPaste] : [byPaste, byInsertion];
}

// By the editor's own history, or else by writing the old text again if that loses nothing.
function* undoTo(field, original, {isPlain, stays}) {
    running.sent = false;
    for (let step = 0; step < MAX_UNDO_STEPS; step++) {
        yield* press("Control+z");
        // Undoing may select the old text again, and a caret is then nowhere.
        if (isSameText(original, yield* readEditor(field, stays && !hasSelection(field)))) return;
    }
    for (let step = 0; step < MAX_UNDO_STEPS; step++) yield* press("Control+Shift+Z");
    const text = original.isCopied ? original.copied : original.drawn;
    for (const way of isPlain ? waysFor(field, text, original) : []) {
        yield* goTo(field, "all");
        if (!(yield* way(field, text))) continue;
        yield {settle: true};
        if (isSameText(original, yield* readEditor(field))) return;
    }
    throw new Refusal("failed");
}

// The text may have to be written again from this reading, so a copy is made until two agree.
function* readSurely(field, stays) {
    let reading = yield* readEditor(field, stays);
    for (let attempt = 0; reading.isCopied; attempt++) {
        const earlier = reading;
        reading = yield* readEditor(field, stays);
        if (reading.copied === earlier.copied) break;
        if (attempt > 0) throw new Refusal("failed");
    }
    return reading;
}

// Returns the text as it was, and as it is once what the new text replaces has gone.
function* prepareEditor(field, job) {
    if (job.at === "caret" && hasSelection(field)) {
        const [selected, drawn] = [copySelection(field), editorText(surfaceOf(field))];
        yield* press("Backspace");
        const before = yield* readEditor(field, true);
        const copied = before.head + selected + before.tail;
        return [
            {copied, drawn, isCopied: before.isCopied || (isKeyCatcher(field) && selected !== "")},
            before,
        ];
    }
    const original = yield* readSurely(field, job.at === "caret");
    const isRight = original.isCopied
        ? original.copied === job.text
        : asDrawn(original.drawn) === asDrawn(job.text);
    if (job.at !== "all" || !job.text || !isRight || !(job.secret || isConcealed(field)))
        return [original, original];
    // One that ignores all input would otherwise say `ok` to a right guess at its masked text.
    yield* goTo(field, "all");
    yield* press("Backspace");
    const before = yield* readEditor(field);
    return [original, {...before, isStuck: isSameText(original, before)}];
}

// Returns `isRight`, and the reading `after` unless the drawing was proof enough. The keys of a
// reading would close a list of suggestions.
function* judgeEditor(field, job, before) {
    const isCatcher = isKeyCatcher(field);
    const isDrawn = (drawn) => isDrawnRight(job, before.drawn, drawn, nativeEditors.has(field));
    if (!isCatcher && !before.isCopied && isDrawn(valueOf(field))) return {isRight: true};
    const after = yield* readEditor(field, job.at === "start" || job.at === "caret");
    const drawingCounts = !isCatcher || !(before.isCopied || after.isCopied);
    const isRight = isCopiedRight(job, before, after) || (drawingCounts && isDrawn(after.drawn));
    return {isRight, after};
}

function* enterInEditor(field, job) {
    const {text, at} = job;
    const isPlain =
        isKeyCatcher(field) || selectWithin(field, `:not(${PLAIN_MARKUP})`).length === 0;
    yield* waitFor(FOCUS_MS);
    const [original, prepared] = yield* prepareEditor(field, job);
    let [before, status] = [prepared, "no_effect"];
    for (const way of waysFor(field, text, original)) {
        before ??= (yield* prepareEditor(field, job))[1];
        const hasMoved = before.head !== prepared.head || before.tail !== prepared.tail;
        if (at === "caret" && (hasMoved || before.isLost)) break;
        const {inputs} = running;
        yield* goTo(field, at);
        running.sent = true;
        if (!(yield* way(field, text))) continue;
        yield {settle: true};
        if (!isConnected(field)) return;
        if (running.inputs > inputs) nativeEditors.add(field);
        const {isRight, after = before} = yield* judgeEditor(field, job, before);
        if (isRight && !before.isStuck) {
            if (!job.secret) noteOwnEdit(field, at === "all" ? "" : original.drawn, job.given);
            return;
        }
        if (!isSameText(before, after)) {
            status = "bad_value";
            yield* undoTo(field, original, {isPlain, stays: at === "caret"});
            before = null;
        } else if (isKeyCatcher(field) && !before.isCopied && before.drawn === "") {
            // It may have taken the text and drawn it on a canvas, and must not get it twice.
            break;
        }
    }
    if (before && !isSameText(original, before)) yield* undoTo(field, original, {isPlain});
    throw new Refusal(status);
}

// All of an editor's text, of which it may have drawn only some.
function* readWhole(field) {
    focusOn(field);
    yield* waitFor(FOCUS_MS);
    if (focusedElement() !== field) throw new Refusal("hidden");
    const {copied, drawn, isCopied} = yield* readSurely(field, false);
    return {text: (isCopied ? copied : drawn).slice(0, MAX_REGION_TEXT + 1)};
}

const copyEditor = ({handle}) => startSteps(readWhole(editorAt(nodeOf(handle))));

// The editor that the node is, or that it is the frame of; or null.
function editorAt(node) {
    const field = isElement(node) && fieldIn(node);
    if (!field || isSegment(field) || !(isEditor(field) || isKeyCatcher(field))) return null;
    if (codeHolders.has(field) || privacy.fields.has(field)) return null;
    const surface = surfaceOf(field);
    const isFrame = () => withoutSpace(editorText(node)) === withoutSpace(editorText(surface));
    return node === field || node === surface || isFrame() ? field : null;
}
