// The rules for this document, and the masks that they have ever put on it. A mask outlasts the
// class or attribute that caused it, and follows a node that is moved out of its region.

const DEFAULT_LABEL = "untrusted";
const MARK = "data-untrusted";

const policy = {serial: -1, masking: true, trust: [], rules: null, masks: new WeakMap()};
const marked = new WeakSet();
const activity = {lastChange: 0, changes: 0, restructured: 0};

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

// The supervisor lists the entries with the most exact first.
function entryFor(origin) {
    return policy.trust.find((entry) => {
        const [before, after] = entry.origin.split("*");
        if (after === undefined) return origin === before;
        return /^https?:/.test(origin) && origin.startsWith(before) && origin.endsWith(after);
    });
}

function configure({serial, masking, trust}) {
    if (serial <= policy.serial) return;
    policy.trust = trust;
    const entry = entryFor(location.origin);
    const selectors = [
        ...(entry?.trusted ?? []),
        ...(entry?.untrusted ?? []).map((rule) => rule.selector),
    ];
    policy.serial = serial;
    policy.masking = masking;
    policy.rules = entry && selectors.every(parses) ? entry : null;
    policy.lasting = (policy.rules?.untrusted ?? []).filter(
        ({selector}) => !selector.includes(":"),
    );
    policy.anyLasting = policy.lasting.map(({selector}) => selector).join();
    verdicts.clear();
    policy.masks = new WeakMap();
    surroundings.masked = self !== top;
}

// An error page may repeat what it was sent, so `trusted` does not hold there.
const isErrorPage = () => performance.getEntriesByType("navigation")[0]?.responseStatus >= 400;

// Rules describe a site's own HTML pages. They say nothing of an attachment that it serves, or of a
// sandboxed, srcdoc or blob: document.
function isDocumentTrusted() {
    return (
        policy.rules !== null &&
        /^https?:$/.test(location.protocol) &&
        self.origin === location.origin &&
        /^(text\/html|application\/xhtml\+xml)$/.test(document.contentType) &&
        (Boolean(policy.rules.vocabulary) || !isErrorPage())
    );
}

function isSourceTrusted(address) {
    const url = URL.parse(address, document.baseURI);
    return url !== null && (url.protocol === "data:" || Boolean(entryFor(url.origin)));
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
    if (!policy.anyLasting) return;
    const found = [...selectWithin(element, policy.anyLasting)];
    for (const each of matches(element, policy.anyLasting) ? [element, ...found] : found)
        for (const {selector, label} of policy.lasting)
            if (matches(each, selector)) addMask(each, label);
}

// A pattern such as "bid-*" gives the label that the supervisor made of it, "bid".
function ownLabel(name) {
    const fits = ({prefix, suffix}) =>
        name?.startsWith(prefix) && name.slice(prefix.length).endsWith(suffix);
    return (
        policy.rules?.patterns?.find(fits)?.label ??
        (policy.rules?.labels.includes(name) ? name : null)
    );
}

// The label of the mask on this very node, or null.
function maskOn(node) {
    if (drawsCode(node)) return "value";
    if (isText(node) && isPrivate(node)) return PRIVATE_LABEL;
    const label = policy.masks.get(node) ?? (marked.has(node) ? DEFAULT_LABEL : null);
    if (label !== DEFAULT_LABEL || !isElement(node)) return label;
    return ownLabel(attribute(node, "data-tag-name")) ?? label;
}

function liesInMask(start) {
    for (let node = start; node; node = node instanceof ShadowRoot ? node.host : parentNode(node))
        if (maskOn(node) || (isElement(node) && attribute(node, MARK) !== null)) return true;
    return false;
}

function noteAttribute({target, attributeName, oldValue}) {
    if (attributeName === MARK) marked.add(target);
    if (attributeName === "type" && /^password$/i.test(oldValue)) secretFields.add(target);
    if (attributeName !== "style") activity.restructured++;
    if (oldValue === null || attributeName === "style") return;
    // A script may add an element and strip its class before we have seen either.
    if (!policy.anyLasting || !/^[a-z][\w-]*$/i.test(attributeName)) return;
    const before = inertDocument().importNode(target, false);
    Element.prototype.setAttribute.call(before, attributeName, oldValue);
    if (!matches(before, policy.anyLasting)) return;
    for (const {selector, label} of policy.lasting)
        if (matches(before, selector)) addMask(target, label);
}

let inert = null;
const inertDocument = () => (inert ??= document.implementation.createHTMLDocument());

// A phrase could turn into other text for the moment of a screenshot.
function mayChangeVerdict(target) {
    if (!policy.rules?.vocabulary || liesInMask(target)) return false;
    const element = isElement(target) ? target : target.parentElement;
    const free = isErrorPage() ? "" : policy.rules.trusted.join();
    return !(element && free && Element.prototype.closest.call(element, free));
}

function noteChanges(records) {
    noteCodeChanges(records);
    const added = new Set();
    for (const record of records) {
        if (record.type === "attributes") noteAttribute(record);
        else if (covering.restructured >= 0 && mayChangeVerdict(record.target))
            activity.restructured++;
        for (const node of record.addedNodes) if (isElement(node)) added.add(node);
    }
    for (const element of added) if (!added.has(parentNode(element))) applyLastingRules(element);
    for (const {target, removedNodes} of records) {
        if (removedNodes.length === 0 || !liesInMask(target)) continue;
        for (const node of removedNodes) if (!maskOn(node)) policy.masks.set(node, DEFAULT_LABEL);
    }
    activity.restructured += added.size;
    if (records.length) activity.lastChange = performance.now();
    activity.changes += records.length;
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
