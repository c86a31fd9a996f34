// Which values of fields may be shown: the planner's own text, and a number or a date.
//
// A value is the planner's own because of how it got there, and never because it equals something
// that was typed elsewhere. Otherwise a view would confirm guesses at masked text.

const WITNESS_EDGE = "\x1e"; // see PAGE_WITNESS_EDGE
// What a page may add to a text, or drop from it, as it formats it. typed.c has the same.
const SEPARATORS = /[ \t\r\n\u00a0.,:;()/+_$€£¥%'-]/g;
const MONTH =
    "(Jan(uary)?|Feb(ruary)?|Mar(ch)?|Apr(il)?|May|June?|July?|Aug(ust)?|Sep(tember)?|" +
    "Oct(ober)?|Nov(ember)?|Dec(ember)?)";
const DAY =
    "\\d{4}[-/]\\d\\d[-/]\\d\\d|\\d\\d?[./]\\d\\d?[./]\\d{4}|" +
    `${MONTH}( \\d\\d?,)? \\d{4}|\\d\\d? ${MONTH} \\d{4}`;
const TIME = "\\d\\d?:\\d\\d(:\\d\\d)?( [AP]M)?";
const AMOUNT =
    "-?[$€£¥]?(0\\d?|[1-9]\\d{0,14}|[1-9]\\d{0,2}([.,]\\d{3}){1,4})([.,]\\d{1,6})?( ?[%$€£¥])?";
const FIGURE = new RegExp(`^(${AMOUNT}|(${DAY})([T ]${TIME})?|${TIME}|\\d{4}-W?\\d\\d)$`);
const SECRET_PURPOSE = /password|one-time-code|cc-/i;
const KEY_TEXTS = {Enter: "\n", Tab: "\t", Backspace: "", Delete: ""};

// Of each field: `edits` as {at, text}, what they add up to as `typed`, and the value's `core`.
const ownTexts = new WeakMap();
const secretFields = new WeakSet(); // each has held a password, or text that is not the planner's
// `copiedHere` if a masked number has been put into a page of this origin. The site may repeat it
// in any field, so a number then shows only if it is one of the `earlier` values.
const figures = {copiedHere: false, earlier: new WeakMap()};

const coreOf = (text) => text.replace(SEPARATORS, "").toLowerCase();
const isOwnValue = (field, value) => ownTexts.get(field)?.core === coreOf(value);

function showsFigure(field, value) {
    if (!FIGURE.test(value) || secretFields.has(field)) return false;
    if (figures.copiedHere && figures.earlier.get(field) !== value) return false;
    if (!isSegment(field) && (!isPlainField(field) || isKeyCatcher(field))) return false;
    return (
        !/^(password|file)$/.test(field.type) &&
        !SECRET_PURPOSE.test(attribute(field, "autocomplete") ?? "") &&
        getComputedStyle(field).webkitTextSecurity === "none"
    );
}

// For a field that lies in no masked region.
function isValueMasked(field) {
    if (isPrivate(field)) return true;
    if (codeHolders.has(field) && !isOwnValue(field, valueOf(field))) return valueOf(field) !== "";
    if (!policy.masking) return false;
    // A number field that holds other text reports no value, yet draws that text.
    if (isPlainField(field) && field.validity.badInput) return true;
    const value = valueOf(field);
    return value !== "" && !isOwnValue(field, value) && !showsFigure(field, value);
}

// Whether the planner may not know what the field holds.
function isConcealed(field) {
    if (isPrivate(field)) return true;
    const value = valueOf(field);
    if (!policy.masking || isKeyCatcher(field)) return policy.masking;
    if (value === "" || isOwnValue(field, value)) return false;
    return surroundings.masked || !isDocumentTrusted() || liesInMask(field) || isValueMasked(field);
}

// The field is about to hold these texts, or does, as `value`.
function setOwnTexts(field, texts, value) {
    const own = {edits: [], typed: "", core: coreOf(value)};
    for (const text of texts) addEdit(own, own.typed.length, text);
    ownTexts.set(field, own);
}

function addEdit(own, at, text) {
    if (!text) return;
    const bytes = new TextEncoder().encode(own.typed.slice(0, at)).length;
    own.edits.push({bytes, text, isLast: at === own.typed.length});
    own.typed = own.typed.slice(0, at) + text + own.typed.slice(at);
    forgetText(text);
}

// Where in the typed text a value's core has come to, once `head` is read.
function placeAfter(head, typed) {
    const lower = typed.toLowerCase();
    let at = 0;
    for (const character of head) at = lower.indexOf(character, at) + character.length;
    return at;
}

// Where `text` has been put in, perhaps in place of a stretch of `before`; or -1.
function placeOfEdit(before, text, after) {
    for (let at = after.length - text.length; at >= 0; at--) {
        const tail = after.slice(at + text.length);
        if (at + tail.length > before.length || !before.endsWith(tail)) break;
        if (after.startsWith(text, at) && before.startsWith(after.slice(0, at))) return at;
    }
    return -1;
}

// The planner has just put `text` into a field that held `before`.
function noteOwnEdit(field, before, text) {
    const after = valueOf(field);
    if (before === "") setOwnTexts(field, [], "");
    const own = isOwnValue(field, before) && ownTexts.get(field);
    ownTexts.delete(field);
    if (!own || isKeyCatcher(field)) return;
    const core = coreOf(after);
    if (after === before + text) addEdit(own, own.typed.length, text);
    else if (after === text + before) addEdit(own, 0, text);
    else {
        const at = after.length > MAX_TEXT ? -1 : placeOfEdit(own.core, coreOf(text), core);
        if (at < 0) return;
        const isLast = at + coreOf(text).length === core.length;
        addEdit(own, isLast ? own.typed.length : placeAfter(core.slice(0, at), own.typed), text);
    }
    ownTexts.set(field, Object.assign(own, {core}));
}

// The supervisor knows each text that was typed, and not what they add up to: see typed.h.
function ownValue({edits, typed, isRewritten}, value) {
    const isJoined = edits.every(({bytes, isLast}) => isLast || bytes === 0);
    if (!isRewritten && !(isJoined && value === typed)) {
        const witness = edits.map(({bytes, text}) => `${bytes}:${text}`).join(PIECE_EDGE);
        return value.length + witness.length < MAX_TEXT ? value + WITNESS_EDGE + witness : null;
    }
    const texts = [];
    for (const {text, isLast} of edits) texts[isLast ? "push" : "unshift"](text);
    let shown = texts.shift().slice(0, MAX_TEXT);
    for (const text of texts) {
        if (shown.length + text.length > MAX_TEXT) break;
        shown += PIECE_EDGE + text;
    }
    return shown;
}

// Null if it is masked.
function shownValue(entry) {
    const {node} = entry;
    const value = valueOf(node);
    if (isValueMasked(node)) return null;
    if (!policy.masking || !value) return value.slice(0, MAX_TEXT);
    const own = isOwnValue(node, value) && ownTexts.get(node);
    if (showsAttributes(entry) && showsFigure(node, value)) return value;
    // Only a trusted page gets to choose the separators.
    return own && (showsText(entry) || own.typed === value) ? ownValue(own, value) : null;
}

function describeValue(entry, item) {
    const {node} = entry;
    const value = shownValue(entry);
    if (value === null) item.masked = startsMask(entry) ? entry.label : valueLabel(node);
    else if (item.role !== "password") item.value = value;
    if (!showsAttributes(entry)) return;
    if (takesText(node) && node.maxLength >= 0) item.maxLength = node.maxLength;
    if (item.role !== "slider") return;
    const number = (text, otherwise) =>
        Number.isFinite(parseFloat(text)) ? parseFloat(text) : otherwise;
    Object.assign(item, {
        min: number(node.min, 0),
        max: number(node.max, 100),
        step: number(node.step, 1),
    });
}

// A key that the planner presses is its own text too.
const pressed = {field: null, before: "", text: ""};

onOwnEvent("keydown", ({key, ctrlKey, metaKey, altKey}) => {
    const field = focusedElement();
    const isCharacter = [...key].length === 1 && !(ctrlKey || metaKey || altKey);
    const text = isCharacter ? key : KEY_TEXTS[key];
    const counts = policy.masking && !running.steps && text !== undefined && takesText(field);
    Object.assign(pressed, counts ? {field, before: valueOf(field), text} : {field: null});
});

onOwnEvent("keyup", () => {
    const {field, before, text} = pressed;
    pressed.field = null;
    if (field && valueOf(field) !== before) noteOwnEdit(field, before, text);
});

// These bring back a masked value, which would show if the planner's text had been a right guess.
onOwnEvent("keydown", ({key, ctrlKey, metaKey}) => {
    if ((ctrlKey || metaKey) && /^[yz]$/i.test(key)) ownTexts.delete(focusedElement());
});
onOwnEvent("reset", ({target}) => {
    for (const field of getter(HTMLFormElement, "elements")(target)) ownTexts.delete(field);
});
