// Turns the person's mouse, touch and keyboard into the parameters of `takeover.input`.
import {find} from "./dom.js";

const BUTTONS = ["left", "middle", "right"];
const NAMED_KEY = /^(Backspace|Tab|Enter|Escape|Page(Up|Down)|End|Home|Arrow\w+|Delete)$/;
const WHEEL_PIXELS = [1, 16, 800]; // of a pixel, a line and a page
const DOUBLE_CLICK_MS = 400;
const NEAR_PIXELS = 8;

// Moves and turns of the wheel come faster than a guest takes them, so they are merged meanwhile.
function merging(send) {
    let waiting = null;
    let unanswered = 0;
    const flush = async () => {
        const input = waiting;
        waiting = null;
        unanswered++;
        await send(input);
        if (--unanswered === 0 && waiting) flush();
    };
    return (input) => {
        if (waiting && waiting.kind !== input.kind) flush();
        if (waiting && input.kind === "wheel") {
            input.dx += waiting.dx;
            input.dy += waiting.dy;
        }
        waiting = input;
        if (unanswered === 0 || !/^(move|wheel)$/.test(input.kind)) flush();
    };
}

const isNear = (one, other) => Math.hypot(one.x - other.x, one.y - other.y) < NEAR_PIXELS;

function listenToPointer(screen, send) {
    const image = find("#screen");
    const isControlled = () => !find("#keys").disabled;
    let press = {}; // the last, with its `button` while that is down
    let fingers = 0;

    image.onpointerdown = (event) => {
        if (!isControlled() || ++fingers > 1) return;
        const point = screen.pointOf(event);
        const isRepeat = event.timeStamp - press.time < DOUBLE_CLICK_MS && isNear(point, press);
        const count = isRepeat ? Math.min(press.count + 1, 3) : 1;
        press = {...point, count, time: event.timeStamp, button: BUTTONS[event.button] ?? "left"};
        image.setPointerCapture(event.pointerId);
        send({kind: "down", ...point, button: press.button, count});
    };
    image.onpointermove = (event) => {
        if (!event.isPrimary) return;
        const point = screen.pointOf(event);
        if (fingers < 2) return send({kind: "move", ...point, button: press.button});
        send({kind: "wheel", ...point, dx: press.x - point.x, dy: press.y - point.y});
        Object.assign(press, point);
    };
    image.onpointerup = image.onpointercancel = (event) => {
        fingers = 0;
        if (!press.button) return;
        send({kind: "up", ...screen.pointOf(event), button: press.button, count: press.count});
        delete press.button;
        find("#keys").focus({preventScroll: true});
    };
    image.onmousedown = image.oncontextmenu = () => !isControlled();
    image.addEventListener("wheel", (event) => {
        if (!isControlled()) return;
        event.preventDefault();
        const pixels = (delta) => Math.round(delta * WHEEL_PIXELS[event.deltaMode]);
        send({kind: "wheel", ...screen.pointOf(event), dx: pixels(event.deltaX),
              dy: pixels(event.deltaY)});
    }, {passive: false});
}

// Null for a key that is left to this browser: one that pastes, composes or is a shortcut of its
// own. Shift+Escape leaves the picture, since Tab cannot.
function chordOf({key, ctrlKey, metaKey, altKey, shiftKey, isComposing}) {
    const control = ctrlKey || metaKey ? "Control+" : "";
    if (isComposing) return null;
    if (NAMED_KEY.test(key))
        return `${control}${altKey ? "Alt+" : ""}${shiftKey ? "Shift+" : ""}${key}`;
    if ([...key].length !== 1) return null;
    if (!control) return key;
    return /^[ayz]$/i.test(key) && !altKey ? `${control}${shiftKey ? "Shift+" : ""}${key}` : null;
}

function listenToKeyboard(send) {
    const keys = find("#keys");
    keys.onkeydown = (event) => {
        const key = chordOf(event);
        if (!key) return;
        event.preventDefault();
        if (key === "Shift+Escape") find("#give").focus();
        else send({kind: "key", key});
    };
    // What was pasted, composed, or typed on a screen's keyboard.
    keys.oninput = ({isComposing}) => {
        if (isComposing || !keys.value) return;
        send({kind: "text", text: keys.value});
        keys.value = "";
    };
    keys.addEventListener("compositionend", () => keys.oninput({}));
}

function listenToForms(send) {
    for (const button of document.querySelectorAll("#toolbar button"))
        button.onclick = () => send({kind: button.dataset.kind});
    find("#tabs").onchange = ({target}) => send({kind: "tab", tab: Number(target.value)});
    find("#toolbar").onsubmit = (event) => {
        event.preventDefault();
        const typed = find("#address").value.trim();
        send({kind: "open", url: typed.includes("://") ? typed : `https://${typed}`});
        find("#keys").focus({preventScroll: true});
    };
    find("#dialog").onsubmit = (event) => {
        event.preventDefault();
        send({kind: "dialog", action: event.submitter.value, text: find("#dialog-text").value});
        find("#dialog-text").value = "";
    };
}

export function listenForInput(screen, sendNow) {
    const send = merging(sendNow);
    listenToPointer(screen, send);
    listenToKeyboard(send);
    listenToForms(send);
}
