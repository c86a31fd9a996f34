# Completion of carrel for fish. `carrel complete` knows the words.

function __carrel_complete
    set -l words (commandline --tokenize --cut-at-cursor --current-process)
    set -l typed (commandline --cut-at-cursor --current-token)
    $words[1] complete -- $words[2..] "$typed" 2>/dev/null
    if test $status -eq 3
        __fish_complete_path (string replace --regex -- '^--[^=]*=' '' "$typed")
    end
end

complete --command carrel --no-files --arguments '(__carrel_complete)'
