// What a person has typed, which no planner may read under any disclosure. A field that they edit
// is private for good. carrel-page finds where else the text stands: see model/privacy.h.

const PRIVATE_LABEL = "private"; // see PAGE_PRIVATE_LABEL
const HIDDEN_TEXT = `<${PRIVATE_LABEL}>`;

const privacy = {
    before: null, // while a person has control: each field's value from when they took it
    edited: false,
    values: [], // that they left, until carrel-page asks
    fields: new Set(),
    texts: new WeakMap(), // of a text node, the data that was private
    listed: [],
};

function* textsAndFields(node) {
    if (isText(node) || (isElement(node) && holdsValue(node))) yield node;
    else if (isElement(node) && !overlays.has(node) && !UNDRAWN.has(localName(node)))
        for (const child of drawnChildren(node)) yield* textsAndFields(child);
}

const allTextsAndFields = () =>
    document.documentElement ? [...textsAndFields(document.documentElement)] : [];
const allFields = () => allTextsAndFields().filter(isElement);

function isPrivate(node) {
    if (isText(node)) return privacy.texts.get(node) === node.data;
    return privacy.fields.has(node) && (valueOf(node) !== "" || node.validity?.badInput === true);
}

const valueLabel = (field) => (isPrivate(field) ? PRIVATE_LABEL : "value");

function liesInPrivate(node) {
    if (!node || isPrivate(node)) return Boolean(node);
    return privacy.fields.size > 0 && liesInPrivate(drawnParent(node));
}

function beginPrivacy() {
    privacy.before ??= new Map(allFields().map((field) => [field, valueOf(field)]));
    return {};
}

// A script may have spread what was typed over other fields, such as the boxes of a code.
function settlePrivacy() {
    if (!privacy.before) return;
    restorePickers();
    for (const field of privacy.edited ? allFields() : [])
        if (valueOf(field) !== (privacy.before.get(field) ?? "")) privacy.fields.add(field);
    for (const field of privacy.edited ? privacy.fields : []) {
        if (valueOf(field) !== privacy.before.get(field)) privacy.values.push(valueOf(field));
        ownTexts.delete(field);
    }
    Object.assign(privacy, {before: null, edited: false});
}

const reportPrivacy = () => ({
    values: privacy.values.splice(0),
    hasFocus: liesInPrivate(focusedElement()),
});

// The planner's own text is left out, or a mask would confirm a guess.
function listTexts() {
    const isListed = (node) =>
        isText(node) ? node.data.trim() : !isOwnValue(node, valueOf(node));
    privacy.listed = allTextsAndFields().filter(isListed);
    const textOf = (node) => (isText(node) ? node.data : valueOf(node));
    return {texts: privacy.listed.map(textOf)};
}

function markPrivate({indices}) {
    for (const node of indices.map((index) => privacy.listed[index])) {
        if (isText(node)) privacy.texts.set(node, node.data);
        else privacy.fields.add(node);
    }
    privacy.listed = [];
    return {};
}

// Some frameworks keep a field's value in its attribute, where a selector could test it.
const testsPrivateValue = (selector) =>
    /\[[^\]=]*(value|\\)/i.test(selector) &&
    [...privacy.fields].some((field) => isPrivate(field) && attribute(field, "value"));

function notePersonsEdit({key}) {
    if (!privacy.before || key?.length > 1) return;
    const field = focusedElement();
    privacy.edited = true;
    if (field && holdsValue(field)) privacy.fields.add(field);
}

onOwnEvent("keydown", notePersonsEdit);
onOwnEvent("beforeinput", notePersonsEdit);

// These would move it to another field, a piece at a time.
for (const type of ["copy", "cut", "dragstart"])
    onOwnEvent(type, (event) => liesInPrivate(focusedElement()) && event.preventDefault());
