// The live picture, with the address and any dialog. All of it is the guest's word.
import {element, find, setText} from "./dom.js";

// The wait between pictures doubles while they stay the same.
const LEAST_REST_MS = 60;
const MOST_REST_MS = 1000;

const NOTES = {
    ok: "unmasked",
    dialog: "waiting on a dialog",
    crashed: "no page is open",
    timeout: "the page is not answering",
};
const ASLEEP = {idle: "asleep; taking over wakes it", paused: "paused; taking over resumes it"};

export class Screen {
    state = "starting";
    #image = find("#screen");
    #last = {};
    #restMs = LEAST_REST_MS;
    #endRest = () => {};
    #generation = 0;

    clear() {
        this.#generation++;
        this.#image.hidden = find("#dialog").hidden = true;
        this.#last = {};
        find("#address").value = "";
        this.hurry();
    }

    hurry() {
        this.#restMs = LEAST_REST_MS;
        this.#endRest();
    }

    rest() {
        return new Promise((resolve) => {
            this.#endRest = resolve;
            setTimeout(resolve, this.#restMs);
        });
    }

    note(text, isStale) {
        setText(find("#screen-note"), text);
        this.#image.classList.toggle("stale", isStale);
    }

    // Where a pointer's event lies in the browser's viewport. The picture is fitted and centred.
    pointOf({clientX, clientY}) {
        const {width = 1, height = 1} = this.#last;
        const box = this.#image.getBoundingClientRect();
        const scale = Math.min(box.width / width, box.height / height);
        const along = (offset, shown, size) =>
            Math.min(Math.max(Math.round((offset - shown / 2) / scale + size / 2), 0), size - 1);
        return {
            x: along(clientX - box.left, box.width, width),
            y: along(clientY - box.top, box.height, height),
        };
    }

    async refresh(ask) {
        this.#restMs = Math.min(2 * this.#restMs, MOST_REST_MS);
        if (this.state !== "running") return this.note(ASLEEP[this.state] ?? this.state, true);
        if (document.hidden) return;
        const generation = this.#generation;
        const screen = await ask();
        if (generation !== this.#generation) return;
        this.note(NOTES[screen.status] ?? "waiting for the browser", screen.status !== "ok");
        if (screen.jpeg && screen.jpeg !== this.#last.jpeg) {
            this.#image.src = `data:image/jpeg;base64,${screen.jpeg}`;
            this.#image.hidden = false;
            this.#restMs = LEAST_REST_MS;
        }
        if (screen.tabs) this.#drawAround(screen);
        Object.assign(this.#last, screen);
    }

    #drawAround({tabs, dialog}) {
        const address = find("#address");
        if (address.readOnly || document.activeElement !== address)
            address.value = tabs.find(({current}) => current)?.url ?? "";
        if (JSON.stringify(tabs) !== JSON.stringify(this.#last.tabs)) {
            const option = ({tab, url, current}) =>
                Object.assign(element("option", "", `${tab}: ${url}`),
                              {value: tab, selected: current});
            find("#tabs").replaceChildren(...tabs.map(option));
            find("#tabs").hidden = tabs.length < 2;
        }
        find("#dialog").hidden = !dialog;
        find("#dialog-text").hidden = dialog?.kind !== "prompt";
        setText(find("#dialog-message"), dialog?.message ?? "");
    }
}
