// JSON-RPC with the supervisor. docs/watch.md lists the methods.

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export class Connection {
    #socket = new WebSocket(new URL("socket", location).href.replace(/^http/, "ws"));
    #calls = new Map();
    #lastId = 0;

    constructor() {
        this.#socket.onmessage = ({data}) => this.#settle(JSON.parse(data));
        this.opened = new Promise((resolve) => {
            this.#socket.onopen = () => resolve(true);
            this.#socket.onclose = () => {
                for (const id of this.#calls.keys())
                    this.#settle({id, error: {message: "the connection has closed"}});
                resolve(false);
            };
        });
    }

    get isOpen() {
        return this.#socket.readyState === WebSocket.OPEN;
    }

    #settle({id, result, error}) {
        const call = this.#calls.get(id);
        this.#calls.delete(id);
        if (error) call?.reject(new Error(error.message));
        else call?.resolve(result);
    }

    call(method, params = {}) {
        if (!this.isOpen) return Promise.reject(new Error("the connection has closed"));
        const id = ++this.#lastId;
        this.#socket.send(JSON.stringify({jsonrpc: "2.0", id, method, params}));
        return new Promise((resolve, reject) => this.#calls.set(id, {resolve, reject}));
    }
}
