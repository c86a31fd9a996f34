// The files of guest/page/script are joined into one function, so each sees the others' names.
const fs = require("node:fs");
const {createRequire} = require("node:module");
const path = require("node:path");

const checkout = path.resolve(__dirname, "../../..");
const installed = createRequire(path.join(checkout, "build/"));
const globals = installed("globals");
const SCRIPT = "guest/page/script";

function namesIn(file) {
    const source = fs.readFileSync(path.join(checkout, SCRIPT, file), "utf8");
    return [...source.matchAll(/^(?:const|let|class|(?:async )?function\*?) (\w+)/gm)].map(
        ([, name]) => [name, "readonly"],
    );
}

const shared = Object.fromEntries(fs.readdirSync(path.join(checkout, SCRIPT)).flatMap(namesIn));

module.exports = [
    installed("@eslint/js").configs.recommended,
    {
        rules: {
            eqeqeq: "error",
            "no-var": "error",
            "prefer-const": "error",
            "max-len": ["error", 100],
        },
    },
    {
        files: [`${SCRIPT}/*.js`],
        languageOptions: {sourceType: "script", globals: {...globals.browser, ...shared}},
        rules: {
            "no-redeclare": ["error", {builtinGlobals: false}],
            "no-unused-vars": ["error", {vars: "local"}],
        },
    },
    {files: ["host/watch/page/*.js"], languageOptions: {globals: globals.browser}},
    {files: ["**/*.cjs", "tests/**"], languageOptions: {globals: globals.node}},
    {
        files: ["tests/**/*.{js,jsx}"],
        languageOptions: {globals: globals.browser, parserOptions: {ecmaFeatures: {jsx: true}}},
    },
    // ESLint itself does not count a JSX tag as a use.
    {files: ["**/*.jsx"], rules: {"no-unused-vars": ["error", {varsIgnorePattern: "^[A-Z]"}]}},
    ...installed("typescript-eslint").configs.recommendedTypeChecked.map(
        config => ({...config, files: ["**/*.ts"]}),
    ),
    {
        files: ["**/*.ts"],
        languageOptions: {parserOptions: {project: path.join(__dirname, "tsconfig.json")}},
        rules: {"@typescript-eslint/no-unused-vars": ["error", {argsIgnorePattern: "^_"}]},
    },
];
