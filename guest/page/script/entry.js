// The one way in, for carrel-page.

const ownDocument = () => document;

let adoptedRoots = [];

function adoptRoot(args, root) {
    if (root instanceof ShadowRoot && root.ownerDocument === document) {
        if (closedRoots.get(root.host) !== root) adoptedRoots.push(new WeakRef(root));
        closedRoots.set(root.host, root);
        watch(root);
    }
    return {};
}

// The closed roots that are known, and in the document now.
function countRoots() {
    adoptedRoots = adoptedRoots.filter((root) => root.deref());
    const isHere = (root) => root.isConnected && root.ownerDocument === document;
    return {count: adoptedRoots.filter((root) => isHere(root.deref())).length};
}

// Each node's `bits` say which of `names` it listens for.
function adoptListeners({names, bits}, ...nodes) {
    nodes.forEach((node, index) => {
        const types = names.filter((_, bit) => bits[index] & (1 << bit));
        if (types.length && isElement(node)) pointerListeners.set(node, new Set(types));
        else pointerListeners.delete(node);
    });
    return {};
}

function adoptFrame({frame}, owner) {
    frameIds.set(owner, frame);
    return {};
}

// Runs what a first view would, on markup of its own, so that the code is compiled and the fonts
// are loaded.
function exercise() {
    const sample = newElement("main");
    sample.innerHTML =
        "<h1>a</h1><p data-untrusted><a href='#'>b</a></p><ul><li><b>c</b></ul>" +
        "<table><tr><td>d</table><label>e<input></label><select><option>f</select><button>g";
    const {masking} = policy;
    document.body.append(sample);
    try {
        for (policy.masking of [false, true]) view({});
        textItems(sample);
    } finally {
        policy.masking = masking;
        sample.remove();
    }
    return {};
}

const CALLS = {
    ownDocument,
    adoptRoot,
    countRoots,
    adoptListeners,
    adoptFrame,
    exercise,
    view,
    regions,
    documentText,
    locate,
    identify,
    confirmPointer,
    beginClick,
    checkClick,
    leaveFrame,
    beginDrag,
    checkDrag,
    viewportCentre,
    checkWheel,
    beginCopy,
    enterText,
    copyEditor,
    nextStep,
    endSteps,
    planUpload,
    select,
    fileInput,
    scroll,
    stillness,
    closePickers,
    cover,
    checkCover,
    pageArea,
    probeDrawing,
    aboutFrame,
    uncover: () => (forgetPictures(), uncover()),
    survey,
    beginPrivacy,
    reportPrivacy,
    listTexts,
    markPrivate,
};

// Returns JSON text with a status, or a node. No exception gets out, since it may quote the page.
function carrel(
    {call, args, nextHandle, policy: newPolicy, openFrames, answers, mayAsk, copiedInto},
    ...nodes
) {
    let result;
    try {
        noteChanges(observer.takeRecords());
        if (call !== "beginPrivacy") settlePrivacy();
        if (newPolicy) configure(newPolicy);
        hear(answers, mayAsk && call !== "checkCover" && call !== "exercise");
        handles.next = Math.max(handles.next, nextHandle ?? 0);
        figures.copiedHere ||= Boolean(copiedInto?.[location.origin]);
        surroundings.openFrames = openFrames ?? [];
        surroundings.masked = args.masked ?? surroundings.masked;
        result = CALLS[call](args, ...nodes);
        if (result instanceof Node) return result;
        result.status = "ok";
    } catch (fault) {
        result = {status: fault instanceof Refusal ? fault.status : "failed"};
        if (fault instanceof NewTexts)
            result = {status: "ok", wanted: asking.wanted, origin: location.origin};
        if (!policy.masking && result.status === "failed") result.fault = String(fault?.stack);
    }
    const trusted = !policy.masking || isDocumentTrusted();
    return withoutBadEscapes(JSON.stringify({...result, trusted, nextHandle: handles.next}));
}

// JSON can spell a NUL or half a surrogate pair, and jansson refuses both.
function withoutBadEscapes(json) {
    return json.replace(/\\(?:\\|u0000|ud[89a-f]..)/g, (escape) =>
        escape === "\\\\" ? escape : "\ufffd",
    );
}

Object.defineProperty(globalThis, "carrel", {value: carrel});

// With the rules at hand from the start, a mask is noted before any script can remove its cause.
const takePolicies = () =>
    Array.isArray(globalThis.policies) && globalThis.policies.forEach(configure);
Object.defineProperty(globalThis, "takePolicies", {value: takePolicies});
takePolicies();
