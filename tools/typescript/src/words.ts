/** The fixed words of the sockets. docs/pages.md and docs/broker.md say what each means. */

export type PageSuccess = "ok" | "dialog" | "download";

export type PageFailure =
    | "stale" | "no_match" | "ambiguous" | "hidden" | "obscured" | "disabled" | "wrong_element"
    | "wrong_origin" | "bad_value" | "no_effect" | "too_long" | "http_error" | "unreachable"
    | "blocked" | "blocked_write" | "timeout" | "crashed" | "would_repost" | "no_sandbox" | "failed"
    | "unavailable" | "over_budget" | "declined" | "left";

export type AnswerFailure =
    | "unknown" | "invalid" | "unavailable" | "over_budget" | "too_long" | "stale" | "no_match"
    | "ambiguous" | "partial";

export type Role =
    | "text" | "region" | "group" | "heading" | "paragraph" | "list" | "listitem" | "image"
    | "frame" | "table" | "row" | "cell" | "columnheader" | "banner" | "navigation" | "main"
    | "complementary" | "contentinfo" | "article" | "form" | "dialog" | "alert" | "status"
    | "progressbar" | "menu" | "tablist" | "tabpanel" | "tree" | "link" | "button" | "checkbox"
    | "radio" | "switch" | "tab" | "menuitem" | "treeitem" | "clickable" | "textbox" | "password"
    | "spinbutton" | "slider" | "date" | "time" | "datetime" | "month" | "week" | "color" | "file"
    | "combobox" | "listbox" | "option";

export type State =
    | "checked" | "mixed" | "selected" | "pressed" | "expanded" | "collapsed" | "disabled"
    | "readonly" | "required" | "invalid" | "focused" | "scrollable" | "draggable" | "covered"
    | "abridged" | "continued";
