// The rules for this document, and the masks that they have ever put on it. A mask outlasts the
// class or attribute that caused it, and follows a node that is moved out of its region.

const DEFAULT_LABEL = "untrusted";
const MARK = "data-untrusted";

const policy = {serial: -1, masking: true, origins: new Set(), rules: null, masks: new WeakMap()};
const marked = new WeakSet();
const activity = {lastChange: 0, restructured: 0};

// What the parent frame said of this one, and which child frames have a trusted document.
const surroundings = {masked: self !== top, openFrames: []};

function parses(selector) {
    try {
        document.createDocumentFragment().querySelector(selector);
        return CSS.supports(`selector(:not(${selector}))`);
    } catch {
        return false;
    }
}

function configure({serial, masking, trust}) {
    if (serial <= policy.serial) return;
    const entry = trust.find(({origin}) => origin === location.origin);
    const selectors = [
        ...(entry?.trusted ?? []),
        ...(entry?.untrusted ?? []).map((rule) => rule.selector),
    ];
    policy.serial = serial;
    policy.masking = masking;
    policy.origins = new Set(trust.map(({origin}) => origin));
    policy.rules = entry && selectors.every(parses) ? entry : null;
    policy.masks = new WeakMap();
    surroundings.masked = self !== top;
}

// Rules describe a site's own HTML pages. They say nothing of an attachment that it serves, of a
// sandboxed, srcdoc or blob: document, or of an error page that repeats what it was sent.
function isDocumentTrusted() {
    const status = performance.getEntriesByType("navigation")[0]?.responseStatus ?? 0;
    return (
        policy.rules !== null &&
        /^https?:$/.test(location.protocol) &&
        self.origin === location.origin &&
        /^(text\/html|application\/xhtml\+xml)$/.test(document.contentType) &&
        status < 400
    );
}

function isSourceTrusted(address) {
    const url = URL.parse(address, document.baseURI);
    return url !== null && (url.protocol === "data:" || policy.origins.has(url.origin));
}

function addMask(element, label) {
    if (!policy.masks.has(element) || policy.masks.get(element) === DEFAULT_LABEL)
        policy.masks.set(element, label);
}

function applyRules(root) {
    for (const {selector, label} of policy.rules?.untrusted ?? [])
        for (const element of root.querySelectorAll(selector)) addMask(element, label);
    for (const element of root.querySelectorAll(`[${MARK}]`)) marked.add(element);
}

// A pseudo-class (:last-child, :not(:has(a))) can hold for a moment while the page is parsed, so
// such a rule waits for a request.
function applyLastingRules(element) {
    for (const {selector, label} of policy.rules?.untrusted ?? []) {
        if (selector.includes(":")) continue;
        if (matches(element, selector)) addMask(element, label);
        for (const inner of selectWithin(element, selector)) addMask(inner, label);
    }
}

// The label of the mask on this very node, or null.
function maskOn(node) {
    const label = policy.masks.get(node) ?? (marked.has(node) ? DEFAULT_LABEL : null);
    if (label !== DEFAULT_LABEL || !isElement(node)) return label;
    const ownName = attribute(node, "data-tag-name");
    return policy.rules?.labels.includes(ownName) ? ownName : label;
}

function liesInMask(start) {
    for (let node = start; node; node = node instanceof ShadowRoot ? node.host : parentNode(node))
        if (maskOn(node) || (isElement(node) && attribute(node, MARK) !== null)) return true;
    return false;
}

function noteAttribute({target, attributeName, oldValue}) {
    if (attributeName === MARK) marked.add(target);
    if (attributeName !== "style") activity.restructured++;
    if (oldValue === null || attributeName === "style") return;
    // A script may add an element and strip its class before we have seen either.
    const rules = (policy.rules?.untrusted ?? []).filter(({selector}) => !selector.includes(":"));
    if (rules.length === 0 || !/^[a-z][\w-]*$/i.test(attributeName)) return;
    const before = inertDocument().importNode(target, false);
    Element.prototype.setAttribute.call(before, attributeName, oldValue);
    for (const {selector, label} of rules) if (matches(before, selector)) addMask(target, label);
}

let inert = null;
const inertDocument = () => (inert ??= document.implementation.createHTMLDocument());

function noteChanges(records) {
    const added = new Set();
    for (const record of records) {
        if (record.type === "attributes") noteAttribute(record);
        for (const node of record.addedNodes) if (isElement(node)) added.add(node);
    }
    for (const element of added) if (!added.has(parentNode(element))) applyLastingRules(element);
    for (const {target, removedNodes} of records) {
        if (removedNodes.length === 0 || !liesInMask(target)) continue;
        for (const node of removedNodes) if (!maskOn(node)) policy.masks.set(node, DEFAULT_LABEL);
    }
    activity.restructured += added.size;
    if (records.length) activity.lastChange = performance.now();
}

const observer = new MutationObserver(noteChanges);
const watched = new WeakSet();

function watch(root) {
    if (watched.has(root)) return;
    watched.add(root);
    activity.restructured++;
    observer.observe(root, {
        subtree: true,
        childList: true,
        characterData: true,
        attributeOldValue: true,
    });
    // The browser's validation bubble quotes the field's title and value, above anything we paint.
    root.addEventListener("invalid", (event) => policy.masking && event.preventDefault(), true);
}

watch(document);
