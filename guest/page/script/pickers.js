// A list's picker is a window of its own, which no click of ours reaches. So while a person has
// control, a list that they press is made to open inside the page.

const pickerStyle = {sheet: null, roots: new Set()};

function openPickersInPage(root) {
    if (!pickerStyle.sheet) {
        pickerStyle.sheet = new CSSStyleSheet();
        pickerStyle.sheet.replaceSync(
            "select:is(:active, :focus, :open), ::picker(select) " +
                "{appearance: base-select !important}",
        );
    }
    if (!pickerStyle.roots.has(root)) root.adoptedStyleSheets.push(pickerStyle.sheet);
    pickerStyle.roots.add(root);
}

function restorePickers() {
    for (const root of pickerStyle.roots)
        root.adoptedStyleSheets = root.adoptedStyleSheets.filter(
            (sheet) => sheet !== pickerStyle.sheet,
        );
    pickerStyle.roots.clear();
}

onOwnEvent("pointerdown", (event) => {
    const [target] = event.composedPath();
    if (privacy.before && target instanceof HTMLSelectElement) openPickersInPage(rootOf(target));
});
