# Completion of carrel for bash. `carrel complete` knows the words.
# shellcheck shell=bash

_carrel() {
    local line=${COMP_LINE:0:COMP_POINT} words found choice
    read -ra words <<<"$line"
    [[ $line == *[[:space:]] ]] && words+=('')
    found=$("${words[0]/#\~/$HOME}" complete -- "${words[@]:1}" 2>/dev/null)
    [ $? -eq 3 ] && compopt -o default

    # Bash replaces only what follows the last = or : of a word.
    local kept=${words[-1]%"$2"}
    COMPREPLY=()
    while IFS=$'\t' read -r choice _; do
        [ -n "$choice" ] && COMPREPLY+=("${choice#"$kept"}")
        [[ $choice == *: ]] && compopt -o nospace
    done <<<"$found"
    return 0
}

complete -F _carrel carrel
